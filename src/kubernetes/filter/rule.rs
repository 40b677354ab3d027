//! A rule on other pods: how many of them each domain has, and how many more of ours that allows.
//!
//! A *domain* is the nodes that share a value of the rule's topology key.

use std::collections::BTreeMap;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use crate::model::{Column, HostId, PerHost, Refusal};

pub struct Rule<'a> {
    pub test: Test,
    pub refusal: Refusal,
    /// `None` if no node has the label.
    pub column: Option<&'a Column>,
    /// Whether the pods that it is a rule of count in it themselves.
    pub counts_itself: bool,
    counts: Counts,
    total: u32,
    /// For a spread: how many domains have each count.
    levels: BTreeMap<u32, u32>,
    /// Its domains that have lost all their nodes.
    gone: HashSet<u32>,
}

pub enum Test {
    /// A domain may have so many.
    Apart { most: u32 },
    /// The domain has to have one.
    Near,
    Spread {
        max_skew: u32,
        min_domains: u32,
        domains: Rc<Domains>,
    },
    /// A domain may have as many as it had at the start.
    InPlace { places: HashMap<u32, u32> },
}

/// What a spread is measured over.
pub struct Domains {
    /// Whether the pods on each node count.
    pub nodes: PerHost<bool>,
    /// In rising order.
    pub values: Vec<u32>,
    /// By value of the label, how many nodes count.
    pub sizes: Vec<u32>,
    /// Whether a node goes on counting once it is cordoned.
    pub counts_cordoned: bool,
}

/// A simulation of a whole cluster has thousands of rules, each with a few pods in it.
enum Counts {
    Dense(Vec<u32>),
    Sparse(HashMap<u32, u32>),
}

impl<'a> Rule<'a> {
    const MOST_ALWAYS_DENSE: usize = 64;

    /// With no pod counted yet. One that `is_one_of_few` may take more memory, to be quicker.
    pub fn new(
        test: Test,
        refusal: Refusal,
        column: Option<&'a Column>,
        is_one_of_few: bool,
    ) -> Self {
        let values = column.map_or(0, |column| column.lacking() as usize);
        let levels = match &test {
            Test::Spread { domains, .. } => BTreeMap::from([(0, domains.values.len() as u32)]),
            _ => BTreeMap::new(),
        };
        Self {
            counts: if is_one_of_few || values <= Self::MOST_ALWAYS_DENSE {
                Counts::Dense(vec![0; values])
            } else {
                Counts::Sparse(HashMap::default())
            },
            test,
            refusal,
            column,
            counts_itself: false,
            total: 0,
            levels,
            gone: HashSet::default(),
        }
    }

    #[inline]
    pub fn domain(&self, node: HostId) -> Option<u32> {
        let column = self.column?;
        Some(column.classes[node]).filter(|&class| class < column.lacking())
    }

    /// The domain in which a pod on this node counts.
    #[inline]
    pub fn counted_in(&self, node: HostId) -> Option<u32> {
        match &self.test {
            Test::Spread { domains, .. } if !domains.nodes[node] => None,
            _ => self.domain(node),
        }
    }

    #[inline]
    pub fn count(&self, domain: u32) -> u32 {
        match &self.counts {
            Counts::Dense(counts) => counts[domain as usize],
            Counts::Sparse(counts) => counts.get(&domain).copied().unwrap_or(0),
        }
    }

    pub fn total(&self) -> u32 {
        self.total
    }

    /// So many pods that count have come to a node or, below zero, have left it.
    #[inline]
    pub fn add(&mut self, node: HostId, pods: i32) {
        let Some(domain) = self.counted_in(node) else {
            return;
        };
        let count = match &mut self.counts {
            Counts::Dense(counts) => &mut counts[domain as usize],
            Counts::Sparse(counts) => counts.entry(domain).or_default(),
        };
        let before = *count;
        // Wrapping, so that the reverse always undoes it.
        *count = before.wrapping_add_signed(pods);
        self.total = self.total.wrapping_add_signed(pods);
        let after = *count;
        if !self.levels.is_empty() && !self.gone.contains(&domain) {
            self.leave_level(before);
            *self.levels.entry(after).or_default() += 1;
        }
    }

    fn leave_level(&mut self, count: u32) {
        match self.levels.get_mut(&count) {
            Some(domains @ 2..) => *domains -= 1,
            _ => drop(self.levels.remove(&count)),
        }
    }

    /// For a spread: a domain has lost its last node, or has one again.
    pub fn set_domain(&mut self, domain: u32, is_there: bool) {
        let count = self.count(domain);
        if is_there {
            self.gone.remove(&domain);
            *self.levels.entry(count).or_default() += 1;
        } else {
            self.gone.insert(domain);
            self.leave_level(count);
        }
    }

    /// For a spread: what it is measured over now, in rising order.
    pub fn domains(&self) -> Vec<u32> {
        let Test::Spread { domains, .. } = &self.test else {
            return Vec::new();
        };
        domains
            .values
            .iter()
            .copied()
            .filter(|domain| !self.gone.contains(domain))
            .collect()
    }

    /// For a spread: whether the smallest count is taken to be zero, for want of domains.
    pub fn lacks_domains(&self) -> bool {
        matches!(&self.test, Test::Spread { min_domains, domains, .. } if domains.values.len() - self.gone.len() < *min_domains as usize)
    }

    /// For a spread: the count that skew is measured from.
    #[inline]
    pub fn smallest(&self) -> u32 {
        let smallest = self
            .levels
            .first_key_value()
            .filter(|_| !self.lacks_domains());
        smallest.map_or(0, |(&count, _)| count)
    }

    /// How many more it lets a node take, one after another.
    ///
    /// `is_first` says that the pod is drawn to its own kind, of which there is none yet.
    #[inline]
    pub fn allows(&self, node: HostId, is_first: bool) -> u32 {
        let Some(domain) = self.domain(node) else {
            return if matches!(self.test, Test::Apart { .. }) {
                u32::MAX
            } else {
                0
            };
        };
        let count = self.count(domain);
        let left = match &self.test {
            Test::Near => return if count > 0 || is_first { u32::MAX } else { 0 },
            Test::Apart { most } => most.saturating_sub(count),
            Test::InPlace { places } => places
                .get(&domain)
                .map_or(0, |places| places.saturating_sub(count)),
            // One that does not count itself adds nothing, so it may go where the skew is just met.
            Test::Spread { max_skew, .. } => {
                let most = self.smallest().saturating_add(*max_skew);
                most.saturating_add((!self.counts_itself).into())
                    .saturating_sub(count)
            }
        };
        if self.counts_itself || left == 0 {
            left
        } else {
            u32::MAX
        }
    }

    /// Whether a placement on one node uses it up for others.
    pub fn is_shared(&self) -> bool {
        let is_by_node = self.column.is_none_or(Column::is_unique);
        match self.test {
            Test::Apart { .. } | Test::InPlace { .. } => self.counts_itself && !is_by_node,
            Test::Spread { .. } => self.counts_itself,
            Test::Near => false,
        }
    }
}
