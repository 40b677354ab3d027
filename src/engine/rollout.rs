//! Runs launches side by side, a task at a time.
//!
//! An end state can have room while the way there has none: two updates may each wait for the
//! other's old tasks to stop, or one may take the room that another has just made for itself.

use fastrand::Rng;
use itertools::Itertools;

use super::scenario::{Launch, Scenario};
use crate::model::{GroupId, HostId, JobSpec, Progress, Result, Scheduler, Simulation, Step, Task};

/// A run costs about one of these for each host, and ten for each task. Small plans are run most
/// often.
const BUDGET: usize = 200_000;
const FEWEST_RUNS: usize = 2;
const MOST_RUNS: usize = 200;
/// A task is offered so many random hosts before those on which something has stopped.
const RANDOM_HOSTS_FIRST: usize = 64;

/// The groups that are left waiting in the first run that gets stuck. The simulation is left as it
/// was.
pub fn rollout<S: Scheduler>(
    scenario: &mut Scenario<'_, S>,
    launches: &[Launch],
) -> Result<Vec<GroupId>> {
    // For one update alone, the scheduler's own count has covered every order.
    let has_update = launches.iter().any(|launch| !launch.replaces.is_empty());
    if launches.len() < 2 || !has_update {
        return Ok(Vec::new());
    }
    let tasks_of = |launch: &Launch| launch.replaces.len().max(launch.size.launches() as usize);
    let tasks: usize = launches.iter().map(tasks_of).sum();
    let hosts: Vec<_> = scenario.scheduler.hosts().all().collect();
    let runs = (BUDGET / (hosts.len() + 10 * tasks)).clamp(FEWEST_RUNS, MOST_RUNS);

    let before = scenario.simulation.checkpoint();
    let mut run = Run {
        scenario,
        hosts,
        random: Rng::with_seed(0),
        stops: Vec::new(),
    };
    for number in 0..runs {
        let stuck = run.until_still(launches, number)?;
        run.scenario.simulation.rewind(before);
        if !stuck.is_empty() {
            return Ok(stuck);
        }
    }
    Ok(Vec::new())
}

struct Run<'r, 'a, S: Scheduler> {
    scenario: &'r mut Scenario<'a, S>,
    /// In this run's random order.
    hosts: Vec<HostId>,
    random: Rng,
    /// The host of each stop so far.
    stops: Vec<HostId>,
}

/// One launch on its way.
struct Update {
    group: GroupId,
    progress: Progress,
    /// The tasks that have yet to stop, the next one last.
    old: Vec<Task>,
    /// Every host has refused it. Without affinity, only a stop can change that.
    is_refused_everywhere: bool,
    /// How many of the run's stops it has tried the host of.
    stops_seen: usize,
}

impl Update {
    fn new(launch: &Launch, random: &mut Rng) -> Self {
        let mut old = launch.replaces.clone();
        random.shuffle(&mut old);
        let mut progress = Progress::new(old.len() as u32, launch.size.launches());
        if old.is_empty() {
            // What replaces nothing is no update, and starts whole.
            progress.take(Step {
                stop: 0,
                start: progress.to_start,
            });
        }
        Self {
            group: launch.group,
            progress,
            old,
            is_refused_everywhere: false,
            stops_seen: 0,
        }
    }

    fn is_done(&self) -> bool {
        !self.progress.has_steps_left() && self.progress.pending == 0
    }
}

impl<S: Scheduler> Run<'_, '_, S> {
    /// Gives the updates turns until none can go on, and returns those that are not done.
    fn until_still(&mut self, launches: &[Launch], number: usize) -> Result<Vec<GroupId>> {
        self.random.shuffle(&mut self.hosts);
        self.stops.clear();
        let mut updates: Vec<_> = launches
            .iter()
            .map(|launch| Update::new(launch, &mut self.random))
            .collect();
        loop {
            self.scenario.deadline.check()?;
            self.random.shuffle(&mut updates);
            let mut has_moved = false;
            for update in &mut updates {
                for step in 0..self.length_of_turn(number) {
                    if step % 64 == 63 {
                        self.scenario.deadline.check()?;
                    }
                    if !self.advance(update) {
                        break;
                    }
                    has_moved = true;
                }
            }
            updates.retain(|update| !update.is_done());
            if !has_moved {
                return Ok(updates.iter().map(|update| update.group).sorted().collect());
            }
        }
    }

    /// In the first run the updates keep pace, in the second each goes as far as it can, and then
    /// it varies.
    fn length_of_turn(&mut self, run: usize) -> usize {
        match run {
            0 => 1,
            1 => usize::MAX,
            _ => self.random.usize(1..=2 << (run % 4)),
        }
    }

    /// Takes the step that the scheduler allows or, failing that, places one task. Returns whether
    /// it could.
    fn advance(&mut self, update: &mut Update) -> bool {
        let job = self.scenario.jobs[update.group];
        if let Some(step) = job.next_step(update.progress) {
            update.progress.take(step);
            for task in update.old.drain(update.progress.to_stop as usize..) {
                self.scenario.simulation.stop(task);
                self.stops.push(task.host);
                // Its own limits may have opened on other hosts too.
                update.is_refused_everywhere = false;
            }
            return true;
        }
        if update.progress.pending == 0 {
            return false;
        }
        let Some(host) = self.find_host(update) else {
            return false;
        };
        self.scenario.simulation.place(update.group, host, 1);
        update.progress.pending -= 1;
        true
    }

    fn find_host(&mut self, update: &mut Update) -> Option<HostId> {
        let simulation = &self.scenario.simulation;
        let group = update.group;
        let has_room = |&host: &HostId| simulation.room(group, host) > 0;

        let may_skip_search =
            update.is_refused_everywhere && !self.scenario.scheduler.has_affinity();
        let hosts = if may_skip_search {
            &[]
        } else {
            simulation.candidates(group).unwrap_or(&self.hosts)
        };
        let (before, after) = hosts.split_at(self.random.usize(..=hosts.len()));
        let mut search = after.iter().chain(before).copied();
        if let Some(host) = search.by_ref().take(RANDOM_HOSTS_FIRST).find(has_room) {
            return Some(host);
        }
        while let Some(host) = self.stops.get(update.stops_seen) {
            // A host that takes one stays unseen, since it may take another.
            if has_room(host) {
                return Some(*host);
            }
            update.stops_seen += 1;
        }
        let found = search.find(has_room);
        update.is_refused_everywhere = found.is_none();
        found
    }
}
