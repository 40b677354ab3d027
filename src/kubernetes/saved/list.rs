//! Reads a `List` of objects. JSON is read an item at a time, since a list of pods can be gigabytes.

use std::fmt;
use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, ensure};
use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use crate::kubernetes::Kind;
use crate::kubernetes::store::{Identity, Store};

const EXPECTED: &str = "a List, as `kubectl get -A -o json` or `-o yaml` prints it";

pub fn read_list(file: impl Read) -> anyhow::Result<Store> {
    let mut store = Store::default();
    let mut file = BufReader::with_capacity(1 << 16, file);
    if file.fill_buf()?.trim_ascii_start().starts_with(b"{") {
        let mut lists = serde_json::Deserializer::from_reader(file);
        // The output of several commands may follow one another.
        lists.deserialize_map(List(&mut store))?;
        while lists.end().is_err() {
            lists.deserialize_map(List(&mut store))?;
        }
        return Ok(store);
    }

    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let options =
        serde_saphyr::options! { budget: None, strict_booleans: true, with_snippet: false };
    let mut documents: Vec<Value> = serde_saphyr::from_multiple_with_options(&text, options)?;
    documents.retain(|document| !document.is_null());
    ensure!(!documents.is_empty(), "it is empty; expected {EXPECTED}");
    for document in documents {
        match document["items"].as_array() {
            Some(_) => serde_json::Deserializer::from_str(&document.to_string())
                .deserialize_map(List(&mut store))?,
            None => add(&mut store, &to_raw_value(&document)?, "")?,
        }
    }
    Ok(store)
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Header {
    api_version: String,
    kind: String,
    metadata: Identity,
}

/// The items of a list such as a `PodList` have no `kind` of their own.
fn add(store: &mut Store, item: &RawValue, kind_of_list: &str) -> anyhow::Result<()> {
    let header: Header =
        serde_json::from_str(item.get()).with_context(|| format!("expected {EXPECTED}"))?;
    let name = if header.kind.is_empty() {
        kind_of_list
    } else {
        &header.kind
    };
    ensure!(
        !name.is_empty(),
        "an object has no `kind`; expected {EXPECTED}"
    );
    // Custom resources may share a name with those that are built in.
    let group = header.api_version.split_once('/').map(|(group, _)| group);
    let Some(kind) =
        Kind::named(name).filter(|kind| group.is_none_or(|group| group == kind.group()))
    else {
        return Ok(());
    };

    let mut put = |item: &RawValue| store.shelf(kind).put(item).map(drop);
    let outcome = if kind.is_namespaced() == header.metadata.namespace.is_empty() {
        let mut object: Value = serde_json::from_str(item.get())?;
        let metadata = object
            .get_mut("metadata")
            .and_then(Value::as_object_mut)
            .context("an object has no `metadata`")?;
        metadata.insert(
            "namespace".into(),
            if kind.is_namespaced() { "default" } else { "" }.into(),
        );
        put(&to_raw_value(&object)?)
    } else {
        put(item)
    };
    outcome.with_context(|| format!("the {name} {}", header.metadata.name))
}

struct List<'a>(&'a mut Store);

impl<'de> Visitor<'de> for List<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(EXPECTED)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        let mut kind = String::new();
        let mut has_items = false;
        while let Some(key) = fields.next_key::<String>()? {
            match key.as_str() {
                "kind" => kind = fields.next_value()?,
                "items" => {
                    has_items = true;
                    fields.next_value_seed(Items {
                        store: self.0,
                        kind: kind.strip_suffix("List").unwrap_or(""),
                    })?;
                }
                _ => _ = fields.next_value::<IgnoredAny>()?,
            }
        }
        if has_items {
            Ok(())
        } else {
            Err(A::Error::custom(format!(
                "it has no `items`; expected {EXPECTED}"
            )))
        }
    }
}

struct Items<'a> {
    store: &'a mut Store,
    kind: &'a str,
}

impl<'de> DeserializeSeed<'de> for Items<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for Items<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of objects")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element::<Box<RawValue>>()? {
            add(self.store, &item, self.kind)
                .map_err(|error| A::Error::custom(format!("{error:#}")))?;
        }
        Ok(())
    }
}
