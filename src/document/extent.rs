//! Measures a JSON document without building it, so that one past the limits costs no memory.

use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

#[derive(Clone, Copy)]
pub struct Extent {
    /// How deeply lists and maps are nested.
    pub depth: usize,
    /// How many keys and values there are.
    pub nodes: usize,
}

impl Extent {
    const SCALAR: Self = Self { depth: 0, nodes: 1 };
    const EMPTY_COLLECTION: Self = Self { depth: 1, nodes: 1 };

    fn add(&mut self, child: Self) {
        self.depth = self.depth.max(child.depth + 1);
        self.nodes += child.nodes;
    }
}

impl<'de> Deserialize<'de> for Extent {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ExtentVisitor)
    }
}

struct ExtentVisitor;

macro_rules! visit_scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E: Error>(self, _: $type) -> Result<Extent, E> {
            Ok(Extent::SCALAR)
        }
    )*};
}

impl<'de> Visitor<'de> for ExtentVisitor {
    type Value = Extent;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E: Error>(self) -> Result<Extent, E> {
        Ok(Extent::SCALAR)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Extent, A::Error> {
        let mut extent = Extent::EMPTY_COLLECTION;
        while let Some(item) = items.next_element()? {
            extent.add(item);
        }
        Ok(extent)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Extent, A::Error> {
        let mut extent = Extent::EMPTY_COLLECTION;
        while let Some((IgnoredAny, value)) = entries.next_entry()? {
            extent.add(Extent::SCALAR);
            extent.add(value);
        }
        Ok(extent)
    }
}
