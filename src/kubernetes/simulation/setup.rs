//! Compiles the groups of a simulation, and finds the pods that count in each of their rules.

use std::cell::RefCell;
use std::rc::Rc;

use foldhash::HashMap;
use itertools::Itertools;

use super::ClusterSimulation;
use super::books::Books;
use super::group::Group;
use super::topology::Topology;
use crate::kubernetes::Kubernetes;
use crate::kubernetes::filter::{
    Attachments, Domains, NodeFilter, Rule, Selections, Subject, Test, Volumes, are_of_one_workload,
};
use crate::kubernetes::objects::{Quantities, SpreadConstraint, Taint, Toleration};
use crate::kubernetes::pod::{Pod, PodIndex, State, Token};
use crate::kubernetes::snapshot::Snapshot;
use crate::kubernetes::workload::Workload;
use crate::model::{
    ConfigId, Deadline, GroupId, HostId, IdVec, JobId, Limit, PerHost, Presence, Refusal,
    ResourceId, Result,
};

/// With more groups, their rules are kept small rather than quick.
const MOST_GROUPS_DENSE: usize = 32;

/// The pods that count in one rule.
struct Members {
    configs: Vec<ConfigId>,
    groups: Vec<GroupId>,
}

/// All that a spread's domains depend on: its key, the pod's other keys, and the selection and
/// the tolerations that it honours.
type DomainsKey = (String, Vec<String>, Option<usize>, Option<Vec<Toleration>>);

struct Setup<'a> {
    cluster: &'a Kubernetes,
    snapshot: &'a Snapshot,
    groups: IdVec<GroupId, Group<'a>>,
    /// Of the groups' pods.
    index: PodIndex,
    domains: HashMap<DomainsKey, Rc<Domains>>,
    rules: Vec<Rule<'a>>,
    rules_counting: HashMap<ConfigId, Vec<usize>>,
}

impl<'a> ClusterSimulation<'a> {
    pub fn new(
        cluster: &'a Kubernetes,
        workloads: &[&'a Workload],
        deadline: Deadline<'_>,
    ) -> Result<Self> {
        let snapshot = &*cluster.snapshot;
        let mut selections = Selections::default();
        let mut jobs = HashMap::default();
        let mut groups = IdVec::<GroupId, _>::default();
        for &workload in workloads {
            deadline.check()?;
            let mut group = Group::new(cluster, workload, &mut selections);
            group.job = JobId::new(groups.len());
            if group.pod.key.is_complete() {
                group.job = *jobs.entry(group.pod.key.clone()).or_insert(group.job);
            }
            groups.push(group);
        }

        let attaching = groups
            .iter()
            .filter(|group| !group.volumes.attachable.is_empty())
            .count();
        let mut setup = Setup {
            cluster,
            snapshot,
            index: PodIndex::new(groups.iter().map(|group| &*group.pod)),
            groups,
            domains: HashMap::default(),
            rules: Vec::new(),
            rules_counting: HashMap::default(),
        };
        for id in setup.groups.ids() {
            deadline.check()?;
            setup.add_rules(id, attaching > 1);
        }
        let books = Books {
            free: snapshot.free.clone(),
            topologies: topologies(&setup.rules),
            presence: vec![Presence::InService; snapshot.nodes.len()].into(),
            rules: setup.rules,
            attachments: (attaching > 0).then(|| Attachments::new(snapshot)),
            is_closed: vec![false; snapshot.nodes.len()].into(),
            log: Vec::new(),
        };
        Ok(Self {
            cluster,
            groups: setup.groups,
            rules_counting: setup.rules_counting,
            books: RefCell::new(books),
        })
    }
}

fn topologies<'a>(rules: &[Rule<'a>]) -> Vec<Topology<'a>> {
    let mut by_domains = HashMap::default();
    for (number, rule) in rules.iter().enumerate() {
        if let (Test::Spread { domains, .. }, Some(column)) = (&rule.test, rule.column) {
            let topology = by_domains.entry(Rc::as_ptr(domains));
            topology
                .or_insert_with(|| Topology::new(column, domains.clone()))
                .rules
                .push(number);
        }
    }
    by_domains.into_values().collect()
}

impl<'a> Group<'a> {
    /// With no rules yet.
    fn new(cluster: &'a Kubernetes, workload: &'a Workload, selections: &mut Selections) -> Self {
        let snapshot = &*cluster.snapshot;
        let admitted = cluster.admitted(workload);
        let pod = admitted.pod;
        let on_no_node = ResourceId::new(snapshot.free.len());
        let amounts = pod.request.amounts();
        let amounts = amounts.map(|(name, amount)| {
            (
                (snapshot.nodes.resource(name).unwrap_or(on_no_node), amount),
                name.to_owned(),
            )
        });
        let (request, resource_names) = amounts.sorted().unzip();
        Self {
            workload,
            job: JobId::new(0),
            is_refused: admitted.refusal.is_some(),
            filter: NodeFilter::new(&snapshot.nodes, &pod.spec, selections),
            volumes: Volumes::new(snapshot, &pod, selections),
            confinement: None,
            request,
            resource_names,
            unreserved: unreserved(snapshot, &pod),
            rules: 0..0,
            counted_in: Vec::new(),
            has_affinity: false,
            limits: Vec::new(),
            pod,
        }
    }
}

/// A nominated pod keeps its room only from pods whose priority is no higher.
fn gives_way_to(other: &Pod, pod: &Pod) -> bool {
    other.state == State::Nominated && other.priority() < pod.priority()
}

fn unreserved(snapshot: &Snapshot, pod: &Pod) -> HashMap<HostId, Quantities> {
    let residents = &snapshot.residents;
    let mut kept = HashMap::<HostId, Quantities>::default();
    for &config in residents
        .nominated
        .iter()
        .filter(|&&config| gives_way_to(&residents.pods[config], pod))
    {
        for &node in residents.nodes_of(config) {
            kept.entry(node)
                .or_default()
                .add(&residents.pods[config].request);
        }
    }
    kept
}

impl<'a> Setup<'a> {
    fn add_rules(&mut self, id: GroupId, others_attach: bool) {
        let first = self.rules.len();
        let mut limits = Some(Vec::new());
        for subject in self.subjects(id) {
            let members = self.members(id, &subject);
            let mut rule = self.rule(id, &subject, &members);
            rule.counts_itself = members.groups.contains(&id);
            for &config in &members.configs {
                self.rules_counting
                    .entry(config)
                    .or_default()
                    .push(self.rules.len());
                for &node in self.snapshot.residents.nodes_of(config) {
                    rule.add(node, 1);
                }
            }
            for (newcomer, nodes) in &self.snapshot.newcomers {
                if subject.counts(
                    &self.groups[id].pod,
                    newcomer,
                    &self.snapshot.objects.namespaces,
                ) {
                    nodes.iter().for_each(|&node| rule.add(node, 1));
                }
            }
            for &member in &members.groups {
                self.groups[member].counted_in.push(self.rules.len());
            }
            limits = limits.and_then(|limits| self.with_limit_for(id, &rule, &members, limits));
            self.rules.push(rule);
        }

        let group = &mut self.groups[id];
        let shares_attachments = others_attach && !group.volumes.attachable.is_empty();
        let limits = limits.filter(|_| group.unreserved.is_empty() && !shares_attachments);
        group.rules = first..self.rules.len();
        group.has_affinity = limits.is_none();
        group.limits = limits.unwrap_or_default();
    }

    fn subjects(&self, id: GroupId) -> Vec<Subject> {
        let group = &self.groups[id];
        let pod = &*group.pod;
        let mut subjects = Subject::own(pod);
        subjects.extend(
            group
                .volumes
                .sole_claims
                .iter()
                .cloned()
                .map(Subject::SoleClaim),
        );
        subjects.extend(self.cluster.subject_of_controller(group.workload));

        // Anti-affinity is symmetric, so the terms of other pods make rules for this one.
        let residents = &self.snapshot.residents;
        let mut keys = pod
            .spec
            .repulsions()
            .iter()
            .map(|term| &term.topology_key)
            .collect_vec();
        for token in Token::repelling_any_of(&pod.labels) {
            let of_residents = residents.with(token).map(|config| &residents.pods[config]);
            let of_groups = self
                .index
                .with(token)
                .map(|number| &self.groups[GroupId::new(number)].pod);
            for other in of_residents.chain(of_groups) {
                for term in other.spec.repulsions() {
                    if !keys.contains(&&term.topology_key)
                        && other.selects(term, pod, &self.snapshot.objects.namespaces)
                    {
                        keys.push(&term.topology_key);
                        subjects.push(Subject::Repelling(term.topology_key.clone()));
                    }
                }
            }
        }
        subjects
    }

    fn members(&self, id: GroupId, subject: &Subject) -> Members {
        let pod = &*self.groups[id].pod;
        let residents = &self.snapshot.residents;
        let candidates = |index: &PodIndex| {
            let tokens = subject.tokens(pod, index).into_iter();
            tokens
                .flat_map(|token| index.with(token))
                .sorted_unstable()
                .dedup()
        };
        let counts = |other: &Pod| {
            subject.counts(pod, other, &self.snapshot.objects.namespaces)
                && !gives_way_to(other, pod)
        };
        let configs = candidates(&residents.index).map(ConfigId::new);
        let groups = candidates(&self.index).map(GroupId::new);
        Members {
            configs: configs
                .filter(|&config| counts(&residents.pods[config]))
                .collect(),
            groups: groups
                .filter(|&group| counts(&self.groups[group].pod))
                .collect(),
        }
    }

    fn rule(&mut self, id: GroupId, subject: &Subject, members: &Members) -> Rule<'a> {
        let nodes = &self.snapshot.nodes;
        let one_each = Test::Apart { most: 1 };
        let by_node = |most| Refusal::Limit {
            attribute: "node".into(),
            most,
        };
        let (test, refusal, column) = match subject {
            Subject::Port(port) => (
                one_each,
                Refusal::HostPort {
                    port: port.to_string(),
                },
                nodes.each_alone(),
            ),
            Subject::SoleClaim(claim) => (
                one_each,
                Refusal::Volume {
                    claim: claim.clone(),
                },
                nodes.all_together(),
            ),
            Subject::Attracting(key) => (
                Test::Near,
                Refusal::Affinity {
                    attribute: key.clone(),
                },
                nodes.column(key),
            ),
            Subject::Repelling(key) => (
                one_each,
                Refusal::AntiAffinity {
                    attribute: key.clone(),
                },
                nodes.column(key),
            ),
            &Subject::Limit(ref key, most) => (
                Test::Apart { most },
                Refusal::Limit {
                    attribute: key.clone(),
                    most,
                },
                nodes.column(key),
            ),
            Subject::Daemon { .. } => (one_each, by_node(1), nodes.each_alone()),
            Subject::Predecessor => {
                let mut places = HashMap::default();
                for node in members
                    .configs
                    .iter()
                    .flat_map(|&config| self.snapshot.residents.nodes_of(config))
                {
                    *places.entry(node.index() as u32).or_default() += 1;
                }
                let refusal = Refusal::Volume {
                    claim: "volumeClaimTemplates".into(),
                };
                (Test::InPlace { places }, refusal, nodes.each_alone())
            }
            Subject::Spread(spread) => {
                let SpreadConstraint {
                    max_skew,
                    min_domains,
                    ref topology_key,
                    ..
                } = *spread;
                let test = Test::Spread {
                    max_skew,
                    min_domains: min_domains.unwrap_or(1),
                    domains: self.domains(id, spread),
                };
                (
                    test,
                    Refusal::Spread {
                        attribute: topology_key.clone(),
                        max_skew,
                    },
                    nodes.column(topology_key),
                )
            }
        };
        Rule::new(
            test,
            refusal,
            column,
            self.groups.len() <= MOST_GROUPS_DENSE,
        )
    }

    fn domains(&mut self, id: GroupId, spread: &SpreadConstraint) -> Rc<Domains> {
        let Group { pod, filter, .. } = &self.groups[id];
        let nodes = &self.snapshot.nodes;
        let all_keys = pod
            .spec
            .spreads()
            .map(|other| other.topology_key.clone())
            .collect_vec();
        let columns: Option<Vec<_>> = all_keys.iter().map(|key| nodes.column(key)).collect();
        let key = (
            spread.topology_key.clone(),
            all_keys,
            spread
                .honours_affinity()
                .then(|| Rc::as_ptr(&filter.selection).addr()),
            spread
                .honours_taints()
                .then(|| pod.spec.tolerations.clone()),
        );
        let make = || {
            let (by_affinity, by_taints) = (spread.honours_affinity(), spread.honours_taints());
            let counts = |node| {
                let has_all_keys = columns.as_ref().is_some_and(|all| {
                    all.iter()
                        .all(|column| column.classes[node] < column.lacking())
                });
                has_all_keys
                    && !(by_affinity && filter.selection.failure(node).is_some())
                    && !(by_taints && filter.untolerated(node).is_some())
            };
            let counted: PerHost<bool> = nodes.hosts.all().map(counts).collect();
            let mut sizes = Vec::new();
            if let Some(column) = nodes.column(&spread.topology_key) {
                sizes.resize(column.lacking() as usize, 0);
                for node in counted.ids().filter(|&node| counted[node]) {
                    sizes[column.classes[node] as usize] += 1;
                }
            }
            let values = sizes
                .iter()
                .positions(|&size| size > 0)
                .map(|value| value as u32);
            Rc::new(Domains {
                nodes: counted,
                values: values.collect(),
                sizes,
                counts_cordoned: !by_taints || Taint::cordon().is_tolerated(&pod.spec.tolerations),
            })
        };
        self.domains.entry(key).or_insert_with(make).clone()
    }

    /// The engine has short cuts for a limit on a job's own instances, and for a veto that only a
    /// stop on the same host lifts. `None` if the rule is neither, and so is affinity.
    fn with_limit_for(
        &self,
        id: GroupId,
        rule: &Rule<'a>,
        members: &Members,
        mut limits: Vec<Limit<'a>>,
    ) -> Option<Vec<Limit<'a>>> {
        let Test::Apart { most } = rule.test else {
            return None;
        };
        let Some(column) = rule.column else {
            return Some(limits);
        };
        if !rule.counts_itself {
            return (column.is_unique() && members.groups.is_empty()).then_some(limits);
        }

        let pod = &*self.groups[id].pod;
        let residents = &self.snapshot.residents;
        let kin = self.index.with(Token::workload(&pod.key)).map(GroupId::new);
        let kin = kin.filter(|&other| are_of_one_workload(pod, &self.groups[other].pod));
        let counts_all_its_own = residents
            .configs_of(&pod.key)
            .all(|config| members.configs.binary_search(&config).is_ok());
        let counts_no_other = members
            .configs
            .iter()
            .all(|&config| are_of_one_workload(pod, &residents.pods[config]));
        let is_a_limit = kin.eq(members.groups.iter().copied())
            && counts_all_its_own
            && (counts_no_other || column.is_unique());
        limits.push(Limit {
            name: "",
            column,
            most,
        });
        is_a_limit.then_some(limits)
    }
}
