//! Follows offers from poll to poll.
//!
//! The scheduler declines an offer after some minutes, and Mesos makes it again seconds later. Such an offer is
//! *carried* through the gap, so that an idle cluster reads as steady. Following offers also shows which have grown.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::Schedule;
use super::pace::Pace;
use crate::clock::Moment;
use crate::cluster::{Agents, Kind, Snapshot, Spare};
use crate::resources::{Resource, Resources};

const OFFERS_BETWEEN_RESTS: usize = 1024;

#[derive(Clone, Copy)]
enum History {
    /// The start of the last poll that did not have this offer, if there was one.
    Held {
        absent_at: Option<Instant>,
    },
    Carried {
        until: Instant,
    },
}

#[derive(Default)]
pub struct Tracker {
    previous: Option<(Arc<Snapshot>, Instant)>,
    /// For each of the previous snapshot's offers.
    histories: Vec<History>,
    /// When it was seen, the agent id, and the growth.
    growth: VecDeque<(Moment, String, Resources)>,
}

impl Tracker {
    /// Adds to `offers` the vanished ones that are expected back. A new leader starts with none, so all of them are.
    pub fn follow(
        &mut self,
        offers: &mut Agents,
        schedule: &Schedule,
        leader_changed: bool,
        pace: &mut Pace,
    ) {
        let Some((previous, previous_start)) = &self.previous else {
            self.histories = vec![History::Held { absent_at: None }; offers.len()];
            return;
        };
        let (before, now, seen_at) = (&previous.agents, Instant::now(), Moment::now());
        let mut vanished: Vec<_> = self.histories.iter().copied().map(Some).collect();
        let mut histories = Vec::with_capacity(offers.len());
        for agent in 0..offers.len() {
            if agent % OFFERS_BETWEEN_RESTS == 0 {
                pace.give_way();
            }
            let earlier = before
                .find(offers.id(agent))
                .and_then(|old| Some((old, vanished.get_mut(old)?.take()?)));
            if let Some((old, held @ History::Held { .. })) = earlier
                && before.offer_id(old) == offers.offer_id(agent)
                && before.free().get(old) == offers.free().get(agent)
            {
                histories.push(held);
                continue;
            }
            histories.push(History::Held {
                absent_at: Some(*previous_start),
            });
            let free = offers.free().get(agent);
            let baseline = match earlier {
                Some((old, History::Held { .. })) => before.free().get(old),
                Some((old, History::Carried { .. })) if before.free().get(old) == free => free,
                // It may have been full in between.
                _ => Spare::default(),
            };
            let [ordinary, revocable] =
                [Kind::Ordinary, Kind::Revocable].map(|kind| free.less(baseline).seen_by(kind));
            let grown = Resources::from_fn(|resource: Resource| {
                ordinary[resource].max(revocable[resource])
            });
            if !grown.is_zero() {
                self.growth
                    .push_back((seen_at, offers.id(agent).to_owned(), grown));
            }
        }

        let is_due = |absent_at: Instant| now - absent_at >= schedule.min_offer_hold_time;
        for (old, history) in vanished.into_iter().enumerate() {
            let until = match history {
                Some(History::Held { absent_at })
                    if leader_changed || absent_at.is_none_or(is_due) =>
                {
                    now + schedule.offer_grace
                }
                Some(History::Carried { until }) => until,
                Some(History::Held { .. }) | None => continue,
            };
            if until > now {
                offers.carry(before, old);
                histories.push(History::Carried { until });
            }
        }
        self.histories = histories;
    }

    /// By agent id, the growth seen after `/state` was asked for. What is older, or past `horizon`, is forgotten.
    pub fn growth_since(
        &mut self,
        state_read_at: Option<Moment>,
        horizon: Duration,
        now: Moment,
    ) -> foldhash::HashMap<String, Resources> {
        let is_current = |seen_at: Moment| {
            state_read_at.is_none_or(|read_at| !seen_at.is_before(read_at))
                && now.since(seen_at) <= horizon
        };
        while self
            .growth
            .pop_front_if(|(seen_at, ..)| !is_current(*seen_at))
            .is_some()
        {}
        let mut by_agent = foldhash::HashMap::<String, Resources>::default();
        for (_, agent, grown) in &self.growth {
            let total = by_agent.entry(agent.clone()).or_default();
            *total = *total + *grown;
        }
        by_agent
    }

    pub fn previous(&self) -> Option<Arc<Snapshot>> {
        self.previous.as_ref().map(|(snapshot, _)| snapshot.clone())
    }

    pub fn remember(&mut self, snapshot: Arc<Snapshot>, started: Instant) {
        self.previous = Some((snapshot, started));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn growth_is_remembered_whichever_way_the_wall_clock_steps() {
        const HOUR: Duration = Duration::from_secs(3600);
        let read_at = Moment::now();
        for wall in [read_at.wall - HOUR, read_at.wall + HOUR] {
            let seen_at = Moment {
                wall,
                monotonic: read_at.monotonic + Duration::from_secs(1),
            };
            let grown = Resources::default().with(Resource::Cpus, 4000);
            let mut tracker = Tracker {
                growth: [(seen_at, "a".to_owned(), grown)].into(),
                ..Tracker::default()
            };
            let now = Moment {
                wall: read_at.wall + 2 * HOUR,
                ..seen_at
            };
            assert_eq!(
                tracker.growth_since(Some(read_at), Duration::from_secs(60), now)["a"],
                grown
            );
        }
    }
}
