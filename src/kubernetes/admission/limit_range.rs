//! The `LimitRanger` plugin.

use std::sync::Arc;

use crate::kubernetes::objects::{
    ContainerResources, LimitRange, LimitRangeItem, PodSpec, Quantity,
};
use crate::kubernetes::pod::{limits_of, requests_of};

/// Fills in what the containers lack, and then checks the pod against each range.
pub(super) fn apply<'a>(
    ranges: impl Iterator<Item = &'a Arc<LimitRange>> + Clone,
    spec: &mut PodSpec,
) -> Result<(), String> {
    let items = ranges.clone().flat_map(|range| &range.spec.limits);
    for item in items.filter(|item| item.r#type == "Container") {
        for container in spec.all_containers_mut() {
            fill_in(item, &mut container.resources);
        }
    }
    for range in ranges {
        let refuse = |problem| format!("the LimitRange `{}` {problem}", range.metadata.name);
        range
            .spec
            .limits
            .iter()
            .try_for_each(|item| check_item(item, spec))
            .map_err(refuse)?;
    }
    Ok(())
}

/// A range that has no defaults of its own gets them from its bounds.
fn fill_in(item: &LimitRangeItem, resources: &mut ContainerResources) {
    for defaults in [&item.default, &item.max] {
        resources.limits.fill_from(defaults);
    }
    for defaults in [&item.default_request, &item.default, &item.max, &item.min] {
        resources.requests.fill_from(defaults);
    }
}

fn check_item(item: &LimitRangeItem, spec: &PodSpec) -> Result<(), String> {
    match item.r#type.as_str() {
        "Container" => spec
            .all_containers()
            .try_for_each(|container| check(item, &container.resources)),
        "Pod" => {
            // Its overhead is added by a later plugin.
            let bare = PodSpec {
                overhead: Default::default(),
                ..spec.clone()
            };
            check(
                item,
                &ContainerResources {
                    requests: requests_of(&bare),
                    limits: limits_of(&bare),
                },
            )
        }
        _ => Ok(()),
    }
}

fn check(item: &LimitRangeItem, resources: &ContainerResources) -> Result<(), String> {
    let whom = item.r#type.to_lowercase();
    let sides = |name| (resources.requests.get(name), resources.limits.get(name));
    for (name, least) in item.min.iter() {
        let (request, limit) = sides(name);
        if request.is_none_or(|request| request < least) || limit.is_some_and(|limit| limit < least)
        {
            return Err(format!(
                "wants each {whom} to request at least {least} of {name}"
            ));
        }
    }
    for (name, most) in item.max.iter() {
        let (request, limit) = sides(name);
        if limit.is_none_or(|limit| limit > most) || request.is_some_and(|request| request > most) {
            return Err(format!(
                "wants each {whom} to be limited to at most {most} of {name}"
            ));
        }
    }
    for (name, ratio) in item.max_limit_request_ratio.iter() {
        let thousandths =
            |side: Option<&Quantity>| side.map_or(0, |quantity| u128::from(quantity.0));
        let (request, limit) = sides(name);
        let (request, limit) = (thousandths(request), thousandths(limit));
        if request == 0 || limit == 0 || limit * 1000 > request * u128::from(ratio.0) {
            return Err(format!(
                "wants each {whom}'s limit of {name} to be at most {ratio} times its request"
            ));
        }
    }
    Ok(())
}
