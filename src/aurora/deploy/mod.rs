//! Whether a deploy completes: its end state has room, and its update never stalls on the way
//! there.

mod curves;
mod stall;

use super::filter::{Fill, Filter, Occupancy};
use super::snapshot::{Free, FreeColumns, Snapshot};
use crate::model::{ConfigId, Fit, HostId, Size, Stall, Task};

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
    /// The agent of each that a what-if has placed. Only a deploy that replaces nothing has any.
    pub placed: &'a [HostId],
}

pub struct DeployCheck {
    /// Beside the running instances.
    pub now: Fill,
    /// With the running instances gone, and what is free then, if the deploy replaces any.
    end: Option<(Fill, FreeColumns)>,
    pub shortfall: u64,
    pub stall: Option<Stall>,
}

impl DeployCheck {
    pub fn new(
        filter: &Filter<'_>,
        supply: Supply<'_>,
        instances: Instances<'_>,
        size: Size,
    ) -> Self {
        let Instances { running, placed } = instances;
        let launches = u64::from(size.launches());
        let occupied: Vec<_> = running
            .iter()
            .map(|task| task.host)
            .chain(placed.iter().copied())
            .collect();
        let now = filter.fill(
            &filter.request.rooms(supply.free),
            Occupancy {
                occupied: &occupied,
                closed: supply.closed,
            },
        );
        if running.is_empty() || !size.replaces() {
            return Self {
                shortfall: launches.saturating_sub(now.guaranteed),
                now,
                end: None,
                stall: None,
            };
        }

        let mut free_in_the_end = supply.free.clone();
        for on_agent in running.chunk_by(|a, b| a.host == b.host) {
            let agent = on_agent[0].host;
            let configs = on_agent.iter().map(|task| task.config);
            free_in_the_end.set(
                agent,
                supply.after_stopping(filter.snapshot, agent, configs),
            );
        }
        let rooms = filter.request.rooms(&free_in_the_end);
        let end = filter.fill(
            &rooms,
            Occupancy {
                occupied: &[],
                closed: supply.closed,
            },
        );
        let shortfall = launches.saturating_sub(end.guaranteed);

        // Where limits nest, stopping an instance never leaves less room than before.
        let has_room_from_the_start = end.nested && now.guaranteed >= launches;
        let stall = if shortfall > 0 || has_room_from_the_start {
            None
        } else {
            stall::find(
                &curves::Update {
                    filter,
                    supply,
                    running,
                    launches: size.launches(),
                },
                &now,
                &rooms,
            )
        };
        Self {
            now,
            end: Some((end, free_in_the_end)),
            shortfall,
            stall,
        }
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
        size: Size,
    ) -> Fit {
        let wanted = size.launches().into();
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
            ..Fit::default()
        }
    }
}
