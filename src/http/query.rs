//! A query string, from which each part of a handler takes the parameters that it declares.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use serde::de::{self, DeserializeOwned, Deserializer, Visitor};

use super::Problem;
use crate::api::{ClusterChoice, ClusterParams};
use crate::model::text::did_you_mean;

/// As in a job file. Any other empty parameter is most likely a shell variable that is not set.
const MAY_BE_EMPTY: [&str; 4] = ["role", "environment", "name", "tier"];

pub struct Query {
    pairs: Vec<(String, String)>,
    known: Vec<&'static str>,
}

impl<S: Sync> FromRequestParts<S> for Query {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let query = parts.uri.query().unwrap_or_default();
        let pairs = form_urlencoded::parse(query.as_bytes())
            .into_owned()
            .collect();
        Ok(Self {
            pairs,
            known: Vec::new(),
        })
    }
}

impl Query {
    pub fn take<T: DeserializeOwned>(&mut self) -> Result<T, Problem> {
        let names = field_names::<T>();
        self.known.extend(names);
        let taken: Vec<_> = self
            .pairs
            .extract_if(.., |(name, _)| names.contains(&name.as_str()))
            .collect();
        for (name, value) in &taken {
            if value.is_empty() && !MAY_BE_EMPTY.contains(&name.as_str()) {
                return Err(Problem::bad_request(format!(
                    "the query parameter `{name}` is empty"
                )));
            }
        }
        let encoded = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(taken)
            .finish();
        let deserializer = serde_html_form::Deserializer::from_bytes(encoded.as_bytes());
        serde_path_to_error::deserialize(deserializer)
            .map_err(|error| Problem::bad_request(format!("bad query parameter: {error}")))
    }

    /// Takes `cluster` and `max_age`, and refuses whatever is left.
    pub fn finish(mut self) -> Result<ClusterChoice, Problem> {
        let params: ClusterParams = self.take()?;
        if let Some((name, _)) = self.pairs.first() {
            let advice = did_you_mean(name, self.known.iter().copied());
            let advice =
                advice.unwrap_or_else(|| format!("; this route takes {}", self.known.join(", ")));
            return Err(Problem::bad_request(format!(
                "unknown query parameter `{name}`{advice}"
            )));
        }
        params
            .read()
            .map_err(|error| Problem::bad_request(error.to_string()))
    }

    /// The length of the values that have not been taken yet.
    pub fn size(&self) -> usize {
        self.pairs.iter().map(|(_, value)| value.len()).sum()
    }
}

/// The names and aliases of a struct's fields. serde tells them to whatever it is read from.
fn field_names<T: DeserializeOwned>() -> &'static [&'static str] {
    let mut names: &[&str] = &[];
    let _ = T::deserialize(FieldNames(&mut names));
    names
}

/// Notes the names, and gives no value.
struct FieldNames<'a>(&'a mut &'static [&'static str]);

impl<'de> Deserializer<'de> for FieldNames<'_> {
    type Error = de::value::Error;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        *self.0 = fields;
        self.deserialize_any(visitor)
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom(""))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
