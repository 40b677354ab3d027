//! Why a host does not take an instance.

/// The first of the scheduler's rules that a host fails.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The host is set aside for other jobs.
    Dedicated,
    Maintenance,
    /// The host fails what the job asks of this attribute.
    Constraint {
        attribute: String,
    },
    /// The job limits its instances by an attribute that the host does not have.
    MissingAttribute {
        attribute: String,
    },
    /// The host's value of the attribute has the `most` instances that it may.
    Limit {
        attribute: String,
        most: u32,
    },
    Resource {
        name: String,
        needed: u64,
        free: u64,
    },
    /// The scheduler has been offered nothing on this host.
    NoOffer,
    /// The job does not tolerate this taint.
    Taint {
        key: String,
    },
    /// The same, for a taint that says that the host is cordoned or unwell.
    Unavailable {
        key: String,
    },
    /// The host shares this attribute with none of the tasks that the job has to be near.
    Affinity {
        attribute: String,
    },
    /// It shares it with a task that the job has to keep away from.
    AntiAffinity {
        attribute: String,
    },
    /// One more would skew the job over this attribute's values, or the host does not have it.
    Spread {
        attribute: String,
        max_skew: u32,
    },
    /// The volume cannot be used there.
    Volume {
        claim: String,
    },
    /// Another task has it.
    HostPort {
        port: String,
    },
    /// No such task would even be created.
    Inadmissible,
}

/// The kinds of refusal that users are told apart, in the order in which they are checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Dedicated,
    Maintenance,
    Constraint,
    Limit,
    Resource,
    NoOffer,
}

impl Refusal {
    pub fn reason(&self) -> Reason {
        match self {
            Self::Dedicated | Self::Taint { .. } => Reason::Dedicated,
            Self::Maintenance | Self::Unavailable { .. } => Reason::Maintenance,
            Self::Constraint { .. }
            | Self::MissingAttribute { .. }
            | Self::Affinity { .. }
            | Self::Volume { .. }
            | Self::Inadmissible => Reason::Constraint,
            Self::Limit { .. } | Self::AntiAffinity { .. } | Self::Spread { .. } => Reason::Limit,
            Self::Resource { .. } | Self::HostPort { .. } => Reason::Resource,
            Self::NoOffer => Reason::NoOffer,
        }
    }

    /// The attribute or the resource that it is about.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Constraint { attribute }
            | Self::MissingAttribute { attribute }
            | Self::Affinity { attribute }
            | Self::AntiAffinity { attribute }
            | Self::Spread { attribute, .. }
            | Self::Limit { attribute, .. } => Some(attribute),
            Self::Resource { name, .. }
            | Self::Volume { claim: name }
            | Self::HostPort { port: name } => Some(name),
            Self::Taint { key } | Self::Unavailable { key } => Some(key),
            Self::Inadmissible => Some("admission"),
            Self::Dedicated | Self::Maintenance | Self::NoOffer => None,
        }
    }
}

/// The hosts that refuse the next instance for one reason.
#[derive(Clone, Debug)]
pub struct Blocked {
    /// That of the first of them.
    pub refusal: Refusal,
    pub hosts: u64,
    /// For a limit, when a deploy falls short.
    pub full_values: Option<FullValues>,
}

/// Of a limited attribute's values that a job could use, how many are at the limit.
#[derive(Clone, Copy, Debug)]
pub struct FullValues {
    pub full: u64,
    pub all: u64,
}

impl Blocked {
    /// Adds up the entries of one reason and name, and puts the commonest first.
    pub fn merged(entries: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut merged: Vec<Self> = Vec::new();
        for entry in entries {
            match merged.iter_mut().find(|other| other.is_like(&entry)) {
                Some(alike) => alike.hosts += entry.hosts,
                None => merged.push(entry),
            }
        }
        merged.sort_by_key(|entry| (std::cmp::Reverse(entry.hosts), entry.refusal.reason()));
        merged
    }

    fn is_like(&self, other: &Self) -> bool {
        self.refusal.reason() == other.refusal.reason()
            && self.refusal.name() == other.refusal.name()
    }
}
