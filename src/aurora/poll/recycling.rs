//! Follows offers from poll to poll.
//!
//! The scheduler declines an offer after some minutes, and Mesos makes it again seconds later. Such
//! an offer is *carried* through the gap, so that an idle cluster reads as steady. One that
//! vanishes sooner is *withdrawn*: it was launched on, or returned to be merged with another, and
//! only time tells which.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use tokio::time::Instant;

use super::changes::{Changes, larger_view};
use super::throttle::Throttle;
use crate::aurora::snapshot::{Agents, Details, Free, Movement, Snapshot};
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
    Withdrawn {
        until: Instant,
    },
}

#[derive(Clone, Copy)]
pub struct Timing {
    /// `None` if offers are held for ever.
    pub hold_time: Option<Duration>,
    pub grace: Duration,
    /// A new leader starts with no offers, so all are expected back.
    pub leader_changed: bool,
}

struct Withdrawn {
    offer: Free,
    /// What the agent's listed tasks held then.
    held: Free,
}

#[derive(Default)]
pub struct OfferTracker {
    /// The last snapshot, and when its poll began.
    previous: Option<(Arc<Snapshot>, Instant)>,
    /// For each of its offers.
    histories: PerHost<History>,
    /// By agent id.
    withdrawn: HashMap<String, Withdrawn>,
    changes: Changes,
}

impl OfferTracker {
    /// Adds to `offers` the vanished ones that may come back. Returns whether something may have
    /// launched.
    pub fn follow(&mut self, offers: &mut Agents, timing: Timing, throttle: &mut Throttle) -> bool {
        let Some((previous, previous_start)) = self.previous.clone() else {
            self.histories = vec![History::Held { absent_at: None }; offers.len()].into();
            return false;
        };
        let before = &previous.agents;
        let seen_at = Moment::now();
        let mut has_launches = false;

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
            let earlier =
                old.and_then(|old| Some((before.free().get(old), unmatched[old].take()?)));
            if let Some((old, (earlier_free, held @ History::Held { .. }))) = old.zip(earlier)
                && before.has_same_offer(old, offers, agent)
                && earlier_free == free
            {
                self.histories.push(held);
                continue;
            }
            self.histories.push(History::Held {
                absent_at: Some(previous_start),
            });
            has_launches |= self.note_new_offer(id, earlier, free, seen_at);
        }

        for (old, history) in unmatched.with_ids() {
            if let Some(history) = *history {
                has_launches |= self.note_no_offer(&previous, old, history, timing, offers);
            }
        }
        has_launches
    }

    /// Returns whether it is smaller than the last.
    fn note_new_offer(
        &mut self,
        id: &str,
        earlier: Option<(Free, History)>,
        free: Free,
        seen_at: Moment,
    ) -> bool {
        let baseline = match earlier {
            Some((earlier, History::Held { .. })) => Some(earlier),
            Some((earlier, History::Carried { .. })) if earlier == free => Some(free),
            // It may have been full in between.
            _ => None,
        };
        let is_plain = baseline.is_some_and(|baseline| baseline.less(free).is_zero());
        self.changes.rose(
            id,
            larger_view(free.less(baseline.unwrap_or_default())),
            is_plain,
            seen_at,
        );

        let last_offer = match self.withdrawn.remove(id) {
            Some(withdrawn) => {
                self.changes.take_back_last_fall(id);
                withdrawn.offer
            }
            None => earlier.map(|(earlier, _)| earlier).unwrap_or_default(),
        };
        let taken = last_offer.less(free);
        self.changes.fell(id, larger_view(taken), seen_at);
        !taken.is_zero()
    }

    /// Returns whether this is the first sign that the offer was used.
    fn note_no_offer(
        &mut self,
        previous: &Snapshot,
        old: HostId,
        history: History,
        timing: Timing,
        offers: &mut Agents,
    ) -> bool {
        let now = Instant::now();
        let until = now + timing.grace;
        let is_due = |absent_at: Option<Instant>| {
            timing.hold_time.is_some_and(|hold_time| {
                absent_at.is_none_or(|absent_at| now - absent_at >= hold_time)
            })
        };
        let next = match history {
            History::Held { absent_at } if timing.leader_changed || is_due(absent_at) => {
                History::Carried { until }
            }
            History::Held { .. } => History::Withdrawn { until },
            other => other,
        };

        let before = &previous.agents;
        let id = before.hosts.id(old);
        let offer = before.free().get(old);
        match next {
            History::Carried { until } if until > now => {
                offers.carry(before, old);
                self.histories.push(next);
                return false;
            }
            History::Withdrawn { until } if until > now => {
                offers.keep_without_offer(before, old);
                self.histories.push(next);
                self.withdrawn
                    .entry(id.to_owned())
                    .or_insert_with(|| Withdrawn {
                        offer,
                        held: previous.held_on(old),
                    });
            }
            _ => _ = self.withdrawn.remove(id),
        }
        self.changes.fell(id, larger_view(offer), Moment::now());
        !offer.is_zero()
    }

    /// What was seen after the details were asked for. What is older, or past `horizon`, is
    /// forgotten.
    pub fn movement_since(
        &mut self,
        details: &Details,
        horizon: Duration,
        now: Moment,
    ) -> Movement<String> {
        let whole = |(id, withdrawn): (&String, &Withdrawn)| {
            (id.clone(), withdrawn.offer.plus(withdrawn.held))
        };
        Movement {
            withdrawn: self.withdrawn.iter().map(whole).collect(),
            ..self.changes.since(details, horizon, now)
        }
    }

    pub fn previous(&self) -> Option<Arc<Snapshot>> {
        self.previous.as_ref().map(|(snapshot, _)| snapshot.clone())
    }

    pub fn remember(&mut self, snapshot: Arc<Snapshot>, started: Instant) {
        self.previous = Some((snapshot, started));
    }
}
