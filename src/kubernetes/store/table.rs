//! The objects of one kind, by namespace and name.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::value::RawValue;

use super::{Identity, Shelf};
use crate::kubernetes::objects::Object;

type ByName<T> = BTreeMap<Box<str>, Arc<T>>;

/// A snapshot shares it with the store. A change copies only its own namespace.
pub struct Table<T> {
    namespaces: Arc<BTreeMap<Box<str>, Arc<ByName<T>>>>,
    /// While it is being listed: the one that it is to replace. A copy has none.
    earlier: Option<Box<Self>>,
}

// Derives would ask the same of `T`.
impl<T> Clone for Table<T> {
    fn clone(&self) -> Self {
        Self {
            namespaces: self.namespaces.clone(),
            earlier: None,
        }
    }
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self {
            namespaces: Arc::default(),
            earlier: None,
        }
    }
}

impl<T> Table<T> {
    /// The namespace of a kind that has none is empty.
    pub fn get(&self, namespace: &str, name: &str) -> Option<&Arc<T>> {
        self.namespaces.get(namespace)?.get(name)
    }

    pub fn within(&self, namespace: &str) -> impl Iterator<Item = &Arc<T>> + Clone + use<'_, T> {
        self.namespaces
            .get(namespace)
            .into_iter()
            .flat_map(|by_name| by_name.values())
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<T>> + Clone {
        self.namespaces
            .values()
            .flat_map(|by_name| by_name.values())
    }

    pub fn successor(&self) -> Self {
        Self {
            earlier: Some(Box::new(self.clone())),
            ..Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        self.namespaces.is_empty()
    }

    /// Whether nothing has changed since one was copied from the other.
    pub fn is_copy_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.namespaces, &other.namespaces)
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
        let before = self
            .earlier
            .as_ref()
            .and_then(|earlier| earlier.get(&namespace, &name));
        let shared = before.filter(|&before| **before == object).cloned();
        let by_name = Arc::make_mut(&mut self.namespaces)
            .entry(namespace.into())
            .or_default();
        Arc::make_mut(by_name).insert(name.into(), shared.unwrap_or_else(|| Arc::new(object)));
        Ok(true)
    }

    fn remove(&mut self, id: &Identity) -> bool {
        let Identity {
            namespace, name, ..
        } = id;
        if self.get(namespace, name).is_none() {
            return false;
        }
        let namespaces = Arc::make_mut(&mut self.namespaces);
        if let Some(by_name) = namespaces.get_mut(namespace.as_str()) {
            Arc::make_mut(by_name).remove(name.as_str());
        }
        namespaces.retain(|_, by_name| !by_name.is_empty());
        true
    }
}
