//! Formulas for the rules that nodes share.
//!
//! Caps that *nest*, as racks do in zones, give the same count in every order, and so does one spread
//! over them. A second spread is *frozen*: taken for a cap at the skew that it allows now, which
//! later placements can only raise.

use std::iter::once;

use itertools::Itertools;

use super::spread::{Spread, levels};
use crate::model::{Column, HostId};

/// Nodes, each with a number of pods.
type Pods = [(HostId, u32)];

#[derive(Default)]
pub struct Problem<'a> {
    pub caps: Vec<Cap<'a>>,
    pub spreads: Vec<Spread<'a>>,
}

/// How many more each domain may have. A node that is in none has no limit.
#[derive(Clone)]
pub struct Cap<'a> {
    pub column: &'a Column,
    pub left: Vec<u32>,
}

pub struct Bounds {
    pub guaranteed: u64,
    pub at_most: u64,
    /// Whether some order places no more than is guaranteed.
    pub is_exact: bool,
    /// About where those go.
    pub fill: Vec<(HostId, u32)>,
}

impl Bounds {
    pub const NONE: Self = Self {
        guaranteed: 0,
        at_most: 0,
        is_exact: true,
        fill: Vec::new(),
    };

    fn exactly(fill: Vec<(HostId, u32)>) -> Self {
        Self {
            guaranteed: total(&fill),
            at_most: total(&fill),
            is_exact: true,
            fill,
        }
    }
}

fn total(pods: &Pods) -> u64 {
    pods.iter().map(|&(_, count)| u64::from(count)).sum()
}

/// Fills each node in turn, as far as the caps allow.
fn fill(open: &Pods, caps: &[Cap<'_>]) -> Vec<(HostId, u32)> {
    let mut caps = caps.to_vec();
    let mut filled = Vec::with_capacity(open.len());
    for &(node, room) in open {
        let left = caps
            .iter()
            .filter_map(|cap| cap.left.get(cap.column.classes[node] as usize));
        let pods = left.copied().fold(room, u32::min);
        if pods == 0 {
            continue;
        }
        for left in caps
            .iter_mut()
            .filter_map(|cap| cap.left.get_mut(cap.column.classes[node] as usize))
        {
            *left -= pods;
        }
        filled.push((node, pods));
    }
    filled
}

/// Whether each domain of `inner` lies within one of `outer`, or outside them all.
fn is_within(open: &Pods, inner: &Column, outer: &Column) -> bool {
    let mut parents = vec![None; inner.lacking() as usize];
    inner.is_unique()
        || open.iter().all(|&(node, _)| {
            let parent = parents.get_mut(inner.classes[node] as usize);
            parent.is_none_or(|parent| {
                *parent.get_or_insert(outer.classes[node]) == outer.classes[node]
            })
        })
}

fn all_nest(open: &Pods, caps: &[Cap<'_>]) -> bool {
    let mut pairs = caps.iter().map(|cap| cap.column).array_combinations();
    pairs.all(|[a, b]| is_within(open, a, b) || is_within(open, b, a))
}

/// For caps alone. Where they cross, a pod can stand in the way of one other for each cap.
fn under_caps(open: &Pods, caps: &[Cap<'_>]) -> Bounds {
    let one_order = Bounds::exactly(fill(open, caps));
    if all_nest(open, caps) {
        return one_order;
    }
    let reach = caps.len() as u64;
    let under_each = caps
        .iter()
        .map(|cap| total(&fill(open, std::slice::from_ref(cap))));
    Bounds {
        guaranteed: one_order.guaranteed.div_ceil(reach),
        at_most: under_each.fold(one_order.at_most * reach, u64::min),
        is_exact: false,
        ..one_order
    }
}

impl<'a> Problem<'a> {
    pub fn bounds(&self, open: &Pods) -> Bounds {
        if self.spreads.is_empty() {
            return under_caps(open, &self.caps);
        }
        if let Some(exact) = self.nested_spreads(open) {
            return exact;
        }

        let frozen = under_caps(open, &self.caps_but(None));
        let with_one_free = (0..self.spreads.len()).filter_map(|number| {
            let spread = &self.spreads[number];
            let capped = self.capped_within(open, &self.caps_but(Some(number)), spread)?;
            Some(Bounds::exactly(fill(&capped, &[spread.final_cap(&capped)])))
        });
        let best = with_one_free.fold(
            frozen,
            |a, b| if b.guaranteed > a.guaranteed { b } else { a },
        );

        let under_each = self.spreads.iter().map(|spread| {
            let capped = self
                .capped_within(open, &self.caps, spread)
                .unwrap_or_else(|| open.to_vec());
            total(&fill(&capped, &[spread.final_cap(&capped)]))
        });
        let at_most = under_each.fold(under_caps(open, &self.caps).at_most, u64::min);
        let guaranteed = best.guaranteed.max(self.on_a_grid(open));
        Bounds {
            guaranteed,
            at_most,
            is_exact: guaranteed == at_most,
            ..best
        }
    }

    /// The caps, and each spread as a cap, but for one.
    fn caps_but(&self, free: Option<usize>) -> Vec<Cap<'a>> {
        let frozen = self
            .spreads
            .iter()
            .enumerate()
            .filter(|&(number, _)| Some(number) != free);
        let frozen = frozen.map(|(_, spread)| spread.cap_at(spread.smallest()));
        self.caps.iter().cloned().chain(frozen).collect()
    }

    /// The rooms that are left under `caps`, if those all nest within a spread's domains.
    fn capped_within(
        &self,
        open: &Pods,
        caps: &[Cap<'a>],
        spread: &Spread<'a>,
    ) -> Option<Vec<(HostId, u32)>> {
        let nest = caps
            .iter()
            .all(|cap| is_within(open, cap.column, spread.column))
            && all_nest(open, caps);
        nest.then(|| fill(open, caps))
    }

    /// For one spread, or one within another, over caps that nest within them.
    fn nested_spreads(&self, open: &Pods) -> Option<Bounds> {
        let (inner, outer) = match &self.spreads[..] {
            [only] => {
                let capped = self.capped_within(open, &self.caps, only)?;
                return Some(Bounds::exactly(fill(&capped, &[only.final_cap(&capped)])));
            }
            [a, b] if a.has_leaving() || b.has_leaving() => return None,
            [a, b] if is_within(open, a.column, b.column) => (a, b),
            [a, b] if is_within(open, b.column, a.column) => (b, a),
            _ => return None,
        };
        let capped = self.capped_within(open, &self.caps, inner)?;
        let fill_at = |level| {
            let under_inner = fill(&capped, &[inner.cap_at(level)]);
            fill(&under_inner, &[outer.final_cap(&under_inner)])
        };
        let (lowest, highest) = levels(inner, outer, &capped);
        Some(Bounds {
            at_most: total(&fill_at(highest)),
            ..Bounds::exactly(fill_at(lowest))
        })
    }

    /// Where spreads cross, the nodes that are in the smallest domain of each always pass. So if
    /// every combination of domains has room, nothing stops until one is full.
    fn on_a_grid(&self, open: &Pods) -> u64 {
        if !self.caps.is_empty() || self.spreads.iter().any(|spread| spread.lacks_domains) {
            return 0;
        }
        let cell = |node| {
            self.spreads
                .iter()
                .map(|spread| spread.column.classes[node])
                .collect_vec()
        };
        let rooms = open
            .iter()
            .map(|&(node, room)| (cell(node), u64::from(room)))
            .into_grouping_map()
            .sum();
        let cells = self
            .spreads
            .iter()
            .map(Spread::domain_count)
            .fold(1, usize::saturating_mul);
        rooms
            .values()
            .copied()
            .min()
            .filter(|_| rooms.len() == cells)
            .unwrap_or(0)
    }

    /// Any pod spoils one node at most, so here each node counts for one.
    pub fn spare_nodes(&self, open: &Pods, wanted: u64) -> u64 {
        let nodes = open.iter().map(|&(node, _)| (node, 1)).collect_vec();
        let frozen = under_caps(&nodes, &self.caps_but(None)).guaranteed;
        let with_one_free = self
            .spreads
            .iter()
            .enumerate()
            .filter_map(|(number, spread)| {
                let capped = self.capped_within(&nodes, &self.caps_but(Some(number)), spread)?;
                Some(spread.spare(&capped, wanted))
            });
        with_one_free
            .chain(once((frozen + 1).saturating_sub(wanted.max(1))))
            .max()
            .unwrap_or(0)
    }
}
