//! Launches side by side, a move at a time. It allows only what the scheduler could do.
//!
//! An end state can have room while the way there has none: two updates may each wait for the
//! other's old tasks to stop, or a claim may take the room that an update has just made for itself.
//! Which moves to try is for its callers to say.

use foldhash::{HashMap, HashSet};

use super::launch::{Launch, Origin};
use super::scenario::Scenario;
use crate::model::{
    Checkpoint, GroupId, HostId, OldInstance, Progress, Scheduler, Simulation, Step, Task,
};

/// Launches are known by their numbers.
pub struct Rollout<'r, 'a, S: Scheduler> {
    pub scenario: &'r mut Scenario<'a, S>,
    pub launches: &'r [Launch],
    /// Every placement so far.
    pub moves: Vec<Move>,
    /// Whether any launch has.
    pub has_affinity: bool,
    states: Vec<State>,
    /// For each launch, its old instances in the order in which they stop.
    old: Vec<Vec<OldInstance>>,
    /// What each change of a state replaced, oldest first.
    undo: Vec<(usize, State)>,
    /// How many more tasks a launch may put on a host, where that is less than the room there.
    caps: HashMap<(usize, HostId), u32>,
}

#[derive(Clone, Copy)]
pub struct Move {
    pub launch: usize,
    pub host: HostId,
    pub count: u32,
}

#[derive(Clone, Copy)]
struct State {
    progress: Progress,
    /// How many old instances have gone. It lags behind `progress` while a step is under way.
    stopped: usize,
}

/// A point that a rollout can be rewound to.
#[derive(Clone, Copy)]
pub struct Mark {
    checkpoint: Checkpoint,
    moves: usize,
    changes: usize,
}

impl<'r, 'a, S: Scheduler> Rollout<'r, 'a, S> {
    /// It is for the caller to rewind the simulation in the end.
    pub fn new(scenario: &'r mut Scenario<'a, S>, launches: &'r [Launch]) -> Self {
        let state = |launch: &Launch| {
            let mut progress = Progress::new(&launch.diff);
            if !launch.is_update() {
                let start = progress.to_start;
                progress.take(Step { stop: 0, start }, &launch.diff);
            }
            State {
                progress,
                stopped: 0,
            }
        };
        Self {
            caps: caps_of_earlier_launches(scenario, launches),
            has_affinity: scenario.any_has_affinity(launches),
            scenario,
            launches,
            moves: Vec::new(),
            states: launches.iter().map(state).collect(),
            old: launches
                .iter()
                .map(|launch| launch.diff.old.clone())
                .collect(),
            undo: Vec::new(),
        }
    }

    pub fn all(&self) -> std::ops::Range<usize> {
        0..self.launches.len()
    }

    pub fn simulation(&self) -> &S::Simulation<'a> {
        &self.scenario.simulation
    }

    pub fn group(&self, launch: usize) -> GroupId {
        self.launches[launch].group
    }

    pub fn room(&self, launch: usize, host: HostId) -> u32 {
        let room = self.simulation().room(self.group(launch), host);
        if self.caps.is_empty() {
            return room;
        }
        self.caps
            .get(&(launch, host))
            .map_or(room, |&cap| room.min(cap))
    }

    /// Whether more than the scheduler's rules may limit a launch's room.
    pub fn is_capped(&self, launch: usize) -> bool {
        !self.caps.is_empty() && self.launches[launch].origin == Origin::OutOfTurn
    }

    pub fn are_of_one_job(&self, launch: usize, other: usize) -> bool {
        let job = |launch| self.simulation().job_of(self.group(launch));
        job(launch) == job(other)
    }

    pub fn progress(&self, launch: usize) -> Progress {
        self.states[launch].progress
    }

    /// How many of its tasks may be placed now.
    pub fn pending(&self, launch: usize) -> u32 {
        self.progress(launch)
            .pending
            .saturating_sub(self.expired(launch))
    }

    /// How many of its tasks may be placed, now or later.
    pub fn unplaced(&self, launch: usize) -> u32 {
        self.pending(launch) + self.progress(launch).to_start
    }

    fn expired(&self, launch: usize) -> u32 {
        let Some(expiry) = &self.launches[launch].expiry else {
            return 0;
        };
        let stopped = self.states[expiry.update].stopped as u32;
        expiry.turns.partition_point(|&turn| turn < stopped) as u32
    }

    /// Whether an old instance was given a place that it should have given up by now. Such a
    /// rollout could not happen.
    pub fn has_overstayed(&self) -> bool {
        self.all()
            .any(|launch| self.expired(launch) > self.progress(launch).pending)
    }

    pub fn has_steps_left(&self, launch: usize) -> bool {
        self.progress(launch).has_steps_left()
    }

    /// Whether the question needs a launch to finish, and it has not.
    pub fn is_unfinished(&self, launch: usize) -> bool {
        let has_work = self.has_steps_left(launch) || self.pending(launch) > 0;
        has_work && self.launches[launch].is_required()
    }

    /// Its old instances that have yet to stop.
    pub fn unstopped(&self, launch: usize) -> &[OldInstance] {
        &self.old[launch][self.states[launch].stopped..]
    }

    /// Those that have.
    pub fn stopped(&self, launch: usize) -> &[OldInstance] {
        &self.old[launch][..self.states[launch].stopped]
    }

    pub fn place(&mut self, launch: usize, host: HostId, count: u32) {
        self.scenario
            .simulation
            .place(self.group(launch), host, count);
        self.change(launch).progress.pending -= count;
        if let Some(cap) = self.caps.get_mut(&(launch, host)) {
            *cap -= count;
        }
        self.moves.push(Move {
            launch,
            host,
            count,
        });
    }

    pub fn next_step(&self, launch: usize) -> Option<Step> {
        let job = self.scenario.jobs[self.group(launch)];
        let progress = Some(self.progress(launch)).filter(|progress| progress.has_steps_left())?;
        self.scenario.scheduler.next_step(job, progress)
    }

    /// Begins the next step, if the scheduler allows one. Its stops are then owed.
    pub fn begin_step(&mut self, launch: usize) -> bool {
        let Some(step) = self.next_step(launch) else {
            return false;
        };
        let diff = &self.launches[launch].diff;
        self.change(launch).progress.take(step, diff);
        true
    }

    pub fn owes_a_stop(&self, launch: usize) -> bool {
        self.unstopped(launch).len() > self.progress(launch).to_stop as usize
    }

    /// Stops the next old instance, and returns its host if it had one.
    pub fn stop_next(&mut self, launch: usize) -> Option<HostId> {
        let old = self.unstopped(launch)[0];
        self.change(launch).stopped += 1;
        let task = old.task?;
        self.scenario.simulation.stop(task);
        if old.keeps_place && self.pending(launch) > 0 && self.room(launch, task.host) > 0 {
            self.place(launch, task.host, 1);
        }
        Some(task.host)
    }

    /// For a launch whose order is unknown: makes this the old instance that stops next.
    pub fn choose_next_stop(&mut self, launch: usize, task: Option<Task>) {
        let unstopped = &mut self.old[launch][self.states[launch].stopped..];
        if let Some(position) = unstopped.iter().position(|old| old.task == task) {
            unstopped.swap(0, position);
        }
    }

    /// Gives each launch whose order is unknown a random one.
    pub fn shuffle_stops(&mut self, random: &mut fastrand::Rng) {
        for launch in self
            .all()
            .filter(|&launch| !self.launches[launch].diff.is_ordered)
        {
            random.shuffle(&mut self.old[launch][self.states[launch].stopped..]);
        }
    }

    fn change(&mut self, launch: usize) -> &mut State {
        self.undo.push((launch, self.states[launch]));
        &mut self.states[launch]
    }

    pub fn mark(&self) -> Mark {
        Mark {
            checkpoint: self.simulation().checkpoint(),
            moves: self.moves.len(),
            changes: self.undo.len(),
        }
    }

    pub fn moves_since(&self, mark: Mark) -> &[Move] {
        &self.moves[mark.moves..]
    }

    pub fn rewind(&mut self, mark: Mark) {
        self.scenario.simulation.rewind(mark.checkpoint);
        for step in self.moves.drain(mark.moves..) {
            if let Some(cap) = self.caps.get_mut(&(step.launch, step.host)) {
                *cap += step.count;
            }
        }
        for (launch, state) in self.undo.drain(mark.changes..).rev() {
            self.states[launch] = state;
        }
    }
}

/// A deploy that has finished before another begins cannot have used the room that the other frees.
fn caps_of_earlier_launches<S: Scheduler>(
    scenario: &Scenario<'_, S>,
    launches: &[Launch],
) -> HashMap<(usize, HostId), u32> {
    let is_earlier = |(_, launch): &(usize, &Launch)| {
        launch.origin == Origin::OutOfTurn && launch.diff.starts() > 0
    };
    let freed_by = |is_deploy: bool| -> HashSet<HostId> {
        let chosen = launches
            .iter()
            .filter(|launch| (launch.origin == Origin::Deploy) == is_deploy);
        chosen
            .flat_map(|launch| launch.diff.stops())
            .map(|task| task.host)
            .collect()
    };
    let mut caps = HashMap::default();
    if !launches
        .iter()
        .enumerate()
        .any(|launch| is_earlier(&launch))
    {
        return caps;
    }
    for &host in freed_by(true).difference(&freed_by(false)) {
        for (number, launch) in launches.iter().enumerate().filter(is_earlier) {
            caps.insert(
                (number, host),
                scenario.simulation.potential(launch.group, host),
            );
        }
    }
    caps
}
