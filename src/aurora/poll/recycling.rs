//! Follows offers from poll to poll.
//!
//! The scheduler declines an offer after some minutes, and Mesos makes it again seconds later. Such
//! an offer is *carried* through the gap, so that an idle cluster reads as steady. Following offers
//! also shows which have grown.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use tokio::time::Instant;

use super::throttle::Throttle;
use crate::aurora::resources::ResourceBag;
use crate::aurora::snapshot::{Agents, Details, Free, Growth, Snapshot, Source, TaskKind};
use crate::config::Schedule;
use crate::model::{HostId, Moment, PerHost};

const OFFERS_BETWEEN_RESTS: usize = 1024;

#[derive(Clone, Copy)]
enum History {
    Held {
        /// The start of the last poll that did not have this offer, if there was one.
        absent_at: Option<Instant>,
    },
    Carried {
        until: Instant,
    },
}

/// One rise in one agent's offer.
struct Rise {
    seen_at: Moment,
    agent_id: String,
    amount: ResourceBag,
    /// False if the offer was away in between, or shrank in some other resource.
    is_plain: bool,
}

#[derive(Default)]
pub struct OfferTracker {
    /// The last snapshot, and when its poll began.
    previous: Option<(Arc<Snapshot>, Instant)>,
    /// For each of its offers.
    histories: PerHost<History>,
    /// Oldest first.
    rises: VecDeque<Rise>,
}

impl OfferTracker {
    /// Adds to `offers` the vanished ones that are expected back. A new leader starts with none, so
    /// all of them are.
    pub fn follow(
        &mut self,
        offers: &mut Agents,
        schedule: &Schedule,
        leader_changed: bool,
        throttle: &mut Throttle,
    ) {
        let Some((previous, previous_start)) = self.previous.clone() else {
            self.histories = vec![History::Held { absent_at: None }; offers.len()].into();
            return;
        };
        let before = &previous.agents;
        let seen_at = Moment::now();
        // Each that is offered again is taken out, which leaves those that have vanished.
        let mut unmatched: PerHost<_> = self.histories.iter().copied().map(Some).collect();
        self.histories = Vec::with_capacity(offers.len()).into();

        for agent in offers.hosts.all() {
            if agent.index() % OFFERS_BETWEEN_RESTS == 0 {
                throttle.give_way();
            }
            let id = offers.hosts.id(agent);
            let free = offers.free().get(agent);
            let old = before
                .hosts
                .find(id)
                .filter(|&old| unmatched.get(old).is_some());
            let earlier = old.and_then(|old| Some((old, unmatched[old].take()?)));
            if let Some((old, held @ History::Held { .. })) = earlier
                && before.offer_id(old) == offers.offer_id(agent)
                && before.free().get(old) == free
            {
                self.histories.push(held);
                continue;
            }
            self.histories.push(History::Held {
                absent_at: Some(previous_start),
            });
            let (amount, is_plain) = rise(before, earlier, free);
            if !amount.is_zero() {
                self.rises.push_back(Rise {
                    seen_at,
                    agent_id: id.to_owned(),
                    amount,
                    is_plain,
                });
            }
        }

        let now = Instant::now();
        let is_due = |absent_at: Instant| now - absent_at >= schedule.min_offer_hold_time;
        for (old, history) in unmatched.with_ids() {
            let until = match *history {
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
                self.histories.push(History::Carried { until });
            }
        }
    }

    /// By agent id, the growth seen after `/state` was asked for. What is older, or past `horizon`,
    /// is forgotten.
    pub fn growth_since_listing(
        &mut self,
        details: &Details,
        horizon: Duration,
        now: Moment,
    ) -> HashMap<String, Growth> {
        let listed_at = details.read_at(Source::State);
        let is_past = |rise: &mut Rise| {
            listed_at.is_some_and(|listed_at| rise.seen_at.is_before(listed_at))
                || now.since(rise.seen_at) > horizon
        };
        while self.rises.pop_front_if(is_past).is_some() {}

        let mut by_agent = HashMap::<String, Growth>::default();
        for rise in &self.rises {
            let growth = by_agent.entry(rise.agent_id.clone()).or_default();
            growth.at_most = growth.at_most + rise.amount;
            if rise.is_plain && !details.tasks.runs_several_jobs(&rise.agent_id) {
                growth.for_certain = growth.for_certain + rise.amount;
            }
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

/// How much more is `free` than in the agent's `earlier` offer, and whether that is plain to see.
fn rise(before: &Agents, earlier: Option<(HostId, History)>, free: Free) -> (ResourceBag, bool) {
    let baseline = match earlier {
        Some((old, History::Held { .. })) => Some(before.free().get(old)),
        Some((old, History::Carried { .. })) if before.free().get(old) == free => Some(free),
        // It may have been full in between.
        _ => None,
    };
    let grown = free.less(baseline.unwrap_or_default());
    let [ordinary, revocable] = TaskKind::ALL.map(|kind| grown.seen_by(kind));
    let amount = ResourceBag::from_fn(|resource| ordinary[resource].max(revocable[resource]));
    (
        amount,
        baseline.is_some_and(|baseline| baseline.less(free).is_zero()),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::aurora::resources::ResourceType;
    use crate::aurora::snapshot::Reading;

    #[test]
    fn growth_is_remembered_whichever_way_the_wall_clock_steps() {
        const HOUR: Duration = Duration::from_secs(3600);
        let read_at = Moment::now();
        let readings = [(
            Source::State,
            Reading {
                read_at: Some(read_at),
                error: None,
            },
        )]
        .into();
        let details = Details {
            readings,
            ..Details::default()
        };
        for wall in [read_at.wall - HOUR, read_at.wall + HOUR] {
            let seen_at = Moment {
                wall,
                monotonic: read_at.monotonic + Duration::from_secs(1),
            };
            let amount = ResourceBag::default().with(ResourceType::Cpus, 4000);
            let rise = Rise {
                seen_at,
                agent_id: "a".into(),
                amount,
                is_plain: true,
            };
            let mut tracker = OfferTracker {
                rises: [rise].into(),
                ..OfferTracker::default()
            };
            let now = Moment {
                wall: read_at.wall + 2 * HOUR,
                ..seen_at
            };
            let growth = tracker.growth_since_listing(&details, Duration::from_secs(60), now);
            assert_eq!(growth["a"].at_most, amount);
        }
    }
}
