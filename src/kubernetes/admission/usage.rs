//! Which pods a ResourceQuota covers, and what each costs it (`pkg/quota/v1/evaluator/core`).

use crate::kubernetes::objects::{
    ContainerResources, Operator, PodSpec, Requirement, ResourceQuota,
};
use crate::kubernetes::pod::{Pod, limits_of, requests_of};
use crate::model::resource::exact;

const MAIN_RESOURCES: [&str; 2] = [exact::CPU, exact::MEMORY];

impl ResourceQuota {
    /// What one such pod adds under one of its keys. The pod is of its namespace.
    pub fn cost(&self, key: &str, pod: &Pod) -> u64 {
        if !self.covers(&pod.spec) {
            return 0;
        }
        match (key.strip_prefix("requests."), key.strip_prefix("limits.")) {
            _ if key == exact::PODS || key == "count/pods" => 1,
            (Some(resource), _) => requests_of(&pod.spec).amount(resource),
            (_, Some(resource))
                if MAIN_RESOURCES.contains(&resource) || resource == exact::STORAGE =>
            {
                limits_of(&pod.spec).amount(resource)
            }
            _ if exact::is_cpu(key) || exact::is_bytes(key) => requests_of(&pod.spec).amount(key),
            _ => 0,
        }
    }

    /// A key for cpu or memory that some container does not state, as it has to.
    pub fn unstated_key(&self, spec: &PodSpec) -> Option<&str> {
        if !self.covers(spec) || spec.resources != ContainerResources::default() {
            return None;
        }
        self.spec.hard.names().find(|key| {
            let limited = key.strip_prefix("limits.");
            let resource = limited.or(key.strip_prefix("requests.")).unwrap_or(key);
            let states = |resources: &ContainerResources| match limited {
                Some(_) => resources.limits.has(resource),
                None => resources.requests.has(resource),
            };
            MAIN_RESOURCES.contains(&resource)
                && !spec
                    .all_containers()
                    .all(|container| states(&container.resources))
        })
    }

    fn covers(&self, spec: &PodSpec) -> bool {
        let listed = self
            .spec
            .scopes
            .iter()
            .map(|scope| Requirement::new(scope, Operator::Exists, Vec::new()));
        let mut scopes = listed.chain(self.spec.scope_selector.match_expressions.iter().cloned());
        scopes.all(|scope| is_in_scope(spec, &scope))
    }
}

fn is_in_scope(spec: &PodSpec, scope: &Requirement) -> bool {
    match scope.key.as_str() {
        "Terminating" => spec.active_deadline_seconds.is_some(),
        "NotTerminating" => spec.active_deadline_seconds.is_none(),
        "BestEffort" => is_best_effort(spec),
        "NotBestEffort" => !is_best_effort(spec),
        "PriorityClass" => {
            scope.matches(Some(spec.priority_class_name.as_str()).filter(|name| !name.is_empty()))
        }
        "CrossNamespacePodAffinity" => {
            let affinities = [
                &spec.affinity.pod_affinity,
                &spec.affinity.pod_anti_affinity,
            ];
            affinities
                .iter()
                .any(|affinity| affinity.crosses_namespaces())
        }
        _ => false,
    }
}

fn is_best_effort(spec: &PodSpec) -> bool {
    let all = spec
        .all_containers()
        .map(|container| &container.resources)
        .chain([&spec.resources]);
    let mut sides = all.flat_map(|resources| [&resources.requests, &resources.limits]);
    sides.all(|side| {
        MAIN_RESOURCES
            .iter()
            .all(|resource| side.amount(resource) == 0)
    })
}
