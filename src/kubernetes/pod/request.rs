//! A pod's effective request (`PodRequests` and `PodLimits`, in `component-helpers/resource`).

use crate::kubernetes::objects::{
    Container, ContainerResources, PodSpec, PodStatus, Quantities, Quantity,
};
use crate::model::resource::exact;

/// What a pod takes from its node.
pub(super) fn from_node(spec: &PodSpec) -> Quantities {
    let mut request = requests_of(spec);
    request.set(exact::PODS, Quantity::of_amount(exact::PODS, 1));
    request
}

pub fn requests_of(spec: &PodSpec) -> Quantities {
    let mut requests = of_pod(spec, |resources| &resources.requests);
    requests.add(&spec.overhead);
    requests
}

/// Overhead adds only to the limits that there are.
pub fn limits_of(spec: &PodSpec) -> Quantities {
    let mut limits = of_pod(spec, |resources| &resources.limits);
    let on_limited = spec
        .overhead
        .iter()
        .filter(|(name, _)| limits.amount(name) > 0);
    limits.add(
        &on_limited
            .map(|(name, &quantity)| (name, quantity))
            .collect(),
    );
    limits
}

pub fn requests_of_containers(spec: &PodSpec) -> Quantities {
    of_containers(spec, |resources| &resources.requests)
}

fn of_pod(spec: &PodSpec, side: fn(&ContainerResources) -> &Quantities) -> Quantities {
    let mut total = of_containers(spec, side);
    for (name, &quantity) in side(&spec.resources).iter() {
        if name == exact::CPU || name == exact::MEMORY || name.starts_with("hugepages-") {
            total.set(name, quantity);
        }
    }
    total
}

/// The most that is in use at any one time.
///
/// With a sidecar of 1 cpu, then an init container of 4, and a container of 2, it is 1 + 4 while the
/// pod starts and 1 + 2 after that, so 5.
fn of_containers(spec: &PodSpec, side: fn(&ContainerResources) -> &Quantities) -> Quantities {
    let mut running = Quantities::default();
    let mut while_starting = Quantities::default();
    for init in &spec.init_containers {
        if init.is_sidecar() {
            running.add(side(&init.resources));
        } else {
            let mut beside_sidecars = running.clone();
            beside_sidecars.add(side(&init.resources));
            while_starting.raise_to(&beside_sidecars);
        }
    }
    for container in &spec.containers {
        running.add(side(&container.resources));
    }
    running.raise_to(&while_starting);
    running
}

/// A container that is being resized counts the most that it asks for, has, or has been promised.
pub(super) fn allow_for_resize(spec: &mut PodSpec, status: &PodStatus) {
    let sidecars = spec
        .init_containers
        .iter_mut()
        .filter(|init| init.is_sidecar());
    for container in spec.containers.iter_mut().chain(sidecars) {
        let mut statuses = status
            .container_statuses
            .iter()
            .chain(&status.init_container_statuses);
        let Some(own) = statuses.find(|own| own.name == container.name) else {
            continue;
        };
        let Some(actual) = &own.resources else {
            continue;
        };
        let requests = &mut container.resources.requests;
        if status.is_resize_infeasible() {
            *requests = Quantities::default();
        }
        requests.raise_to(&actual.requests);
        requests.raise_to(&own.allocated_resources);
    }
}

/// With each missing request taken from its limit, as the API does.
pub fn with_stated_requests(spec: &PodSpec) -> PodSpec {
    let mut spec = spec.clone();
    for container in spec.all_containers_mut() {
        container
            .resources
            .requests
            .fill_from(&container.resources.limits);
    }
    spec
}

/// What a template lacks of `wanted` goes to its first container.
pub fn raise_requests(spec: &mut PodSpec, wanted: &Quantities) {
    *spec = with_stated_requests(spec);
    if spec.containers.is_empty() {
        spec.containers.push(Container::default());
    }
    // What an init container asks for does not add to that of the first container.
    let own = requests_of_containers(&PodSpec {
        init_containers: Vec::new(),
        ..spec.clone()
    });
    let resources = &mut spec.containers[0].resources;
    for (name, wanted) in wanted.iter().filter(|&(name, _)| name != exact::PODS) {
        let lacking = wanted
            .0
            .saturating_sub(own.get(name).map_or(0, |own| own.0));
        let request = Quantity(
            resources
                .requests
                .get(name)
                .map_or(0, |own| own.0)
                .saturating_add(lacking),
        );
        resources.requests.set(name, request);
        if resources
            .limits
            .get(name)
            .map_or(name.contains('/'), |&limit| limit < request)
        {
            resources.limits.set(name, request);
        }
    }
}
