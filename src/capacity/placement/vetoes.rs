//! The rules that shut a job out of an agent, whatever is free there.

use super::Assumptions;
use crate::cluster::{Marks, Snapshot};
use crate::job::{Job, MAX_CONSTRAINTS, Test};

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

/// A constraint, decided in advance for each class of agent.
struct Check<'a> {
    name: &'a str,
    /// Empty if no agent has the attribute. They are then all of class zero.
    classes: &'a [u32],
    passes: Vec<bool>,
}

impl Check<'_> {
    #[inline]
    fn passes(&self, agent: usize) -> bool {
        self.passes[self.classes.get(agent).map_or(0, |&class| class as usize)]
    }
}

pub(super) struct Vetoes<'a> {
    marks: &'a [Marks],
    /// The marks that shut this job out.
    barred: Marks,
    /// In rising order.
    unavailable: Vec<usize>,
    checks: Vec<Check<'a>>,
}

impl<'a> Vetoes<'a> {
    pub fn new(snapshot: &'a Snapshot, job: &'a Job, assumptions: Assumptions) -> Self {
        let mut barred = Marks::DRAINING | Marks::DRAINED | Marks::UNDESCRIBED;
        barred.set(Marks::DEDICATED, !job.is_dedicated());
        barred.set(Marks::SCHEDULED, !assumptions.include_scheduled);

        let (mut checks, mut presence) = (Vec::new(), Vec::new());
        for constraint in &job.constraints {
            let name = constraint.name.as_str();
            let found = snapshot.agents.attribute(name).map(|attribute| (attribute, snapshot.agents.column(attribute)));
            let classes = found.map_or(&[][..], |(_, column)| &column.classes);
            match (&constraint.test, found) {
                (Test::Values { values, negated }, Some((attribute, column))) => {
                    let mut passes =
                        column.classes_with_any(values.iter().filter_map(|value| attribute.values.find(value)));
                    passes.iter_mut().for_each(|passes| *passes ^= negated);
                    checks.push(Check { name, classes, passes });
                }
                (Test::Values { negated, .. }, None) => checks.push(Check { name, classes, passes: vec![*negated] }),
                // A limit shuts out an agent that lacks its attribute.
                (Test::Limit(_), Some((_, column))) if column.is_complete() => {}
                (Test::Limit(_), Some((_, column))) => {
                    let mut passes = vec![true; column.class_count()];
                    passes[column.lacking() as usize] = false;
                    presence.push(Check { name, classes, passes });
                }
                (Test::Limit(_), None) => presence.push(Check { name, classes, passes: vec![false] }),
            }
        }
        checks.append(&mut presence);
        Self {
            marks: snapshot.agents.marks(),
            barred,
            unavailable: snapshot.unavailable(assumptions.now).collect(),
            checks,
        }
    }

    #[inline]
    pub fn admit(&self, agent: usize) -> bool {
        !self.marks[agent].intersects(self.barred)
            && self.checks.iter().all(|check| check.passes(agent))
            && self.unavailable.binary_search(&agent).is_err()
    }

    /// Each agent's first veto, in Aurora's order, or [`blame::NONE`] where [`Self::admit`] holds.
    pub fn first_of_each(&self) -> Vec<u8> {
        let by_marks = |&marks: &Marks| match marks & self.barred {
            barred if barred.contains(Marks::DEDICATED) => blame::DEDICATED,
            barred if barred.intersects(Marks::IN_MAINTENANCE) => blame::MAINTENANCE,
            barred if barred.contains(Marks::UNDESCRIBED) => blame::UNDESCRIBED,
            _ => blame::NONE,
        };
        let mut vetoes: Vec<u8> = self.marks.iter().map(by_marks).collect();
        for &agent in &self.unavailable {
            if vetoes[agent] == blame::NONE {
                vetoes[agent] = blame::MAINTENANCE;
            }
        }
        for (number, check) in self.checks.iter().enumerate() {
            let code = blame::CONSTRAINT + number.min(MAX_CONSTRAINTS - 1) as u8;
            for (agent, veto) in vetoes.iter_mut().enumerate() {
                *veto |= code * u8::from((*veto == blame::NONE) & !check.passes(agent));
            }
        }
        vetoes
    }

    pub fn check_names(&self) -> impl Iterator<Item = &'a str> {
        self.checks.iter().map(|check| check.name).take(MAX_CONSTRAINTS)
    }
}
