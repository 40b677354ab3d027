//! The Node objects that a pool stands for.

use super::objects::{Labels, Node, Quantity, Taint, label, taint};
use super::snapshot::Nodes;
use crate::model::resource::{self, exact};
use crate::model::text::did_you_mean;
use crate::model::{Error, HostId, Pool, Result};

pub(super) const GPU: &str = "nvidia.com/gpu";
/// The kubelet's default.
const PODS_PER_NODE: u64 = 110;
/// Labels that every node has. A pool that leaves them out has those of most real nodes.
const USUAL_LABELS: [&str; 2] = ["kubernetes.io/os", "kubernetes.io/arch"];
/// An autoscaler's marks on one node that it is about to remove.
const PASSING_TAINTS: [&str; 2] = ["ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted"];

pub(super) struct NodeTemplate<'a> {
    pool: &'a Pool,
    /// The real node that it is like.
    pub model: Option<HostId>,
    /// With all but the pool's own labels.
    node: Node,
    /// Those whose value is the model's name, as a local volume's driver sets. A copy has its own name there.
    own_name_labels: Vec<String>,
}

impl<'a> NodeTemplate<'a> {
    /// A pool's amounts are what its nodes have allocatable. What it says wins over what it is
    /// `like`.
    pub fn new(pool: &'a Pool, real: Option<&Nodes>) -> Result<Self> {
        let model = pool
            .node
            .like
            .as_deref()
            .map(|name| find(real, name))
            .transpose()?;
        let mut node = Node::default();
        node.status
            .allocatable
            .set(exact::PODS, Quantity::of_amount(exact::PODS, PODS_PER_NODE));
        if let Some((real, model)) = real.zip(model) {
            node = Node::clone(&real.objects[model]);
            node.spec.unschedulable = false;
            node.spec
                .taints
                .retain(|own| !own.is_a_condition() && !PASSING_TAINTS.contains(&own.key.as_str()));
        }
        node.metadata
            .labels
            .fill_from(&real.map(usual_labels).unwrap_or_default());
        for text in &pool.node.taints {
            node.spec.taints.push(read_taint(text)?);
        }
        for (name, quantity) in amounts(pool)? {
            node.status.allocatable.set(name, quantity);
        }
        let names = [
            Some(&node.metadata.name),
            node.metadata.labels.get(label::HOSTNAME),
        ];
        let is_its_name =
            |(_, value): &(&str, &String)| model.is_some() && names.contains(&Some(value));
        let own_name_labels = node
            .metadata
            .labels
            .iter()
            .filter(is_its_name)
            .map(|(key, _)| key.to_owned())
            .collect();
        Ok(Self {
            pool,
            model,
            node,
            own_name_labels,
        })
    }

    pub fn node(&self, index: u32) -> Node {
        let mut node = self.node.clone();
        node.metadata.name = self.pool.host(index);
        let labels = &mut node.metadata.labels;
        for key in &self.own_name_labels {
            labels.set(key, self.pool.host(index));
        }
        for (key, value) in self
            .pool
            .attributes_of(index)
            .into_iter()
            .filter(|(key, _)| key != "host")
        {
            labels.set(&key, value);
        }
        labels.set(label::HOSTNAME, self.pool.host(index));
        node
    }
}

fn find(real: Option<&Nodes>, name: &str) -> Result<HostId> {
    real.and_then(|real| real.hosts.find(name)).ok_or_else(|| {
        let advice = real.and_then(|real| did_you_mean(name, real.hosts.hostnames().iter()));
        Error::invalid(
            "like",
            format!("there is no node `{name}`{}", advice.unwrap_or_default()),
        )
    })
}

fn usual_labels(real: &Nodes) -> Labels {
    let commonest = |key| {
        let attribute = real.hosts.attribute(key)?;
        let nodes_with = |number| real.hosts.column(attribute).hosts_with(number).len();
        let values = attribute.values.iter().zip(0..);
        let (value, _) =
            values.max_by_key(|&(value, number)| (nodes_with(number), std::cmp::Reverse(value)))?;
        Some((key, value.to_owned()))
    };
    USUAL_LABELS.into_iter().filter_map(commonest).collect()
}

fn amounts(pool: &Pool) -> Result<Vec<(&str, Quantity)>> {
    let mut amounts = Vec::new();
    for (name, usual, unit) in [
        (exact::CPU, resource::CPUS, 1),
        (exact::MEMORY, resource::MEMORY, exact::MB),
        (exact::STORAGE, resource::DISK, exact::MB),
        (GPU, resource::GPUS, 1),
    ] {
        if let Some((_, amount)) = pool.resources.iter().find(|&(own, _)| own == usual) {
            let typed = pool
                .node
                .size_as_typed(usual)
                .and_then(|text| text.parse().ok());
            amounts.push((
                name,
                typed.unwrap_or(Quantity::of_amount(name, amount.saturating_mul(unit))),
            ));
        }
    }
    for (name, text) in &pool.node.resources {
        let invalid = |problem| Error::invalid(&format!("resources.{name}"), problem);
        if !exact::is_a_name(name) && name != exact::PODS {
            return Err(invalid("expected a name such as nvidia.com/gpu".to_owned()));
        }
        amounts.push((
            name,
            text.parse::<Quantity>()
                .map_err(|problem| invalid(problem.to_string()))?,
        ));
    }
    Ok(amounts)
}

/// As `kubectl taint` takes it. The effect is NoSchedule if it is left out.
fn read_taint(text: &str) -> Result<Taint> {
    let (pair, effect) = text.split_once(':').unwrap_or((text, taint::NO_SCHEDULE));
    let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
    if key.is_empty()
        || ![taint::NO_SCHEDULE, taint::NO_EXECUTE, "PreferNoSchedule"].contains(&effect)
    {
        let problem = format!(
            "`{text}` is not a taint; write key=value:NoSchedule, or NoExecute or PreferNoSchedule"
        );
        return Err(Error::invalid("taints", problem));
    }
    Ok(Taint {
        key: key.into(),
        value: value.into(),
        effect: effect.into(),
    })
}
