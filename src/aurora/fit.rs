//! The fast count for one job: a few passes over the snapshot's columns.

use super::deploy::{DeployCheck, Instances, Supply};
use super::filter::{Fill, Filter, Occupancy, ResourceRequest, reach};
use super::job::Job;
use super::preemption::Victims;
use super::resources::{ResourceBag, ResourceType};
use super::snapshot::Snapshot;
use super::{Aurora, hints};
use crate::model::{
    Deadline, Deploy, Diff, Fit, FitOptions, HostId, Placement, Preemption, Scheduler, Task,
    Thousandths,
};

impl Aurora {
    pub(super) fn count(
        &self,
        deploy: &Deploy<'_, Job>,
        options: FitOptions,
        deadline: Deadline<'_>,
    ) -> Fit {
        let job = deploy.job;
        let diff = &self.diff_of(deploy);
        let filter = self.filter(job, deadline);
        let running = self.tasks_of(&job.key);
        let free = self.free();
        let supply = Supply {
            free: &free,
            debt: &|agent| self.debt(agent),
            closed: &[],
        };
        let instances = Instances {
            running: &running,
            placed: &self.unseen_instances(job),
        };

        let mut check = DeployCheck::new(&filter, supply, instances, diff);
        let mut fit = check.to_fit(&filter, &free, running.len(), diff);
        if options.preemption {
            let may_evict = self.outlook.trusts_tasks;
            // Evicting the job's own instances brings a deploy no nearer.
            let victims =
                Victims::new(&filter, supply, |victim| may_evict && victim.key != job.key);
            let preemption = Preemption {
                fits: fits_with_preemption(&filter, supply, &running).max(fit.now.guaranteed),
                is_needed: !check.completes(),
                at_risk: victims.at_risk(check.end()),
            };
            if preemption.is_needed {
                let free = victims.all_evicted();
                let supply = Supply {
                    free: &free,
                    debt: &|agent| victims.debt_after_evictions(agent),
                    closed: &[],
                };
                check = DeployCheck::new(&filter, supply, instances, diff);
                fit = Fit {
                    now: fit.now,
                    spare_hosts: 0,
                    ..check.to_fit(&filter, &free, running.len(), diff)
                };
            }
            fit.preemption = Some(preemption);
        }
        if running.is_empty() {
            fit.largest_instance = largest_instance(&filter, check.end()).map(Into::into);
        }
        if options.placement {
            fit.placement = Some(placement(&self.snapshot, &check, diff));
        }
        fit
    }

    /// Whether the answer is so brief that it is not worth another thread.
    pub fn is_quick(&self, job: &Job, options: FitOptions) -> bool {
        const MOST_CELLS: usize = 100_000;
        const MOST_RUNNING: usize = 200;

        let hosts = self.snapshot.hosts();
        let cells = hosts.len() * (2 + job.constraints.len());
        if options.preemption || options.placement || cells > MOST_CELLS {
            return false;
        }
        let mut limited = Vec::new();
        for constraint in &job.constraints {
            match hosts.attribute(&constraint.name) {
                Some(attribute) if !attribute.is_indexed() => return false,
                Some(attribute) if constraint.is_limit() => limited.push(hosts.column(attribute)),
                _ => {}
            }
        }
        let running = self.snapshot.details.tasks.count_of(&job.key);
        reach(limited) <= 1 && running <= MOST_RUNNING && hints::are_quick(&self.snapshot, job)
    }
}

fn fits_with_preemption(filter: &Filter<'_>, supply: Supply<'_>, running: &[Task]) -> u64 {
    let free = Victims::new(filter, supply, |_| true).all_evicted();
    let occupied: Vec<_> = running.iter().map(|task| task.host).collect();
    let fill = filter.fill(
        &filter.rooms(&free),
        Occupancy {
            occupied: &occupied,
            closed: &[],
        },
    );
    fill.guaranteed
}

/// The first instances of the end state's fill. Any part of a valid placement is valid.
fn placement(snapshot: &Snapshot, check: &DeployCheck, diff: &Diff) -> Vec<Placement> {
    let mut left = diff.starts() - check.shortfall as u32;
    let mut placement = Vec::new();
    for (agent, &placed) in check.end().placed.with_ids() {
        let instances = placed.min(left);
        if instances > 0 {
            placement.push(Placement::on(snapshot.hosts(), agent, instances));
            left -= instances;
        }
    }
    placement
}

/// If no instance fits, the least shrunken one that would, without its executor.
fn largest_instance(filter: &Filter<'_>, fill: &Fill) -> Option<ResourceBag> {
    if fill.at_most > 0 {
        return None;
    }
    let Filter {
        snapshot,
        job,
        request,
        ..
    } = filter;
    let overhead = request.needs.less(job.resources);
    let free_on = |agent| snapshot.agents.free().get(agent).seen_by(request.kind);
    let shrunk_to = |agent| {
        let for_the_task = free_on(agent).less(overhead);
        ResourceBag::from_fn(|resource| job.resources[resource].min(for_the_task[resource]))
    };
    // The product of the shares that are left of each resource.
    let likeness = |agent| {
        let shrunk = shrunk_to(agent);
        let shares = job
            .resources
            .present()
            .map(|(resource, amount)| shrunk[resource] as f64 / amount as f64);
        shares.product::<f64>()
    };
    let could_do = |&agent: &HostId| {
        fill.lacks_only_resources(agent) && overhead.less(free_on(agent)).is_zero()
    };
    let rated = snapshot
        .hosts()
        .all()
        .filter(could_do)
        .map(|agent| (likeness(agent), agent));
    let (_, agent) = rated
        .filter(|&(likeness, _)| likeness > 0.0)
        .max_by(|a, b| a.0.total_cmp(&b.0))?;

    let mut shrunk = shrunk_to(agent);
    let mut smaller = Job {
        resources: shrunk,
        ..Job::clone(job)
    };
    smaller.set_cpus(Thousandths(shrunk[ResourceType::Cpus]).to_f64());
    if ResourceRequest::of(snapshot, &smaller)
        .room(agent, free_on(agent))
        .count()
        == 0
    {
        // It missed by the last thousandth.
        shrunk[ResourceType::Cpus] = shrunk[ResourceType::Cpus].saturating_sub(1);
    }
    Some(shrunk)
}
