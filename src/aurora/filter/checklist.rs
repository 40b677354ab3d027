//! A job's rules one by one, for showing how an agent fares on each.

use itertools::Itertools;

use super::{Filter, Tally};
use crate::aurora::job::{DEDICATED, Test};
use crate::aurora::resources::{ResourceBag, ResourceType};
use crate::aurora::snapshot::{AgentFlags, Mode};
use crate::model::{Check, HostChecks, HostId, Limit, Reason, Refusal, Term};

pub struct Checklist<'a> {
    filter: Filter<'a>,
    running: Tally,
    items: Vec<Item<'a>>,
}

#[derive(Clone, Copy)]
enum Item<'a> {
    Dedicated,
    Maintenance,
    Values {
        number: usize,
        name: &'a str,
        values: &'a [String],
        negated: bool,
    },
    /// Without a `Limit`, no agent has the attribute.
    Limit {
        name: &'a str,
        most: i32,
        limit: Option<Limit<'a>>,
    },
    Offer,
    Resource(ResourceType),
}

impl<'a> Checklist<'a> {
    pub fn new(filter: Filter<'a>) -> Self {
        let mut running = Tally::default();
        for task in filter.snapshot.tasks_of(&filter.job.key) {
            running.add(&filter.limits, task.host, 1);
        }
        let mut items = vec![Item::Dedicated, Item::Maintenance];
        let mut limits = Vec::new();
        for constraint in &filter.job.constraints {
            let name = constraint.name.as_str();
            match constraint.test {
                Test::Values {
                    ref values,
                    negated,
                } => {
                    let number = items.len() - 2;
                    items.push(Item::Values {
                        number,
                        name,
                        values,
                        negated,
                    });
                }
                Test::Limit(most) => {
                    let limit = filter
                        .limits
                        .iter()
                        .find(|limit| limit.name == name)
                        .copied();
                    limits.push(Item::Limit { name, most, limit });
                }
            }
        }
        items.extend(limits);
        items.push(Item::Offer);
        items.extend(
            filter
                .request
                .needs
                .present()
                .map(|(resource, _)| Item::Resource(resource)),
        );
        Self {
            filter,
            running,
            items,
        }
    }

    pub fn of(&self, agent: HostId) -> HostChecks {
        let room = self.filter.room_on(agent, self.free(agent));
        HostChecks {
            hostname: self.filter.snapshot.hosts().hostname(agent).into(),
            fits: room.min(self.running.allows(&self.filter.limits, agent)),
            checks: self
                .items
                .iter()
                .map(|&item| self.describe(item, agent))
                .collect(),
        }
    }

    /// The first check that an agent fails, as it is now.
    pub fn refusal(&self, agent: HostId) -> Option<Refusal> {
        let failed = self.items.iter().find(|&&item| !self.passes(item, agent))?;
        Some(match *failed {
            Item::Dedicated => Refusal::Dedicated,
            Item::Maintenance => Refusal::Maintenance,
            Item::Values { name, .. } => Refusal::Constraint {
                attribute: name.into(),
            },
            Item::Limit {
                name,
                limit: Some(limit),
                ..
            } if !limit.column.values_of(agent).is_empty() => Refusal::Limit {
                attribute: name.into(),
                most: limit.most,
            },
            Item::Limit { name, .. } => Refusal::MissingAttribute {
                attribute: name.into(),
            },
            Item::Offer => Refusal::NoOffer,
            Item::Resource(resource) => Refusal::Resource {
                name: resource.name().into(),
                needed: self.filter.request.needs[resource],
                free: self.free(agent)[resource],
            },
        })
    }

    /// How far an agent is from taking the job, or `None` if it does. First count the checks that
    /// no freed room would mend, then all that fail, and then the share of an instance that it lacks.
    pub fn distance(&self, agent: HostId) -> Option<(u32, u32, u64)> {
        let (mut vetoes, mut failures, mut lack) = (0, 0, 0);
        for &item in self.items.iter().filter(|&&item| !self.passes(item, agent)) {
            failures += 1;
            match item {
                Item::Resource(resource) => {
                    let needed = self.filter.request.needs[resource];
                    lack += needed.saturating_sub(self.free(agent)[resource]) * 1000 / needed;
                }
                Item::Limit { .. } | Item::Offer => {}
                Item::Dedicated | Item::Maintenance | Item::Values { .. } => vetoes += 1,
            }
        }
        (failures > 0).then_some((vetoes, failures, lack))
    }

    fn passes(&self, item: Item<'_>, agent: HostId) -> bool {
        let Filter {
            vetoes,
            request,
            snapshot,
            ..
        } = &self.filter;
        match item {
            Item::Dedicated => !vetoes.barring(agent).contains(AgentFlags::DEDICATED),
            Item::Maintenance => {
                !vetoes.barring(agent).intersects(AgentFlags::IN_MAINTENANCE)
                    && !vetoes.is_unavailable(agent)
            }
            Item::Values { number, .. } => vetoes.passes(number, agent),
            Item::Limit { limit, .. } => limit.is_some_and(|limit| {
                !limit.column.values_of(agent).is_empty()
                    && self.running.allows(&[limit], agent) > 0
            }),
            Item::Offer => snapshot.agents.has_offer(agent),
            Item::Resource(resource) => request.has_enough(resource, agent, self.free(agent)),
        }
    }

    fn describe(&self, item: Item<'_>, agent: HostId) -> Check {
        let passes = self.passes(item, agent);
        let check = |reason, name: Option<&str>, needs, has| Check {
            reason,
            name: name.map(str::to_owned),
            passes,
            needs,
            has,
        };
        let text = |reason, name, needs: &str, has: &str| {
            check(
                reason,
                name,
                Term::Text(needs.into()),
                Term::Text(has.into()),
            )
        };
        match item {
            Item::Dedicated => {
                let needs = if self.filter.job.is_dedicated() {
                    "any"
                } else {
                    "none"
                };
                text(
                    Reason::Dedicated,
                    None,
                    needs,
                    &self.values(DEDICATED, agent),
                )
            }
            Item::Maintenance => text(Reason::Maintenance, None, "none", self.maintenance(agent)),
            Item::Values {
                name,
                values,
                negated,
                ..
            } => {
                let needs = format!(
                    "{}{}",
                    if negated { "not " } else { "" },
                    values.join(" or ")
                );
                text(
                    Reason::Constraint,
                    Some(name),
                    &needs,
                    &self.values(name, agent),
                )
            }
            Item::Limit { name, most, limit } => {
                let needs = format!("fewer than {most} of the job");
                text(
                    Reason::Limit,
                    Some(name),
                    &needs,
                    &self.counted(name, limit, agent),
                )
            }
            Item::Offer => text(
                Reason::NoOffer,
                None,
                "an offer",
                if passes { "an offer" } else { "none" },
            ),
            Item::Resource(resource) => {
                let [needs, has] = [self.filter.request.needs, self.free(agent)]
                    .map(|amounts| Term::Amount(amounts[resource]));
                check(Reason::Resource, Some(resource.name()), needs, has)
            }
        }
    }

    fn free(&self, agent: HostId) -> ResourceBag {
        let free = self.filter.snapshot.agents.free().get(agent);
        free.seen_by(self.filter.request.kind)
    }

    fn values(&self, name: &str, agent: HostId) -> String {
        let attributes = self.filter.snapshot.hosts().attributes(agent);
        let values = attributes
            .filter(|&(other, _)| other == name)
            .map(|(_, value)| value)
            .join(", ");
        if values.is_empty() {
            "none".into()
        } else {
            values
        }
    }

    fn maintenance(&self, agent: HostId) -> &'static str {
        let flags = self.filter.snapshot.agents.flags()[agent];
        match Mode::ALL
            .into_iter()
            .find(|mode| flags.contains(mode.flag()))
        {
            Some(mode) => mode.name(),
            None if self.filter.vetoes.is_unavailable(agent) => "unavailable in Mesos",
            None => "none",
        }
    }

    /// "2 in r7"
    fn counted(&self, name: &str, limit: Option<Limit<'_>>, agent: HostId) -> String {
        let Some(limit) = limit.filter(|limit| !limit.column.values_of(agent).is_empty()) else {
            return format!("no `{name}`");
        };
        let counts = limit
            .column
            .values_of(agent)
            .iter()
            .map(|&value| self.running.count(&limit, value));
        format!(
            "{} in {}",
            counts.max().unwrap_or(0),
            self.values(name, agent)
        )
    }
}
