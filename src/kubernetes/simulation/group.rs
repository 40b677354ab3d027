//! Alike pods that need a node, and all that a node has to pass to take one.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use super::books::Books;
use crate::kubernetes::filter::{NodeFilter, Rule, Test, Volumes};
use crate::kubernetes::objects::{Quantities, Taint, taint};
use crate::kubernetes::pod::Pod;
use crate::kubernetes::workload::Workload;
use crate::model::{HostId, JobId, Limit, Refusal, ResourceId};

pub struct Group<'a> {
    pub workload: &'a Workload,
    pub pod: Arc<Pod>,
    pub job: JobId,
    /// Whether admission refuses its pods.
    pub is_refused: bool,
    pub filter: NodeFilter<'a>,
    pub volumes: Volumes<'a>,
    /// A label, and the only nodes that it may use, in rising order.
    pub confinement: Option<(&'a str, &'a [HostId])>,
    pub request: Vec<(ResourceId, u64)>,
    /// The name of each resource of `request`.
    pub resource_names: Vec<String>,
    /// What is kept for nominated pods of a lower priority, and so is free to this one.
    pub unreserved: HashMap<HostId, Quantities>,
    /// The numbers of its own rules.
    pub rules: Range<usize>,
    /// The numbers of the rules, of any group, that its pods count in.
    pub counted_in: Vec<usize>,
    pub has_affinity: bool,
    /// Without affinity: the rules that it counts in itself.
    pub limits: Vec<Limit<'a>>,
}

/// The first filter that a node fails. It is cheap, unlike the [`Refusal`] that it stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Veto<'g> {
    Refused,
    Closed,
    Taint(&'g Taint),
    Label(&'g str),
    /// By its position in the request.
    Resource(usize),
    Volume(&'g str),
    /// By its position among the group's own.
    Rule(usize),
}

impl<'a> Group<'a> {
    #[inline]
    pub fn rules_in<'b>(&self, books: &'b Books<'a>) -> &'b [Rule<'a>] {
        &books.rules[self.rules.clone()]
    }

    /// The filters that no other pod bears on, but for those of volumes.
    #[inline]
    fn veto_of_node(&self, books: &Books<'a>, node: HostId) -> Option<Veto<'_>> {
        if self.is_refused {
            return Some(Veto::Refused);
        }
        if books.is_closed[node] {
            return Some(Veto::Closed);
        }
        if let Some(taint) = self.filter.untolerated(node) {
            return Some(Veto::Taint(taint));
        }
        if let Some(requirement) = self.filter.selection.failure(node) {
            return Some(Veto::Label(&requirement.key));
        }
        let (label, members) = self.confinement?;
        members
            .binary_search(&node)
            .is_err()
            .then_some(Veto::Label(label))
    }

    #[inline]
    pub fn admits(&self, books: &Books<'a>, node: HostId) -> bool {
        self.veto_of_node(books, node).is_none() && self.volumes.out_of_reach(node).is_none()
    }

    /// What a node has for it of one resource of its request.
    #[inline]
    pub fn free(&self, books: &Books<'a>, position: usize, node: HostId) -> u64 {
        let mut free = books.free(self.request[position].0, node);
        if !self.unreserved.is_empty()
            && let Some(kept) = self.unreserved.get(&node)
        {
            free = free.saturating_add_unsigned(kept.amount(&self.resource_names[position]));
        }
        free.max(0) as u64
    }

    /// By the node's own resources, taints and labels.
    #[inline]
    pub fn room_by_itself(&self, books: &Books<'a>, node: HostId) -> u32 {
        if !self.admits(books, node) {
            return 0;
        }
        let each = self.request.iter().enumerate();
        let fitting = each.map(|(position, &(_, need))| self.free(books, position, node) / need);
        fitting.fold(i32::MAX as u64, u64::min) as u32
    }

    /// Under those of its rules that `apply`.
    #[inline]
    pub fn room(
        &self,
        books: &Books<'a>,
        node: HostId,
        applies: impl Fn(&Rule<'a>) -> bool,
    ) -> u32 {
        let room = self.room_by_itself(books, node);
        if room == 0 || self.unattachable(books, node).is_some() {
            return 0;
        }
        let is_first = self.is_first(books);
        let rules = self.rules_in(books).iter().filter(|rule| applies(rule));
        rules
            .map(|rule| rule.allows(node, is_first))
            .fold(room, u32::min)
    }

    /// Whether it is drawn to its own kind and there is none yet, so that it may start anywhere.
    #[inline]
    pub fn is_first(&self, books: &Books<'a>) -> bool {
        let mut attractions = self
            .rules_in(books)
            .iter()
            .filter(|rule| matches!(rule.test, Test::Near));
        !self.pod.spec.attractions().is_empty()
            && attractions.all(|rule| rule.counts_itself && rule.total() == 0)
    }

    #[inline]
    pub fn unattachable(&self, books: &Books<'a>, node: HostId) -> Option<&'a str> {
        let attachable = &self.volumes.attachable;
        let attachments = books
            .attachments
            .as_ref()
            .filter(|_| !attachable.is_empty())?;
        attachments
            .one_too_many(attachable, node)
            .map(|position| attachable[position].claim)
    }

    /// In the scheduler's order. There is one just when [`Self::room`] is zero.
    pub fn veto(&self, books: &Books<'a>, node: HostId) -> Option<Veto<'_>> {
        let is_first = self.is_first(books);
        let rules = self.rules_in(books);
        let broken = rules
            .iter()
            .position(|rule| rule.allows(node, is_first) == 0);
        let port =
            broken.filter(|&position| matches!(rules[position].refusal, Refusal::HostPort { .. }));
        let lacks = |&position: &usize| self.free(books, position, node) < self.request[position].1;
        let lacking = (0..self.request.len()).filter(lacks);
        // That a node has no GPU says more than that it is short of memory too.
        let is_extended = |position: usize| self.resource_names[position].contains('/');
        let volume = || {
            self.volumes
                .out_of_reach(node)
                .or_else(|| self.unattachable(books, node))
        };
        self.veto_of_node(books, node)
            .or(port.map(Veto::Rule))
            .or_else(|| {
                lacking
                    .min_by_key(|&position| !is_extended(position))
                    .map(Veto::Resource)
            })
            .or_else(|| volume().map(Veto::Volume))
            .or(broken.map(Veto::Rule))
    }

    pub fn refusal(&self, books: &Books<'a>, veto: Veto<'_>, node: HostId) -> Refusal {
        match veto {
            Veto::Refused => Refusal::Inadmissible,
            Veto::Closed => Refusal::Unavailable {
                key: taint::UNSCHEDULABLE.into(),
            },
            Veto::Taint(taint) => taint.into(),
            Veto::Label(label) => Refusal::Constraint {
                attribute: label.into(),
            },
            Veto::Resource(position) => Refusal::Resource {
                name: self.resource_names[position].clone(),
                needed: self.request[position].1,
                free: self.free(books, position, node),
            },
            Veto::Volume(claim) => Refusal::Volume {
                claim: claim.into(),
            },
            Veto::Rule(position) => self.rules_in(books)[position].refusal.clone(),
        }
    }
}
