//! Places the launches in one order, host by host.

use fastrand::Rng;

use super::orders::{Order, Packing};
use super::rankings::Ranking;
use crate::engine::scenario::{Launch, Scenario};
use crate::model::{GroupId, HostId, Result, Scheduler, Simulation};

/// A preferred host that has refused so many launches is taken to be full, and is no longer tried
/// first. Otherwise each launch would start by walking over all the hosts that the others filled.
const MOST_REFUSALS: u8 = 16;

#[derive(Default)]
pub struct Replay {
    /// For each launch, the tasks that found no place.
    pub unplaced: Vec<u32>,
    pub moves: Vec<Move>,
}

#[derive(Clone, Copy)]
pub struct Move {
    pub launch: usize,
    pub host: HostId,
    pub count: u32,
}

impl Replay {
    pub fn shortfall(&self) -> u64 {
        self.unplaced.iter().map(|&count| u64::from(count)).sum()
    }
}

/// The simulation is left as it was.
pub fn replay<S: Scheduler>(
    scenario: &mut Scenario<'_, S>,
    launches: &[Launch],
    order: &Order,
) -> Result<Replay> {
    let before = scenario.simulation.checkpoint();
    let unplaced = launches
        .iter()
        .map(|launch| launch.size.launches())
        .collect();
    let mut replayer = Replayer {
        simulation: &mut scenario.simulation,
        shuffled: &scenario.rankings.shuffled,
        launches,
        order,
        random: Rng::with_seed(order.seed),
        replay: Replay {
            unplaced,
            moves: Vec::with_capacity(launches.len()),
        },
        takers: Vec::new(),
        refusals: Vec::new(),
        first_open: 0,
        out_of_room: Vec::new(),
    };
    loop {
        let moves_before = replayer.replay.moves.len();
        for (turn, &launch) in order.sequence.iter().enumerate() {
            if turn % 16 == 0 {
                scenario.deadline.check()?;
            }
            replayer.place(launch);
        }
        // A task that stays pending gets another try, if a later one may have opened a host for it.
        let has_moved = replayer.replay.moves.len() > moves_before;
        if !(has_moved && scenario.scheduler.has_affinity()) {
            break;
        }
        replayer.out_of_room.clear();
    }
    let replay = replayer.replay;
    scenario.simulation.rewind(before);
    Ok(replay)
}

struct Replayer<'r, Sim> {
    simulation: &'r mut Sim,
    shuffled: &'r [HostId],
    launches: &'r [Launch],
    order: &'r Order,
    random: Rng,
    replay: Replay,
    /// The hosts that took a task of the launch in hand, and may take another.
    takers: Vec<HostId>,
    /// For each preferred host that has been reached, how many launches it has refused.
    refusals: Vec<u8>,
    /// The preferred hosts before this one have all refused too many.
    first_open: usize,
    /// The groups that every host has refused.
    out_of_room: Vec<GroupId>,
}

impl<'a, Sim: Simulation<'a>> Replayer<'_, Sim> {
    fn place(&mut self, launch: usize) {
        let group = self.launches[launch].group;
        self.takers.clear();
        if let Some(candidates) = self.simulation.candidates(group) {
            let hosts = self.in_order(candidates.to_vec());
            self.offer_each(launch, hosts);
            self.offer_takers_again(launch);
            return;
        }
        if self
            .out_of_room
            .iter()
            .any(|&other| self.simulation.is_stricter(group, other))
        {
            return;
        }
        if let Some(preferred) = &self.order.preferred {
            self.offer_preferred(launch, preferred);
        }
        let start = self.random.usize(..=self.shuffled.len());
        let (before, after) = self.shuffled.split_at(start);
        self.offer_each(launch, after.iter().chain(before).copied());
        self.offer_takers_again(launch);
        if !self.is_placed(launch) {
            self.out_of_room.push(group);
        }
    }

    fn is_placed(&self, launch: usize) -> bool {
        self.replay.unplaced[launch] == 0
    }

    fn in_order(&mut self, mut hosts: Vec<HostId>) -> Vec<HostId> {
        self.random.shuffle(&mut hosts);
        if let Some(preferred) = &self.order.preferred {
            hosts.sort_by_cached_key(|&host| preferred.position(host));
        }
        hosts
    }

    fn offer_preferred(&mut self, launch: usize, preferred: &Ranking) {
        while self.refusals.get(self.first_open) == Some(&MOST_REFUSALS) {
            self.first_open += 1;
        }
        for position in self.first_open..preferred.hosts.len() {
            if self.is_placed(launch) {
                return;
            }
            if position == self.refusals.len() {
                self.refusals.push(0);
            }
            if self.refusals[position] < MOST_REFUSALS
                && !self.offer(launch, preferred.hosts[position])
            {
                self.refusals[position] += 1;
            }
        }
    }

    fn offer_each(&mut self, launch: usize, hosts: impl IntoIterator<Item = HostId>) {
        for host in hosts {
            if self.is_placed(launch) {
                return;
            }
            self.offer(launch, host);
        }
    }

    fn offer_takers_again(&mut self, launch: usize) {
        while !self.is_placed(launch) && !self.takers.is_empty() {
            let takers = std::mem::take(&mut self.takers);
            self.offer_each(launch, takers);
        }
    }

    /// Returns whether the host took any.
    #[inline]
    fn offer(&mut self, launch: usize, host: HostId) -> bool {
        let group = self.launches[launch].group;
        let room = self.simulation.room(group, host);
        if room == 0 {
            return false;
        }
        let count = match self.order.packing {
            Packing::Pack => room.min(self.replay.unplaced[launch]),
            Packing::Spread => 1,
        };
        self.simulation.place(group, host, count);
        self.replay.unplaced[launch] -= count;
        self.replay.moves.push(Move {
            launch,
            host,
            count,
        });
        if count < room {
            self.takers.push(host);
        }
        true
    }
}
