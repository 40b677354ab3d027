//! Which other pods bear on where a pod may go.

use std::ptr;

use itertools::Itertools;

use crate::kubernetes::objects::{Port, SpreadConstraint};
use crate::kubernetes::pod::{Namespaces, Pod, PodIndex, State, Token, spread_counts};

/// The pods that one of a pod's rules counts.
#[derive(Clone)]
pub enum Subject {
    /// Those whose host port clashes with this one.
    Port(Port),
    /// Those that use this claim, which only one may.
    SoleClaim(String),
    Spread(SpreadConstraint),
    /// Those that it has to share a value of this label with.
    Attracting(String),
    /// Those that it must not share a value of this label with, by its terms or by theirs.
    Repelling(String),
    /// Those of its own workload, of which a value of this label may have so many.
    Limit(String, u32),
    /// Those of its own DaemonSet. With a surge, only those of its own revision.
    Daemon {
        surges: bool,
    },
    /// Those of its own StatefulSet, into whose place it has to step.
    Predecessor,
}

impl Subject {
    /// Those that follow from its spec alone, in the order of the scheduler's filters.
    pub fn own(pod: &Pod) -> Vec<Self> {
        let spec = &pod.spec;
        let ports = spec.host_ports().cloned().map(Self::Port);
        let spreads = spec.spreads().cloned().map(Self::Spread);
        let attracting = spec
            .attractions()
            .iter()
            .map(|term| term.topology_key.clone());
        let repelling = spec
            .repulsions()
            .iter()
            .map(|term| term.topology_key.clone());
        let limits = spec
            .headroom_limits
            .iter()
            .map(|(label, &most)| Self::Limit(label.into(), most));
        let affinities = attracting
            .unique()
            .map(Self::Attracting)
            .chain(repelling.unique().map(Self::Repelling));
        ports
            .chain(spreads)
            .chain(affinities)
            .chain(limits)
            .collect()
    }

    /// Every pod that counts has one of these.
    pub fn tokens(&self, pod: &Pod, index: &PodIndex) -> Vec<Token> {
        match self {
            Self::Port(port) => vec![Token::host_port(port.host_port)],
            Self::SoleClaim(name) => vec![Token::claim(pod.namespace(), name)],
            Self::Spread(spread) => index.narrowest(spread.label_selector.as_ref()),
            Self::Attracting(_) => {
                let first = pod.spec.attractions().first();
                index.narrowest(first.and_then(|term| term.label_selector.as_ref()))
            }
            Self::Repelling(key) => {
                let own = pod
                    .spec
                    .repulsions()
                    .iter()
                    .filter(|term| term.topology_key == *key);
                let sought = own.flat_map(|term| index.narrowest(term.label_selector.as_ref()));
                sought.chain(Token::repelling_any_of(&pod.labels)).collect()
            }
            Self::Limit(..) | Self::Daemon { .. } | Self::Predecessor => {
                vec![Token::workload(&pod.key)]
            }
        }
    }

    pub fn counts(&self, pod: &Pod, other: &Pod, namespaces: &Namespaces) -> bool {
        let is_sibling = || are_of_one_workload(pod, other) && other.state != State::Terminating;
        match self {
            Self::Port(port) => other
                .spec
                .host_ports()
                .any(|taken| taken.clashes_with(port)),
            Self::SoleClaim(name) => {
                other.namespace() == pod.namespace()
                    && other.spec.claim_names().contains(name.as_str())
            }
            Self::Spread(spread) => spread_counts(pod, spread, other),
            Self::Attracting(_) => {
                other.state == State::Active && pod.is_drawn_to(other, namespaces)
            }
            Self::Repelling(key) => pod.keeps_from(other, key, namespaces),
            Self::Limit(..) | Self::Predecessor | Self::Daemon { surges: false } => is_sibling(),
            Self::Daemon { surges: true } => is_sibling() && other.revision() == pod.revision(),
        }
    }
}

/// A workload with no name is like no other.
pub fn are_of_one_workload(pod: &Pod, other: &Pod) -> bool {
    ptr::eq(pod, other) || (pod.key == other.key && pod.key.is_complete())
}
