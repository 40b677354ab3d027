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
        let Some(sets) = component.entry("podSets") else {
            return self.inferred(&object, "podSets");
        };
        let mut parts = Vec::new();
        for set in sets.items() {
            let pod = required(component, required(&set, "path")?.text()?)?;
            parts.push(self.part(
                name_of(&object)?,
                count_at(&set, "replicas")?.unwrap_or(1),
                &pod,
            )?);
        }
        Ok(parts)
    }

    /// Of MCAD's. It dispatches by what is stated, and the scheduler places by what the templates
    /// say, so a pod needs the larger of the two.
    fn generic_item(&mut self, item: &Field<'_>) -> Result<Vec<Part>> {
        self.check(item, ITEM)?;
        let object = item.entry("generictemplate").unwrap_or(item.clone());
        let templates = templates_in(&object);
        let stated = item
            .entry("custompodresources")
            .map(|list| list.items())
            .unwrap_or_default();
        if stated.is_empty() || (templates.len() > 1 && templates.len() != stated.len()) {
            return self.inferred(&object, "custompodresources");
        }
        let name = name_of(&object)?;
        let mut parts = Vec::new();
        for (number, pods) in stated.iter().enumerate() {
            let replicas = required(pods, "replicas")?.count()?;
            let mut part = match templates.get(number).or(templates.first()) {
                Some(pod) => self.part(name, replicas, pod)?,
                None => Part {
                    name: name.into(),
                    pods: replicas,
                    replicas,
                    template: Default::default(),
                },
            };
            let amounts = tidy_as(pods, STATED_PODS, &mut self.warnings)?;
            let mut wanted: objects::Quantities = typed(&amounts["requests"], pods.path())?;
            wanted.fill_from(&typed(&amounts["limits"], pods.path())?);
            raise_requests(&mut part.template.spec, &wanted);
            parts.push(part);
        }
        // A controller makes the pods that its own spec says, whatever is stated.
        if let ([only], Some(made)) = (&mut parts[..], pods_of_controller(&object)?) {
            only.replicas = only.replicas.max(made);
            only.pods = only.replicas;
        }
        Ok(parts)
    }

    /// The pods of a wrapped object of a kind that is known. For any other, `statement` has to say.
    fn inferred(&mut self, object: &Field<'_>, statement: &str) -> Result<Vec<Part>> {
        if let Some(format @ (Format::Kubeflow | Format::Volcano)) = Format::of(object) {
            return self.parts(object, format);
        }
        if text_at(object, "kind")? == Some("Pod") {
            return Ok(vec![self.part(name_of(object)?, 1, object)?]);
        }
        let Some(replicas) = pods_of_controller(object)? else {
            if templates_in(object).is_empty() {
                return Ok(Vec::new());
            }
            let problem = format!(
                "has pods of a kind that is not known; give each template's under `{statement}`"
            );
            return Err(object.invalid(problem));
        };
        Ok(vec![self.part(
            name_of(object)?,
            replicas,
            &required(object, "spec.template")?,
        )?])
    }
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
