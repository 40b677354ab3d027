//! Pods, as the API has them.

use std::fmt;

use super::{LabelSelector, Labels, Map, Metadata, NodeSelector, Quantities, Toleration};

object! {
    pub struct PodObject {
        pub metadata: Metadata,
        pub spec: PodSpec,
        pub status: PodStatus,
    }

    pub struct PodSpec {
        pub containers: Vec<Container>,
        pub init_containers: Vec<Container>,
        /// Of the pod as a whole.
        pub resources: ContainerResources,
        pub overhead: Quantities,
        pub node_name: String,
        pub node_selector: Labels,
        pub affinity: Affinity,
        pub tolerations: Vec<Toleration>,
        pub topology_spread_constraints: Vec<SpreadConstraint>,
        pub host_network: bool,
        pub volumes: Vec<Volume>,
        pub priority_class_name: String,
        pub priority: Option<i32>,
        pub preemption_policy: String,
        pub runtime_class_name: String,
        pub active_deadline_seconds: Option<u64>,
        pub scheduler_name: String,
        pub scheduling_gates: Vec<Present>,
        pub resource_claims: Vec<Present>,
        /// From a short job's `limit:N`: the most of its pods for each value of a label.
        pub headroom_limits: Map<u32>,
    }

    pub struct Container {
        pub name: String,
        pub resources: ContainerResources,
        pub ports: Vec<Port>,
        pub restart_policy: String,
    }

    pub struct ContainerResources {
        pub requests: Quantities,
        pub limits: Quantities,
    }

    pub struct Port {
        pub container_port: u16,
        pub host_port: u16,
        pub protocol: String,
        #[serde(rename = "hostIP")]
        pub host_ip: String,
    }

    pub struct Affinity {
        pub node_affinity: NodeAffinity,
        pub pod_affinity: PodAffinity,
        pub pod_anti_affinity: PodAffinity,
    }

    pub struct NodeAffinity {
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        pub required: Option<NodeSelector>,
    }

    pub struct PodAffinity {
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        pub required: Vec<AffinityTerm>,
        /// They only score, but they count in a quota's scope.
        #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
        pub preferred: Vec<WeightedTerm>,
    }

    pub struct WeightedTerm {
        pub pod_affinity_term: TermNamespaces,
    }

    pub struct TermNamespaces {
        pub namespaces: Vec<String>,
        pub namespace_selector: Option<Present>,
    }

    pub struct AffinityTerm {
        /// With none, it matches no pod.
        pub label_selector: Option<LabelSelector>,
        pub namespaces: Vec<String>,
        pub namespace_selector: Option<LabelSelector>,
        pub topology_key: String,
        pub match_label_keys: Vec<String>,
        pub mismatch_label_keys: Vec<String>,
    }

    pub struct SpreadConstraint {
        pub max_skew: u32,
        pub topology_key: String,
        pub when_unsatisfiable: String,
        pub label_selector: Option<LabelSelector>,
        pub min_domains: Option<u32>,
        pub node_affinity_policy: String,
        pub node_taints_policy: String,
        pub match_label_keys: Vec<String>,
    }

    pub struct Volume {
        pub persistent_volume_claim: Option<ClaimSource>,
        pub ephemeral: Option<Present>,
        pub aws_elastic_block_store: Option<Present>,
        pub gce_persistent_disk: Option<Present>,
        pub azure_disk: Option<Present>,
        pub cinder: Option<Present>,
        pub iscsi: Option<Present>,
        pub rbd: Option<Present>,
    }

    pub struct ClaimSource {
        pub claim_name: String,
    }

    /// Something of which it only matters that it is there.
    pub struct Present {}

    pub struct PodStatus {
        pub phase: String,
        pub nominated_node_name: String,
        pub conditions: Vec<Condition>,
        pub container_statuses: Vec<ContainerStatus>,
        pub init_container_statuses: Vec<ContainerStatus>,
    }

    pub struct Condition {
        pub r#type: String,
        pub status: String,
        pub reason: String,
        pub message: String,
    }

    pub struct ContainerStatus {
        pub name: String,
        pub resources: Option<ContainerResources>,
        pub allocated_resources: Quantities,
    }
}

impl PodSpec {
    pub fn all_containers(&self) -> impl Iterator<Item = &Container> {
        self.containers.iter().chain(&self.init_containers)
    }

    pub fn all_containers_mut(&mut self) -> impl Iterator<Item = &mut Container> {
        self.containers.iter_mut().chain(&mut self.init_containers)
    }

    /// Those of the containers that run for the pod's whole life.
    pub fn host_ports(&self) -> impl Iterator<Item = &Port> {
        let sidecars = self.init_containers.iter().filter(|init| init.is_sidecar());
        let ports = self
            .containers
            .iter()
            .chain(sidecars)
            .flat_map(|container| &container.ports);
        ports.filter(|port| port.host_port > 0)
    }

    pub fn claim_names(&self) -> impl Iterator<Item = &str> {
        let claims = self
            .volumes
            .iter()
            .filter_map(|volume| volume.persistent_volume_claim.as_ref());
        claims.map(|claim| claim.claim_name.as_str())
    }

    pub fn attractions(&self) -> &[AffinityTerm] {
        &self.affinity.pod_affinity.required
    }

    pub fn repulsions(&self) -> &[AffinityTerm] {
        &self.affinity.pod_anti_affinity.required
    }

    /// Those that can keep it off a node. The others only score.
    pub fn spreads(&self) -> impl Iterator<Item = &SpreadConstraint> {
        let all = self.topology_spread_constraints.iter();
        all.filter(|spread| spread.when_unsatisfiable != SpreadConstraint::SOFT)
    }

    /// Drops what has no bearing on capacity, and may differ between pods that are alike.
    pub fn trim(&mut self) {
        self.volumes.retain(|volume| *volume != Volume::default());
        self.volumes.shrink_to_fit();
        let is_on_host_network = self.host_network;
        for container in self.all_containers_mut() {
            container
                .ports
                .retain(|port| port.host_port > 0 || is_on_host_network);
            container.ports.shrink_to_fit();
        }
        self.topology_spread_constraints.shrink_to_fit();
        self.affinity.pod_anti_affinity.required.shrink_to_fit();
        self.containers.shrink_to_fit();
        self.tolerations.shrink_to_fit();
    }
}

impl PodAffinity {
    pub fn crosses_namespaces(&self) -> bool {
        let names_some =
            |term: &AffinityTerm| !term.namespaces.is_empty() || term.namespace_selector.is_some();
        self.required.iter().any(names_some)
            || self
                .preferred
                .iter()
                .any(|term| *term != WeightedTerm::default())
    }
}

impl Volume {
    /// Whether it names a disk directly, with no claim.
    pub fn is_inline_disk(&self) -> bool {
        let cloud = [
            &self.aws_elastic_block_store,
            &self.gce_persistent_disk,
            &self.azure_disk,
        ];
        let mut all = cloud
            .into_iter()
            .chain([&self.cinder, &self.iscsi, &self.rbd]);
        all.any(Option::is_some)
    }
}

impl Container {
    /// For an init container.
    pub fn is_sidecar(&self) -> bool {
        self.restart_policy == "Always"
    }
}

impl SpreadConstraint {
    pub const SOFT: &str = "ScheduleAnyway";

    pub fn honours_affinity(&self) -> bool {
        self.node_affinity_policy != "Ignore"
    }

    pub fn honours_taints(&self) -> bool {
        self.node_taints_policy == "Honor"
    }
}

impl Port {
    fn protocol(&self) -> &str {
        if self.protocol.is_empty() {
            "TCP"
        } else {
            &self.protocol
        }
    }

    fn is_on_all_addresses(&self) -> bool {
        self.host_ip.is_empty() || self.host_ip == "0.0.0.0"
    }

    pub fn clashes_with(&self, other: &Self) -> bool {
        let shares_an_address = self.is_on_all_addresses()
            || other.is_on_all_addresses()
            || self.host_ip == other.host_ip;
        self.host_port == other.host_port
            && self.protocol() == other.protocol()
            && shares_an_address
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "host port {}/{}", self.host_port, self.protocol())
    }
}

impl PodStatus {
    const SCHEDULED: &str = "PodScheduled";
    const READY: &str = "Ready";
    pub const PENDING: &str = "Pending";

    pub fn is_terminal(&self) -> bool {
        self.phase == "Succeeded" || self.phase == "Failed"
    }

    fn condition(&self, wanted: &str) -> Option<&Condition> {
        self.conditions
            .iter()
            .find(|condition| condition.r#type == wanted)
    }

    pub fn is_unready(&self) -> bool {
        self.condition(Self::READY)
            .is_some_and(|condition| condition.status != "True")
    }

    pub fn set_unready(&mut self) {
        self.conditions.push(Condition {
            r#type: Self::READY.into(),
            status: "False".into(),
            ..Condition::default()
        });
    }

    pub fn is_resize_infeasible(&self) -> bool {
        self.condition("PodResizePending")
            .is_some_and(|condition| condition.reason == "Infeasible")
    }

    /// In the scheduler's words.
    pub fn why_pending(&self) -> &str {
        self.condition(Self::SCHEDULED)
            .map_or("", |condition| &condition.message)
    }

    pub fn set_why_pending(&mut self, message: &str) {
        self.conditions = vec![Condition {
            r#type: Self::SCHEDULED.into(),
            status: "False".into(),
            reason: String::new(),
            message: message.into(),
        }];
    }
}
