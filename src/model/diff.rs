//! What a deploy does to a job's instances, and how far it has got.

use super::{ClaimId, ConfigId, Task};

/// The moves of one deploy: it creates some instances, replaces some, and removes some.
#[derive(Clone, Default)]
pub struct Diff {
    pub creates: u32,
    /// The instances that it stops, the first to go first.
    pub old: Vec<OldInstance>,
    /// So many of `old` get a successor. The others are removed.
    pub replacements: u32,
    /// If not, `old` may stop in any order.
    pub is_ordered: bool,
    /// How many instances it leaves as they are.
    pub untouched: u32,
    /// Those of the untouched that are pending. The job is not whole until they have a place.
    pub left_pending: Vec<(ClaimId, u32)>,
    /// The instances that have a place, and are down all the same.
    pub unreachable: u32,
    /// Of an update that is under way.
    pub moves_done: u32,
}

#[derive(Clone, Copy, Default)]
pub struct OldInstance {
    /// `None` if it has no place, and so frees nothing.
    pub task: Option<Task>,
    /// If it is pending, the claim that it is part of until its turn comes.
    pub claim: Option<ClaimId>,
    /// If it is yet to be created, and then wants room until its turn comes: its config.
    pub copy_of: Option<ConfigId>,
    /// Whether the scheduler keeps its place for its successor.
    pub keeps_place: bool,
}

impl From<Task> for OldInstance {
    fn from(task: Task) -> Self {
        Self {
            task: Some(task),
            ..Self::default()
        }
    }
}

impl Diff {
    /// So many new instances, and nothing stopped.
    pub fn adding(creates: u32) -> Self {
        Self {
            creates,
            ..Self::default()
        }
    }

    /// A deploy that ends with `size` instances, and keeps none of `running`, whose order is
    /// unknown.
    pub fn replacing(running: &[Task], size: u32) -> Self {
        let replacements = size.min(running.len() as u32);
        Self {
            creates: size - replacements,
            old: running.iter().copied().map(OldInstance::from).collect(),
            replacements,
            ..Self::default()
        }
    }

    /// How many instances it starts.
    pub fn starts(&self) -> u32 {
        self.creates + self.replacements
    }

    pub fn is_empty(&self) -> bool {
        self.creates == 0 && self.old.is_empty()
    }

    /// Those of the old instances that have a place.
    pub fn stops(&self) -> impl Iterator<Item = Task> + Clone {
        self.old.iter().filter_map(|old| old.task)
    }
}

/// How far a rolling update has got.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// Old instances that have yet to stop.
    pub to_stop: u32,
    /// New instances that have yet to start.
    pub to_start: u32,
    /// How many of those stops and starts are pairs, in which one instance replaces another.
    pub to_replace: u32,
    /// New instances that have been started, and have no place yet.
    pub pending: u32,
    /// The job's other instances that have no place, or cannot be reached.
    pub old_pending: u32,
    /// All of the job's instances, with a place or without.
    pub size: u32,
    pub moves_done: u32,
    /// Whether the old instance that stops next has a place.
    pub stops_placed_next: bool,
}

/// So many old instances stop, and so many new ones become pending.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub stop: u32,
    pub start: u32,
}

impl Progress {
    pub fn new(diff: &Diff) -> Self {
        let without_place = diff.old.iter().filter(|old| old.task.is_none()).count() as u32;
        let left_pending: u32 = diff.left_pending.iter().map(|&(_, count)| count).sum();
        Self {
            to_stop: diff.old.len() as u32,
            to_start: diff.starts(),
            to_replace: diff.replacements,
            pending: 0,
            old_pending: without_place + left_pending + diff.unreachable,
            size: diff.old.len() as u32 + diff.untouched,
            moves_done: diff.moves_done,
            stops_placed_next: diff.old.first().is_some_and(|old| old.task.is_some()),
        }
    }

    /// `diff` is the one that it was made from.
    pub fn take(&mut self, step: Step, diff: &Diff) {
        let moves_before = self.moves_left();
        let unstopped = &diff.old[diff.old.len() - self.to_stop as usize..];
        let (stopping, later) = unstopped.split_at(step.stop as usize);
        self.old_pending -= stopping.iter().filter(|old| old.task.is_none()).count() as u32;
        self.stops_placed_next = later.first().is_some_and(|old| old.task.is_some());

        self.to_stop -= step.stop;
        self.to_start -= step.start;
        self.to_replace = self.to_replace.min(self.to_start).min(self.to_stop);
        self.pending += step.start;
        self.size = self.size - step.stop + step.start;
        self.moves_done += moves_before - self.moves_left();
    }

    /// A replacement is one move.
    pub fn moves_left(self) -> u32 {
        self.to_stop + self.to_start - self.to_replace
    }

    pub fn has_steps_left(self) -> bool {
        self.moves_left() > 0
    }
}
