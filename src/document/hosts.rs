//! Hosts, as plans and simulator files describe them: pools to add, and selectors of those that
//! exist.

use itertools::Itertools;
use serde_json::{Value, json};

use super::{Field, Fields, Result};
use crate::model::{HostType, NodeTraits, Pool, Resources, Selector, Thousandths, resource};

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
fn read_pool(field: &Field<'_>, default_name: String) -> Result<Pool> {
    read_rest_as_pool(field.fields()?, default_name)
}

/// Reads a pool that may have a `price`.
pub fn read_host_type(field: &Field<'_>, default_name: String) -> Result<HostType> {
    let mut fields = field.fields()?;
    let price = fields.read(&["price"], Field::price)?;
    Ok(HostType {
        pool: read_rest_as_pool(fields, default_name)?,
        price,
    })
}

fn read_rest_as_pool(mut fields: Fields<'_>, default_name: String) -> Result<Pool> {
    let node = read_node_traits(&mut fields)?;
    let resources = read_resources(
        &mut fields,
        node.like.is_some()
            || node
                .resources
                .iter()
                .any(|(name, _)| name == resource::exact::CPU),
    )?;
    let mut attributes = Vec::new();
    for (name, values) in fields
        .read(&["attributes", "labels"], Field::entries)?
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

    let pool = Pool {
        name,
        count,
        resources,
        attributes,
        spread,
        node,
    };
    if !pool.is_within_limits() {
        return Err(fields.invalid(format!(
            "at most {} `attributes` and {} under `spread`, with names of {} bytes",
            Pool::MOST_ATTRIBUTES,
            Pool::MOST_SPREADS,
            Pool::LONGEST_TEXT
        )));
    }
    fields.finish_strictly()?;
    Ok(pool)
}

fn read_node_traits(fields: &mut Fields<'_>) -> Result<NodeTraits> {
    let mut node = NodeTraits {
        like: fields.string(&["like"])?,
        taints: fields
            .items(&["taints"])?
            .iter()
            .map(read_taint)
            .try_collect()?,
        ..NodeTraits::default()
    };
    for (name, quantity) in fields
        .read(&["resources", "allocatable"], Field::entries)?
        .unwrap_or_default()
    {
        node.resources
            .push((name.to_owned(), quantity.text()?.to_owned()));
    }
    if let Some(most) = fields.read(&["pods", "max_pods"], Field::count)? {
        node.resources
            .push((resource::exact::PODS.into(), most.to_string()));
    }
    for (name, keys) in [
        (resource::MEMORY, Fields::RAM),
        (resource::DISK, Fields::DISK),
    ] {
        let size = keys.iter().find_map(|key| fields.written(key)?.text().ok());
        node.sizes.extend(
            size.filter(|text| text.ends_with(['M', 'G', 'T']))
                .map(|text| (name, text.to_owned())),
        );
    }
    Ok(node)
}

/// `key=value:effect`, or a map of the three.
fn read_taint(field: &Field<'_>) -> Result<String> {
    if !field.is_map() {
        return Ok(field.text()?.into());
    }
    let mut fields = field.fields()?;
    let key = fields.require("key")?.text()?;
    let value = fields.string(&["value"])?.unwrap_or_default();
    let effect = fields
        .string(&["effect"])?
        .map(|effect| format!(":{effect}"));
    fields.accept_blank(&["value"]);
    fields.finish_strictly()?;
    Ok(format!("{key}={value}{}", effect.unwrap_or_default()))
}

fn read_resources(fields: &mut Fields<'_>, is_sized: bool) -> Result<Resources> {
    let mut resources = fields.cpus_ram_and_disk()?;
    if resources.is_zero() && !is_sized {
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

/// What [`read_pool`] reads.
pub fn write_pool(pool: &Pool) -> Value {
    let amount = |name| pool.resources.get(name);
    let mut file = json!({
        "name": pool.name,
        "count": pool.count,
        "cpus": Thousandths(amount(resource::CPUS)).to_f64(),
        "ram": amount(resource::MEMORY),
        "disk": amount(resource::DISK),
        "ports": amount(resource::PORTS),
    });
    for (key, name) in [
        ("cpus", resource::CPUS),
        ("ram", resource::MEMORY),
        ("disk", resource::DISK),
    ] {
        if let Some(text) = pool.node.size_as_typed(name) {
            file[key] = text.into();
        }
        let is_copied = pool.node.like.is_some() && amount(name) == 0;
        if let (true, Some(entries)) = (is_copied, file.as_object_mut()) {
            entries.remove(key);
        }
    }
    if let Some(name) = &pool.node.like {
        file["like"] = json!(name);
    }
    if !pool.node.taints.is_empty() {
        file["taints"] = json!(pool.node.taints);
    }
    for (name, quantity) in &pool.node.resources {
        file["resources"][name] = json!(quantity);
    }
    for name in [resource::GPUS, resource::IPS]
        .into_iter()
        .filter(|name| amount(name) > 0)
    {
        file[name] = amount(name).into();
    }
    if let cpus @ 1.. = amount(resource::REVOCABLE_CPUS) {
        file["revocable_cpus"] = Thousandths(cpus).to_f64().into();
    }
    for (name, values) in pool.attributes.iter().cloned().into_group_map() {
        file["attributes"][name] = values.into();
    }
    for (name, every) in &pool.spread {
        file["spread"][name] = (*every).into();
    }
    file
}

/// Reads `{attribute: value}` pairs that must all hold. A list is any of its values. The word
/// `all` picks every host, and any other is a hostname.
pub fn read_selector(field: &Field<'_>) -> Result<Selector> {
    let mut terms = Vec::new();
    if let Ok(word) = field.text() {
        if !word.eq_ignore_ascii_case(Selector::ALL) {
            terms.push((Selector::HOSTNAME.to_owned(), vec![word.to_owned()]));
        }
        return Ok(Selector {
            path: field.path().to_owned(),
            terms,
        });
    }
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
