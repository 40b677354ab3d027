//! From a file to its workloads: one manifest, a `List`, many documents, or a short job.

use std::sync::Arc;

use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use super::autoscaler::{autoscalers_among, least_replicas};
use super::gang::{self, Format, unmodelled_in, unmodelled_named};
use super::tidy::tidy_as;
use super::write::{ADD_KEY, GANG_KEY, INSTANCES_KEY, LEAST_KEY, UNMODELLED_KEY};
use super::{Gang, Manifest, Workload, WorkloadKind, schema, short, validation};
use crate::document::{Error, Field, Result, Value, same_key};
use crate::kubernetes::objects::{ControllerSpec, Metadata};
use crate::model::text::near_miss;
use crate::model::{Code, JobKey, JobSpec, MAX_INSTANCES, Size, Warning};

const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";
/// Kinds that would change the answer, once they were applied.
const POLICY_KINDS: [&str; 2] = ["ResourceQuota", "LimitRange"];

/// Kinds that a workload names, and needs to be there.
const REFERRED_KINDS: [&str; 4] = [
    "Namespace",
    "PersistentVolumeClaim",
    "PriorityClass",
    "RuntimeClass",
];

/// Whether a document is a Kubernetes object, and not a job or a plan of ours.
pub fn is_manifest(document: &Field<'_>) -> bool {
    document.has("apiVersion") || (document.has("kind") && document.has("metadata"))
}

#[derive(Default)]
pub struct Parts {
    /// Each with its object, as it was written.
    pub workloads: Vec<(JobKey, Json)>,
    /// Those other objects that bear on an answer, by kind and name alone.
    pub companions: Vec<Json>,
}

#[derive(Clone, Copy, Default)]
pub struct Reader<'a> {
    /// For what names none.
    pub namespace: Option<&'a str>,
    /// Keys of the short form, which take the place of what the file says.
    pub overrides: &'a [(String, Value)],
}

impl<'a> Reader<'a> {
    fn default_namespace(self) -> &'a str {
        self.namespace.unwrap_or(short::DEFAULT_NAMESPACE)
    }

    /// There is at least one. With no documents, the overrides are a short job.
    pub fn read_all(self, documents: &[Value]) -> Result<Vec<Workload>> {
        let overrides = Value::map(self.overrides.to_vec());
        let overrides = Field::root(&overrides);
        let documents = documents.iter().map(Field::root).collect_vec();
        let mut workloads = match &documents[..] {
            [] => return Ok(vec![short::read(&overrides, self.namespace)?]),
            [only] if !is_manifest(only) && !only.is_list() => {
                vec![short::read(only, self.namespace)?]
            }
            _ => self.read_manifests(&documents)?,
        };
        match &mut workloads[..] {
            _ if self.overrides.is_empty() => {}
            [only] => short::lay_over(&overrides, only)?,
            _ => {
                return Err(Error::invalid(
                    "",
                    "the flags of a short job are for one workload, and the file has several",
                ));
            }
        }
        Ok(workloads)
    }

    /// One of a plan's `jobs`. A gang has a workload for each of its parts.
    pub fn read_entry(self, job: &Field<'_>) -> Result<Vec<Workload>> {
        if !is_manifest(job) {
            return Ok(vec![short::read(job, self.namespace)?]);
        }
        self.read_manifests(std::slice::from_ref(job))
    }

    /// A watch's job, or a hold's.
    pub fn read_one(self, job: &Field<'_>) -> Result<Workload> {
        self.read_entry(job)?
            .into_iter()
            .exactly_one()
            .map_err(|_| job.invalid("has several workloads; list each by itself"))
    }

    /// For a caller that passes each workload on by itself.
    pub fn split(self, documents: &[Value]) -> Result<Parts> {
        let mut parts = Parts::default();
        let objects = documents
            .iter()
            .flat_map(|document| objects_in(&Field::root(document)))
            .collect_vec();
        let autoscalers = autoscalers_among(&objects);
        for object in objects {
            let (kind, name) = kind_and_name(&object)?;
            if let Some(own) = workload_kind(&object, kind)? {
                let workload = self.read_manifest(&object, own, &autoscalers)?;
                let mut written = object.to_json();
                if let Some(least @ 1..) = workload.manifest().map(|own| own.least_replicas) {
                    written[LEAST_KEY] = least.into();
                }
                parts.workloads.push((workload.key().clone(), written));
            } else if let Some(format) = Format::of(&object) {
                let of_gang = gang::read(&object, format, kind, self.default_namespace())?;
                parts.workloads.extend(
                    of_gang
                        .iter()
                        .map(|part| (part.key().clone(), part.to_json())),
                );
            } else if REFERRED_KINDS.contains(&kind) || POLICY_KINDS.contains(&kind) {
                parts
                    .companions
                    .push(json!({"kind": kind, "metadata": {"name": name}}));
            }
        }
        Ok(parts)
    }

    fn read_manifests(self, documents: &[Field<'_>]) -> Result<Vec<Workload>> {
        let mut workloads = Vec::new();
        let mut companions = Vec::new();
        let mut warnings = Vec::new();
        let objects = documents.iter().flat_map(objects_in).collect_vec();
        let autoscalers = autoscalers_among(&objects);
        for object in objects {
            let (kind, name) = kind_and_name(&object)?;
            let named = |error| Error::Invalid(format!("{kind} {name}: {error}"));
            match (workload_kind(&object, kind)?, Format::of(&object)) {
                (Some(own), _) => workloads.push(
                    self.read_manifest(&object, own, &autoscalers)
                        .map_err(named)?,
                ),
                (None, Some(format)) => workloads.extend(
                    gang::read(&object, format, kind, self.default_namespace()).map_err(named)?,
                ),
                (None, None) => {
                    warnings.extend(passed_over(&object, kind, name));
                    companions.push((kind.to_owned(), name.to_owned()));
                }
            }
        }
        if let Some(twice) = workloads
            .iter()
            .map(Workload::key)
            .filter(|key| key.is_complete())
            .duplicates()
            .next()
        {
            return Err(Error::invalid(
                "",
                format!("{twice} is in the file twice; keep one"),
            ));
        }

        let Some(first) = workloads.first_mut() else {
            let found = companions
                .iter()
                .map(|(kind, _)| kind)
                .unique()
                .take(10)
                .join(", ");
            let kinds = WorkloadKind::all().map(WorkloadKind::name).join(", ");
            return Err(Error::invalid(
                "",
                format!(
                    "the file has no workload ({kinds}, or a gang such as an MPIJob); it has [{found}]"
                ),
            ));
        };
        first.edit(|manifest| manifest.warnings.extend(warnings));
        let companions: Arc<[_]> = companions.into();
        for workload in &mut workloads {
            workload.edit(|manifest| manifest.companions = companions.clone());
        }
        Ok(workloads)
    }

    fn read_manifest(
        self,
        object: &Field<'_>,
        kind: WorkloadKind,
        autoscalers: &[Field<'_>],
    ) -> Result<Workload> {
        let mut warnings = Vec::new();
        let json = tidy_as(object, schema::of(kind), &mut warnings)?;
        let metadata: Metadata = typed(&json["metadata"], "metadata")?;
        let (path, spec) = match kind {
            WorkloadKind::Pod => (
                "",
                &json!({"template": {"metadata": {"labels": metadata.labels}, "spec": json["spec"]}}),
            ),
            WorkloadKind::CronJob => (
                "spec.jobTemplate.spec",
                &json["spec"]["jobTemplate"]["spec"],
            ),
            _ => ("spec", &json["spec"]),
        };
        let selector = typed(&spec["selector"], "spec.selector")?;
        let mut spec: ControllerSpec = typed(spec, path)?;
        // A pod that `kubectl get` prints has been given its node by the scheduler.
        if kind == WorkloadKind::Pod
            && object
                .entry("status")
                .is_some_and(|status| status.has("phase"))
        {
            spec.template.spec.node_name.clear();
        }

        let namespace = Some(metadata.namespace.as_str()).filter(|own| !own.is_empty());
        let namespace = namespace.unwrap_or(self.default_namespace());
        let mut manifest = Manifest::new(kind, namespace, &metadata.name, spec);
        if let Some(key) = object
            .entry(GANG_KEY)
            .and_then(|key| JobKey::from_path(key.text().ok()?))
        {
            manifest.key.environment.clone_from(&key.environment);
            manifest.gang = Some(Gang {
                key,
                priority: None,
                replicas: 0,
                unmodelled: object
                    .entry(UNMODELLED_KEY)
                    .and_then(|name| unmodelled_named(name.text().ok()?)),
            });
        } else if kind == WorkloadKind::Job
            && (json["spec"]["completionMode"] == "Indexed" || metadata.labels.has(QUEUE_LABEL))
        {
            // It is created suspended, for its queue to start.
            manifest.spec.suspend = false;
            manifest.gang = Some(Gang {
                key: manifest.key.clone(),
                priority: None,
                replicas: 0,
                unmodelled: unmodelled_in(object),
            });
        }
        manifest.least_replicas = match object.entry(LEAST_KEY) {
            Some(least) => least.count_within(0..=MAX_INSTANCES)?,
            None => least_replicas(autoscalers, &manifest.key)?,
        };
        validation::check(&manifest)?;
        manifest.rejection = validation::rejection(&manifest, &selector);
        manifest.warnings = [warnings, validation::warnings(&manifest)].concat();

        let mut workload = Workload::from(manifest);
        for (key, size) in [
            (INSTANCES_KEY, Size::Total as fn(u32) -> Size),
            (ADD_KEY, Size::Add),
        ] {
            if let Some(count) = object.entry(key) {
                workload.set_size(size(count.count()?));
            }
        }
        if workload.size().launches() > MAX_INSTANCES {
            return Err(Error::invalid(
                "spec",
                format!("may ask for at most {MAX_INSTANCES} pods"),
            ));
        }
        Ok(workload)
    }
}

fn kind_and_name<'a>(object: &Field<'a>) -> Result<(&'a str, &'a str)> {
    let kind = object
        .entry("kind")
        .ok_or_else(|| object.invalid("a document has no `kind`"))?;
    let name = object
        .entry("metadata")
        .and_then(|metadata| metadata.entry("name")?.text().ok());
    Ok((kind.text()?, name.unwrap_or_default()))
}

/// A `List` stands for its items.
fn objects_in<'a>(document: &Field<'a>) -> Vec<Field<'a>> {
    let kind = document.entry("kind").and_then(|kind| kind.text().ok());
    if kind.is_some_and(|kind| kind.ends_with("List")) && !document.has("spec") {
        return document
            .entry("items")
            .map(|items| items.items())
            .unwrap_or_default();
    }
    document.items()
}

/// `None` for an object that is not a workload of Kubernetes' own.
fn workload_kind(object: &Field<'_>, kind: &str) -> Result<Option<WorkloadKind>> {
    let api_version = object
        .entry("apiVersion")
        .and_then(|version| version.text().ok());
    let group = api_version
        .and_then(|version| version.split_once('/'))
        .map_or("", |(group, _)| group);
    // Custom groups have a dot in their name, and may have a `Job` of their own.
    if group.contains('.') {
        return Ok(None);
    }
    let names = || WorkloadKind::all().map(WorkloadKind::name);
    let meant = near_miss(kind, names()).or_else(|| names().find(|name| same_key(name, kind)));
    match (WorkloadKind::named(kind), meant) {
        (None, Some(meant)) => Err(object.invalid(format!(
            "there is no `kind` {kind}; did you mean `{meant}`?"
        ))),
        (own, _) => Ok(own),
    }
}

/// Most other kinds need no word.
fn passed_over(object: &Field<'_>, kind: &str, name: &str) -> Option<Warning> {
    let has_containers = |key: &str, field: &Field<'_>| key == "containers" && field.is_list();
    let why = if POLICY_KINDS.contains(&kind) {
        "the answer goes by those that the cluster has now"
    } else {
        object.find_below(&has_containers)?;
        "its pods are not counted"
    };
    Some(Warning::new(
        Code::PassedOver,
        format!("The {kind} {name} was passed over: {why}."),
    ))
}

pub(super) fn typed<T: DeserializeOwned + Default>(json: &Json, path: &str) -> Result<T> {
    if json.is_null() {
        return Ok(T::default());
    }
    serde_path_to_error::deserialize(json).map_err(|error| {
        let path = format!("{path}.{}", error.path());
        Error::invalid(path.trim_matches('.'), error.inner())
    })
}
