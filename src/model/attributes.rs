//! Hosts' attributes, by host and by name.

use std::sync::OnceLock;

use super::storage::{EmptyLike, Names, Rows};
use super::{HostId, PerHost};

/// One attribute name and its values, which are numbered from zero.
pub struct Attribute {
    number: u32,
    pub values: Names,
    /// Built on first use: few attributes are ever asked about.
    column: OnceLock<Column>,
}

/// A copy is made to add hosts to, so it starts without the column.
impl Clone for Attribute {
    fn clone(&self) -> Self {
        Self {
            number: self.number,
            values: self.values.clone(),
            column: OnceLock::new(),
        }
    }
}

impl Attribute {
    /// Whether its column has been built.
    pub fn is_indexed(&self) -> bool {
        self.column.get().is_some()
    }
}

/// One attribute across all hosts.
///
/// Hosts with the same set of values share a *class*, so a rule is decided once per class and then
/// looked up. A single value's class is its own number. [`Column::lacking`] comes next, and the
/// larger sets after that.
pub struct Column {
    pub classes: PerHost<u32>,
    number: u32,
    lacking: u32,
    sets: Rows<u32>,
    width: usize,
    unique: bool,
    complete: bool,
    /// The hosts of each value. Built on first use.
    members: OnceLock<Rows<HostId>>,
    most_hosts_of_a_value: u32,
}

impl Column {
    /// Tells this attribute from the others.
    pub fn number(&self) -> u32 {
        self.number
    }

    /// The class of hosts that lack the attribute. It is also the number of values.
    pub fn lacking(&self) -> u32 {
        self.lacking
    }

    pub fn class_count(&self) -> usize {
        self.lacking as usize + self.sets.len()
    }

    /// The most values that any one host has.
    pub fn width(&self) -> usize {
        self.width
    }

    /// Whether no two hosts share a value, as is usual for `host`.
    pub fn is_unique(&self) -> bool {
        self.unique
    }

    pub fn most_hosts_of_a_value(&self) -> u64 {
        self.most_hosts_of_a_value.into()
    }

    /// Whether every host has the attribute.
    pub fn is_complete(&self) -> bool {
        self.complete
    }

    #[inline]
    pub fn values_of(&self, host: HostId) -> &[u32] {
        let class = &self.classes[host];
        if *class < self.lacking {
            std::slice::from_ref(class)
        } else {
            self.sets.get((class - self.lacking) as usize)
        }
    }

    /// The hosts that have a value, in rising order.
    pub fn hosts_with(&self, value: u32) -> &[HostId] {
        let members = self.members.get_or_init(|| self.group_by_value());
        members.get(value as usize)
    }

    fn group_by_value(&self) -> Rows<HostId> {
        let mut pairs = Vec::new();
        for host in self.classes.ids() {
            pairs.extend(self.values_of(host).iter().map(|&value| (value, host)));
        }
        pairs.sort_unstable();
        // Each value is some host's, so the rows come out numbered as the values are.
        let mut members = Rows::default();
        for of_value in pairs.chunk_by(|a, b| a.0 == b.0) {
            members.push(of_value.iter().map(|&(_, host)| host));
        }
        members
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
pub struct Attributes {
    names: Names,
    by_name: Vec<Attribute>,
    /// Per host, its (name, value) numbers in the order that the scheduler gave them.
    by_host: Rows<(u32, u32)>,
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
            by_host: self.by_host.empty_like(),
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
            by_host,
            expected,
        } = self;
        // Hosts mostly list the same names in the same order.
        let mut likely = 0;
        by_host.push(pairs.into_iter().map(|(name, value)| {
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

    pub fn names(&self) -> &Names {
        &self.names
    }

    pub fn find(&self, name: &str) -> Option<&Attribute> {
        self.names
            .find(name)
            .map(|number| &self.by_name[number as usize])
    }

    pub fn of(&self, host: HostId) -> impl Iterator<Item = (&str, &str)> {
        let resolve = |&(name, value): &(u32, u32)| {
            (
                self.names.get(name),
                self.by_name[name as usize].values.get(value),
            )
        };
        self.by_host.get(host.index()).iter().map(resolve)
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
        let mut classes = Vec::with_capacity(self.by_host.len());
        let mut memberships = 0;
        let mut width = 0;
        let mut hosts_by_value = vec![0; lacking as usize];
        let mut set = Vec::new();
        for row in 0..self.by_host.len() {
            set.clear();
            for &(name, value) in self.by_host.get(row) {
                if name == attribute.number && !set.contains(&value) {
                    set.push(value);
                }
            }
            for &value in &set {
                hosts_by_value[value as usize] += 1;
            }
            memberships += set.len();
            width = width.max(set.len());
            let class = match set[..] {
                [] => lacking,
                [only] => only,
                _ => *class_of_set.entry(set.clone()).or_insert_with(|| {
                    sets.push(set.iter().copied());
                    lacking + sets.len() as u32 - 1
                }),
            };
            classes.push(class);
        }
        Column {
            number: attribute.number,
            complete: !classes.contains(&lacking),
            unique: memberships == lacking as usize,
            classes: classes.into(),
            lacking,
            sets,
            width,
            members: OnceLock::new(),
            most_hosts_of_a_value: hosts_by_value.into_iter().max().unwrap_or(0),
        }
    }
}
