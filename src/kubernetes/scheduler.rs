//! Kubernetes as a [`Scheduler`].

use std::sync::Arc;

use super::filter::{NodeFilter, Subject};
use super::node_pool::NodeTemplate;
use super::pod::Pod;
use super::revision::surges;
use super::simulation::ClusterSimulation;
use super::snapshot::Snapshot;
use super::workload::{Workload, WorkloadKind};
use super::{adjustments, claims, hints, inventory, virtual_nodes};
use crate::model::{
    Adjustment, Admission, Change, Claim, ClaimId, ConfigId, Deadline, Deploy, Diff, Doubt,
    EvictionBudgets, Fit, FitOptions, GroupId, HostId, Hosts, IdVec, JobKey, JobSpec, Pool,
    Progress, Resources, Result, Scheduler, Sla, Standing, Step, Task, Uncertainty, Usage, Warning,
};

#[derive(Clone)]
pub struct Kubernetes {
    pub snapshot: Arc<Snapshot>,
}

impl Kubernetes {
    /// The only group of a simulation for one workload.
    pub(super) const ALONE: GroupId = GroupId::new(0);

    pub(super) fn simulation_of<'a>(
        &'a self,
        workload: &'a Workload,
    ) -> Option<ClusterSimulation<'a>> {
        ClusterSimulation::new(self, &[workload], Deadline::NONE).ok()
    }

    /// Whether the count is so brief that it is not worth another thread.
    pub fn is_quick(&self, workload: &Workload) -> bool {
        const MOST_NODES: usize = 2_000;
        const MOST_PODS: u32 = 200;
        let spec = workload.pod_spec();
        let has_one_rule_at_most =
            spec.spreads().count() + spec.attractions().len() + spec.repulsions().len() <= 1;
        let pods = self.running(workload.key()) + u64::from(workload.size().launches());
        self.snapshot.nodes.len() <= MOST_NODES && has_one_rule_at_most && pods <= MOST_PODS.into()
    }

    /// How many of a workload's pods have a node.
    pub(super) fn running(&self, key: &JobKey) -> u64 {
        let residents = &self.snapshot.residents;
        residents
            .configs_of(key)
            .map(|config| residents.nodes_of(config).len() as u64)
            .sum()
    }

    pub(super) fn pending(&self, key: &JobKey) -> u32 {
        let residents = &self.snapshot.residents;
        residents
            .configs_of(key)
            .map(|config| residents.pending_of(config))
            .sum()
    }

    /// The rule that a workload's controller adds to those of its pods.
    pub(super) fn subject_of_controller(&self, workload: &Workload) -> Option<Subject> {
        let manifest = workload.manifest()?;
        if manifest.kind == WorkloadKind::DaemonSet {
            return Some(Subject::Daemon {
                surges: surges(manifest),
            });
        }
        self.keeps_its_volumes(workload)
            .then_some(Subject::Predecessor)
    }

    /// Whether it updates a StatefulSet whose pods each have volumes of their own. One group cannot
    /// be tied to several, so each pod is held to its predecessor's node, which is sure to reach
    /// them.
    pub(super) fn keeps_its_volumes(&self, workload: &Workload) -> bool {
        let has_claims = workload
            .manifest()
            .is_some_and(|manifest| !manifest.spec.volume_claim_templates.is_empty());
        has_claims && !workload.is_claim && self.diff_of(workload, workload.size()).replacements > 0
    }

    /// Whether the pods of `other`, or those that it may stop, count in a rule of `workload`.
    fn depends_on(&self, (workload, pod): (&Workload, &Pod), other: &Pod) -> bool {
        let residents = &self.snapshot.residents;
        let mut subjects = Subject::own(pod);
        subjects.extend(
            pod.spec
                .claim_names()
                .map(|name| Subject::SoleClaim(name.into())),
        );
        subjects.extend(self.subject_of_controller(workload));
        subjects.iter().any(|subject| {
            let old = residents
                .configs_of(&other.key)
                .map(|config| &*residents.pods[config]);
            old.chain([other])
                .any(|other| subject.counts(pod, other, &self.snapshot.objects.namespaces))
        })
    }
}

impl Scheduler for Kubernetes {
    type Job = Workload;
    type Simulation<'a> = ClusterSimulation<'a>;

    fn hosts(&self) -> &Hosts {
        &self.snapshot.nodes.hosts
    }

    fn configs(&self) -> &IdVec<ConfigId, Workload> {
        &self.snapshot.residents.configs
    }

    /// Without those that end with their node, as a DaemonSet's do.
    fn tasks_on(&self, node: HostId) -> &[ConfigId] {
        self.snapshot.residents.movable_on_node(node)
    }

    fn tasks_of(&self, key: &JobKey) -> Vec<Task> {
        let residents = &self.snapshot.residents;
        let mut tasks: Vec<_> = residents
            .configs_of(key)
            .flat_map(|config| residents.tasks_of(config))
            .collect();
        tasks.sort_unstable();
        tasks
    }

    /// A new node can be a new domain, which is then the emptiest. It also gets a daemon of its own.
    fn is_hurt_by_hosts(&self, workload: &Workload) -> bool {
        let spec = workload.pod_spec();
        let is_daemon = workload.key().environment == WorkloadKind::DaemonSet.name();
        is_daemon || spec.spreads().next().is_some() || !spec.attractions().is_empty()
    }

    fn are_related(&self, workload: &Workload, other: &Workload) -> bool {
        let (pod, others) = (self.admitted(workload).pod, self.admitted(other).pod);
        self.depends_on((workload, &pod), &others) || self.depends_on((other, &others), &pod)
    }

    fn review_job(&self, workload: &Workload) -> Result<Vec<Warning>> {
        Ok(hints::about(self, workload))
    }

    fn diff(&self, deploy: &Deploy<'_, Workload>) -> Diff {
        self.diff_of(deploy.job, deploy.size)
    }

    fn next_step(&self, workload: &Workload, progress: Progress) -> Option<Step> {
        workload.pace().next_step(progress)
    }

    fn fit(&self, deploy: &Deploy<'_, Workload>, options: FitOptions, _: Deadline<'_>) -> Fit {
        let fit = |simulation: ClusterSimulation<'_>| {
            simulation.fit_with(Self::ALONE, &self.diff(deploy), options)
        };
        // Only a deadline can stop a simulation from being set up.
        self.simulation_of(deploy.job).map(fit).unwrap_or_default()
    }

    fn admit(&self, change: &Change<'_, Workload>) -> Vec<Admission> {
        self.admissions(change)
    }

    fn claims(&self) -> &IdVec<ClaimId, Claim<Workload>> {
        self.snapshot.claims.get_or_init(|| claims::of(self))
    }

    fn pending_tasks(&self) -> Option<u64> {
        Some(self.snapshot.residents.pending_count())
    }

    fn needs(&self, workload: &Workload) -> Resources {
        let mut needs = Resources::default();
        for (name, amount) in self.admitted(workload).pod.request.amounts() {
            needs.set(name.to_owned(), amount);
        }
        needs
    }

    fn may_evict(&self, workload: &Workload, victim: &Workload) -> bool {
        self.admitted(workload)
            .pod
            .may_evict(&self.admitted(victim).pod)
    }

    fn standing(&self, key: &JobKey, default: Option<Sla>) -> Standing {
        self.standing_of(key, default)
    }

    /// A spread is over the nodes that its pod selects, so a selector changes its domains.
    fn rewritten_within(&self, workload: &Workload, label: &str, value: &str) -> Option<Workload> {
        workload.pod_spec().spreads().next()?;
        let mut confined = workload.clone();
        confined.confine(label, value);
        Some(confined)
    }

    fn eviction_budgets(&self) -> Option<&EvictionBudgets> {
        Some(self.budgets())
    }

    fn is_replaced(&self, config: ConfigId) -> bool {
        self.snapshot.residents.pods[config].kind() != Some(WorkloadKind::Pod)
    }

    fn doubt_about_moving(&self, config: ConfigId) -> Option<Uncertainty> {
        let pod = &self.snapshot.residents.pods[config];
        self.unsupported_in_replacement(pod)
            .filter(|_| pod.is_movable() && self.is_replaced(config))
    }

    fn priority(&self, workload: &Workload) -> i32 {
        let in_queue = workload
            .manifest()
            .and_then(|manifest| manifest.gang.as_ref()?.priority);
        in_queue.unwrap_or_else(|| self.admitted(workload).pod.priority())
    }

    fn review_pool(&self, pool: &Pool) -> Result<()> {
        NodeTemplate::new(pool, Some(&self.snapshot.nodes)).map(drop)
    }

    fn tier<'a>(&'a self, workload: &'a Workload) -> Option<&'a str> {
        Some(inventory::tier(workload.pod_spec()))
    }

    fn usage(&self, workload: &Workload) -> Option<Usage> {
        let pod = self.admitted(workload).pod;
        let filter = NodeFilter::new(&self.snapshot.nodes, &pod.spec, &mut Default::default());
        Some(inventory::usage(&self.snapshot, |node| filter.allows(node)))
    }

    fn doubts(&self, change: &Change<'_, Workload>, succeeds: bool) -> Vec<Doubt<Self>> {
        let doubt = |uncertainty| Doubt {
            uncertainty,
            if_true: None,
            hosts_at_stake: None,
        };
        self.uncertainties(change, succeeds)
            .into_iter()
            .map(doubt)
            .collect()
    }

    fn with_hosts(&self, pools: &[(&Pool, u32)]) -> Self {
        if pools.is_empty() {
            return self.clone();
        }
        // The copy shares the claims, which must be those of the real nodes.
        self.claims();
        Self {
            snapshot: Arc::new(virtual_nodes::add(self, pools)),
        }
    }

    fn after_maintenance(&self) -> Option<Self> {
        self.claims();
        virtual_nodes::uncordoned(&self.snapshot).map(|snapshot| Self {
            snapshot: Arc::new(snapshot),
        })
    }

    fn adjustments<'a>(&'a self, workload: &'a Workload) -> Vec<Adjustment<'a, Workload>> {
        adjustments::of(workload, self.running(workload.key()) > 0)
    }

    fn host_for(&self, workloads: &[&Workload]) -> Option<Pool> {
        virtual_nodes::node_for(self, workloads)
    }

    fn simulation<'a>(
        &'a self,
        groups: &[&'a Workload],
        deadline: Deadline<'a>,
    ) -> Result<ClusterSimulation<'a>> {
        ClusterSimulation::new(self, groups, deadline)
    }
}
