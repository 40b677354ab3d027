//! Pools of alike hosts: what a plan adds to a cluster, and what a simulator builds one from.

use super::Resources;

#[derive(Clone)]
pub struct Pool {
    pub name: String,
    pub count: u32,
    /// Of one host.
    pub resources: Resources,
    pub attributes: Vec<(String, String)>,
    /// Attributes that take a new value every so many hosts.
    pub spread: Vec<(String, u32)>,
    pub node: NodeTraits,
}

/// What only a Kubernetes node can be told. It is kept as it was typed, for that scheduler to read.
#[derive(Clone, Default)]
pub struct NodeTraits {
    /// The name of a real one to copy.
    pub like: Option<String>,
    pub taints: Vec<String>,
    /// Each name and quantity.
    pub resources: Vec<(String, String)>,
    /// The amounts of the pool whose unit, such as `G`, is decimal there.
    pub sizes: Vec<(&'static str, String)>,
}

impl NodeTraits {
    /// The first of a pool's keys that needs Kubernetes.
    pub fn first_key(&self) -> Option<&'static str> {
        let keys = [
            ("like", self.like.is_some()),
            ("taints", !self.taints.is_empty()),
            ("resources", !self.resources.is_empty()),
        ];
        keys.into_iter()
            .find(|&(_, is_given)| is_given)
            .map(|(key, _)| key)
    }

    pub fn size_as_typed(&self, resource: &str) -> Option<&str> {
        let (_, text) = self.sizes.iter().find(|(name, _)| *name == resource)?;
        Some(text)
    }
}

impl Pool {
    /// What one plan may add.
    pub const MOST_HOSTS: u32 = 50_000;
    pub const MOST_ATTRIBUTES: usize = 64;
    pub const MOST_SPREADS: usize = 8;
    pub const LONGEST_TEXT: usize = 128;

    pub fn is_within_limits(&self) -> bool {
        let values = self.attributes.iter().map(|(_, value)| value);
        let of_node = self
            .node
            .taints
            .iter()
            .chain(self.node.resources.iter().map(|(name, _)| name));
        let mut texts = self
            .attribute_names()
            .chain(values)
            .chain(of_node.clone())
            .chain([&self.name]);
        self.attributes.len() + of_node.count() <= Self::MOST_ATTRIBUTES
            && self.spread.len() <= Self::MOST_SPREADS
            && texts.all(|text| text.len() <= Self::LONGEST_TEXT)
    }

    /// The longest run of hosts that opens no new value.
    pub fn widest_spread(&self) -> u32 {
        self.spread
            .iter()
            .map(|&(_, every)| every)
            .max()
            .unwrap_or(1)
    }

    pub fn attribute_names(&self) -> impl Iterator<Item = &String> {
        let fixed = self.attributes.iter().map(|(name, _)| name);
        let spread = self.spread.iter().map(|(name, _)| name);
        fixed.chain(spread)
    }

    /// About what a snapshot stores for each host: its name four times, its share of the spread
    /// values, and a number for each attribute.
    pub fn bytes_per_host(&self) -> usize {
        let share =
            |(name, every): &(String, u32)| (self.name.len() + name.len()) / *every as usize;
        let spread_values: usize = self.spread.iter().map(share).sum();
        let numbers = 8 * (1 + self.attribute_names().count());
        4 * self.name.len() + spread_values + numbers
    }

    pub fn host(&self, index: u32) -> String {
        format!("{}-{:03}", self.name, index + 1)
    }

    /// Each host has a `host` of its own, unless the pool says otherwise.
    pub fn attributes_of(&self, index: u32) -> Vec<(String, String)> {
        let mut attributes = self.attributes.clone();
        for (name, every) in &self.spread {
            let value = format!("{}-{name}{}", self.name, index / every + 1);
            attributes.push((name.clone(), value));
        }
        if !attributes.iter().any(|(name, _)| name == "host") {
            attributes.insert(0, ("host".into(), self.host(index)));
        }
        attributes
    }
}
