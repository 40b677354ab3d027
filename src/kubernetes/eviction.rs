//! What the eviction API lets a drain do: the disruption controller's sums, and who is subject to
//! them.

use foldhash::HashMap;
use itertools::Itertools;

use super::objects::{DisruptionBudget, Portion};
use super::pod::{Health, Pod, State, Token};
use super::workload::WorkloadKind;
use super::{Kind, Kubernetes};
use crate::model::{
    Allowance, ConfigId, EvictionBudget, EvictionBudgets, JobKey, LeastUp, Sla, Standing,
    Uncertainty,
};

/// One PodDisruptionBudget, as its controller sees it.
struct Census {
    /// Ready pods beyond those that it wants. `None` if it lacks some, or cannot be worked out.
    spare: Option<u32>,
    starting: u32,
    healthy: u32,
    /// `None` if it allows nothing, however many pods are Ready.
    desired: Option<u32>,
}

impl Kubernetes {
    pub(super) fn budgets(&self) -> &EvictionBudgets {
        self.snapshot.budgets.get_or_init(|| self.count_budgets())
    }

    fn count_budgets(&self) -> EvictionBudgets {
        let pods = &self.snapshot.residents.pods;
        let is_failing = self.snapshot.is_failing(Kind::PodDisruptionBudget);
        let mut budgets = EvictionBudgets {
            doubt: is_failing.then_some(Uncertainty::Missing(Kind::PodDisruptionBudget.resource())),
            ..EvictionBudgets::default()
        };
        let mut first_cover = HashMap::<ConfigId, usize>::default();
        let mut overlaps = Vec::new();
        for object in self.snapshot.objects.budgets.iter() {
            let number = budgets.each.len();
            let covered = self.covered_by(object);
            let census = self.census(object, &covered);
            for config in covered
                .into_iter()
                .filter(|&config| has_started(&pods[config]))
            {
                let first = *first_cover.entry(config).or_insert(number);
                if first != number {
                    overlaps.push((config, first, number));
                } else if !census.lets_go(&pods[config], object) {
                    budgets.of_config.insert(config, number);
                }
            }
            budgets.each.push(census.budget(object));
        }
        // The API refuses every eviction of a pod that has two budgets.
        for (config, first, second) in overlaps {
            let [first, second] = [first, second].map(|number| &budgets.each[number].name);
            let name = format!("the overlap of {first} and {second}");
            budgets.of_config.insert(config, budgets.each.len());
            budgets.each.push(EvictionBudget {
                name,
                spare: 0,
                spare_once_up: 0,
                is_relative: false,
            });
        }
        budgets
    }

    /// With no selector it covers no pod, and with an empty one its whole namespace.
    fn covered_by(&self, budget: &DisruptionBudget) -> Vec<ConfigId> {
        let residents = &self.snapshot.residents;
        let namespace = &budget.metadata.namespace;
        let Some(selector) = &budget.spec.selector else {
            return Vec::new();
        };
        let mut tokens = residents.index.narrowest(Some(selector));
        if tokens == [Token::ANY] {
            tokens = vec![Token::namespace(namespace)];
        }
        let is_covered = |&config: &ConfigId| {
            let pod = &residents.pods[config];
            pod.namespace() == namespace && selector.matches(&pod.labels)
        };
        let candidates = tokens.into_iter().flat_map(|token| residents.with(token));
        candidates
            .sorted_unstable()
            .dedup()
            .filter(is_covered)
            .collect()
    }

    fn census(&self, budget: &DisruptionBudget, covered: &[ConfigId]) -> Census {
        let residents = &self.snapshot.residents;
        let count = |health| {
            let wanted = covered.iter().filter(|&&config| {
                let pod = &residents.pods[config];
                pod.state == State::Active && pod.health == health
            });
            wanted
                .map(|&config| residents.nodes_of(config).len() as u32)
                .sum::<u32>()
        };
        let desired = match (budget.spec.max_unavailable, budget.spec.min_available) {
            (Some(most), _) => self
                .expected(covered)
                .map(|all| all.saturating_sub(most.rounded_up(all))),
            (None, Some(Portion::Count(least))) => Some(least),
            (None, Some(share)) => self.expected(covered).map(|all| share.rounded_up(all)),
            (None, None) => None,
        };
        let healthy = count(Health::Ready);
        Census {
            spare: desired.and_then(|desired| healthy.checked_sub(desired)),
            starting: count(Health::Starting),
            healthy,
            desired,
        }
    }

    /// The sum of the `replicas` of the pods' owners. `None` if one has no such thing, or there is no
    /// owner.
    fn expected(&self, covered: &[ConfigId]) -> Option<u32> {
        let pods = covered
            .iter()
            .map(|&config| &self.snapshot.residents.pods[config]);
        let owned = pods.filter(|pod| pod.kind() != Some(WorkloadKind::Pod));
        let replicas = |key: &JobKey| match WorkloadKind::named(&key.environment) {
            Some(kind) if !kind.has_replicas() => None,
            _ => {
                let stated = self
                    .controller_of(key)
                    .and_then(|controller| controller.spec.replicas);
                Some(stated.unwrap_or_else(|| self.running(key) as u32 + self.pending(key)))
            }
        };
        let mut each = owned.map(|pod| &pod.key).unique().map(replicas);
        let sum = each.try_fold(0_u32, |sum, replicas| Some(sum.saturating_add(replicas?)));
        sum.filter(|&sum| sum > 0)
    }

    /// A plan's own `sla` is for the workloads that no budget selects.
    pub(super) fn standing_of(&self, key: &JobKey, default: Option<Sla>) -> Standing {
        let residents = &self.snapshot.residents;
        let configs = residents.configs_of(key);
        let unready = configs
            .clone()
            .filter(|&config| residents.pods[config].health != Health::Ready);
        let unready = unready
            .flat_map(|config| residents.nodes_of(config))
            .copied()
            .sorted()
            .collect_vec();
        let pending = self.pending(key);
        let has_a_budget = || {
            configs
                .clone()
                .any(|config| self.budgets().of_config.contains_key(&config))
        };
        let allowance = |sla: Sla| {
            let placed = self.running(key) as u32;
            let all = placed + pending;
            let least_up = match sla.least_up {
                LeastUp::Count(count) => count,
                LeastUp::Percentage(percent) => (f64::from(all) * percent / 100.0).ceil() as u32,
            };
            // One that allowed no stop at all would never let a drain end.
            let least_up = least_up.min(all.saturating_sub(1));
            Allowance {
                spare: (placed - unready.len() as u32).checked_sub(least_up),
                spare_once_up: placed.saturating_sub(least_up),
                young: unready.clone(),
            }
        };
        Standing {
            allowances: default
                .filter(|_| !has_a_budget())
                .map(allowance)
                .into_iter()
                .collect(),
            pending,
            starting: unready,
            doubt: None,
        }
    }
}

/// Any other pod is evicted with no look at a budget.
fn has_started(pod: &Pod) -> bool {
    pod.state == State::Active && pod.health != Health::Starting
}

impl Census {
    /// Whether a pod may go without spending any of the budget.
    fn lets_go(&self, pod: &Pod, budget: &DisruptionBudget) -> bool {
        let status = &budget.status;
        let is_met = self.spare.is_some()
            && self.desired > Some(0)
            && status.current_healthy >= status.desired_healthy;
        pod.health == Health::Unready
            && (is_met || budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow")
    }

    fn budget(&self, object: &DisruptionBudget) -> EvictionBudget {
        let metadata = &object.metadata;
        // The API goes by the status, which also knows the size of a custom controller.
        let is_from_a_cluster = metadata.generation.max(object.status.observed_generation) > 0;
        let stated = if is_from_a_cluster {
            object.status.disruptions_allowed
        } else {
            u32::MAX
        };
        let spare = self.spare.unwrap_or(0).min(stated);
        let once_up = self.desired.map_or(0, |desired| {
            (self.healthy + self.starting).saturating_sub(desired)
        });
        EvictionBudget {
            name: format!(
                "the PodDisruptionBudget {}/{}",
                metadata.namespace, metadata.name
            ),
            spare,
            spare_once_up: once_up.min(spare + self.starting),
            is_relative: matches!(object.spec.max_unavailable, Some(Portion::Count(_))),
        }
    }
}
