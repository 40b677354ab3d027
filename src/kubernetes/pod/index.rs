//! Finds the few pods that a selector could match, without a look at the others.
//!
//! A pod is filed under a hash of each thing that it can be looked up by. So what a look-up gives is
//! a superset, which the caller still has to check.

use std::hash::{BuildHasher, Hash};

use foldhash::fast::FixedState;
use itertools::Itertools;

use super::Pod;
use crate::kubernetes::objects::{LabelSelector, Labels, Operator, PodSpec};
use crate::model::JobKey;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Token(u64);

impl Token {
    /// Every pod has it.
    pub const ANY: Self = Self(0);

    fn new(parts: impl Hash) -> Self {
        Self(FixedState::default().hash_one(parts))
    }

    pub fn workload(key: &JobKey) -> Self {
        Self::new(("workload", key))
    }

    pub fn namespace(name: &str) -> Self {
        Self::new(("namespace", name))
    }

    pub fn host_port(port: u16) -> Self {
        Self::new(("port", port))
    }

    pub fn claim(namespace: &str, name: &str) -> Self {
        Self::new(("claim", namespace, name))
    }

    fn label(key: &str, value: &str) -> Self {
        Self::new(("label", key, value))
    }

    /// Of a pod whose anti-affinity is about pods with this token.
    fn repelling(self) -> Self {
        Self::new(("repels", self))
    }

    /// Those of the pods whose anti-affinity could be about a pod with these labels.
    pub fn repelling_any_of(labels: &Labels) -> impl Iterator<Item = Self> {
        let own = labels.iter().map(|(key, value)| Self::label(key, value));
        own.chain([Self::ANY]).map(Self::repelling)
    }

    /// Each list has a token of every pod that the selector matches.
    fn choices(selector: &LabelSelector) -> impl Iterator<Item = Vec<Self>> {
        let labels = selector
            .match_labels
            .iter()
            .map(|(key, value)| vec![Self::label(key, value)]);
        let expressions = selector.match_expressions.iter();
        let lists = expressions.filter(|expression| expression.operator == Some(Operator::In));
        let lists = lists.map(|list| {
            list.values
                .iter()
                .map(|value| Self::label(&list.key, value))
                .collect()
        });
        labels.chain(lists).chain([vec![Self::ANY]])
    }
}

pub(super) fn tokens_of(key: &JobKey, labels: &Labels, spec: &PodSpec) -> Vec<Token> {
    let mut tokens = vec![Token::workload(key), Token::namespace(&key.role)];
    tokens.extend(labels.iter().map(|(key, value)| Token::label(key, value)));
    tokens.extend(
        spec.host_ports()
            .map(|port| Token::host_port(port.host_port)),
    );
    tokens.extend(spec.claim_names().map(|name| Token::claim(&key.role, name)));
    for selector in spec
        .repulsions()
        .iter()
        .filter_map(|term| term.label_selector.as_ref())
    {
        let sought = Token::choices(selector).next().unwrap_or_default();
        tokens.extend(sought.into_iter().map(Token::repelling));
    }
    tokens.into_iter().sorted_unstable().dedup().collect()
}

/// Pods are known by their position among those that it was made of.
#[derive(Default)]
pub struct PodIndex {
    /// Sorted.
    entries: Vec<(Token, u32)>,
    pods: u32,
}

impl PodIndex {
    pub fn new<'a>(pods: impl Iterator<Item = &'a Pod>) -> Self {
        let mut index = Self::default();
        for pod in pods {
            let position = index.pods;
            index
                .entries
                .extend(pod.tokens.iter().map(|&token| (token, position)));
            index.pods += 1;
        }
        index.entries.sort_unstable();
        index
    }

    fn entries_of(&self, token: Token) -> &[(Token, u32)] {
        let start = self.entries.partition_point(|&(own, _)| own < token);
        let length = self.entries[start..].partition_point(|&(own, _)| own == token);
        &self.entries[start..start + length]
    }

    fn count(&self, token: Token) -> usize {
        if token == Token::ANY {
            self.pods as usize
        } else {
            self.entries_of(token).len()
        }
    }

    /// In rising order.
    pub fn with(&self, token: Token) -> impl Iterator<Item = usize> + Clone {
        let all = 0..if token == Token::ANY { self.pods } else { 0 };
        let filed = self.entries_of(token).iter().map(|&(_, position)| position);
        all.chain(filed).map(|position| position as usize)
    }

    /// The tokens that lead to the fewest pods, and to all that the selector matches.
    pub fn narrowest(&self, selector: Option<&LabelSelector>) -> Vec<Token> {
        let size =
            |tokens: &Vec<Token>| tokens.iter().map(|&token| self.count(token)).sum::<usize>();
        let choices = selector.into_iter().flat_map(Token::choices);
        choices.min_by_key(size).unwrap_or_default()
    }
}
