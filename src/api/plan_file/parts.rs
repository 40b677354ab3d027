//! The values of `sla`, `grow` and `size_with`.

use itertools::Itertools;

use crate::document::{Field, Result, read_host_type};
use crate::model::{Growth, HostType, Increase, JobKey, JobPattern, LeastUp, Sla, Thousandths};

const MAX_HOST_TYPES: usize = 8;
const MAX_PERCENT: f64 = 100_000.0;

pub fn read_sla(field: &Field<'_>) -> Result<Sla> {
    let mut fields = field.fields()?;
    let percentage = fields.read(&["percentage"], read_percentage)?;
    let count = fields.read(&["count"], Field::count)?;
    let duration = fields.read(&["duration"], Field::duration)?;
    fields.finish_strictly()?;

    let default = Sla::default();
    let least_up = match (percentage, count) {
        (Some(_), Some(_)) => {
            return Err(field.invalid("has both `percentage` and `count`; keep one"));
        }
        (Some(percentage), None) => LeastUp::Percentage(percentage),
        (None, Some(count)) => LeastUp::Count(count),
        (None, None) => default.least_up,
    };
    Ok(Sla {
        least_up,
        duration: duration.unwrap_or(default.duration),
    })
}

fn read_percentage(field: &Field<'_>) -> Result<f64> {
    match field.maybe_percent()? {
        (share, false) if share > 0.0 && share < 1.0 => Err(field.invalid(both_ways(share))),
        (percentage @ 0.0..=100.0, _) => Ok(percentage),
        _ => Err(field.invalid("must be from 0 to 100")),
    }
}

fn both_ways(number: f64) -> String {
    let as_share = Thousandths::nearest(number * 100.0);
    format!("`{number}` can be read two ways; write {as_share}% or {number}%")
}

pub fn read_growth(field: &Field<'_>) -> Result<Growth> {
    let mut fields = field.fields()?;
    let mut jobs = JobPattern::default();
    let on_kubernetes = ["namespace", "kind", "name"];
    for (part, (name, alias)) in jobs
        .0
        .iter_mut()
        .zip(JobKey::PART_NAMES.into_iter().zip(on_kubernetes))
    {
        let names = [name, alias].into_iter().dedup().collect_vec();
        *part = fields.string(&names)?.filter(|part| part != "*");
    }
    let tier = fields.string(&["tier"])?;
    let by = fields.read(&["by"], read_increase)?;
    fields.finish_strictly()?;
    Ok(Growth {
        path: field.path().to_owned(),
        jobs,
        tier,
        by: by.ok_or_else(|| field.invalid("`by` is missing: a share such as 30%, or a count"))?,
    })
}

fn read_increase(field: &Field<'_>) -> Result<Increase> {
    match field.maybe_percent()? {
        (percent @ 0.0..=MAX_PERCENT, true) => Ok(Increase::Percent(Thousandths::nearest(percent))),
        (_, true) => Err(field.invalid(format!("must be from 0% to {MAX_PERCENT}%"))),
        (number, false) if number.fract() != 0.0 => {
            Err(field.invalid("expected a share such as 30%, or a whole number of instances"))
        }
        (_, false) => Ok(Increase::Instances(field.count()?)),
    }
}

/// So many pools come before them.
pub fn read_host_types(list: &Field<'_>, earlier_pools: usize) -> Result<Vec<HostType>> {
    let items = list.items();
    if items.len() > MAX_HOST_TYPES {
        return Err(list.invalid(format!("may list at most {MAX_HOST_TYPES} types of host")));
    }
    let read = |(item, number)| read_host_type(item, format!("pool{number}"));
    let types: Vec<_> = items
        .iter()
        .zip(earlier_pools + 1..)
        .map(read)
        .try_collect()?;
    if !types.iter().map(|kind| kind.price.is_some()).all_equal() {
        return Err(list.invalid("give each type a `price`, or none"));
    }
    Ok(types)
}
