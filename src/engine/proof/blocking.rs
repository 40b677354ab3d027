//! Whether the tasks that are pending now can be placed so that some launches have no host left.
//!
//! Nothing stops meanwhile, so the order of placements does not matter, and they are tried host by
//! host. What comes after a host depends only on how many tasks are left and on the limits that
//! reach further. So the many ways to fill alike hosts, or to swap alike tasks, are one state.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::search::{End, Walk, spend};
use crate::engine::rollout::{Mark, Rollout};
use crate::model::{Column, HostId, Scheduler, Simulation};

/// Ends as stuck, with the placements made, if all `victims` can be left without a host.
pub(super) fn can_block<S: Scheduler>(
    rollout: &mut Rollout<'_, '_, S>,
    victims: &[usize],
    hosts: &[HostId],
    steps_left: &mut u64,
) -> Walk {
    // One that has nothing pending waits for something else than room.
    let victims = victims
        .iter()
        .copied()
        .filter(|&victim| rollout.pending(victim) > 0)
        .collect_vec();
    let blockers = blockers(rollout, &victims);
    spend(
        steps_left,
        (hosts.len() + 4) * (victims.len() + blockers.len() + 4),
    )?;

    let limiters = blockers.iter().filter(|blocker| blocker.fills_limits);
    let users = limiters
        .map(|blocker| blocker.launch)
        .chain(victims.iter().copied())
        .collect_vec();
    let is_used = |&host: &HostId| users.iter().any(|&launch| rollout.room(launch, host) > 0);
    let mut hosts = hosts.iter().copied().filter(is_used).collect_vec();

    // With the hosts of a rack side by side, its count can be forgotten once they are passed.
    let all_columns = rollout
        .all()
        .flat_map(|launch| shared_columns(rollout, launch));
    let columns = all_columns
        .sorted_by_key(|column| column.lacking())
        .collect_vec();
    hosts.sort_by_cached_key(|&host| {
        columns
            .iter()
            .map(|column| column.classes[host])
            .collect_vec()
    });
    let mut last_position = HashMap::default();
    for (position, &host) in hosts.iter().enumerate() {
        for column in &columns {
            for &value in column.values_of(host) {
                last_position.insert((column.number(), value), position);
            }
        }
    }

    let mut blocking = Blocking {
        tasks_needed: tasks_needed(rollout, &victims, &blockers, &hosts),
        start: rollout.mark(),
        rollout,
        victims,
        blockers,
        hosts,
        last_position,
        seen: HashSet::default(),
        steps_left,
    };
    blocking.enter(0)
}

/// A launch whose tasks may be used.
struct Blocker {
    launch: usize,
    /// A victim must keep one task back, to be left with.
    kept_back: u32,
    /// Whether its tasks count against a limit that a victim has on several hosts at once.
    fills_limits: bool,
    /// An earlier blocker that is just like it, and so is used up first.
    twin: Option<usize>,
}

/// Those that fill limits come first, since a host that is closed takes no more of a victim.
fn blockers<S: Scheduler>(rollout: &Rollout<'_, '_, S>, victims: &[usize]) -> Vec<Blocker> {
    let simulation = rollout.simulation();
    let mut blockers: Vec<Blocker> = Vec::new();
    for launch in rollout.all() {
        let kept_back = u32::from(victims.contains(&launch));
        if rollout.has_steps_left(launch) || rollout.pending(launch) <= kept_back {
            continue;
        }
        let is_held_back = |&victim: &usize| {
            rollout.are_of_one_job(launch, victim)
                && shared_columns(rollout, victim).next().is_some()
        };
        let is_kin = victims
            .iter()
            .any(|&victim| rollout.are_of_one_job(launch, victim));
        let group = rollout.group(launch);
        let is_twin = |other: &&Blocker| {
            let is_also_kin = victims
                .iter()
                .any(|&victim| rollout.are_of_one_job(other.launch, victim));
            let is_capped = rollout.is_capped(launch) || rollout.is_capped(other.launch);
            let other = rollout.group(other.launch);
            !is_also_kin
                && !is_capped
                && simulation.is_stricter(group, other)
                && simulation.is_stricter(other, group)
        };
        let twin = blockers.iter().rfind(is_twin).filter(|_| !is_kin);
        blockers.push(Blocker {
            launch,
            kept_back,
            fills_limits: victims.iter().any(is_held_back),
            twin: twin.map(|twin| twin.launch),
        });
    }
    blockers.sort_by_key(|blocker| !blocker.fills_limits);
    blockers
}

/// The attributes that a launch limits, and whose values several hosts share.
fn shared_columns<'s, 'a, S: Scheduler>(
    rollout: &'s Rollout<'_, 'a, S>,
    launch: usize,
) -> impl Iterator<Item = &'a Column> + 's {
    let limits = rollout.simulation().limits(rollout.group(launch)).iter();
    limits
        .map(|limit| limit.column)
        .filter(|column| !column.is_unique())
}

/// For each position, the fewest tasks that close the hosts from there on, as far as only tasks on
/// a host can close it.
fn tasks_needed<S: Scheduler>(
    rollout: &Rollout<'_, '_, S>,
    victims: &[usize],
    blockers: &[Blocker],
    hosts: &[HostId],
) -> Vec<u64> {
    let simulation = rollout.simulation();
    let mut needed = vec![0_u64; hosts.len() + 1];
    for (position, &host) in hosts.iter().enumerate().rev() {
        let to_close = |&victim: &usize| {
            let request = simulation.request(rollout.group(victim));
            let places_spoilt = |blocker: &Blocker| {
                let takes = |resource| simulation.takes(rollout.group(blocker.launch), resource);
                let spoilt = request
                    .iter()
                    .map(|&(resource, need)| takes(resource).div_ceil(need));
                spoilt.max().unwrap_or(0).max(1)
            };
            let fitting = blockers
                .iter()
                .filter(|blocker| rollout.room(blocker.launch, host) > 0);
            match (rollout.room(victim, host), fitting.map(places_spoilt).max()) {
                (0, _) => 0,
                (_, None) => u64::from(u32::MAX),
                (room, Some(most)) => u64::from(room).div_ceil(most),
            }
        };
        let is_beyond_limits = |&&victim: &&usize| {
            !blockers.iter().any(|blocker| {
                blocker.fills_limits && rollout.are_of_one_job(blocker.launch, victim)
            })
        };
        let here = victims.iter().filter(is_beyond_limits).map(to_close).max();
        needed[position] = needed[position + 1] + here.unwrap_or(0);
    }
    needed
}

struct Blocking<'b, 'r, 'a, S: Scheduler> {
    rollout: &'b mut Rollout<'r, 'a, S>,
    start: Mark,
    victims: Vec<usize>,
    blockers: Vec<Blocker>,
    hosts: Vec<HostId>,
    /// For each attribute and value, the position of the last host that has it.
    last_position: HashMap<(u32, u32), usize>,
    tasks_needed: Vec<u64>,
    seen: HashSet<State>,
    steps_left: &'b mut u64,
}

/// The victim that it is open to, and its class for each of that victim's limits.
type OpenHost = (usize, Vec<u32>);

/// All that the hosts from `position` on depend on.
#[derive(PartialEq, Eq, Hash)]
struct State {
    position: usize,
    tasks_left: Vec<u32>,
    /// Each placement that counts against a later host's limit: its launch, attribute and value.
    counted: Vec<(usize, u32, u32)>,
    /// The earlier hosts that only a limit can still close.
    left_open: Vec<OpenHost>,
}

impl<S: Scheduler> Blocking<'_, '_, '_, S> {
    /// Goes on with the host at `position`, all earlier ones having had their tasks.
    fn enter(&mut self, position: usize) -> Walk {
        let tasks_left = self
            .blockers
            .iter()
            .map(|blocker| self.tasks_left(blocker))
            .collect_vec();
        let in_all: u64 = tasks_left.iter().copied().map(u64::from).sum();
        spend(self.steps_left, 1 + tasks_left.len())?;
        if in_all < self.tasks_needed[position] {
            return Ok(());
        }
        let Some(left_open) = self.left_open(position)? else {
            return Ok(());
        };
        if position == self.hosts.len() {
            return Err(End::Stuck);
        }

        let counted = self.counted(position);
        spend(self.steps_left, 8 + counted.len())?;
        let state = State {
            position,
            tasks_left,
            counted,
            left_open,
        };
        if self.seen.insert(state) {
            self.fill(position, 0)?;
        }
        Ok(())
    }

    /// Tries every set of tasks on one host, using the blockers from the `first` on.
    fn fill(&mut self, position: usize, first: usize) -> Walk {
        let host = self.hosts[position];
        spend(
            self.steps_left,
            self.victims.len() + self.blockers.len() - first,
        )?;
        let open_to = self
            .victims
            .iter()
            .copied()
            .filter(|&victim| self.rollout.room(victim, host) > 0);
        let open_to = open_to.collect_vec();
        if open_to
            .iter()
            .all(|&victim| self.may_be_closed_later(victim, host, position + 1))
        {
            self.enter(position + 1)?;
        }

        for number in first..self.blockers.len() {
            let blocker = &self.blockers[number];
            let launch = blocker.launch;
            let is_of_use = blocker.fills_limits || !open_to.is_empty();
            let is_its_turn = blocker
                .twin
                .is_none_or(|twin| self.rollout.pending(twin) == 0);
            if is_of_use
                && is_its_turn
                && self.tasks_left(blocker) > 0
                && self.rollout.room(launch, host) > 0
            {
                let before = self.rollout.mark();
                self.rollout.place(launch, host, 1);
                self.fill(position, number)?;
                self.rollout.rewind(before);
            }
        }
        Ok(())
    }

    fn tasks_left(&self, blocker: &Blocker) -> u32 {
        self.rollout.pending(blocker.launch) - blocker.kept_back
    }

    /// Whether a host from `position` on shares a value that the victim limits with `host`.
    fn may_be_closed_later(&self, victim: usize, host: HostId, position: usize) -> bool {
        shared_columns(self.rollout, victim).any(|column| {
            let mut values = column.values_of(host).iter();
            values.any(|&value| self.reaches(column, value, position))
        })
    }

    fn reaches(&self, column: &Column, value: u32, position: usize) -> bool {
        let last = self.last_position.get(&(column.number(), value));
        last.is_some_and(|&last| last >= position)
    }

    /// `None` if one of the earlier hosts is open for good.
    fn left_open(&mut self, position: usize) -> Result<Option<Vec<OpenHost>>, End> {
        let mut left_open = Vec::new();
        for &victim in &self.victims {
            if shared_columns(self.rollout, victim).next().is_none() {
                continue;
            }
            spend(self.steps_left, position)?;
            for &host in &self.hosts[..position] {
                if self.rollout.room(victim, host) == 0 {
                    continue;
                }
                if !self.may_be_closed_later(victim, host, position) {
                    return Ok(None);
                }
                let classes =
                    shared_columns(self.rollout, victim).map(|column| column.classes[host]);
                left_open.push((victim, classes.collect()));
            }
        }
        left_open.dedup();
        Ok(Some(left_open))
    }

    fn counted(&self, position: usize) -> Vec<(usize, u32, u32)> {
        let rollout = &*self.rollout;
        let mut counted = Vec::new();
        for step in rollout.moves_since(self.start) {
            let kin = rollout
                .all()
                .filter(|&other| rollout.are_of_one_job(step.launch, other));
            for column in kin.flat_map(|kin| shared_columns(rollout, kin)) {
                let values = column.values_of(step.host).iter();
                let reaching = values.filter(|&&value| self.reaches(column, value, position));
                counted.extend(reaching.map(|&value| (step.launch, column.number(), value)));
            }
        }
        counted.sort_unstable();
        counted
    }
}
