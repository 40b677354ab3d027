//! Whether a deploy completes: its end state has room, and its update never stalls on the way
//! there.

mod curves;
mod ordered;
mod stall;

use itertools::Itertools;

use super::filter::{Fill, Filter, Occupancy};
use super::snapshot::{Free, FreeColumns, Snapshot};
use crate::model::{ConfigId, Diff, Fit, HostId, Stall, Task};

/// The room that a deploy draws on.
#[derive(Clone, Copy)]
pub struct Supply<'a> {
    pub free: &'a FreeColumns,
    /// Of the room that an agent's tasks hold, how much does not come free when they stop: it is in
    /// the offer already, or has been given to others.
    pub debt: &'a dyn Fn(HostId) -> Free,
    /// The agents that a what-if has drained.
    pub closed: &'a [HostId],
}

impl Supply<'_> {
    /// What is free on an agent once these of its tasks have stopped.
    pub fn after_stopping(
        &self,
        snapshot: &Snapshot,
        agent: HostId,
        tasks: impl Iterator<Item = ConfigId>,
    ) -> Free {
        let held = tasks
            .map(|config| snapshot.held_by(config))
            .fold(Free::default(), Free::plus);
        self.free.get(agent).plus(held.less((self.debt)(agent)))
    }
}

/// A job's instances before its deploy.
#[derive(Clone, Copy)]
pub struct Instances<'a> {
    /// In order of agent.
    pub running: &'a [Task],
    /// The agent of each other one that counts against the job's limits: a what-if has placed it,
    /// or it may have launched unseen.
    pub placed: &'a [HostId],
}

pub struct DeployCheck {
    /// Beside the running instances.
    pub now: Fill,
    /// With the running instances gone, and what is free then, if the deploy replaces any.
    end: Option<(Fill, FreeColumns)>,
    pub shortfall: u64,
    pub stall: Option<Stall>,
    is_exact: bool,
    pub spare_hosts: u64,
}

impl DeployCheck {
    pub fn new(
        filter: &Filter<'_>,
        supply: Supply<'_>,
        instances: Instances<'_>,
        diff: &Diff,
    ) -> Self {
        let hosts_of = |tasks: &[Task]| {
            let running = tasks.iter().map(|task| task.host);
            running
                .chain(instances.placed.iter().copied())
                .collect_vec()
        };
        let starts = u64::from(diff.starts());
        let occupied = hosts_of(instances.running);
        let rooms = filter.rooms(supply.free);
        let now = filter.fill(
            &rooms,
            Occupancy {
                occupied: &occupied,
                closed: supply.closed,
            },
        );

        let beside_the_last = (occupied.len() as u64 + starts).saturating_sub(1);
        let shut: u64 = filter
            .limits
            .iter()
            .map(|limit| limit.hosts_shut_by(beside_the_last))
            .sum();
        let mut check = Self {
            shortfall: starts.saturating_sub(now.guaranteed),
            is_exact: now.nested || now.at_most < starts,
            spare_hosts: now
                .open
                .count()
                .saturating_sub(shut + starts.saturating_sub(1)),
            now,
            end: None,
            stall: None,
        };
        if diff.old.is_empty() {
            return check;
        }

        let leaving = diff.stops().sorted_unstable().collect_vec();
        let staying = hosts_of(&Task::all_but(instances.running, diff.stops()));
        let mut free_in_the_end = supply.free.clone();
        for on_agent in leaving.chunk_by(|a, b| a.host == b.host) {
            let agent = on_agent[0].host;
            let configs = on_agent.iter().map(|task| task.config);
            free_in_the_end.set(
                agent,
                supply.after_stopping(filter.snapshot, agent, configs),
            );
        }
        let rooms = filter.rooms(&free_in_the_end);
        let end = filter.fill(
            &rooms,
            Occupancy {
                occupied: &staying,
                closed: supply.closed,
            },
        );
        check.shortfall = starts.saturating_sub(end.guaranteed);
        check.is_exact = end.nested || end.at_most < starts;

        // Where limits nest, stopping an instance never leaves less room than before.
        let has_room_from_the_start =
            end.nested && check.now.guaranteed >= starts && !filter.job.is_sla_aware;
        if check.shortfall == 0 && !has_room_from_the_start {
            let update = curves::Update {
                filter,
                supply,
                diff,
                leaving: &leaving,
                staying: &staying,
            };
            (check.stall, check.is_exact) = stall::find(&update, &check.now, &rooms);
        }
        check.end = Some((end, free_in_the_end));
        check
    }

    pub fn completes(&self) -> bool {
        self.shortfall == 0 && self.stall.is_none()
    }

    /// The state in which the deploy's instances are placed.
    pub fn end(&self) -> &Fill {
        self.end.as_ref().map_or(&self.now, |(end, _)| end)
    }

    /// What was found, with the reasons. `free` is that of the supply that was checked.
    pub fn to_fit(
        &self,
        filter: &Filter<'_>,
        free: &FreeColumns,
        running: usize,
        diff: &Diff,
    ) -> Fit {
        let wanted = diff.starts().into();
        let now = filter.capacity(&self.now, free, wanted);
        let end = match &self.end {
            Some((fill, free)) => filter.capacity(fill, free, wanted),
            None => now.clone(),
        };
        Fit {
            running: running as u64,
            needs: filter.request.needs.into(),
            now,
            end,
            shortfall: self.shortfall,
            stall: self.stall.clone(),
            is_exact: self.is_exact,
            spare_hosts: self.spare_hosts,
            open_hosts: self.now.open.clone(),
            ..Fit::default()
        }
    }
}
