//! Turns a manifest as it was typed into JSON as the API takes it, and accounts for every key.

use itertools::Itertools;
use serde_json::{Map, Value as Json};

use super::schema::{OFTEN_MISPLACED, Shape};
use crate::document::{Field, Result, same_key};
use crate::kubernetes::objects::Quantity;
use crate::model::resource::exact;
use crate::model::text::{did_you_mean, near_miss};
use crate::model::{Code, Warning};

pub(super) fn tidy_as(
    field: &Field<'_>,
    shape: Shape,
    warnings: &mut Vec<Warning>,
) -> Result<Json> {
    Ok(match shape {
        // A template leaves blocks blank all the time, but a blank number is one that went missing.
        Shape::Scalar if field.is_blank() => return Err(field.left_blank()),
        _ if field.is_empty() => Json::Null,
        Shape::Any => field.to_json(),
        Shape::Text => text(field)?.into(),
        Shape::Scalar => scalar(field)?,
        Shape::Labels => map(field, |_, value| Ok(text(value)?.into()))?,
        Shape::Quantities => map(field, quantity)?,
        Shape::ListOf(_) if !field.is_list() => {
            return Err(field.invalid("expected a list, with a `-` before each item"));
        }
        // The empty string is a value, which most role labels have.
        Shape::ListOf(Shape::Text) => field
            .items()
            .iter()
            .map(|item| text(item).map(Json::from))
            .try_collect()?,
        Shape::ListOf(&shape) => {
            let items = field.items().into_iter().filter(|item| !item.is_empty());
            items
                .map(|item| tidy_as(&item, shape, warnings))
                .try_collect()?
        }
        Shape::Object(known, others) => map(field, |key, value| {
            match known.iter().find(|(name, _)| *name == key) {
                Some(&(_, shape)) => return tidy_as(value, shape, warnings),
                None if others.split(' ').contains(&key) => {}
                None => warnings.push(unknown_key(key, value, known, others)?),
            }
            Ok(if key == "status" {
                Json::Null
            } else {
                value.to_json()
            })
        })?,
    })
}

fn map(
    field: &Field<'_>,
    mut convert: impl FnMut(&str, &Field<'_>) -> Result<Json>,
) -> Result<Json> {
    let mut converted = Map::new();
    for (key, value) in field.entries()? {
        let value = convert(key, &value)?;
        if !value.is_null() {
            converted.insert(key.to_owned(), value);
        }
    }
    Ok(converted.into())
}

fn text<'a>(field: &Field<'a>) -> Result<&'a str> {
    const TEMPLATE_MARKERS: [&str; 3] = ["${", "{{", "<no value>"];
    if field.is_empty() {
        return Ok("");
    }
    let text = field.text()?;
    if TEMPLATE_MARKERS.iter().any(|marker| text.contains(marker)) || text.starts_with('$') {
        return Err(field.invalid(format!(
            "`{text}` looks like a template's variable that was not filled in"
        )));
    }
    if text.contains(['“', '”', '‘', '’']) {
        return Err(field.invalid(format!("`{text}` has curly quotes; use plain ones")));
    }
    Ok(text)
}

/// Quoted or not.
fn scalar(field: &Field<'_>) -> Result<Json> {
    let text = text(field)?;
    if text.ends_with('%') {
        return Ok(text.into());
    }
    if text.starts_with(char::is_alphabetic) {
        return Ok(field.flag().map_or_else(|_| text.into(), Json::Bool));
    }
    Ok(field.integer()?.into())
}

fn quantity(name: &str, field: &Field<'_>) -> Result<Json> {
    let built_in = [exact::CPU, exact::MEMORY, exact::STORAGE];
    if !exact::is_a_name(name) {
        let advice = did_you_mean(name, built_in);
        let advice = advice.unwrap_or(
            "; expected cpu, memory, ephemeral-storage, or a name such as nvidia.com/gpu".into(),
        );
        return Err(field.invalid(format!("there is no such resource{advice}")));
    }
    if field.is_blank() {
        return Err(field.left_blank());
    }
    if field.is_empty() {
        return Ok(Json::Null);
    }
    let text = text(field)?;
    text.parse::<Quantity>()
        .map_err(|problem| field.invalid(problem))?;
    Ok(text.into())
}

/// An error if the key could be meant as one that matters, and else a warning.
fn unknown_key(
    key: &str,
    field: &Field<'_>,
    known: &[(&str, Shape)],
    others: &str,
) -> Result<Warning> {
    let names = || known.iter().map(|&(name, _)| name);
    let meant = names()
        .find(|name| same_key(name, key))
        .or_else(|| near_miss(key, names()));
    if let Some(meant) = meant {
        return Err(field.invalid(format!("unknown key; did you mean `{meant}`?")));
    }
    if near_miss(key, OFTEN_MISPLACED.split(' ')).is_some() {
        return Err(field.invalid(format!(
            "does not belong here, among {}; check its indentation",
            names().join(", ")
        )));
    }
    if others.is_empty() {
        return Err(field.invalid(format!(
            "unknown key; expected one of {}",
            names().join(", ")
        )));
    }
    let matters = |key: &str, _: &Field<'_>| ["requests", "limits", "containers"].contains(&key);
    if field.find_below(&matters).is_some() {
        return Err(field.invalid("unknown key, with resources below it"));
    }
    let message = format!(
        "`{}` is not a field that headroom knows, and was ignored.",
        field.path()
    );
    Ok(Warning::new(Code::UnknownKey, message))
}
