//! The count for a deploy that may evict pods of a lower priority (`DefaultPreemption`).

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;

use super::ClusterSimulation;
use super::books::Who;
use crate::kubernetes::pod::State;
use crate::model::{AtRisk, Diff, Fit, FitOptions, GroupId, Preemption, Simulation, Task};

impl ClusterSimulation<'_> {
    /// [`Simulation::fit`], with what the options add.
    pub fn fit_with(&self, id: GroupId, diff: &Diff, options: FitOptions) -> Fit {
        let placed = |mut fit: Fit| {
            let wanted = u64::from(diff.starts()) - fit.shortfall;
            fit.placement = options.placement.then(|| self.placement(id, diff, wanted));
            fit
        };
        let mut fit = placed(self.fit(id, diff));
        if fit.end.at_most == 0 && fit.running == 0 {
            fit.largest_instance = self.largest_instance(id);
        }
        if !options.preemption {
            return fit;
        }

        let victims = self.victims(id);
        let rooms_before = self.potentials(id);
        self.trying(|| {
            for task in &victims {
                self.record(Who::Victim(task.config), task.host, -1);
            }
            let evicting = self.check_deploy(id, diff, &victims);
            let rooms = self.potentials(id);
            let makes_room = |task: &&Task| {
                let node = task.host.index();
                rooms[node] > rooms_before[node]
                    || (rooms[node] > 0 && !self.rules_that_count(task.config).is_empty())
            };
            let surely_fails =
                fit.shortfall > 0 || fit.stall.as_ref().is_some_and(|stall| !stall.is_suspected);
            let preemption = Preemption {
                fits: evicting.now.guaranteed.max(fit.now.guaranteed),
                is_needed: surely_fails,
                at_risk: self.by_workload(victims.iter().filter(makes_room)),
            };
            if preemption.is_needed && evicting.end.guaranteed >= fit.end.guaranteed {
                fit = Fit {
                    now: fit.now.clone(),
                    spare_hosts: 0,
                    ..placed(evicting)
                };
            }
            fit.preemption = Some(preemption);
        });
        fit
    }

    /// To evict a workload's own pods would bring its deploy no nearer.
    fn victims(&self, id: GroupId) -> Vec<Task> {
        let pod = &self.groups[id].pod;
        let residents = &self.cluster.snapshot.residents;
        let weaker = residents.pods.with_ids().filter(|(_, other)| {
            pod.may_evict(other) && other.key != pod.key && other.state != State::Nominated
        });
        weaker
            .flat_map(|(config, _)| residents.tasks_of(config))
            .collect()
    }

    fn by_workload<'t>(&self, victims: impl Iterator<Item = &'t Task>) -> Vec<AtRisk> {
        let mut counts = BTreeMap::new();
        for (tasks, config) in victims.map(|task| task.config).dedup_with_count() {
            *counts
                .entry(&self.cluster.snapshot.residents.pods[config].key)
                .or_default() += tasks as u64;
        }
        let at_risk = counts.into_iter().map(|(key, tasks)| AtRisk {
            job: key.to_string(),
            tasks,
        });
        at_risk.sorted_by_key(|job| Reverse(job.tasks)).collect()
    }
}
