//! The ways in which an Aurora job can ask for less.

use super::job::{Job, Strategy, Test};
use super::resources::{ResourceBag, ResourceType};
use crate::model::{Adjustment, Alteration, JobSpec, Size, Thousandths};

/// The resources that can shrink, each with the size of a step.
const STEPS: [(ResourceType, u64); 4] = [
    (ResourceType::Cpus, 10),
    (ResourceType::Ram, 1),
    (ResourceType::Disk, 1),
    (ResourceType::Gpus, 1),
];

/// For a job that has so many instances `running`.
pub(super) fn of(job: &Job, running: u32) -> Vec<Adjustment<'_, Job>> {
    let most_instances = running.saturating_add(job.size().launches());
    let mut adjustments = vec![fewer_instances(job)];
    adjustments.extend(STEPS.map(|(resource, unit)| less_of(job, resource, unit)));
    adjustments.push(less_of_all(job));
    adjustments
        .extend((0..job.constraints.len()).map(|number| relaxed(job, number, most_instances)));
    if running > 0 && job.size().replaces() && !job.is_cron {
        adjustments.push(wider_queue(job, most_instances, job.is_sla_aware));
        if job.is_sla_aware {
            adjustments.push(Adjustment {
                is_last_resort: true,
                ..wider_queue(job, most_instances, false)
            });
        }
    }
    adjustments
}

fn fewer_instances(job: &Job) -> Adjustment<'_, Job> {
    let size = job.size();
    Adjustment::of(job, size.launches().saturating_sub(1), move |job, step| {
        let to = size.launches() - step;
        let to = if size.replaces() {
            Size::Total(to)
        } else {
            Size::Add(to)
        };
        job.set_size(to);
        Alteration::FewerInstances { to }
    })
}

fn less_of(job: &Job, resource: ResourceType, unit: u64) -> Adjustment<'_, Job> {
    let units = u32::try_from(job.resources[resource].div_ceil(unit)).unwrap_or(u32::MAX);
    Adjustment::of(job, units.saturating_sub(1), move |job, step| {
        shrink(
            job,
            ResourceBag::default().with(resource, u64::from(units - step) * unit),
        )
    })
}

/// By one percent for each step.
fn less_of_all(job: &Job) -> Adjustment<'_, Job> {
    let scale = |job: &mut Job, step| {
        let mut to = ResourceBag::default();
        for (resource, unit) in STEPS {
            let amount = job.resources[resource];
            let units = amount.saturating_mul(u64::from(100 - step)) / 100 / unit;
            to[resource] = (units.max(1) * unit).min(amount);
        }
        shrink(job, to)
    };
    Adjustment {
        is_last_resort: true,
        ..Adjustment::of(job, 99, scale)
    }
}

fn shrink(job: &mut Job, to: ResourceBag) -> Alteration {
    for (resource, amount) in to.present() {
        job.resources[resource] = amount;
        if resource == ResourceType::Cpus {
            job.set_cpus(Thousandths(amount).to_f64());
        }
    }
    Alteration::SmallerInstance { to: to.into() }
}

/// A limit is raised until it cannot bind, and then dropped, since it also shuts out the agents
/// that lack its attribute.
fn relaxed(job: &Job, number: usize, most_instances: u32) -> Adjustment<'_, Job> {
    let (limit, raises) = match job.constraints[number].test {
        Test::Limit(limit) => (
            limit.max(0) as u32,
            most_instances.saturating_sub(limit.max(0) as u32),
        ),
        Test::Values { .. } => (0, 0),
    };
    Adjustment::of(job, raises + 1, move |job, step| {
        let attribute = job.constraints[number].name.clone();
        if step > raises {
            job.constraints.remove(number);
            return Alteration::WithoutConstraint { attribute };
        }
        let to = limit + step;
        job.constraints[number].test = Test::Limit(to as i32);
        Alteration::HigherLimit { attribute, to }
    })
}

fn wider_queue(job: &Job, most_instances: u32, is_sla_aware: bool) -> Adjustment<'_, Job> {
    let narrowest = job.strategy.width().min(most_instances);
    Adjustment::of(job, most_instances - narrowest + 1, move |job, step| {
        let drops_sla = job.is_sla_aware && !is_sla_aware;
        job.strategy = Strategy::Queue(narrowest + step - 1);
        job.is_sla_aware = is_sla_aware;
        let ending = if drops_sla {
            " that is not SLA-aware"
        } else {
            ""
        };
        Alteration::Strategy {
            to: job.strategy.describe() + ending,
        }
    })
}
