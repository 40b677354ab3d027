//! What is wrong with a manifest on any cluster.

use itertools::Itertools;

use super::{Manifest, Pace, WorkloadKind};
use crate::document::{Error, Result};
use crate::kubernetes::objects::{
    LabelSelector, Operator, PodSpec, Portion, Quantity, Requirement, SpreadConstraint, Toleration,
    taint,
};
use crate::model::resource::exact;
use crate::model::text::did_you_mean;
use crate::model::{Code, Thousandths, Warning};

/// Each takes a pass over the nodes.
const MOST_RULES: usize = 64;
const MOST_REQUIREMENTS: usize = 1_000;
const MOST_CONTAINERS: usize = 200;

/// Refuses one that cannot be asked about.
pub(super) fn check(manifest: &Manifest) -> Result<()> {
    let pod = &manifest.spec.template.spec;
    if pod.containers.is_empty() {
        return Err(Error::invalid("containers", "there are none"));
    }
    check_size(pod)?;
    check_words(manifest)?;

    let terms = pod.attractions().iter().chain(pod.repulsions());
    let keys = terms.clone().map(|term| &term.topology_key);
    if keys
        .chain(pod.spreads().map(|spread| &spread.topology_key))
        .any(String::is_empty)
    {
        return Err(Error::invalid("topologyKey", "is missing"));
    }
    if pod.spreads().any(|spread| spread.max_skew == 0) {
        return Err(Error::invalid("maxSkew", "must be at least 1"));
    }
    let selectors = terms.flat_map(|term| [&term.label_selector, &term.namespace_selector]);
    let selectors = selectors
        .chain(pod.spreads().map(|spread| &spread.label_selector))
        .flatten();
    let on_pods = selectors.flat_map(|selector| &selector.match_expressions);
    on_pods
        .chain(node_requirements(pod))
        .try_for_each(check_requirement)
}

fn node_requirements(pod: &PodSpec) -> impl Iterator<Item = &Requirement> {
    let terms = pod
        .affinity
        .node_affinity
        .required
        .iter()
        .flat_map(|selector| &selector.node_selector_terms);
    terms.flat_map(|term| term.match_expressions.iter().chain(&term.match_fields))
}

fn check_size(pod: &PodSpec) -> Result<()> {
    let terms = pod.attractions().len() + pod.repulsions().len() + pod.spreads().count();
    let resources = pod.all_containers().flat_map(|container| {
        container
            .resources
            .requests
            .names()
            .chain(container.resources.limits.names())
    });
    for (what, count, most) in [
        ("containers", pod.all_containers().count(), MOST_CONTAINERS),
        (
            "different resources",
            resources.unique().count(),
            MOST_RULES,
        ),
        (
            "pod affinity terms and spreads",
            terms + pod.headroom_limits.iter().count(),
            MOST_RULES,
        ),
        (
            "host ports and claims",
            pod.host_ports().count() + pod.claim_names().count(),
            MOST_REQUIREMENTS,
        ),
        (
            "requirements of nodes",
            node_requirements(pod).count() + pod.node_selector.iter().count(),
            MOST_REQUIREMENTS,
        ),
    ] {
        if count > most {
            return Err(Error::invalid(
                "",
                format!("a pod may have at most {most} {what}"),
            ));
        }
    }
    Ok(())
}

/// A misspelt choice would otherwise pass for the default.
fn check_words(manifest: &Manifest) -> Result<()> {
    let spec = &manifest.spec;
    let pod = &spec.template.spec;
    one_of(
        "strategy.type",
        &spec.strategy.r#type,
        &["RollingUpdate", Pace::RECREATE],
    )?;
    one_of(
        "updateStrategy.type",
        &spec.update_strategy.r#type,
        &["RollingUpdate", "OnDelete"],
    )?;
    one_of(
        "podManagementPolicy",
        &spec.pod_management_policy,
        &["OrderedReady", "Parallel"],
    )?;
    one_of(
        "preemptionPolicy",
        &pod.preemption_policy,
        &["PreemptLowerPriority", "Never"],
    )?;
    for toleration in &pod.tolerations {
        one_of(
            "tolerations.operator",
            &toleration.operator,
            &["Equal", Toleration::EXISTS],
        )?;
        one_of(
            "tolerations.effect",
            &toleration.effect,
            &[taint::NO_SCHEDULE, "PreferNoSchedule", taint::NO_EXECUTE],
        )?;
    }
    for spread in &pod.topology_spread_constraints {
        one_of(
            "whenUnsatisfiable",
            &spread.when_unsatisfiable,
            &["DoNotSchedule", SpreadConstraint::SOFT],
        )?;
        one_of(
            "nodeAffinityPolicy",
            &spread.node_affinity_policy,
            &["Honor", "Ignore"],
        )?;
        one_of(
            "nodeTaintsPolicy",
            &spread.node_taints_policy,
            &["Honor", "Ignore"],
        )?;
    }
    for container in pod.all_containers() {
        one_of(
            "restartPolicy",
            &container.restart_policy,
            &["Always", "OnFailure", "Never"],
        )?;
        for port in &container.ports {
            one_of("protocol", &port.protocol, &["TCP", "UDP", "SCTP"])?;
        }
    }
    Ok(())
}

fn one_of(field: &str, word: &str, choices: &[&str]) -> Result<()> {
    if word.is_empty() || choices.contains(&word) {
        return Ok(());
    }
    let advice = did_you_mean(word, choices.iter().copied()).unwrap_or_default();
    Err(Error::invalid(
        field,
        format!("expected {}, not `{word}`{advice}", choices.join(" or ")),
    ))
}

fn check_requirement(requirement: &Requirement) -> Result<()> {
    let is_a_number = |text: &String| text.parse::<i64>().is_ok();
    let problem = match (requirement.operator, &requirement.values[..]) {
        _ if requirement.key.is_empty() => "has no `key`",
        (None, _) => "has no `operator`",
        (Some(Operator::In | Operator::NotIn), []) => "has no `values`",
        (Some(Operator::Exists | Operator::DoesNotExist), [_, ..]) => {
            "has `values`, which its `operator` does not take"
        }
        (Some(Operator::Gt | Operator::Lt), values) if !matches!(values, [only] if is_a_number(only)) => {
            "needs one whole number under `values`"
        }
        _ => return Ok(()),
    };
    Err(Error::invalid(
        "matchExpressions",
        format!("the requirement on `{}` {problem}", requirement.key),
    ))
}

/// Why the API server would refuse it, as a sentence.
pub(super) fn rejection(manifest: &Manifest, selector: &LabelSelector) -> Option<String> {
    let spec = &manifest.spec;
    let update = &spec.strategy.rolling_update;
    let is_zero = |portion: Option<Portion>| portion.is_some_and(Portion::is_zero);
    let problem = if !selector.matches(&spec.template.labels) {
        "its `selector` does not match the labels of its template".into()
    } else if is_zero(update.max_surge) && is_zero(update.max_unavailable) {
        "`maxSurge` and `maxUnavailable` are both zero".into()
    } else if spec.strategy.r#type == Pace::RECREATE && *update != Default::default() {
        "`rollingUpdate` cannot go with `Recreate`".into()
    } else {
        spec.template.spec.invalid_resources()?
    };
    Some(format!(
        "Kubernetes would refuse this {}: {problem}.",
        manifest.kind.name()
    ))
}

impl PodSpec {
    /// Why a pod cannot have these requests and limits, if it cannot.
    pub fn invalid_resources(&self) -> Option<String> {
        for container in self.all_containers() {
            let resources = &container.resources;
            for (name, request) in resources.requests.iter() {
                let may_overcommit = !(name.contains('/') || name.starts_with("hugepages-"));
                let problem = match resources.limits.get(name) {
                    Some(limit) if request > limit => format!("above its limit of {limit}"),
                    limit if !may_overcommit && limit != Some(request) => {
                        "and needs a limit of just as much".into()
                    }
                    _ => continue,
                };
                return Some(format!(
                    "the container `{}` requests {request} of {name}, {problem}",
                    container.name
                ));
            }
        }
        None
    }
}

pub(super) fn warnings(manifest: &Manifest) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for container in manifest.spec.template.spec.all_containers() {
        let amounts = container
            .resources
            .requests
            .iter()
            .chain(container.resources.limits.iter());
        // Nothing runs in a kilobyte, so even `4000m` is a slip.
        let is_tiny = |&(name, quantity): &(&str, &Quantity)| {
            exact::is_bytes(name) && (1..1024 * 1000).contains(&quantity.0)
        };
        if let Some((name, quantity)) = amounts.into_iter().find(is_tiny) {
            let message = format!(
                "The container `{}` has {} bytes of {name}: a bare number is bytes, and `m` is thousandths. Write `Mi` for mebibytes.",
                container.name,
                Thousandths(quantity.0)
            );
            warnings.push(Warning::new(Code::LooksLikeMillibytes, message));
        }
    }
    if manifest.kind == WorkloadKind::Deployment && manifest.spec.paused {
        let message = "The Deployment is paused. This is the answer for when it is resumed.";
        warnings.push(Warning::new(Code::AssumedUpdate, message));
    }
    warnings
}
