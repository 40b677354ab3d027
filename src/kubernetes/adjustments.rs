//! The ways in which a workload can ask for less.

use super::objects::{PodSpec, Portion, Quantity, UpdateStrategy};
use super::pod::{requests_of, with_stated_requests};
use super::workload::{Pace, Workload, WorkloadKind};
use crate::model::resource::exact;
use crate::model::{Adjustment, Alteration, JobSpec, Resources, Size};

/// The resources that can shrink, each with the size of a step.
const STEPS: [(&str, u64); 3] = [
    (exact::CPU, 10),
    (exact::MEMORY, exact::MB),
    (exact::STORAGE, exact::MB),
];

pub(super) fn of(workload: &Workload, is_running: bool) -> Vec<Adjustment<'_, Workload>> {
    let spec = workload.pod_spec();
    let mut adjustments = Vec::new();
    // A DaemonSet's size is the cluster's, and a gang is all or nothing.
    if workload.key().environment != WorkloadKind::DaemonSet.name() && workload.gang().is_none() {
        adjustments.push(fewer_pods(workload));
    }
    adjustments.extend(STEPS.map(|(resource, unit)| less_of(workload, resource, unit)));
    adjustments.push(less_of_all(workload));
    adjustments.extend(
        (0..spec.topology_spread_constraints.len()).map(|number| more_skew(workload, number)),
    );
    adjustments.extend(
        spec.headroom_limits
            .iter()
            .map(|(label, &most)| higher_limit(workload, label, most)),
    );

    let mut without = |attribute: &str, drop: Box<dyn Fn(&mut PodSpec)>| {
        let attribute = attribute.to_owned();
        adjustments.push(Adjustment::of(workload, 1, move |workload, _| {
            workload.edit(|manifest| drop(manifest.pod_spec_mut()));
            Alteration::WithoutConstraint {
                attribute: attribute.clone(),
            }
        }));
    };
    for label in spec.node_selector.names().map(str::to_owned) {
        without(
            &label.clone(),
            Box::new(move |spec| spec.node_selector.remove(&label)),
        );
    }
    if spec.affinity.node_affinity.required.is_some() {
        without(
            "nodeAffinity",
            Box::new(|spec| spec.affinity.node_affinity.required = None),
        );
    }
    if !spec.attractions().is_empty() {
        without(
            "podAffinity",
            Box::new(|spec| spec.affinity.pod_affinity.required.clear()),
        );
    }
    if !spec.repulsions().is_empty() {
        without(
            "podAntiAffinity",
            Box::new(|spec| spec.affinity.pod_anti_affinity.required.clear()),
        );
    }

    if let (
        Pace::Rolling {
            replicas,
            unavailable,
            ..
        },
        true,
    ) = (workload.pace(), is_running && workload.size().replaces())
    {
        adjustments.push(more_unavailable(workload, unavailable, replicas));
    }
    adjustments
}

fn fewer_pods(workload: &Workload) -> Adjustment<'_, Workload> {
    let size = workload.size();
    Adjustment::of(
        workload,
        size.launches().saturating_sub(1),
        move |workload, step| {
            let count = size.launches() - step;
            let to = if size.replaces() {
                Size::Total(count)
            } else {
                Size::Add(count)
            };
            workload.set_size(to);
            Alteration::FewerInstances { to }
        },
    )
}

fn less_of<'a>(
    workload: &'a Workload,
    resource: &'static str,
    unit: u64,
) -> Adjustment<'a, Workload> {
    let amount = requests_of(&with_stated_requests(workload.pod_spec())).amount(resource);
    let units = u32::try_from(amount.div_ceil(unit)).unwrap_or(u32::MAX);
    Adjustment::of(workload, units.saturating_sub(1), move |workload, step| {
        shrink(
            workload,
            &[resource],
            (u64::from(units - step) * unit, amount),
        )
    })
}

/// By one percent for each step.
fn less_of_all(workload: &Workload) -> Adjustment<'_, Workload> {
    let scale = |workload: &mut Workload, step| {
        shrink(
            workload,
            &STEPS.map(|(resource, _)| resource),
            (u64::from(100 - step), 100),
        )
    };
    Adjustment {
        is_last_resort: true,
        ..Adjustment::of(workload, 99, scale)
    }
}

/// Scales every request of these resources by `part` in `whole`.
fn shrink(
    workload: &mut Workload,
    resources: &[&'static str],
    (part, whole): (u64, u64),
) -> Alteration {
    let mut spec = with_stated_requests(workload.pod_spec());
    let of_containers = spec
        .containers
        .iter_mut()
        .chain(&mut spec.init_containers)
        .map(|container| &mut container.resources);
    for requests in of_containers
        .chain([&mut spec.resources])
        .map(|resources| &mut resources.requests)
    {
        for &resource in resources
            .iter()
            .filter(|resource| requests.amount(resource) > 0)
            .collect::<Vec<_>>()
        {
            let scaled = (u128::from(requests.amount(resource)) * u128::from(part)
                / u128::from(whole.max(1))) as u64;
            let unit = if exact::is_bytes(resource) && scaled > exact::MB {
                exact::MB
            } else {
                1
            };
            requests.set(
                resource,
                Quantity::of_amount(resource, (scaled - scaled % unit).max(1)),
            );
        }
    }
    let total = requests_of(&spec);
    let to: Resources = resources
        .iter()
        .map(|&resource| (resource, total.amount(resource)))
        .collect();
    workload.edit(|manifest| *manifest.pod_spec_mut() = spec);
    Alteration::SmallerInstance { to }
}

/// The skew is raised until it cannot bind, and then the spread is dropped, since it also shuts out
/// the nodes that lack its label.
fn more_skew(workload: &Workload, number: usize) -> Adjustment<'_, Workload> {
    let spread = &workload.pod_spec().topology_spread_constraints[number];
    let raises = workload.size().launches();
    Adjustment::of(workload, raises + 1, move |workload, step| {
        let attribute = spread.topology_key.clone();
        workload.edit(|manifest| {
            let spreads = &mut manifest.pod_spec_mut().topology_spread_constraints;
            if step > raises {
                spreads.remove(number);
                return Alteration::WithoutConstraint { attribute };
            }
            spreads[number].max_skew = spread.max_skew.saturating_add(step);
            Alteration::MoreSkew {
                attribute,
                to: spreads[number].max_skew,
            }
        })
    })
}

fn higher_limit<'a>(workload: &'a Workload, label: &'a str, most: u32) -> Adjustment<'a, Workload> {
    Adjustment::of(
        workload,
        workload.size().launches(),
        move |workload, step| {
            let to = most.saturating_add(step);
            workload.edit(|manifest| manifest.pod_spec_mut().headroom_limits.set(label, to));
            Alteration::HigherLimit {
                attribute: label.into(),
                to,
            }
        },
    )
}

/// The last step is `Recreate`.
fn more_unavailable(
    workload: &Workload,
    unavailable: u32,
    replicas: u32,
) -> Adjustment<'_, Workload> {
    Adjustment::of(
        workload,
        replicas - unavailable + 1,
        move |workload, step| {
            workload.edit(|manifest| {
                let strategy = &mut manifest.spec.strategy;
                strategy.rolling_update.max_unavailable = Some(Portion::Count(unavailable + step));
                if unavailable + step > replicas {
                    *strategy = UpdateStrategy {
                        r#type: Pace::RECREATE.into(),
                        ..UpdateStrategy::default()
                    };
                }
            });
            Alteration::Strategy {
                to: workload.pace().setting(),
            }
        },
    )
}
