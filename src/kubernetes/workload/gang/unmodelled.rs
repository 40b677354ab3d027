//! What a gang can ask of its own scheduler that changes where its pods may go, or whether.

use super::text_at;
use crate::document::Field;

type IsSet = fn(&Field<'_>) -> bool;

/// Each key, which of its values matter, and how an answer names it.
const FEATURES: [(&str, IsSet, &str); 7] = [
    (
        "kueue.x-k8s.io/podset-required-topology",
        |_| true,
        "Kueue's `podset-required-topology` (ask a plan with `together` in its place)",
    ),
    (
        "kueue.x-k8s.io/podset-slice-required-topology",
        |_| true,
        "Kueue's `podset-slice-required-topology`",
    ),
    (
        "networkTopology",
        |topology| !matches!(text_at(topology, "mode"), Ok(Some("soft"))),
        "a hard `networkTopology` (ask a plan with `together` in its place)",
    ),
    (
        "managedBy",
        |manager| manager.text().is_ok_and(|name| name.contains("multikueue")),
        "the cluster to which `managedBy` sends it",
    ),
    (
        "volumeClaimTemplates",
        |_| true,
        "where the volumes of `volumeClaimTemplates` can be made",
    ),
    ("minResources", |_| true, "a gang's `minResources`"),
    (
        "volumeClaim",
        |_| true,
        "a `volumeClaim` that has yet to be given a volume",
    ),
];

/// The first such feature that a gang's object has, at any depth.
pub fn unmodelled_in(object: &Field<'_>) -> Option<&'static str> {
    let is_used = |&&(key, is_set, _): &&(&str, IsSet, &str)| {
        let wanted =
            |name: &str, field: &Field<'_>| name == key && !field.is_empty() && is_set(field);
        object.find_below(&wanted).is_some()
    };
    FEATURES.iter().find(is_used).map(|&(.., name)| name)
}

/// From what [`unmodelled_in`] gave.
pub fn unmodelled_named(wanted: &str) -> Option<&'static str> {
    FEATURES
        .iter()
        .map(|&(.., name)| name)
        .find(|&name| name == wanted)
}
