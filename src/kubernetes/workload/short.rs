//! The short form: amounts and constraints, with no manifest around them.

use super::{Manifest, Workload, WorkloadKind, validation};
use crate::document::{Field, Fields, Result, Unit};
use crate::kubernetes::objects::{
    Container, ControllerSpec, Operator, Quantity, Requirement, label,
};
use crate::model::resource::exact;
use crate::model::{JobSpec, MAX_INSTANCES, Size, Thousandths};

pub const DEFAULT_NAMESPACE: &str = "default";
const GPU: &str = "nvidia.com/gpu";
/// Keys that only the files of the other scheduler have.
const AURORA_KEYS: [&str; 18] = [
    "task",
    "taskConfig",
    "jobConfig",
    "assignedTask",
    "executorConfig",
    "executor",
    "thermos",
    "tier",
    "production",
    "service",
    "container",
    "updateSettings",
    "valueConstraints",
    "limitConstraints",
    "cronSchedule",
    "ports",
    "port",
    "ips",
];

/// It stands for a Deployment of one container.
pub(super) fn read(file: &Field<'_>, namespace: Option<&str>) -> Result<Workload> {
    if ["jobs", "drain", "size_with"]
        .iter()
        .any(|key| file.has(key))
    {
        return Err(
            file.invalid("this is a plan, not a job; send it to `headroom plan` or /v1/plan")
        );
    }
    let mut spec = ControllerSpec::default();
    spec.template.spec.containers.push(Container::default());
    let namespace = namespace.unwrap_or(DEFAULT_NAMESPACE);
    let mut workload = Workload::from(Manifest::new(WorkloadKind::Deployment, namespace, "", spec));
    workload.set_size(Size::Add(1));
    lay_over(file, &mut workload)?;
    if workload.pod_spec().containers[0]
        .resources
        .requests
        .amounts()
        .next()
        .is_none()
    {
        return Err(
            file.invalid("the job asks for nothing: give it `cpu`, `ram`, `disk` or `gpus`")
        );
    }
    Ok(workload)
}

/// Amounts go to the first container.
pub(super) fn lay_over(file: &Field<'_>, workload: &mut Workload) -> Result<()> {
    if let Some(field) = AURORA_KEYS.iter().find_map(|key| file.entry(key)) {
        return Err(field.invalid("is part of an Aurora job, and this cluster is Kubernetes; send a manifest, or a short job"));
    }
    let mut fields = file.fields()?;
    let instances = fields.read(&["instances", "replicas"], |size| {
        size.count_within(1..=MAX_INSTANCES)
    })?;
    workload.edit(|manifest| {
        read_key(&mut fields, manifest)?;
        read_amounts(&mut fields, manifest)?;
        if let Some(priority) = fields.read(&["priority"], Field::integer)? {
            manifest.pod_spec_mut().priority = Some(priority);
        }
        for item in fields.items(&["constraints"])? {
            for (label, test) in item.entries()? {
                read_constraint(label, &test, manifest)?;
            }
        }
        validation::check(manifest)
    })?;
    if let Some(instances) = instances.filter(|&count| workload.size() != Size::Total(count)) {
        workload.set_size(Size::Total(instances));
    }
    fields.finish_strictly()
}

/// A key is `namespace/Kind/name`, so `role` is the namespace, and `environment` can be the kind.
fn read_key(fields: &mut Fields<'_>, manifest: &mut Manifest) -> Result<()> {
    let namespace = fields
        .string(&["namespace", "role"])?
        .unwrap_or(manifest.namespace.clone());
    let kind = fields
        .string(&["environment"])?
        .and_then(|name| WorkloadKind::named(&name));
    let name = fields
        .string(&["name"])?
        .unwrap_or(manifest.key.name.clone());
    manifest.kind = kind.unwrap_or(manifest.kind);
    manifest.key = Manifest::new(manifest.kind, &namespace, &name, ControllerSpec::default()).key;
    manifest.namespace = namespace;
    manifest.cluster = fields.string(&["cluster"])?.or(manifest.cluster.take());
    Ok(())
}

fn read_amounts(fields: &mut Fields<'_>, manifest: &mut Manifest) -> Result<()> {
    let cpus = fields.read(Fields::CPUS, Field::cpus)?;
    let gpus = fields.read(&["gpus", "gpu"], Field::count)?;
    let amounts = [
        (
            exact::CPU,
            cpus.map(|cpus| Quantity(Thousandths::nearest(cpus).0.max((cpus > 0.0).into()))),
        ),
        (exact::MEMORY, fields.read(Fields::RAM, size)?),
        (exact::STORAGE, fields.read(Fields::DISK, size)?),
        (GPU, gpus.map(|gpus| Quantity::of_amount(GPU, gpus.into()))),
    ];
    for (name, quantity) in amounts
        .into_iter()
        .filter_map(|(name, quantity)| Some((name, quantity?)))
    {
        for container in manifest.pod_spec_mut().containers.iter_mut().take(1) {
            let resources = &mut container.resources;
            resources.requests.set(name, quantity);
            if name == GPU
                || resources
                    .limits
                    .get(name)
                    .is_some_and(|&limit| limit < quantity)
            {
                resources.limits.set(name, quantity);
            }
        }
    }
    Ok(())
}

/// `1G` and `1Gi` are as in a manifest. A bare number is MB, and `1GB` is binary, as in any short
/// job.
fn size(field: &Field<'_>) -> Result<Quantity> {
    let text = field.text()?;
    match text.parse() {
        Ok(quantity) if text.ends_with(['k', 'M', 'G', 'T', 'i']) => Ok(quantity),
        _ => {
            let megabytes = field.megabytes(Unit::Megabytes)?;
            Ok(Quantity::of_amount(
                exact::MEMORY,
                megabytes.saturating_mul(exact::MB),
            ))
        }
    }
}

/// `a,b`, `!a,b`, `limit:2`, or a list of values.
fn read_constraint(label: &str, test: &Field<'_>, manifest: &mut Manifest) -> Result<()> {
    let label = if label == "host" {
        label::HOSTNAME
    } else {
        label
    };
    let items: Vec<_> = test
        .items()
        .iter()
        .map(Field::text)
        .collect::<Result<_>>()?;
    let text = items.join(",");
    let requirement = match text.split_once(':') {
        Some((word, most)) if word.trim().eq_ignore_ascii_case("limit") => {
            let not_a_limit = |_| {
                test.invalid(format!(
                    "`{text}` is not a limit; write a whole number, as in limit:2"
                ))
            };
            let most = most.trim().parse().map_err(not_a_limit)?;
            manifest.pod_spec_mut().headroom_limits.set(label, most);
            Requirement::new(label, Operator::Exists, Vec::new())
        }
        _ => {
            let (operator, values) = match text.strip_prefix('!') {
                Some(values) => (Operator::NotIn, values),
                None => (Operator::In, text.as_str()),
            };
            let values: Vec<_> = values
                .split(',')
                .map(|value| value.trim().to_owned())
                .collect();
            let is_a_value = |value: &String| {
                !value.is_empty()
                    && value
                        .chars()
                        .all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
            };
            if !values.iter().all(is_a_value) {
                return Err(test.invalid(format!(
                    "`{text}` is not a label's value; write a,b or !a,b or limit:2"
                )));
            }
            Requirement::new(label, operator, values)
        }
    };
    manifest.require_of_nodes(requirement);
    Ok(())
}
