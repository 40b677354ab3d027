//! Selectors of pods, namespaces and nodes.

use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Labels;

object! {
    /// One that is empty matches everything.
    pub struct LabelSelector {
        pub match_labels: Labels,
        pub match_expressions: Vec<Requirement>,
    }

    pub struct Requirement {
        /// A quota's scopes are selected in the same way.
        #[serde(alias = "scopeName")]
        pub key: String,
        pub operator: Option<Operator>,
        pub values: Vec<String>,
    }

    /// Any of its terms has to hold.
    pub struct NodeSelector {
        pub node_selector_terms: Vec<NodeSelectorTerm>,
    }

    /// One that is empty matches nothing.
    pub struct NodeSelectorTerm {
        pub match_expressions: Vec<Requirement>,
        pub match_fields: Vec<Requirement>,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
}

impl LabelSelector {
    pub fn matches(&self, labels: &Labels) -> bool {
        let has = |(key, value)| labels.get(key) == Some(value);
        let meets = |requirement: &Requirement| {
            requirement.matches(labels.get(&requirement.key).map(String::as_str))
        };
        self.match_labels.iter().all(has) && self.match_expressions.iter().all(meets)
    }

    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    /// Adds a requirement on each of `keys` that `labels` has a value for.
    pub fn narrow(&mut self, keys: &[String], operator: Operator, labels: &Labels) {
        for key in keys {
            let requirement = |value: &String| Requirement::new(key, operator, vec![value.clone()]);
            self.match_expressions
                .extend(labels.get(key).map(requirement));
        }
    }
}

impl Requirement {
    pub fn new(key: &str, operator: Operator, values: Vec<String>) -> Self {
        Self {
            key: key.into(),
            operator: Some(operator),
            values,
        }
    }

    /// `value` is that of its key, if there is such a label.
    pub fn matches(&self, value: Option<&str>) -> bool {
        let is_listed = || value.is_some_and(|value| self.values.iter().any(|own| own == value));
        let comparison = || {
            let bound: i64 = self.values.first()?.parse().ok()?;
            Some(value?.parse::<i64>().ok()?.cmp(&bound))
        };
        match self.operator {
            Some(Operator::In) => is_listed(),
            Some(Operator::NotIn) => !is_listed(),
            Some(Operator::Exists) => value.is_some(),
            Some(Operator::DoesNotExist) => value.is_none(),
            Some(Operator::Gt) => comparison().is_some_and(|order| order.is_gt()),
            Some(Operator::Lt) => comparison().is_some_and(|order| order.is_lt()),
            None => false,
        }
    }
}

/// What it asks of its key.
impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let values = self.values.iter().format(" or ");
        match self.operator {
            Some(Operator::In) | None => write!(f, "{values}"),
            Some(Operator::NotIn) => write!(f, "not {values}"),
            Some(Operator::Exists) => f.write_str("any value"),
            Some(Operator::DoesNotExist) => f.write_str("no value"),
            Some(Operator::Gt) => write!(f, "above {values}"),
            Some(Operator::Lt) => write!(f, "below {values}"),
        }
    }
}
