//! How offers have grown and shrunk, kept until the details have caught up.

use std::time::Duration;

use foldhash::HashMap;

use crate::aurora::resources::ResourceBag;
use crate::aurora::snapshot::{Details, Free, Growth, Movement, Source, TaskKind};
use crate::model::Moment;

/// By agent id, oldest first.
#[derive(Default)]
pub struct Changes {
    rises: HashMap<String, Vec<Change>>,
    falls: HashMap<String, Vec<Change>>,
}

struct Change {
    seen_at: Moment,
    amount: ResourceBag,
    /// For a rise: false if the offer was away in between, or shrank in some other resource.
    is_plain: bool,
}

/// Of each resource, the more of what the two kinds of task see.
pub fn larger_view(free: Free) -> ResourceBag {
    let [ordinary, revocable] = TaskKind::ALL.map(|kind| free.seen_by(kind));
    ResourceBag::from_fn(|resource| ordinary[resource].max(revocable[resource]))
}

impl Changes {
    pub fn rose(&mut self, agent_id: &str, amount: ResourceBag, is_plain: bool, seen_at: Moment) {
        add(
            &mut self.rises,
            agent_id,
            Change {
                seen_at,
                amount,
                is_plain,
            },
        );
    }

    pub fn fell(&mut self, agent_id: &str, amount: ResourceBag, seen_at: Moment) {
        add(
            &mut self.falls,
            agent_id,
            Change {
                seen_at,
                amount,
                is_plain: false,
            },
        );
    }

    /// For an offer that vanished whole, and is back.
    pub fn take_back_last_fall(&mut self, agent_id: &str) {
        self.falls.get_mut(agent_id).and_then(Vec::pop);
    }

    /// Forgets what the details show by now, and what is past `horizon`. Sums up the rest.
    pub fn since(&mut self, details: &Details, horizon: Duration, now: Moment) -> Movement<String> {
        let is_after = |change: &Change, source| {
            let is_shown = details
                .read_at(source)
                .is_some_and(|read_at| change.seen_at.is_before(read_at));
            !is_shown && now.since(change.seen_at) <= horizon
        };
        keep(&mut self.rises, |rise| is_after(rise, Source::State));
        keep(&mut self.falls, |fall| {
            is_after(fall, Source::State) || is_after(fall, Source::Quotas)
        });

        let mut movement = Movement::default();
        for (agent_id, rises) in &self.rises {
            let is_one_jobs = !details.tasks.runs_several_jobs(agent_id);
            let certain = rises.iter().filter(|rise| rise.is_plain && is_one_jobs);
            let growth = Growth {
                at_most: sum(rises.iter()),
                for_certain: sum(certain),
            };
            movement.growth.insert(agent_id.clone(), growth);
        }
        for (agent_id, falls) in &self.falls {
            let since = |source| sum(falls.iter().filter(|fall| is_after(fall, source)));
            movement.launched_since_quota = movement.launched_since_quota + since(Source::Quotas);
            if !since(Source::Quotas).is_zero() {
                movement.unbilled.insert(agent_id.clone());
            }
            let unlisted = since(Source::State);
            if !unlisted.is_zero() {
                movement.launched.insert(agent_id.clone(), unlisted);
            }
        }
        movement
    }
}

fn add(changes: &mut HashMap<String, Vec<Change>>, agent_id: &str, change: Change) {
    if !change.amount.is_zero() {
        changes.entry(agent_id.to_owned()).or_default().push(change);
    }
}

fn keep(changes: &mut HashMap<String, Vec<Change>>, matters: impl Fn(&Change) -> bool) {
    changes.retain(|_, of_agent| {
        of_agent.retain(&matters);
        !of_agent.is_empty()
    });
}

fn sum<'a>(changes: impl Iterator<Item = &'a Change>) -> ResourceBag {
    changes.map(|change| change.amount).sum()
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
            let mut changes = Changes::default();
            changes.rose("a", amount, true, seen_at);
            let now = Moment {
                wall: read_at.wall + 2 * HOUR,
                ..seen_at
            };
            let growth = changes.since(&details, Duration::from_secs(60), now).growth;
            assert_eq!(growth["a"].at_most, amount);
        }
    }
}
