//! Pools of alike hosts: what a plan adds to a cluster, and what the simulator builds one from.

use crate::cluster::Entry;
use crate::document::{Field, Result};
use crate::resources::{Resource, Resources, Thousandths};

const MAX_ATTRIBUTES: usize = 64;
const MAX_SPREADS: usize = 8;
const MAX_TEXT: usize = 128;
/// Mesos' own default is the range 31000 to 32000.
const DEFAULT_PORTS: u32 = 1001;

#[derive(Clone)]
pub struct Pool {
    pub name: String,
    pub count: u32,
    /// Of one host.
    pub resources: Resources,
    pub revocable_cpus: Thousandths,
    attributes: Vec<(String, String)>,
    /// Attributes that take a new value every so many hosts.
    spread: Vec<(String, u32)>,
}

impl Pool {
    /// Reads a pool whose `count` may be missing, and is then zero.
    pub fn read(pool: &Field<'_>, default_name: String) -> Result<Self> {
        let mut fields = pool.fields()?;
        let mut resources = fields.cpus_ram_and_disk()?;
        if resources.is_zero() {
            return Err(pool.invalid("give the hosts `cpus`, `ram` and `disk`"));
        }
        let ports = fields.read(&["ports", "port"], |ports| ports.count_within(0..=65_535))?;
        resources[Resource::Ports] = ports.unwrap_or(DEFAULT_PORTS).into();
        for (resource, names) in [
            (Resource::Gpus, ["gpus", "gpu"]),
            (Resource::Ips, ["ips", "ip"]),
        ] {
            resources[resource] = fields.read(&names, Field::count)?.unwrap_or(0).into();
        }

        let (mut attributes, mut spread) = (Vec::new(), Vec::new());
        for (name, values) in fields
            .read(&["attributes"], Field::entries)?
            .unwrap_or_default()
        {
            for value in values.items() {
                attributes.push((name.to_owned(), value.verbatim()?.to_owned()));
            }
        }
        for (name, every) in fields
            .read(&["spread"], Field::entries)?
            .unwrap_or_default()
        {
            if attributes.iter().any(|(fixed, _)| fixed == name) {
                return Err(every.invalid("is under `attributes` too; keep one"));
            }
            spread.push((name.to_owned(), every.count_within(1..=i32::MAX as u32)?));
        }
        let name = fields.string(&["name"])?.unwrap_or(default_name);
        let texts = attributes
            .iter()
            .flat_map(|(name, value)| [name, value])
            .chain(spread.iter().map(|(name, _)| name));
        let too_long = texts.chain([&name]).any(|text| text.len() > MAX_TEXT);
        if too_long || attributes.len() > MAX_ATTRIBUTES || spread.len() > MAX_SPREADS {
            return Err(pool.invalid(format!(
                "at most {MAX_ATTRIBUTES} `attributes` and {MAX_SPREADS} under `spread`, with names of {MAX_TEXT} bytes"
            )));
        }
        let count = fields.read(&["count"], Field::count)?.unwrap_or(0);
        let revocable_cpus = Thousandths::nearest(
            fields
                .read(&["revocable_cpus"], Field::cpus)?
                .unwrap_or(0.0),
        );
        fields.finish_strictly()?;
        Ok(Self {
            name,
            count,
            resources,
            revocable_cpus,
            attributes,
            spread,
        })
    }

    /// Reads pools that have a `count` each, different names, and at most `most_hosts` hosts in all.
    pub fn read_all(pools: &[Field<'_>], most_hosts: u32) -> Result<Vec<Self>> {
        let (mut read, mut names, mut hosts) = (Vec::new(), foldhash::HashSet::default(), 0);
        for (index, field) in pools.iter().enumerate() {
            let pool = Self::read(field, format!("pool{}", index + 1))?;
            hosts += pool.count;
            if pool.count == 0 {
                return Err(field.invalid("`count` must say how many hosts there are"));
            } else if hosts > most_hosts {
                return Err(
                    field.invalid(format!("`count` makes more than {most_hosts} hosts in all"))
                );
            } else if !names.insert(pool.name.clone()) {
                return Err(field.invalid(format!("another pool has the `name` {}", pool.name)));
            }
            read.push(pool);
        }
        Ok(read)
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
        self.attributes
            .iter()
            .map(|(name, _)| name)
            .chain(self.spread.iter().map(|(name, _)| name))
    }

    /// About what a snapshot stores for each host: its name four times, its share of spread values, and their numbers.
    pub fn bytes_per_host(&self) -> usize {
        let values = self
            .spread
            .iter()
            .map(|(name, every)| (self.name.len() + name.len()) / *every as usize);
        4 * self.name.len() + values.sum::<usize>() + 8 * (1 + self.attribute_names().count())
    }

    pub fn host(&self, index: u32) -> String {
        format!("{}-{:03}", self.name, index + 1)
    }

    pub fn attributes_of(&self, index: u32) -> Vec<(String, String)> {
        let spread = self.spread.iter().map(|(name, every)| {
            (
                name.clone(),
                format!("{}-{name}{}", self.name, index / every + 1),
            )
        });
        let mut attributes: Vec<_> = self.attributes.iter().cloned().chain(spread).collect();
        if !attributes.iter().any(|(name, _)| name == "host") {
            attributes.insert(0, ("host".into(), self.host(index)));
        }
        attributes
    }
}

/// A virtual host's resources, as the entries of its offer.
pub fn entries(
    free: Resources,
    revocable_cpus: Thousandths,
) -> impl Iterator<Item = Entry<&'static str>> {
    let entry = |name, amount, revocable| Entry {
        name,
        amount,
        revocable,
        reserved: false,
    };
    let ordinary = free.present().map(move |(resource, amount)| {
        let amount = if resource == Resource::Cpus {
            amount
        } else {
            amount.saturating_mul(1000)
        };
        entry(resource.name(), Thousandths(amount), false)
    });
    ordinary
        .chain((revocable_cpus.0 > 0).then(|| entry(Resource::Cpus.name(), revocable_cpus, true)))
}
