//! The rules that shut a job out of an agent, whatever is free there.

use itertools::Itertools;

use super::Assumptions;
use super::refusals::code;
use crate::aurora::job::{Constraint, Job, Test};
use crate::aurora::snapshot::{AgentFlags, Snapshot};
use crate::model::{Column, HostId, Moment, PerHost, Refusal};

const MOST_CLASSES_IN_A_TABLE: usize = 512;

pub struct Vetoes<'a> {
    snapshot: &'a Snapshot,
    now: Moment,
    /// The flags that shut this job out.
    barred: AgentFlags,
    /// Those of value constraints first.
    checks: Vec<Check<'a>>,
    /// Where among them is the one that [`Self::confine`] added.
    confinement: Option<usize>,
}

/// A constraint, decided in advance for each class of agent.
struct Check<'a> {
    attribute: &'a str,
    /// It only asks for the attribute to be there, as a limit does.
    is_of_limit: bool,
    rule: Rule<'a>,
}

enum Rule<'a> {
    /// No agent has the attribute, so all pass or all fail.
    Fixed(bool),
    Present(&'a Column),
    Values {
        column: &'a Column,
        /// Their numbers, in rising order.
        values: Vec<u32>,
        negated: bool,
        /// Whether each class passes. For an attribute such as `host` it would be as long as the
        /// cluster.
        table: Option<Vec<bool>>,
    },
}

impl Rule<'_> {
    #[inline]
    fn passes(&self, agent: HostId) -> bool {
        match self {
            Self::Fixed(passes) => *passes,
            Self::Present(column) => column.classes[agent] != column.lacking(),
            Self::Values {
                column,
                table: Some(table),
                ..
            } => table[column.classes[agent] as usize],
            Self::Values {
                column,
                values,
                negated,
                table: None,
            } => {
                let is_listed = |value| values.binary_search(value).is_ok();
                column.values_of(agent).iter().any(is_listed) != *negated
            }
        }
    }
}

impl<'a> Check<'a> {
    fn of_values<'v>(
        snapshot: &'a Snapshot,
        name: &'a str,
        values: impl Iterator<Item = &'v str>,
        negated: bool,
    ) -> Self {
        let Some(attribute) = snapshot.hosts().attribute(name) else {
            return Self {
                attribute: name,
                is_of_limit: false,
                rule: Rule::Fixed(negated),
            };
        };
        let column = snapshot.hosts().column(attribute);
        let values: Vec<_> = values
            .filter_map(|value| attribute.values.find(value))
            .sorted_unstable()
            .dedup()
            .collect();
        let table = (column.class_count() <= MOST_CLASSES_IN_A_TABLE).then(|| {
            let matches = column.classes_with_any(values.iter().copied());
            matches
                .into_iter()
                .map(|matches| matches != negated)
                .collect()
        });
        Self {
            attribute: name,
            is_of_limit: false,
            rule: Rule::Values {
                column,
                values,
                negated,
                table,
            },
        }
    }

    /// A limit shuts out an agent that lacks its attribute. `None` if no agent does.
    fn of_limit(snapshot: &'a Snapshot, name: &'a str) -> Option<Self> {
        let hosts = snapshot.hosts();
        let rule = match hosts
            .attribute(name)
            .map(|attribute| hosts.column(attribute))
        {
            Some(column) if column.is_complete() => return None,
            Some(column) => Rule::Present(column),
            None => Rule::Fixed(false),
        };
        Some(Self {
            attribute: name,
            is_of_limit: true,
            rule,
        })
    }

    /// The agents that pass, if they can be listed and are at most so many.
    fn passing(&self, most: usize) -> Option<Vec<HostId>> {
        match &self.rule {
            Rule::Fixed(false) => Some(Vec::new()),
            Rule::Values {
                column,
                values,
                negated: false,
                ..
            } => {
                let by_value = values.iter().map(|&value| column.hosts_with(value));
                let count: usize = by_value.clone().map(<[_]>::len).sum();
                (count <= most).then(|| {
                    by_value
                        .flatten()
                        .copied()
                        .sorted_unstable()
                        .dedup()
                        .collect()
                })
            }
            Rule::Fixed(true) | Rule::Present(_) | Rule::Values { negated: true, .. } => None,
        }
    }
}

impl<'a> Vetoes<'a> {
    pub(super) fn new(snapshot: &'a Snapshot, job: &'a Job, assumptions: Assumptions) -> Self {
        let mut barred = AgentFlags::DRAINING | AgentFlags::DRAINED | AgentFlags::UNDESCRIBED;
        barred.set(AgentFlags::DEDICATED, !job.is_dedicated());
        barred.set(
            AgentFlags::SCHEDULED,
            !(assumptions.include_scheduled || job.is_claim),
        );
        if assumptions.is_maintenance_over {
            barred.remove(AgentFlags::IN_MAINTENANCE);
        }

        let check = |Constraint { name, test }: &'a Constraint| match test {
            Test::Values { values, negated } => Some(Check::of_values(
                snapshot,
                name,
                values.iter().map(String::as_str),
                *negated,
            )),
            Test::Limit(_) => Check::of_limit(snapshot, name),
        };
        let mut checks: Vec<_> = job.constraints.iter().filter_map(check).collect();
        checks.sort_by_key(|check| check.is_of_limit);
        Self {
            snapshot,
            now: assumptions.now,
            barred,
            checks,
            confinement: None,
        }
    }

    /// Adds a constraint on one value of an attribute, in place of the last that was added.
    pub fn confine(&mut self, attribute: &'a str, value: Option<&str>) {
        if let Some(earlier) = self.confinement {
            self.checks.remove(earlier);
        }
        let after_values = self.checks.partition_point(|check| !check.is_of_limit);
        let check = Check::of_values(self.snapshot, attribute, value.into_iter(), false);
        self.checks.insert(after_values, check);
        self.confinement = Some(after_values);
    }

    pub fn is_confined(&self) -> bool {
        self.confinement.is_some()
    }

    /// Whether the agent could take the job at all, however much it has free and whatever runs
    /// there.
    #[inline]
    pub fn allow(&self, agent: HostId) -> bool {
        !self.snapshot.agents.flags()[agent].intersects(self.barred)
            && self.checks.iter().all(|check| check.rule.passes(agent))
            && !self.snapshot.is_unavailable(agent, self.now)
    }

    /// If one constraint leaves at most so many agents, those of the narrowest.
    pub fn narrowest(&self, most: usize) -> Option<Vec<HostId>> {
        self.checks
            .iter()
            .filter_map(|check| check.passing(most))
            .min_by_key(Vec::len)
    }

    /// Each agent's first veto, in Aurora's order, or [`code::NONE`] where [`Self::allow`] holds.
    /// The `closed` agents count as drained.
    pub(super) fn first_of_each(&self, closed: &[HostId]) -> PerHost<u8> {
        let by_flags = |&flags: &AgentFlags| match flags & self.barred {
            barred if barred.contains(AgentFlags::DEDICATED) => code::DEDICATED,
            barred if barred.intersects(AgentFlags::IN_MAINTENANCE) => code::MAINTENANCE,
            barred if barred.contains(AgentFlags::UNDESCRIBED) => code::UNDESCRIBED,
            _ => code::NONE,
        };
        let mut vetoes: PerHost<u8> = self.snapshot.agents.flags().iter().map(by_flags).collect();
        for agent in self
            .snapshot
            .unavailable(self.now)
            .chain(closed.iter().copied())
        {
            if vetoes[agent] == code::NONE {
                vetoes[agent] = code::MAINTENANCE;
            }
        }
        for (number, check) in self.checks.iter().enumerate() {
            let own_code = code::of_check(number);
            for (agent, veto) in vetoes.ids().zip(vetoes.iter_mut()) {
                // Without a branch, which the processor could not predict.
                let is_first = (*veto == code::NONE) & !check.rule.passes(agent);
                *veto |= own_code * u8::from(is_first);
            }
        }
        vetoes
    }

    /// Those of an agent's flags that shut the job out.
    pub(super) fn barring(&self, agent: HostId) -> AgentFlags {
        self.snapshot.agents.flags()[agent] & self.barred
    }

    pub(super) fn is_unavailable(&self, agent: HostId) -> bool {
        self.snapshot.is_unavailable(agent, self.now)
    }

    /// `number` counts the job's value constraints.
    pub(super) fn passes(&self, number: usize, agent: HostId) -> bool {
        self.checks[number].rule.passes(agent)
    }

    pub(super) fn check_count(&self) -> usize {
        self.checks.len()
    }

    pub(super) fn refusal_of_check(&self, number: usize) -> Refusal {
        let check = &self.checks[number];
        let attribute = check.attribute.to_owned();
        if check.is_of_limit {
            Refusal::MissingAttribute { attribute }
        } else {
            Refusal::Constraint { attribute }
        }
    }
}
