//! The complete search: every order, with those that cannot differ folded together.
//!
//! Without affinity, two things keep it small. A stop only ever adds room, so each is made as soon
//! as it is allowed. And a task whose placement lets no update go on may as well be placed last. So
//! the search walks only through what updates can do, and at each point asks whether the other
//! tasks could now [block](super::blocking) them.

use foldhash::HashSet;
use itertools::Itertools;

use super::blocking::can_block;
use super::{Bound, Proof};
use crate::engine::rollout::Rollout;
use crate::model::{HostId, Result, Scheduler, Simulation, Task};

/// Beyond these there is no hope of finishing. They also limit how deep the calls go.
const MOST_HOSTS: usize = 400;
const MOST_TASKS: u32 = 400;
/// For each host, the tasks that are placed last are in one of at most so many states.
const MOST_COMBINATIONS: f64 = 1e6;
const MOST_TASKS_FOR_ALL_STEPS: u32 = 16;
const STEPS_FOR_MANY_TASKS: u64 = 200_000;
/// What a try of the bound costs, for each host.
const STEPS_OF_THE_BOUND: u64 = 20;

/// Why a walk ends early.
pub(super) enum End {
    Stuck,
    OutOfSteps,
}

pub(super) type Walk = std::result::Result<(), End>;

pub(super) fn spend(steps_left: &mut u64, steps: usize) -> Walk {
    *steps_left = steps_left.saturating_sub(steps as u64);
    if *steps_left == 0 {
        return Err(End::OutOfSteps);
    }
    Ok(())
}

/// `None` if the steps do not suffice. Unless it is stuck, the rollout is left as it was.
pub(super) fn every_order<S: Scheduler>(
    rollout: &mut Rollout<'_, '_, S>,
    steps_left: &mut u64,
) -> Result<Option<Proof>> {
    let Some(hosts) = hosts_if_few(rollout) else {
        return Ok(None);
    };
    // With many tasks, a search that does not end soon is not going to.
    let tasks: u32 = rollout.all().map(|launch| rollout.unplaced(launch)).sum();
    if tasks > MOST_TASKS_FOR_ALL_STEPS {
        *steps_left = (*steps_left).min(STEPS_FOR_MANY_TASKS);
    }
    let start = rollout.mark();
    let mut search = Search {
        rollout,
        hosts,
        seen: HashSet::default(),
        steps_left,
    };
    let proof = match search.walk() {
        Err(End::Stuck) => return Ok(Some(Proof::Stuck)),
        Err(End::OutOfSteps) => None,
        Ok(()) => Some(Proof::Complete),
    };
    rollout.rewind(start);
    rollout.scenario.deadline.check()?;
    Ok(proof)
}

/// Whether there are few enough tasks to try.
pub(super) fn is_within_reach<S: Scheduler>(rollout: &Rollout<'_, '_, S>) -> bool {
    let mut tasks = 0;
    let mut combinations = 1.0;
    for launch in rollout.all() {
        tasks += rollout.unplaced(launch) + rollout.progress(launch).to_stop;
        combinations *= f64::from(rollout.pending(launch) + 1);
        if tasks > MOST_TASKS || rollout.simulation().unlocated(rollout.group(launch)) > 0 {
            return false;
        }
    }
    combinations <= MOST_COMBINATIONS
}

/// The hosts that matter, unless they are too many.
fn hosts_if_few<S: Scheduler>(rollout: &mut Rollout<'_, '_, S>) -> Option<Vec<HostId>> {
    let before = rollout.mark();
    rollout.scenario.stop_replaced(rollout.launches);
    let has_affinity = rollout.has_affinity;
    let has_limits = |launch| {
        !rollout
            .simulation()
            .limits(rollout.group(launch))
            .is_empty()
    };
    let is_kin = |launch| {
        let is_held_back = |own| rollout.is_unfinished(own) && has_limits(own);
        rollout
            .all()
            .any(|own| is_held_back(own) && rollout.are_of_one_job(launch, own))
    };
    // Where any other launch goes matters only if one of these could go there too.
    let matters = |&launch: &usize| {
        has_affinity
            || rollout.is_unfinished(launch)
            || rollout.has_steps_left(launch)
            || is_kin(launch)
    };
    let groups: Vec<_> = rollout
        .all()
        .filter(matters)
        .map(|launch| rollout.group(launch))
        .collect();
    let is_usable = |&host: &HostId| {
        groups
            .iter()
            .any(|&group| rollout.simulation().potential(group, host) > 0)
    };
    let usable = rollout.scenario.scheduler.hosts().all().filter(is_usable);
    let hosts: Vec<_> = usable.take(MOST_HOSTS + 1).collect();
    rollout.rewind(before);
    (hosts.len() <= MOST_HOSTS).then_some(hosts)
}

struct Search<'s, 'r, 'a, S: Scheduler> {
    rollout: &'s mut Rollout<'r, 'a, S>,
    hosts: Vec<HostId>,
    seen: HashSet<State>,
    steps_left: &'s mut u64,
}

/// All that the rest of a rollout depends on, whatever the order in which it came about.
#[derive(PartialEq, Eq, Hash)]
struct State {
    placed: Vec<(usize, HostId)>,
    stopped: Vec<Option<Task>>,
    moves_left: Vec<u32>,
}

impl<S: Scheduler> Search<'_, '_, '_, S> {
    /// Covers every way on from here. It may leave steps taken, for the caller to rewind.
    fn walk(&mut self) -> Walk {
        let has_affinity = self.rollout.has_affinity;
        for launch in self.rollout.all() {
            while self.rollout.owes_a_stop(launch)
                || (!has_affinity && self.rollout.begin_step(launch))
            {
                if !self.rollout.owes_a_stop(launch) {
                    continue;
                }
                if !self.rollout.launches[launch].diff.is_ordered {
                    return self.walk_each_stop(launch);
                }
                self.rollout.stop_next(launch);
            }
        }
        if !self.is_new()? {
            return Ok(());
        }
        if has_affinity {
            self.walk_each_move()
        } else {
            self.walk_updates()
        }
    }

    fn is_new(&mut self) -> std::result::Result<bool, End> {
        let rollout = &*self.rollout;
        let placed = rollout.moves.iter().map(|step| (step.launch, step.host));
        let stopped = |launch| rollout.stopped(launch).iter().map(|old| old.task).sorted();
        let state = State {
            placed: placed.sorted_unstable().collect(),
            stopped: rollout.all().flat_map(stopped).collect(),
            moves_left: rollout
                .all()
                .map(|launch| rollout.progress(launch).moves_left())
                .collect(),
        };
        let size = state.placed.len() + state.stopped.len() + state.moves_left.len();
        spend(self.steps_left, 4 * size)?;
        Ok(self.seen.insert(state))
    }

    fn after(&mut self, act: impl FnOnce(&mut Rollout<'_, '_, S>)) -> Walk {
        let before = self.rollout.mark();
        act(self.rollout);
        self.walk()?;
        self.rollout.rewind(before);
        Ok(())
    }

    /// For an update whose order is unknown.
    fn walk_each_stop(&mut self, launch: usize) -> Walk {
        if !self.is_new()? {
            return Ok(());
        }
        let unstopped = self.rollout.unstopped(launch).iter().map(|old| old.task);
        for task in unstopped.sorted().dedup().collect_vec() {
            self.after(|rollout| {
                rollout.choose_next_stop(launch, task);
                rollout.stop_next(launch);
            })?;
        }
        Ok(())
    }

    fn walk_updates(&mut self) -> Walk {
        let rollout = &*self.rollout;
        let unfinished = rollout
            .all()
            .filter(|&launch| rollout.is_unfinished(launch))
            .collect_vec();
        spend(
            self.steps_left,
            unfinished.len() * (self.hosts.len() + 4) * STEPS_OF_THE_BOUND as usize,
        )?;
        let bound = Bound::new(rollout, &self.hosts);
        let in_danger = unfinished
            .iter()
            .copied()
            .filter(|&launch| !bound.is_safe(launch))
            .collect_vec();
        if in_danger.is_empty() {
            return Ok(());
        }

        // All that is stuck for good must wait together, or one would free room for another.
        let updates = rollout
            .all()
            .filter(|&launch| rollout.has_steps_left(launch))
            .collect_vec();
        let own_updates = updates
            .iter()
            .filter(|launch| unfinished.contains(launch))
            .collect_vec();
        if own_updates.is_empty() {
            for &victim in &in_danger {
                let victims = [&updates[..], &[victim]].concat();
                can_block(self.rollout, &victims, &self.hosts, self.steps_left)?;
            }
        } else if own_updates.iter().all(|launch| in_danger.contains(launch)) {
            can_block(self.rollout, &updates, &self.hosts, self.steps_left)?;
        }

        for launch in updates {
            for host in self.unlike_hosts_for(launch)? {
                self.after(|rollout| rollout.place(launch, host, 1))?;
            }
        }
        Ok(())
    }

    /// The hosts that take a launch's next task, leaving out each that is just like an earlier one.
    fn unlike_hosts_for(&mut self, launch: usize) -> std::result::Result<Vec<HostId>, End> {
        let rollout = &*self.rollout;
        if rollout.pending(launch) == 0 {
            return Ok(Vec::new());
        }
        let open = self
            .hosts
            .iter()
            .copied()
            .filter(|&host| rollout.room(launch, host) > 0);
        let open = open.collect_vec();
        spend(
            self.steps_left,
            self.hosts.len() + 8 * open.len() * rollout.launches.len(),
        )?;

        let stops = rollout.all().flat_map(|launch| rollout.unstopped(launch));
        let to_be_freed: HashSet<_> = stops.filter_map(|old| Some(old.task?.host)).collect();
        let likeness = |&host: &HostId| {
            let is_special = to_be_freed.contains(&host);
            (is_special.then_some(host), describe(rollout, host))
        };
        Ok(open.into_iter().unique_by(likeness).collect())
    }

    /// With affinity, any move may open or close any host, so none is left out.
    fn walk_each_move(&mut self) -> Walk {
        if !self
            .rollout
            .all()
            .any(|launch| self.rollout.is_unfinished(launch))
        {
            return Ok(());
        }
        spend(
            self.steps_left,
            STEPS_OF_THE_BOUND as usize * self.hosts.len() * self.rollout.launches.len(),
        )?;

        let mut can_move = false;
        for launch in self.rollout.all() {
            if self.rollout.next_step(launch).is_some() {
                can_move = true;
                self.after(|rollout| _ = rollout.begin_step(launch))?;
            }
            for host in self.hosts.clone() {
                if self.rollout.pending(launch) > 0 && self.rollout.room(launch, host) > 0 {
                    can_move = true;
                    self.after(|rollout| rollout.place(launch, host, 1))?;
                }
            }
        }
        if can_move || self.rollout.has_overstayed() {
            Ok(())
        } else {
            Err(End::Stuck)
        }
    }
}

/// All that tells a host from another, for any launch, if nothing on it is to stop.
fn describe<S: Scheduler>(rollout: &Rollout<'_, '_, S>, host: HostId) -> Vec<u64> {
    let simulation = rollout.simulation();
    let mut description = Vec::new();
    for launch in rollout.all() {
        let group = rollout.group(launch);
        if rollout.is_capped(launch) {
            description.push(rollout.room(launch, host).into());
        }
        description.push(simulation.potential(group, host).into());
        let request = simulation.request(group).iter();
        description.extend(request.map(|&(resource, _)| simulation.free(host, resource)));
        for limit in simulation.limits(group) {
            let class = limit.column.classes[host];
            description.push(match limit.column.values_of(host) {
                [value] if limit.column.is_unique() => {
                    simulation.counted(group, limit, *value).into()
                }
                _ => u64::MAX - u64::from(class),
            });
        }
    }
    description
}
