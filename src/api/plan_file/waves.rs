//! A plan for a drain in waves.

use super::read_rest_as_plan;
use crate::document::{Error, Field, Result};
use crate::model::{JobSpec, Plan, WaveRules};

pub(super) const OWN_KEYS: [&str; 3] = ["max_hosts", "within", "hosts_return"];
/// The keys of a plan that say nothing about waves.
const OTHER_KEYS: [&str; 9] = [
    "jobs",
    "sequence",
    "admit",
    "together",
    "size_with",
    "grow",
    "survive",
    "ignore",
    "retire",
];

pub fn read_waves<Job: JobSpec>(file: &Field<'_>) -> Result<(Plan<Job>, WaveRules)> {
    if let Some(field) = OTHER_KEYS
        .iter()
        .find_map(|key| file.entry(key))
        .filter(|field| !field.items().is_empty())
    {
        return Err(field.invalid("has no place in waves; ask about it as a plan"));
    }
    let mut fields = file.fields()?;
    let rules = WaveRules {
        max_hosts: fields.read(&["max_hosts"], |most| {
            most.count_within(1..=i32::MAX as u32)
        })?,
        within: fields.string(&["within"])?,
        hosts_return: fields.read(&["hosts_return"], Field::flag)?.unwrap_or(true),
    };
    let plan = read_rest_as_plan(fields, |job| Err(job.invalid("has no place in waves")))?;
    if plan.drain.is_empty() {
        return Err(Error::invalid(
            "drain",
            "say which hosts are to go, as in [{rack: r3}], or `all`",
        ));
    }
    Ok((plan, rules))
}
