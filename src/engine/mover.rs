//! Empties hosts one after another, in one lucky order.
//!
//! That proves nothing, but it is quick, and so tells which hosts are worth an evacuation.

use std::collections::VecDeque;

use super::scenario::Scenario;
use crate::model::{GroupId, HostId, IdVec, PerHost, Presence, Scheduler, Simulation, Task};

/// So many hosts of a queue may refuse a task before the next queue is tried.
const PATIENCE: usize = 48;
/// How many searches of the whole cluster may be in vain, between two calls of `rest`.
const SEARCHES_IN_VAIN: usize = 32;
/// In a small cluster there may be more: as many as take so many looks at a host.
const LOOKS_IN_VAIN: usize = 200_000;

pub struct Mover<'m, 'a, S: Scheduler> {
    scenario: &'m mut Scenario<'a, S>,
    /// The group of each task that has moved to a host, and the round in which it did.
    arrived: PerHost<Vec<(GroupId, u32)>>,
    states: PerHost<State>,
    /// The hosts to try first: those that are not going to be emptied, and then the others.
    queues: [VecDeque<HostId>; 2],
    /// Where a search of all hosts last found room for each group.
    cursors: IdVec<GroupId, usize>,
    round: u32,
    searches_left: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Staying,
    Waiting,
    Empty,
    Back,
}

impl<'m, 'a, S: Scheduler> Mover<'m, 'a, S> {
    /// `to_empty` are in the order in which they are likely to go.
    pub fn new(scenario: &'m mut Scenario<'a, S>, to_empty: &[HostId]) -> Self {
        scenario.restart_without(&[]);
        let hosts = scenario.scheduler.hosts();
        let mut states: PerHost<_> = vec![State::Staying; hosts.len()].into();
        for &host in to_empty {
            states[host] = State::Waiting;
        }
        let staying = hosts.all().filter(|&host| states[host] == State::Staying);
        let mut mover = Self {
            queues: [staying.collect(), to_empty.iter().rev().copied().collect()],
            arrived: vec![Vec::new(); hosts.len()].into(),
            cursors: vec![0; scenario.jobs.len()].into(),
            states,
            scenario,
            round: 0,
            searches_left: 0,
        };
        mover.rest();
        mover
    }

    pub fn simulation(&self) -> &S::Simulation<'a> {
        &self.scenario.simulation
    }

    /// The group of each task that has moved to a host before this round.
    pub fn settled_on(&self, host: HostId) -> impl Iterator<Item = GroupId> {
        let earlier = self.arrived[host]
            .iter()
            .filter(|&&(_, round)| round < self.round);
        earlier.map(|&(group, _)| group)
    }

    /// Starts a new round.
    pub fn next_round(&mut self) {
        self.round += 1;
        self.rest();
    }

    /// Allows as many searches in vain as at the start.
    pub fn rest(&mut self) {
        self.searches_left = SEARCHES_IN_VAIN.max(LOOKS_IN_VAIN / self.states.len().max(1));
    }

    /// Puts a host that was emptied back in service.
    pub fn bring_back(&mut self, host: HostId) {
        self.states[host] = State::Back;
        self.scenario
            .simulation
            .set_presence(host, Presence::InService);
        self.queues[0].push_front(host);
    }

    /// Moves all tasks off these hosts or, if one finds no place, none. `on_failure` then sees its
    /// group, and the simulation as it was at that moment.
    pub fn empty<E>(
        &mut self,
        hosts: &[HostId],
        on_failure: impl FnOnce(&S::Simulation<'a>, GroupId) -> E,
    ) -> Result<(), E> {
        let before = self.scenario.simulation.checkpoint();
        let mut displaced = Vec::new();
        for &host in hosts {
            self.stop_all(host, &mut displaced);
        }
        // Large tasks are the hardest to place.
        let simulation = &self.scenario.simulation;
        let amounts = |group| simulation.request(group).iter().map(|&(_, amount)| amount);
        displaced.sort_by(|&a, &b| amounts(b).cmp(amounts(a)));

        let mut targets = Vec::with_capacity(displaced.len());
        for &group in &displaced {
            let Some(target) = self.find_room(group) else {
                for &host in hosts {
                    self.states[host] = State::Waiting;
                    self.scenario.simulation.close_host(host);
                }
                let failure = on_failure(&self.scenario.simulation, group);
                self.scenario.simulation.rewind(before);
                return Err(failure);
            };
            self.scenario.simulation.place(group, target, 1);
            targets.push(target);
        }
        for &host in hosts {
            self.arrived[host].clear();
        }
        for (group, target) in displaced.into_iter().zip(targets) {
            self.arrived[target].push((group, self.round));
        }
        Ok(())
    }

    fn stop_all(&mut self, host: HostId, displaced: &mut Vec<GroupId>) {
        self.states[host] = State::Empty;
        let presence = self.scenario.presence_once_lost(host);
        self.scenario.simulation.set_presence(host, presence);
        for &config in self.scenario.scheduler.tasks_on(host) {
            if let Some(group) = self.scenario.group_of_config(config) {
                self.scenario.simulation.stop(Task { host, config });
                displaced.push(group);
            }
        }
        for &(group, _) in &self.arrived[host] {
            self.scenario.simulation.remove(group, host);
            displaced.push(group);
        }
    }

    fn find_room(&mut self, group: GroupId) -> Option<HostId> {
        let simulation = &self.scenario.simulation;
        let states = &self.states;
        let has_room =
            |host: HostId| states[host] != State::Empty && simulation.room(group, host) > 0;

        if let Some(candidates) = simulation.candidates(group) {
            let mut open = candidates.iter().copied().filter(|&host| has_room(host));
            let lasting = open.clone().find(|&host| states[host] != State::Waiting);
            return lasting.or_else(|| open.next());
        }
        for queue in &mut self.queues {
            for _ in 0..PATIENCE.min(queue.len()) {
                if has_room(queue[0]) {
                    return Some(queue[0]);
                }
                queue.rotate_left(1);
            }
        }

        if self.searches_left == 0 {
            return None;
        }
        let start = self.cursors[group];
        let mut all = (start..states.len()).chain(0..start).map(HostId::new);
        let found = all.find(|&host| has_room(host));
        match found {
            Some(host) => self.cursors[group] = host.index(),
            None => self.searches_left -= 1,
        }
        found
    }
}
