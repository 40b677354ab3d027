//! When one pod counts in another's affinity, anti-affinity or spread.

use super::{Pod, State};
use crate::kubernetes::objects::{AffinityTerm, Labels, Namespace, SpreadConstraint, label};
use crate::kubernetes::store::Table;

/// For the terms that select namespaces by their labels.
pub type Namespaces = Table<Namespace>;

impl Pod {
    /// Whether one of this pod's terms is about `other`.
    pub fn selects(&self, term: &AffinityTerm, other: &Self, namespaces: &Namespaces) -> bool {
        let has_labels = term
            .label_selector
            .as_ref()
            .is_some_and(|selector| selector.matches(&other.labels));
        has_labels && self.looks_in(term, other.namespace(), namespaces)
    }

    fn looks_in(&self, term: &AffinityTerm, namespace: &str, namespaces: &Namespaces) -> bool {
        let is_listed = term.namespaces.iter().any(|listed| listed == namespace);
        match (&term.namespace_selector, namespaces.get("", namespace)) {
            _ if is_listed => true,
            (None, _) => term.namespaces.is_empty() && namespace == self.namespace(),
            (Some(selector), Some(known)) => selector.matches(&known.metadata.labels),
            // Every namespace has this label, and so will one that is yet to be created.
            (Some(selector), None) => selector.matches(&Labels::from_iter([(
                label::NAMESPACE,
                namespace.to_owned(),
            )])),
        }
    }

    /// Whether `other` is a pod that this one has to be near. It has to match all the terms.
    pub fn is_drawn_to(&self, other: &Self, namespaces: &Namespaces) -> bool {
        let terms = self.spec.attractions();
        !terms.is_empty()
            && terms
                .iter()
                .all(|term| self.selects(term, other, namespaces))
    }

    /// Whether the two may not share a value of this label. The terms of either are enough.
    pub fn keeps_from(&self, other: &Self, key: &str, namespaces: &Namespaces) -> bool {
        let repels = |pod: &Self, other| {
            let mut terms = pod.spec.repulsions().iter();
            terms.any(|term| term.topology_key == key && pod.selects(term, other, namespaces))
        };
        repels(self, other) || repels(other, self)
    }
}

/// Whether `other` counts in one of `pod`'s spreads.
pub fn spread_counts(pod: &Pod, spread: &SpreadConstraint, other: &Pod) -> bool {
    let selector = spread
        .label_selector
        .as_ref()
        .filter(|selector| !selector.is_empty());
    other.state != State::Terminating
        && other.namespace() == pod.namespace()
        && selector.is_some_and(|selector| selector.matches(&other.labels))
}
