//! Gangs: pods of several shapes that start all together, or not at all.
//!
//! Each shape becomes a workload like a Job, so that a gang is gated as the jobs of a plan are.

mod app_wrapper;
mod kubeflow;
mod unmodelled;
mod volcano;

use itertools::Itertools;
use serde_json::json;

pub(super) use self::unmodelled::{unmodelled_in, unmodelled_named};
use super::file::typed;
use super::tidy::tidy_as;
use super::{Gang, Manifest, Workload, WorkloadKind, schema, validation};
use crate::document::{Field, Result};
use crate::kubernetes::objects::{ControllerSpec, Metadata, Template};
use crate::model::{JobKey, MAX_INSTANCES, Warning};

const MOST_PARTS: usize = 64;

/// The alike pods of a gang.
struct Part {
    name: String,
    /// Where its template is in the file.
    path: String,
    /// How many it cannot start without.
    pods: u32,
    /// How many it has once there is room.
    replicas: u32,
    template: Template,
}

/// Collects what there is to say about a gang's file.
#[derive(Default)]
struct Reading {
    warnings: Vec<Warning>,
    /// In its queue, if it is not that of its pods.
    priority: Option<i32>,
}

#[derive(Clone, Copy)]
pub(super) enum Format {
    AppWrapper,
    Kubeflow,
    Volcano,
}

impl Format {
    pub fn of(object: &Field<'_>) -> Option<Self> {
        let text = |key| object.entry(key)?.text().ok();
        let (group, _) = text("apiVersion")?.split_once('/')?;
        match (group, text("kind")?) {
            (_, "AppWrapper") => Some(Self::AppWrapper),
            ("batch.volcano.sh", "Job") => Some(Self::Volcano),
            ("kubeflow.org", _) if kubeflow::replica_specs(object).is_some() => {
                Some(Self::Kubeflow)
            }
            ("kubeflow.org", "MPIJob") => Some(Self::Kubeflow),
            _ => None,
        }
    }
}

/// There is at least one.
pub(super) fn read(
    object: &Field<'_>,
    format: Format,
    kind: &str,
    namespace: &str,
) -> Result<Vec<Workload>> {
    let mut reading = Reading::default();
    let whole = tidy_as(object, schema::CUSTOM_RESOURCE, &mut reading.warnings)?;
    let metadata: Metadata = typed(&whole["metadata"], "metadata")?;
    let namespace = if metadata.namespace.is_empty() {
        namespace
    } else {
        &metadata.namespace
    };
    // The parts are told apart by name, and so is one gang from the next.
    let name = match text_at(object, "metadata.generateName")? {
        Some(prefix) if metadata.name.is_empty() => prefix.trim_end_matches('-'),
        _ => &metadata.name,
    };
    if name.is_empty() {
        return Err(object.invalid("`metadata.name` is missing"));
    }
    let mut parts = reading.parts(object, format)?;
    let replicas = parts.iter().map(|part| u64::from(part.replicas)).sum();
    parts.retain(|part| part.pods > 0);
    if !(1..=MOST_PARTS).contains(&parts.len()) {
        return Err(object.invalid(format!(
            "must have from 1 to {MOST_PARTS} templates of pods, and has {}",
            parts.len()
        )));
    }
    let key = |name| JobKey {
        role: namespace.into(),
        environment: kind.into(),
        name,
    };
    let gang = Gang {
        key: key(name.to_owned()),
        priority: reading.priority,
        replicas,
        unmodelled: unmodelled_in(object),
    };
    let is_alone = parts.len() == 1;
    let are_names_unique = parts.iter().map(|part| &part.name).all_unique();

    let mut workloads = Vec::new();
    for (number, mut part) in parts.into_iter().enumerate() {
        // Whichever scheduler holds the gang back, its pods need the same room.
        part.template.spec.scheduler_name.clear();
        let spec = ControllerSpec {
            template: part.template,
            parallelism: Some(part.pods),
            ..ControllerSpec::default()
        };
        let mut manifest = Manifest::new(WorkloadKind::Job, namespace, "", spec);
        manifest.key = key(match (is_alone, are_names_unique) {
            (true, _) => name.to_owned(),
            (false, true) => format!("{name}-{}", part.name),
            (false, false) => format!("{name}-{}-{number}", part.name),
        });
        manifest.gang = Some(gang.clone());
        validation::check(&manifest)?;
        manifest.warnings = reading
            .warnings
            .drain(..)
            .unique_by(|warning| warning.message.clone())
            .collect();
        manifest.warnings.extend(validation::warnings(&manifest));
        workloads.push(manifest.into());
    }
    Ok(workloads)
}

impl Reading {
    fn parts(&mut self, object: &Field<'_>, format: Format) -> Result<Vec<Part>> {
        match format {
            Format::AppWrapper => self.app_wrapper(object),
            Format::Kubeflow => self.kubeflow(object),
            Format::Volcano => self.volcano(object),
        }
    }

    /// Accounts for the keys of a map, and refuses a misspelt one that matters.
    fn check(&mut self, field: &Field<'_>, shape: schema::Shape) -> Result<()> {
        tidy_as(field, shape, &mut self.warnings).map(drop)
    }

    /// From anything with the `metadata` and the `spec` of a pod.
    fn part(&mut self, name: &str, replicas: u32, pod: &Field<'_>) -> Result<Part> {
        let mut template = json!({});
        for (key, shape) in [("metadata", schema::METADATA), ("spec", schema::POD)] {
            if let Some(field) = pod.entry(key) {
                template[key] = tidy_as(&field, shape, &mut self.warnings)?;
            }
        }
        Ok(Part {
            name: name.to_lowercase(),
            path: pod.path().to_owned(),
            pods: replicas,
            replicas,
            template: typed(&template, pod.path())?,
        })
    }
}

impl Part {
    /// What its controller gives each pod, unless the template says otherwise.
    fn default_to(&mut self, labels: &[(&str, &str)], priority_class: Option<&str>) {
        self.template.labels.fill_from(
            &labels
                .iter()
                .map(|&(key, value)| (key, value.to_owned()))
                .collect(),
        );
        let own = &mut self.template.spec.priority_class_name;
        if own.is_empty() {
            own.push_str(priority_class.unwrap_or_default());
        }
    }
}

/// Gives the parts, in order, more of their replicas until the gang has `least` pods.
fn fill_up(parts: &mut [Part], least: u32) {
    let mut lacking = parts
        .iter()
        .fold(least, |lacking, part| lacking.saturating_sub(part.pods));
    for part in parts {
        let more = lacking.min(part.replicas.saturating_sub(part.pods));
        part.pods += more;
        lacking -= more;
    }
}

/// Keeps only the first `least` pods, if the gang says that it can start with so few.
fn start_with(parts: &mut [Part], least: Option<u32>) {
    if let Some(least) = least.filter(|&least| least > 0) {
        parts.iter_mut().for_each(|part| part.pods = 0);
        fill_up(parts, least);
    }
}

/// Follows a path such as `spec.groups[0].template`.
fn at<'a>(field: &Field<'a>, path: &str) -> Option<Field<'a>> {
    let mut steps = path.split(['.', '[', ']']).filter(|step| !step.is_empty());
    steps.try_fold(field.clone(), |field, step| match step.parse() {
        Ok(index) if field.is_list() => field.items().into_iter().nth(index),
        _ => field.entry(step),
    })
}

fn required<'a>(field: &Field<'a>, path: &str) -> Result<Field<'a>> {
    at(field, path).ok_or_else(|| field.invalid(format!("`{path}` is missing")))
}

pub(super) fn text_at<'a>(field: &Field<'a>, path: &str) -> Result<Option<&'a str>> {
    at(field, path).map(|text| text.text()).transpose()
}

pub(super) fn count_at(field: &Field<'_>, path: &str) -> Result<Option<u32>> {
    at(field, path)
        .map(|count| count.count_within(0..=MAX_INSTANCES))
        .transpose()
}
