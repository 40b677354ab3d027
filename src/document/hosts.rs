//! Hosts, as plans and simulator files describe them: pools to add, and selectors of those that
//! exist.

use super::{Field, Fields, Result};
use crate::model::{Pool, Resources, Selector, Thousandths, resource};

const MAX_ATTRIBUTES: usize = 64;
const MAX_SPREADS: usize = 8;
const MAX_TEXT: usize = 128;
/// Mesos' own default is the range 31000 to 32000.
const DEFAULT_PORTS: u32 = 1001;

/// Reads pools that have a `count` each, different names, and at most `most_hosts` hosts in all.
pub fn read_pools(fields: &[Field<'_>], most_hosts: u32) -> Result<Vec<Pool>> {
    let mut pools = Vec::new();
    let mut names = foldhash::HashSet::default();
    let mut hosts = 0;
    for (index, field) in fields.iter().enumerate() {
        let pool = read_pool(field, format!("pool{}", index + 1))?;
        hosts += pool.count;
        if pool.count == 0 {
            return Err(field.invalid("`count` must say how many hosts there are"));
        }
        if hosts > most_hosts {
            return Err(field.invalid(format!("`count` makes more than {most_hosts} hosts in all")));
        }
        if !names.insert(pool.name.clone()) {
            return Err(field.invalid(format!("another pool has the `name` {}", pool.name)));
        }
        pools.push(pool);
    }
    Ok(pools)
}

/// Reads a pool whose `count` may be missing, and is then zero.
pub fn read_pool(field: &Field<'_>, default_name: String) -> Result<Pool> {
    let mut fields = field.fields()?;
    let resources = read_resources(&mut fields)?;
    let mut attributes = Vec::new();
    for (name, values) in fields
        .read(&["attributes"], Field::entries)?
        .unwrap_or_default()
    {
        for value in values.items() {
            attributes.push((name.to_owned(), value.verbatim()?.to_owned()));
        }
    }
    let mut spread = Vec::new();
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
    let count = fields.read(&["count"], Field::count)?.unwrap_or(0);
    fields.finish_strictly()?;

    let pool = Pool {
        name,
        count,
        resources,
        attributes,
        spread,
    };
    if !is_within_limits(&pool) {
        return Err(field.invalid(format!(
            "at most {MAX_ATTRIBUTES} `attributes` and {MAX_SPREADS} under `spread`, with names of {MAX_TEXT} bytes"
        )));
    }
    Ok(pool)
}

fn read_resources(fields: &mut Fields<'_>) -> Result<Resources> {
    let mut resources = fields.cpus_ram_and_disk()?;
    if resources.is_zero() {
        return Err(fields.invalid("give the hosts `cpus`, `ram` and `disk`"));
    }
    let ports = fields.read(&["ports", "port"], |ports| ports.count_within(0..=65_535))?;
    resources.set(resource::PORTS, ports.unwrap_or(DEFAULT_PORTS).into());
    for (name, keys) in [
        (resource::GPUS, ["gpus", "gpu"]),
        (resource::IPS, ["ips", "ip"]),
    ] {
        if let Some(count) = fields.read(&keys, Field::count)? {
            resources.set(name, count.into());
        }
    }
    if let Some(cpus) = fields.read(&["revocable_cpus"], Field::cpus)? {
        resources.set(resource::REVOCABLE_CPUS, Thousandths::nearest(cpus).0);
    }
    Ok(resources)
}

fn is_within_limits(pool: &Pool) -> bool {
    let values = pool.attributes.iter().map(|(_, value)| value);
    let mut texts = pool.attribute_names().chain(values).chain([&pool.name]);
    pool.attributes.len() <= MAX_ATTRIBUTES
        && pool.spread.len() <= MAX_SPREADS
        && texts.all(|text| text.len() <= MAX_TEXT)
}

/// Reads `{attribute: value}` pairs that must all hold. A list is any of its values.
pub fn read_selector(field: &Field<'_>) -> Result<Selector> {
    let mut terms = Vec::new();
    for (name, list) in field.entries()? {
        let mut values = Vec::new();
        for value in list.items() {
            values.push(value.text()?.to_owned());
        }
        terms.push((name.to_owned(), values));
    }
    if terms.is_empty() {
        return Err(field.invalid("name an attribute or a `hostname`, as in {rack: r3}"));
    }
    Ok(Selector {
        path: field.path().to_owned(),
        terms,
    })
}
