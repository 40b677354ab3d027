//! Pages of a list and events of a watch, as the API sends them.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Identity, Store};
use crate::kubernetes::Kind;

#[derive(Deserialize)]
struct Page<'a> {
    metadata: Position,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

/// How far a list has got.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Position {
    pub resource_version: String,
    /// Empty after the last page.
    pub r#continue: String,
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: String,
    #[serde(borrow)]
    object: &'a RawValue,
}

/// Of an object or, for an error, of a `Status`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Header {
    metadata: Identity,
    code: u16,
    message: String,
}

pub enum Applied {
    /// The watch has got to this resource version.
    UpTo { version: String, has_changed: bool },
    /// The watch has ended with this HTTP status, though its own was 200.
    Failed { status: u16, message: String },
}

impl Store {
    pub fn add_page(&mut self, kind: Kind, page: &[u8]) -> serde_json::Result<Position> {
        let page: Page<'_> = serde_json::from_slice(page)?;
        for item in page.items.unwrap_or_default() {
            self.shelf(kind).put(item)?;
        }
        Ok(page.metadata)
    }

    /// Takes one line of a watch.
    pub fn apply(&mut self, kind: Kind, line: &[u8]) -> serde_json::Result<Applied> {
        let event: Event<'_> = serde_json::from_slice(line)?;
        let header: Header = serde_json::from_str(event.object.get())?;
        let has_changed = match event.r#type.as_str() {
            "ADDED" | "MODIFIED" => self.shelf(kind).put(event.object)?,
            "DELETED" => self.shelf(kind).remove(&header.metadata),
            "BOOKMARK" => false,
            _ => {
                return Ok(Applied::Failed {
                    status: header.code,
                    message: header.message,
                });
            }
        };
        Ok(Applied::UpTo {
            version: header.metadata.resource_version,
            has_changed,
        })
    }
}
