//! Whether a deploy completes: the end state has room, and the update never stalls on its way there.

mod release;
mod stall;

pub use release::{given_back, given_back_by_agent};
pub use stall::Stall;

use super::placement::{Fill, Placer};
use crate::cluster::{Free, Instance};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    /// The job's size after the deploy, which replaces its running instances.
    Total(u32),
    /// So many more, beside the running ones.
    Add(u32),
}

impl Size {
    pub fn of(job: &crate::job::Job) -> Self {
        job.instances.map_or(Self::Add(1), Self::Total)
    }

    /// How many instances the deploy launches.
    pub fn launches(self) -> u64 {
        let (Self::Total(count) | Self::Add(count)) = self;
        count.into()
    }

    pub fn replaces(self) -> bool {
        matches!(self, Self::Total(_))
    }
}

pub struct Deploy {
    /// Beside the running instances.
    pub now: Fill,
    /// With the running instances gone, if the deploy replaces any.
    end: Option<Fill>,
    pub shortfall: u64,
    pub stall: Option<Stall>,
}

impl Deploy {
    /// `running` must have the instances of each agent side by side.
    pub fn check(placer: &Placer<'_>, free: &Free, running: &[Instance<'_>], size: Size) -> Self {
        let mut rooms = placer.demand.rooms(free);
        let now = placer.fill(&rooms, running);
        if running.is_empty() || !size.replaces() {
            return Self {
                shortfall: size.launches().saturating_sub(now.guaranteed),
                now,
                end: None,
                stall: None,
            };
        }

        for (agent, given) in given_back_by_agent(placer.snapshot, running) {
            rooms[agent] = placer.demand.room(
                agent,
                free.get(agent).plus(given).seen_by(placer.demand.kind()),
            );
        }
        let end = placer.fill(&rooms, &[]);
        let shortfall = size.launches().saturating_sub(end.guaranteed);
        // Where limits nest, stopping an instance never leaves less room than before.
        let room_from_the_start = end.nested && now.guaranteed >= size.launches();
        let stall = if shortfall > 0 || room_from_the_start {
            None
        } else {
            stall::replay(
                &release::Update {
                    placer,
                    free,
                    running,
                    launches: size.launches(),
                },
                &now,
                &rooms,
            )
        };
        Self {
            now,
            end: Some(end),
            shortfall,
            stall,
        }
    }

    pub fn completes(&self) -> bool {
        self.shortfall == 0 && self.stall.is_none()
    }

    /// The state in which the deploy's instances are placed.
    pub fn end(&self) -> &Fill {
        self.end.as_ref().unwrap_or(&self.now)
    }
}
