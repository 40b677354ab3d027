//! An AppWrapper: any objects, with a statement of the pods that they come to.

use super::{Format, Part, Reading, at, count_at, required, start_with, text_at};
use crate::document::{Field, Result};
use crate::kubernetes::objects;
use crate::kubernetes::pod::raise_requests;
use crate::kubernetes::workload::file::typed;
use crate::kubernetes::workload::schema::Shape::{
    self, Any, ListOf, Object, Quantities, Scalar, Text,
};
use crate::kubernetes::workload::tidy::tidy_as;

const POD_SET: Shape = Object(&[("replicas", Scalar), ("path", Text)], "annotations");
const COMPONENT: Shape = Object(
    &[("template", Any), ("podSets", ListOf(&POD_SET))],
    "annotations podSetInfos",
);
const STATED_PODS: Shape = Object(
    &[
        ("replicas", Scalar),
        ("requests", Quantities),
        ("limits", Quantities),
    ],
    "",
);
const ITEM: Shape = Object(
    &[("generictemplate", Any), ("custompodresources", Any)],
    "replicas allocated priority priorityslope minavailable completionstatus metadata",
);

impl Reading {
    pub(super) fn app_wrapper(&mut self, wrapper: &Field<'_>) -> Result<Vec<Part>> {
        let mut parts = Vec::new();
        let Some(items) = at(wrapper, "spec.resources.GenericItems") else {
            for component in required(wrapper, "spec.components")?.items() {
                parts.extend(self.component(&component)?);
            }
            return Ok(parts);
        };
        for item in items.items() {
            parts.extend(self.generic_item(&item)?);
        }
        self.priority = at(wrapper, "spec.priority")
            .map(|priority| priority.integer())
            .transpose()?;
        start_with(
            &mut parts,
            count_at(wrapper, "spec.schedulingSpec.minAvailable")?,
        );
        Ok(parts)
    }

    /// Of Kueue's.
    fn component(&mut self, component: &Field<'_>) -> Result<Vec<Part>> {
        self.check(component, COMPONENT)?;
        let object = required(component, "template")?;
        let mut stated = Vec::new();
        for set in component.entry("podSets").iter().flat_map(Field::items) {
            let pod = required(component, required(&set, "path")?.text()?)?;
            stated.push(self.part(
                name_of(&object)?,
                count_at(&set, "replicas")?.unwrap_or(1),
                &pod,
            )?);
        }
        self.reconcile(&object, stated, "podSets")
    }

    /// Of MCAD's. It dispatches by what is stated, and the scheduler places by what the templates
    /// say, so a pod needs the larger of the two.
    fn generic_item(&mut self, item: &Field<'_>) -> Result<Vec<Part>> {
        self.check(item, ITEM)?;
        let object = item.entry("generictemplate").unwrap_or(item.clone());
        let templates = templates_in(&object);
        let mut entries = item
            .entry("custompodresources")
            .map(|list| list.items())
            .unwrap_or_default();
        if templates.len() > 1 && templates.len() != entries.len() {
            entries.clear();
        }
        let name = name_of(&object)?;
        let mut stated = Vec::new();
        let mut sizes = Vec::new();
        for (number, pods) in entries.iter().enumerate() {
            let replicas = required(pods, "replicas")?.count()?;
            let part = match templates.get(number).or(templates.first()) {
                Some(pod) => self.part(name, replicas, pod)?,
                None => Part {
                    name: name.into(),
                    path: String::new(),
                    pods: replicas,
                    replicas,
                    template: Default::default(),
                },
            };
            let amounts = tidy_as(pods, STATED_PODS, &mut self.warnings)?;
            let mut wanted: objects::Quantities = typed(&amounts["requests"], pods.path())?;
            wanted.fill_from(&typed(&amounts["limits"], pods.path())?);
            stated.push(part);
            sizes.push(wanted);
        }
        let mut parts = self.reconcile(&object, stated, "custompodresources")?;
        for (part, wanted) in parts.iter_mut().zip(&sizes) {
            raise_requests(&mut part.template.spec, wanted);
        }
        Ok(parts)
    }

    /// The parts that are `stated` under the key `statement`, in their order, and then any others that
    /// the object has. Its controller makes what its own spec says, whatever is stated.
    fn reconcile(
        &mut self,
        object: &Field<'_>,
        mut stated: Vec<Part>,
        statement: &str,
    ) -> Result<Vec<Part>> {
        let Some(made) = self.parts_of_known_kind(object)? else {
            if stated.is_empty() && seems_to_have_pods(object)? {
                let problem = format!(
                    "has pods of a kind that is not known; give each template's under `{statement}`"
                );
                return Err(object.invalid(problem));
            }
            return Ok(stated);
        };
        let mut unstated = Vec::new();
        for own in made {
            let mut alike: Vec<_> = stated
                .iter_mut()
                .filter(|part| part.path == own.path)
                .collect();
            let lacking = alike.iter().fold(own.replicas, |lacking, part| {
                lacking.saturating_sub(part.replicas)
            });
            alike
                .iter_mut()
                .for_each(|part| part.template.clone_from(&own.template));
            match alike.last_mut() {
                Some(last) => {
                    last.replicas += lacking;
                    last.pods = last.replicas;
                }
                None => unstated.push(own),
            }
        }
        stated.extend(unstated);
        Ok(stated)
    }

    fn parts_of_known_kind(&mut self, object: &Field<'_>) -> Result<Option<Vec<Part>>> {
        if let Some(format @ (Format::Kubeflow | Format::Volcano)) = Format::of(object) {
            return self.parts(object, format).map(Some);
        }
        let (kind, name) = (text_at(object, "kind")?, name_of(object)?);
        if kind == Some("Pod") {
            return Ok(Some(vec![self.part(name, 1, object)?]));
        }
        let Some(replicas) = pods_of_controller(object)? else {
            return Ok(None);
        };
        let mut part = self.part(name, replicas, &required(object, "spec.template")?)?;
        if kind == Some("Job") {
            part.default_to(&objects::label::JOB_NAMES.map(|key| (key, name)), None);
        }
        Ok(Some(vec![part]))
    }
}

/// Some kinds name their pods' template, and do not have it.
fn seems_to_have_pods(object: &Field<'_>) -> Result<bool> {
    let kind = text_at(object, "kind")?.unwrap_or_default();
    let is_named_so = ["Job", "Cluster", "Application", "Set"]
        .iter()
        .any(|ending| kind.ends_with(ending));
    Ok(is_named_so || !templates_in(object).is_empty())
}

/// How many pods one of Kubernetes' own controllers runs at once. `None` for any other object.
fn pods_of_controller(object: &Field<'_>) -> Result<Option<u32>> {
    Ok(match text_at(object, "kind")? {
        Some("Deployment" | "StatefulSet" | "ReplicaSet") => {
            Some(count_at(object, "spec.replicas")?.unwrap_or(1))
        }
        Some("Job") if Format::of(object).is_none() => {
            let at_once = count_at(object, "spec.parallelism")?.unwrap_or(1);
            Some(at_once.min(count_at(object, "spec.completions")?.unwrap_or(at_once)))
        }
        _ => None,
    })
}

fn name_of<'a>(object: &Field<'a>) -> Result<&'a str> {
    Ok(text_at(object, "metadata.name")?.unwrap_or("pods"))
}

/// All that has a `spec.containers`, at any depth, in order.
fn templates_in<'a>(field: &Field<'a>) -> Vec<Field<'a>> {
    if at(field, "spec.containers").is_some() {
        return vec![field.clone()];
    }
    let children = match field.entries() {
        _ if field.is_list() => field.items(),
        Ok(entries) => entries.into_iter().map(|(_, child)| child).collect(),
        Err(_) => Vec::new(),
    };
    children.iter().flat_map(templates_in).collect()
}
