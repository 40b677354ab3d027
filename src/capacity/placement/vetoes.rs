//! The rules that shut a job out of an agent, whatever is free there.

use itertools::Itertools;

use super::Assumptions;
use crate::clock::Moment;
use crate::cluster::{Column, Marks, Snapshot};
use crate::job::{Constraint, Job, MAX_CONSTRAINTS, Test};

/// Why an agent takes no further instance, in one byte.
pub(super) mod blame {
    use super::MAX_CONSTRAINTS;

    pub const NONE: u8 = 0;
    pub const DEDICATED: u8 = 1;
    pub const MAINTENANCE: u8 = 2;
    /// It has no offer, and its attributes are unknown.
    pub const UNDESCRIBED: u8 = 3;
    /// Plus the number of the check.
    pub const CONSTRAINT: u8 = 4;
    /// From here on the agent was admitted, and then filled.
    pub const NO_OFFER: u8 = CONSTRAINT + MAX_CONSTRAINTS as u8;
    /// Plus the number of the resource.
    pub const RESOURCE: u8 = NO_OFFER + 1;
    /// Plus the number of the limit.
    pub const LIMIT: u8 = RESOURCE + 8;
}

const MOST_CLASSES_IN_A_TABLE: usize = 512;

struct Check<'a> {
    name: &'a str,
    rule: Rule<'a>,
}

/// A constraint, decided in advance.
enum Rule<'a> {
    /// No agent has the attribute, so all pass or all fail.
    Fixed(bool),
    /// Whether each class of agent passes.
    Values(&'a Column, Vec<bool>),
    /// The values' numbers, sorted, for an attribute such as `host`: a table of its classes would be as long as the cluster.
    ValuesAmongMany {
        column: &'a Column,
        values: Vec<u32>,
        negated: bool,
    },
    /// A limit shuts out an agent that lacks its attribute.
    Present(&'a Column),
}

impl Rule<'_> {
    #[inline]
    fn passes(&self, agent: usize) -> bool {
        match self {
            Self::Fixed(passes) => *passes,
            Self::Values(column, passes) => passes[column.classes[agent] as usize],
            Self::ValuesAmongMany {
                column,
                values,
                negated,
            } => {
                column
                    .values_of(agent)
                    .iter()
                    .any(|value| values.binary_search(value).is_ok())
                    != *negated
            }
            Self::Present(column) => column.classes[agent] != column.lacking(),
        }
    }
}

pub(super) struct Vetoes<'a> {
    snapshot: &'a Snapshot,
    now: Moment,
    /// The marks that shut this job out.
    barred: Marks,
    /// Those of value constraints first.
    checks: Vec<Check<'a>>,
}

impl<'a> Vetoes<'a> {
    pub fn new(snapshot: &'a Snapshot, job: &'a Job, assumptions: Assumptions) -> Self {
        let mut barred = Marks::DRAINING | Marks::DRAINED | Marks::UNDESCRIBED;
        barred.set(Marks::DEDICATED, !job.is_dedicated());
        barred.set(Marks::SCHEDULED, !assumptions.include_scheduled);

        let check = |Constraint { name, test }: &'a Constraint| {
            let found = snapshot
                .agents
                .attribute(name)
                .map(|attribute| (attribute, snapshot.agents.column(attribute)));
            let rule = match (test, found) {
                (Test::Values { values, negated }, Some((attribute, column)))
                    if column.class_count() > MOST_CLASSES_IN_A_TABLE =>
                {
                    let values = values
                        .iter()
                        .filter_map(|value| attribute.values.find(value))
                        .sorted_unstable()
                        .collect();
                    Rule::ValuesAmongMany {
                        column,
                        values,
                        negated: *negated,
                    }
                }
                (Test::Values { values, negated }, Some((attribute, column))) => {
                    let matches = column.classes_with_any(
                        values
                            .iter()
                            .filter_map(|value| attribute.values.find(value)),
                    );
                    Rule::Values(
                        column,
                        matches
                            .into_iter()
                            .map(|matches| matches != *negated)
                            .collect(),
                    )
                }
                (Test::Values { negated, .. }, None) => Rule::Fixed(*negated),
                (Test::Limit(_), Some((_, column))) if column.is_complete() => return None,
                (Test::Limit(_), Some((_, column))) => Rule::Present(column),
                (Test::Limit(_), None) => Rule::Fixed(false),
            };
            Some(Check { name, rule })
        };
        let values_first = job
            .constraints
            .iter()
            .sorted_by_key(|constraint| matches!(constraint.test, Test::Limit(_)));
        Self {
            snapshot,
            now: assumptions.now,
            barred,
            checks: values_first.filter_map(check).collect(),
        }
    }

    #[inline]
    pub fn admit(&self, agent: usize) -> bool {
        !self.snapshot.agents.marks()[agent].intersects(self.barred)
            && self.checks.iter().all(|check| check.rule.passes(agent))
            && !self.snapshot.is_unavailable(agent, self.now)
    }

    /// Each agent's first veto, in Aurora's order, or [`blame::NONE`] where [`Self::admit`] holds.
    pub fn first_of_each(&self) -> Vec<u8> {
        let by_marks = |&marks: &Marks| match marks & self.barred {
            barred if barred.contains(Marks::DEDICATED) => blame::DEDICATED,
            barred if barred.intersects(Marks::IN_MAINTENANCE) => blame::MAINTENANCE,
            barred if barred.contains(Marks::UNDESCRIBED) => blame::UNDESCRIBED,
            _ => blame::NONE,
        };
        let mut vetoes: Vec<u8> = self.snapshot.agents.marks().iter().map(by_marks).collect();
        for agent in self.snapshot.unavailable(self.now) {
            if vetoes[agent] == blame::NONE {
                vetoes[agent] = blame::MAINTENANCE;
            }
        }
        for (number, check) in self.checks.iter().enumerate() {
            let code = blame::CONSTRAINT + number.min(MAX_CONSTRAINTS - 1) as u8;
            for (agent, veto) in vetoes.iter_mut().enumerate() {
                *veto |= code * u8::from((*veto == blame::NONE) & !check.rule.passes(agent));
            }
        }
        vetoes
    }

    pub fn check_names(&self) -> impl Iterator<Item = &'a str> {
        self.checks
            .iter()
            .map(|check| check.name)
            .take(MAX_CONSTRAINTS)
    }
}
