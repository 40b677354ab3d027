//! The objects of one kind, by namespace and name.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::value::RawValue;

use super::{Identity, Shelf};
use crate::kubernetes::objects::Object;

type ByName<T> = BTreeMap<Box<str>, Arc<T>>;

/// A snapshot shares it with the store. A change copies only its own namespace.
pub struct Table<T>(Arc<BTreeMap<Box<str>, Arc<ByName<T>>>>);

// Derives would ask the same of `T`.
impl<T> Clone for Table<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T> Table<T> {
    /// The namespace of a kind that has none is empty.
    pub fn get(&self, namespace: &str, name: &str) -> Option<&Arc<T>> {
        self.0.get(namespace)?.get(name)
    }

    pub fn within(&self, namespace: &str) -> impl Iterator<Item = &Arc<T>> + Clone + use<'_, T> {
        self.0
            .get(namespace)
            .into_iter()
            .flat_map(|by_name| by_name.values())
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<T>> + Clone {
        self.0.values().flat_map(|by_name| by_name.values())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether nothing has changed since one was copied from the other.
    pub fn is_copy_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<T: Object> Shelf for Table<T> {
    fn put(&mut self, json: &RawValue) -> serde_json::Result<bool> {
        let mut object: T = serde_json::from_str(json.get())?;
        let metadata = object.metadata();
        let (namespace, name) = (metadata.namespace.clone(), metadata.name.clone());
        if self
            .get(&namespace, &name)
            .is_some_and(|known| **known == object)
        {
            return Ok(false);
        }
        let by_name = Arc::make_mut(&mut self.0)
            .entry(namespace.into())
            .or_default();
        Arc::make_mut(by_name).insert(name.into(), Arc::new(object));
        Ok(true)
    }

    fn remove(&mut self, id: &Identity) -> bool {
        let Identity {
            namespace, name, ..
        } = id;
        if self.get(namespace, name).is_none() {
            return false;
        }
        let namespaces = Arc::make_mut(&mut self.0);
        if let Some(by_name) = namespaces.get_mut(namespace.as_str()) {
            Arc::make_mut(by_name).remove(name.as_str());
        }
        namespaces.retain(|_, by_name| !by_name.is_empty());
        true
    }
}
