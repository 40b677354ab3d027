//! Agents' attributes, by agent and by name.

use std::sync::OnceLock;

use super::storage::{EmptyLike, Names, Rows};

/// One attribute name and its values, which are numbered from zero.
#[derive(Clone)]
pub struct Attribute {
    number: u32,
    pub values: Names,
    /// Built on first use: few attributes are ever asked about.
    column: OnceLock<Column>,
}

impl Attribute {
    /// Whether its column has been built.
    pub fn is_indexed(&self) -> bool {
        self.column.get().is_some()
    }
}

/// One attribute across all agents.
///
/// Agents with the same set of values share a *class*, so a rule is decided once per class and then looked up.
/// A single value's class is its own number. [`Column::lacking`] comes next, and the larger sets after that.
#[derive(Clone)]
pub struct Column {
    pub classes: Vec<u32>,
    number: u32,
    lacking: u32,
    sets: Rows<u32>,
    width: usize,
    unique: bool,
    complete: bool,
}

impl Column {
    /// Tells this attribute from the others.
    pub fn number(&self) -> u32 {
        self.number
    }

    /// The class of agents that lack the attribute. It is also the number of values.
    pub fn lacking(&self) -> u32 {
        self.lacking
    }

    pub fn class_count(&self) -> usize {
        self.lacking as usize + self.sets.len()
    }

    /// The most values that any one agent has.
    pub fn width(&self) -> usize {
        self.width
    }

    /// Whether no two agents share a value, as is usual for `host`.
    pub fn is_unique(&self) -> bool {
        self.unique
    }

    /// Whether every agent has the attribute.
    pub fn is_complete(&self) -> bool {
        self.complete
    }

    #[inline]
    pub fn values_of(&self, agent: usize) -> &[u32] {
        let class = &self.classes[agent];
        if *class < self.lacking {
            std::slice::from_ref(class)
        } else {
            self.sets.get((class - self.lacking) as usize)
        }
    }

    /// For each class, whether it has any of `values`.
    pub fn classes_with_any(&self, values: impl Iterator<Item = u32>) -> Vec<bool> {
        let mut matches = vec![false; self.lacking as usize];
        values.for_each(|value| matches[value as usize] = true);
        self.classes_where(matches.into_iter())
    }

    /// For each class, whether any of its values matches. Takes one answer for each value.
    pub fn classes_where(&self, value_matches: impl Iterator<Item = bool>) -> Vec<bool> {
        let mut matches = Vec::with_capacity(self.class_count());
        matches.extend(value_matches.take(self.lacking as usize));
        for set in 0..self.sets.len() {
            matches.push(
                self.sets
                    .get(set)
                    .iter()
                    .any(|&value| matches[value as usize]),
            );
        }
        matches
    }
}

#[derive(Clone, Default)]
pub(super) struct Attributes {
    names: Names,
    by_name: Vec<Attribute>,
    /// Per agent, its (name, value) numbers in the order that Mesos gave them.
    by_agent: Rows<(u32, u32)>,
    /// Room for the values of the names that are expected, but have not been seen yet.
    expected: foldhash::HashMap<String, Names>,
}

impl EmptyLike for Attributes {
    fn empty_like(&self) -> Self {
        let expected = self
            .names
            .iter()
            .zip(&self.by_name)
            .map(|(name, attribute)| (name.to_owned(), attribute.values.empty_like()));
        Self {
            by_agent: self.by_agent.empty_like(),
            expected: expected.collect(),
            ..Self::default()
        }
    }
}

impl Attributes {
    pub fn push<'a>(&mut self, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) {
        let Self {
            names,
            by_name,
            by_agent,
            expected,
        } = self;
        // Agents mostly list the same names in the same order.
        let mut likely = 0;
        by_agent.push(pairs.into_iter().map(|(name, value)| {
            let is_likely = (likely as usize) < names.len() && names.get(likely) == name;
            let number = if is_likely {
                likely
            } else {
                names.intern(name)
            };
            likely = number + 1;
            if number as usize == by_name.len() {
                by_name.push(Attribute {
                    number,
                    values: expected.remove(name).unwrap_or_default(),
                    column: OnceLock::new(),
                });
            }
            (number, by_name[number as usize].values.intern(value))
        }));
    }

    /// Call after pushing to a copy, whose columns may have been built for fewer agents.
    pub fn forget_columns(&mut self) {
        for attribute in &mut self.by_name {
            attribute.column.take();
        }
    }

    pub fn names(&self) -> &Names {
        &self.names
    }

    pub fn find(&self, name: &str) -> Option<&Attribute> {
        self.names
            .find(name)
            .map(|number| &self.by_name[number as usize])
    }

    pub fn of(&self, agent: usize) -> impl Iterator<Item = (&str, &str)> {
        let resolve = |&(name, value): &(u32, u32)| {
            (
                self.names.get(name),
                self.by_name[name as usize].values.get(value),
            )
        };
        self.by_agent.get(agent).iter().map(resolve)
    }

    pub fn column<'a>(&self, attribute: &'a Attribute) -> &'a Column {
        attribute
            .column
            .get_or_init(|| self.build_column(attribute))
    }

    fn build_column(&self, attribute: &Attribute) -> Column {
        let lacking = attribute.values.len() as u32;
        let mut sets = Rows::default();
        sets.push([]);
        let mut class_of_set = foldhash::HashMap::default();
        let (mut set, mut memberships, mut width) = (Vec::new(), 0, 0);
        let classes: Vec<_> = (0..self.by_agent.len())
            .map(|agent| {
                set.clear();
                for &(name, value) in self.by_agent.get(agent) {
                    if name == attribute.number && !set.contains(&value) {
                        set.push(value);
                    }
                }
                (memberships, width) = (memberships + set.len(), width.max(set.len()));
                match set[..] {
                    [] => lacking,
                    [only] => only,
                    _ => *class_of_set.entry(set.clone()).or_insert_with(|| {
                        sets.push(set.iter().copied());
                        lacking + sets.len() as u32 - 1
                    }),
                }
            })
            .collect();
        Column {
            number: attribute.number,
            complete: !classes.contains(&lacking),
            unique: memberships == lacking as usize,
            classes,
            lacking,
            sets,
            width,
        }
    }
}
