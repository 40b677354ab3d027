//! The filters that look only at a node's own taints and labels.

use std::rc::Rc;

use foldhash::HashMap;

use crate::kubernetes::objects::{
    Labels, NodeSelector, NodeSelectorTerm, Operator, PodSpec, Requirement, Taint,
};
use crate::kubernetes::snapshot::Nodes;
use crate::model::{HostId, PerHost, Refusal};

/// Which nodes a `nodeSelector` and a node affinity select.
#[derive(Default)]
pub struct Selection {
    /// For each node, the number of a requirement that it fails. Empty if all pass.
    failures: PerHost<Option<u16>>,
    requirements: Vec<Requirement>,
}

/// Many pods select the same nodes, and share the pass over them.
#[derive(Default)]
pub struct Selections(HashMap<(Labels, Option<NodeSelector>), Rc<Selection>>);

impl Selections {
    pub fn get(
        &mut self,
        nodes: &Nodes,
        labels: &Labels,
        affinity: Option<&NodeSelector>,
    ) -> Rc<Selection> {
        let entry = self.0.entry((labels.clone(), affinity.cloned()));
        entry
            .or_insert_with(|| Rc::new(Selection::new(nodes, labels, affinity)))
            .clone()
    }
}

impl Selection {
    const NAME_FIELD: &str = "metadata.name";

    fn new(nodes: &Nodes, labels: &Labels, affinity: Option<&NodeSelector>) -> Self {
        let mut selection = Self::default();
        if labels.is_empty() && affinity.is_none() {
            return selection;
        }
        let exactly = |(key, value): (&str, &String)| {
            Requirement::new(key, Operator::In, vec![value.clone()])
        };
        let mut failures = selection.first_failures(nodes, labels.iter().map(exactly));

        if let Some(affinity) = affinity {
            // A node that fails every term is told why it fails the first.
            let mut terms = affinity.node_selector_terms.iter();
            let first = terms.next().cloned().unwrap_or_default();
            let mut of_affinity = selection.failures_of_term(nodes, &first);
            for term in terms {
                let of_term = selection.failures_of_term(nodes, term);
                for (failure, other) in of_affinity.iter_mut().zip(of_term) {
                    *failure = other.and(*failure);
                }
            }
            for (failure, other) in failures.iter_mut().zip(of_affinity) {
                *failure = failure.or(other);
            }
        }
        selection.failures = failures.into();
        selection
    }

    fn failures_of_term(&mut self, nodes: &Nodes, term: &NodeSelectorTerm) -> Vec<Option<u16>> {
        let is_empty = *term == NodeSelectorTerm::default();
        let nothing =
            is_empty.then(|| Requirement::new("nodeSelectorTerms", Operator::In, Vec::new()));
        let requirements = term
            .match_expressions
            .iter()
            .chain(&term.match_fields)
            .cloned();
        self.first_failures(nodes, requirements.chain(nothing))
    }

    fn first_failures(
        &mut self,
        nodes: &Nodes,
        requirements: impl Iterator<Item = Requirement>,
    ) -> Vec<Option<u16>> {
        let mut failures = vec![None; nodes.len()];
        for requirement in requirements {
            let number = u16::try_from(self.requirements.len()).unwrap_or(0);
            for (failure, passes) in failures.iter_mut().zip(Self::meets(nodes, &requirement)) {
                *failure = failure.or((!passes).then_some(number));
            }
            self.requirements.push(requirement);
        }
        failures
    }

    /// For each node. It is decided once for each value of the label.
    fn meets(nodes: &Nodes, requirement: &Requirement) -> Vec<bool> {
        let hosts = &nodes.hosts;
        if requirement.key == Self::NAME_FIELD {
            return hosts
                .all()
                .map(|node| requirement.matches(Some(hosts.hostname(node))))
                .collect();
        }
        let Some(attribute) = hosts.attribute(&requirement.key) else {
            return vec![requirement.matches(None); nodes.len()];
        };
        let values = attribute.values.iter().map(Some).chain([None]);
        let by_class: Vec<_> = values.map(|value| requirement.matches(value)).collect();
        hosts
            .column(attribute)
            .classes
            .iter()
            .map(|&class| by_class[class as usize])
            .collect()
    }

    #[inline]
    pub fn failure(&self, node: HostId) -> Option<&Requirement> {
        let number = (*self.failures.get(node)?)?;
        self.requirements.get(usize::from(number))
    }

    pub fn requirements(&self) -> &[Requirement] {
        &self.requirements
    }
}

pub struct NodeFilter<'a> {
    nodes: &'a Nodes,
    /// For each class of nodes, the first taint that is not tolerated.
    untolerated: Vec<Option<&'a Taint>>,
    pub selection: Rc<Selection>,
}

impl<'a> NodeFilter<'a> {
    pub fn new(nodes: &'a Nodes, spec: &PodSpec, selections: &mut Selections) -> Self {
        let first_untolerated = |taints: &'a Vec<Taint>| {
            taints
                .iter()
                .find(|taint| !taint.is_tolerated(&spec.tolerations))
        };
        let affinity = spec.affinity.node_affinity.required.as_ref();
        Self {
            nodes,
            untolerated: nodes
                .taints_of_class
                .iter()
                .map(first_untolerated)
                .collect(),
            selection: selections.get(nodes, &spec.node_selector, affinity),
        }
    }

    #[inline]
    pub fn untolerated(&self, node: HostId) -> Option<&'a Taint> {
        self.untolerated[self.nodes.taint_classes[node] as usize]
    }

    #[inline]
    pub fn allows(&self, node: HostId) -> bool {
        self.untolerated(node).is_none() && self.selection.failure(node).is_none()
    }
}

impl From<&Taint> for Refusal {
    fn from(taint: &Taint) -> Self {
        let key = taint.key.clone();
        if taint.is_a_condition() {
            Self::Unavailable { key }
        } else {
            Self::Taint { key }
        }
    }
}
