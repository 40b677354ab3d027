//! Which domains a spread is measured over, as nodes are cordoned and deleted.

use std::rc::Rc;

use crate::kubernetes::filter::{Domains, Rule};
use crate::model::{Column, HostId, Presence};

/// The spreads that count the same nodes.
pub struct Topology<'a> {
    column: &'a Column,
    domains: Rc<Domains>,
    /// By value of the label, the nodes that have left. Empty until one does.
    absent: Vec<u32>,
    /// The numbers of its rules.
    pub rules: Vec<usize>,
}

impl<'a> Topology<'a> {
    pub fn new(column: &'a Column, domains: Rc<Domains>) -> Self {
        Self {
            column,
            domains,
            absent: Vec::new(),
            rules: Vec::new(),
        }
    }

    /// A domain goes with its last node, and comes back with its first.
    pub fn update(
        &mut self,
        node: HostId,
        before: Presence,
        after: Presence,
        rules: &mut [Rule<'a>],
    ) {
        let counts = |presence| match presence {
            Presence::InService => true,
            Presence::Closed => self.domains.counts_cordoned,
            Presence::Gone => false,
        };
        let is_back = counts(after);
        if counts(before) == is_back || !self.domains.nodes[node] {
            return;
        }
        let domain = self.column.classes[node];
        let size = self.domains.sizes[domain as usize];
        self.absent.resize(self.domains.sizes.len(), 0);
        let absent = &mut self.absent[domain as usize];
        let was_empty = *absent == size;
        *absent = if is_back { *absent - 1 } else { *absent + 1 };
        if was_empty || *absent == size {
            for &number in &self.rules {
                rules[number].set_domain(domain, is_back);
            }
        }
    }
}
