//! A digest of a pod template that is the same before and after the API server fills in its
//! defaults.
//!
//! A default that is missing here makes an unchanged template look changed, which errs towards no.

use aws_lc_rs::digest::{SHA256, digest};
use itertools::Itertools;
use serde_json::Value;

use super::{Quantity, label};

/// Fields and their defaults, as JSON (`pkg/apis/core/v1/defaults.go`).
const DEFAULTS: [(&str, &str); 20] = [
    ("apiVersion", "\"v1\""),
    ("defaultMode", "420"),
    ("divisor", "\"0\""),
    ("dnsPolicy", "\"ClusterFirst\""),
    ("expirationSeconds", "3600"),
    ("failureThreshold", "3"),
    ("hostIPC", "false"),
    ("hostNetwork", "false"),
    ("hostPID", "false"),
    ("initialDelaySeconds", "0"),
    ("periodSeconds", "10"),
    ("protocol", "\"TCP\""),
    ("readOnly", "false"),
    ("schedulerName", "\"default-scheduler\""),
    ("scheme", "\"HTTP\""),
    ("successThreshold", "1"),
    ("terminationGracePeriodSeconds", "30"),
    ("terminationMessagePath", "\"/dev/termination-log\""),
    ("terminationMessagePolicy", "\"File\""),
    ("timeoutSeconds", "1"),
];
/// Maps whose keys are the user's own, so that none has a default.
const FREE_FORM: [&str; 5] = [
    "labels",
    "annotations",
    "nodeSelector",
    "matchLabels",
    "volumeAttributes",
];
/// Empty, these match everything, and missing, nothing.
const SELECTORS: [&str; 2] = ["labelSelector", "namespaceSelector"];
const BYTES_KEPT: usize = 8;

pub fn digest_of_template(template: &Value) -> String {
    let hash = digest(&SHA256, canonical("", template).as_bytes());
    let bytes = hash.as_ref().iter().take(BYTES_KEPT);
    bytes.map(|byte| format!("{byte:02x}")).collect()
}

/// Empty for a value that is as good as missing. `name` is the key that it is under.
fn canonical(name: &str, value: &Value) -> String {
    let Value::Object(fields) = value else {
        return match value {
            Value::Null => String::new(),
            Value::String(text) if text.is_empty() => String::new(),
            Value::Array(items) => items
                .iter()
                .map(|item| format!("[{}]", canonical(name, item)))
                .collect(),
            scalar => scalar.to_string(),
        };
    };
    let mut entries = Vec::new();
    for (key, field) in fields {
        let text = match name {
            "labels" if key == label::TEMPLATE_HASH => continue,
            "requests" | "limits" | "overhead" => canonical_quantity(field),
            _ if key == "sizeLimit" => canonical_quantity(field),
            _ if FREE_FORM.contains(&name) => field.to_string(),
            _ => canonical(key, field),
        };
        let is_default = || !FREE_FORM.contains(&name) && is_default(name, value, key, &text);
        let is_selector = SELECTORS.contains(&key.as_str()) && field.is_object();
        if is_selector || !(text.is_empty() || is_default()) {
            let key = if key == "serviceAccount" {
                "serviceAccountName"
            } else {
                key
            };
            entries.push(format!("{key:?}({text})"));
        }
    }
    entries.into_iter().sorted().dedup().collect()
}

fn canonical_quantity(value: &Value) -> String {
    let quantity: Result<Quantity, _> = serde::Deserialize::deserialize(value);
    quantity.map_or_else(|_| value.to_string(), |quantity| quantity.to_string())
}

/// `parent` is the object that has the `key`, and is itself under `parent_name`.
fn is_default(parent_name: &str, parent: &Value, key: &str, text: &str) -> bool {
    match (parent_name, key) {
        ("spec", "restartPolicy") => text == "\"Always\"",
        ("httpGet", "path") => text == "\"/\"",
        (_, "imagePullPolicy") => {
            parent[key] == default_pull_policy(parent["image"].as_str().unwrap_or(""))
        }
        _ => DEFAULTS.contains(&(key, text)),
    }
}

fn default_pull_policy(image: &str) -> &'static str {
    let (name, has_digest) = image
        .split_once('@')
        .map_or((image, false), |(name, _)| (name, true));
    let last_part = name.rsplit('/').next().unwrap_or(name);
    match last_part.split_once(':') {
        Some((_, "latest")) => "Always",
        None if !has_digest => "Always",
        _ => "IfNotPresent",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn digest_with(container: Value) -> String {
        digest_of_template(&json!({"spec": {"containers": [container]}}))
    }

    #[test]
    fn defaults_and_spelling_make_no_difference() {
        let written = json!({"image": "a:1", "resources": {"requests": {"cpu": 0.5}}, "env": null});
        let stored = json!({"image": "a:1", "imagePullPolicy": "IfNotPresent", "terminationMessagePolicy": "File",
            "resources": {"requests": {"cpu": "500m"}, "limits": {}}});
        assert_eq!(digest_with(written), digest_with(stored));
    }

    #[test]
    fn any_other_change_does() {
        let digests = [
            json!({"image": "a:1"}),
            json!({"image": "a:2"}),
            json!({"image": "a:1", "imagePullPolicy": "Always"}),
            json!({"image": "a:1", "restartPolicy": "Always"}),
            json!({"image": "a:1", "args": ["a", "b"]}),
            json!({"image": "a:1", "args": ["b", "a"]}),
            json!({"image": "a:1", "args": [""]}),
            json!({"image": "a:1", "resources": {"requests": {"cpu": 0}}}),
        ];
        assert!(digests.map(digest_with).iter().all_unique());
    }
}
