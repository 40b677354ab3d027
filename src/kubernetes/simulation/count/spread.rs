//! The arithmetic of a topology spread whose pods count in it themselves.

use super::bounds::Cap;
use crate::kubernetes::filter::{Rule, Test};
use crate::model::{Column, HostId};

pub struct Spread<'a> {
    pub column: &'a Column,
    pub lacks_domains: bool,
    max_skew: u64,
    domains: Vec<u32>,
    /// By value of the label.
    counts: Vec<u32>,
    /// The same, without the pods that may leave.
    staying: Vec<u32>,
}

impl<'a> Spread<'a> {
    /// `leaving` has the node of each pod that counts, and may go.
    pub fn new(rule: &Rule<'a>, leaving: impl Iterator<Item = HostId>) -> Option<Self> {
        let (Test::Spread { max_skew, .. }, Some(column)) = (&rule.test, rule.column) else {
            return None;
        };
        let counts: Vec<_> = (0..column.lacking())
            .map(|domain| rule.count(domain))
            .collect();
        let mut staying = counts.clone();
        for domain in leaving.filter_map(|node| rule.counted_in(node)) {
            staying[domain as usize] = staying[domain as usize].saturating_sub(1);
        }
        Some(Self {
            column,
            lacks_domains: rule.lacks_domains(),
            max_skew: (*max_skew).into(),
            domains: rule.domains(),
            counts,
            staying,
        })
    }

    pub fn has_leaving(&self) -> bool {
        self.counts != self.staying
    }

    pub fn domain_count(&self) -> usize {
        self.domains.len()
    }

    pub fn smallest(&self) -> u64 {
        self.smallest_with(&vec![0; self.counts.len()])
    }

    /// The smallest count, once each domain has so many more.
    fn smallest_with(&self, more: &[u64]) -> u64 {
        let each = self
            .domains
            .iter()
            .map(|&domain| u64::from(self.staying[domain as usize]) + more[domain as usize]);
        each.min().filter(|_| !self.lacks_domains).unwrap_or(0)
    }

    fn by_domain(&self, pods: &[(HostId, u32)]) -> Vec<u64> {
        let mut sums = vec![0; self.counts.len()];
        for &(node, count) in pods {
            sums[self.column.classes[node] as usize] += u64::from(count);
        }
        sums
    }

    /// What a domain may take while the smallest count is `level`.
    fn left(&self, domain: usize, level: u64) -> u64 {
        (level + self.max_skew).saturating_sub(self.counts[domain].into())
    }

    pub fn cap_at(&self, level: u64) -> Cap<'a> {
        let left = (0..self.counts.len())
            .map(|domain| self.left(domain, level).try_into().unwrap_or(u32::MAX));
        Cap {
            column: self.column,
            left: left.collect(),
        }
    }

    /// What each domain may take in the end. The first to fill up holds the others back.
    ///
    /// Zones with 0, 2 and 2 pods have room for 3, 9 and 9. The first ends with 3, so with a skew of
    /// 1 the others end with 4, and take 2 each.
    pub fn final_cap(&self, rooms: &[(HostId, u32)]) -> Cap<'a> {
        self.cap_at(self.smallest_with(&self.by_domain(rooms)))
    }

    /// A pod is stuck only if the smallest domain is full, and that has no more than the average.
    /// This is by how much every domain could outdo the average, with all but one of `wanted` placed.
    pub fn spare(&self, rooms: &[(HostId, u32)], wanted: u64) -> u64 {
        let all = self
            .counts
            .iter()
            .map(|&count| u64::from(count))
            .sum::<u64>()
            + wanted.saturating_sub(1);
        let average = all.checked_div(self.domain_count() as u64).unwrap_or(0);
        self.smallest_with(&self.by_domain(rooms))
            .saturating_sub(average)
    }
}

/// For hosts within zones, say: the lowest and the highest count at which the emptiest host can end.
///
/// Given that count, the hosts are capped, and the zones' formula gives the total. It can stay at a
/// level if a zone can use up its share while one of its hosts is left there. It can rise if every
/// zone's share is enough to lift all of its hosts.
pub fn levels(inner: &Spread<'_>, outer: &Spread<'_>, rooms: &[(HostId, u32)]) -> (u64, u64) {
    /// A domain of `inner` that has room.
    struct Host {
        number: usize,
        zone: usize,
        count: u64,
        room: u64,
    }
    let room_of = inner.by_domain(rooms);
    let mut zones = vec![None; room_of.len()];
    for &(node, _) in rooms {
        zones[inner.column.classes[node] as usize] = Some(outer.column.classes[node] as usize);
    }
    let host = |(number, zone): (usize, Option<usize>)| {
        Some(Host {
            number,
            zone: zone?,
            count: inner.counts[number].into(),
            room: room_of[number],
        })
    };
    let hosts: Vec<_> = zones.into_iter().enumerate().filter_map(host).collect();
    let by_zone = |each: &dyn Fn(&Host) -> u64| {
        let mut sums = vec![0; outer.counts.len()];
        hosts.iter().for_each(|host| sums[host.zone] += each(host));
        sums
    };

    let ceiling = inner.smallest_with(&room_of);
    let mut lowest = None;
    for level in inner.smallest()..ceiling {
        let takes = |host: &Host| host.room.min(inner.left(host.number, level));
        let zone_rooms = by_zone(&takes);
        let zone_level = outer.smallest_with(&zone_rooms);
        let share = |zone: usize| zone_rooms[zone].min(outer.left(zone, zone_level));

        let can_be_left_behind = |host: &Host| {
            host.count <= level
                && share(host.zone) + takes(host) <= zone_rooms[host.zone] + (level - host.count)
        };
        if lowest.is_none() && hosts.iter().any(can_be_left_behind) {
            lowest = Some(level);
        }
        let to_rise = by_zone(&|host| (level + 1).saturating_sub(host.count));
        if to_rise
            .iter()
            .enumerate()
            .any(|(zone, &needed)| needed > share(zone))
        {
            return (lowest.unwrap_or(level), level);
        }
    }
    (lowest.unwrap_or(ceiling), ceiling)
}
