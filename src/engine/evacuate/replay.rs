//! Places the launches in one order, host by host.

use fastrand::Rng;

use super::leftovers::{Cursor, Leftovers};
use super::orders::{Order, Packing};
use super::rankings::Ranking;
use crate::engine::launch::Launch;
use crate::engine::rollout::Move;
use crate::engine::scenario::Scenario;
use crate::model::{GroupId, HostId, Result, Scheduler, Simulation};

/// After so many refusals a random search gives way to the index of leftovers.
const MOST_RANDOM_REFUSALS: usize = 128;
const SEARCHES_BEFORE_INDEXING: usize = 32;
/// In a smaller cluster it goes on to the end.
const FEWEST_HOSTS_INDEXED: usize = 1_000;

#[derive(Default)]
pub struct Replay {
    /// For each launch, the tasks that found no place.
    pub unplaced: Vec<u32>,
    pub moves: Vec<Move>,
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
    let unplaced = launches.iter().map(|launch| launch.diff.starts()).collect();
    let has_affinity = scenario.any_has_affinity(launches);
    let mut replayer = Replayer {
        simulation: &mut scenario.simulation,
        shuffled: scenario.rankings.shuffled(scenario.scheduler.hosts()),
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
        lost: &scenario.lost,
        long_searches: 0,
        leftovers: None,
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
        if !(has_moved && has_affinity) {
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
    /// In rising order.
    lost: &'r [HostId],
    /// How many launches have got past the random search.
    long_searches: usize,
    /// Made when it is first needed.
    leftovers: Option<Leftovers>,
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
        if let Some(preferred) = &self.order.preferred {
            self.offer_preferred(launch, preferred);
        }
        let start = self.random.usize(..=self.shuffled.len());
        let (before, after) = self.shuffled.split_at(start);
        let mut random_hosts = after.iter().chain(before).copied();
        self.offer_until_discouraged(launch, &mut random_hosts);
        if self.is_placed(launch) || self.is_known_to_be_out_of_room(group) {
            return;
        }
        if !self.offer_leftovers(launch) {
            self.offer_each(launch, random_hosts);
        }
        self.offer_takers_again(launch);
        if !self.is_placed(launch) {
            self.out_of_room.push(group);
        }
    }

    fn is_known_to_be_out_of_room(&self, group: GroupId) -> bool {
        let mut latest_first = self.out_of_room.iter().rev();
        latest_first.any(|&other| self.simulation.is_stricter(group, other))
    }

    fn offer_until_discouraged(&mut self, launch: usize, hosts: &mut impl Iterator<Item = HostId>) {
        let mut refusals_in_a_row = 0;
        while !self.is_placed(launch) && refusals_in_a_row < MOST_RANDOM_REFUSALS {
            let Some(host) = hosts.next() else { return };
            refusals_in_a_row = if self.offer(launch, host) {
                0
            } else {
                refusals_in_a_row + 1
            };
        }
    }

    /// Returns false, and offers nothing, if there is no index to be had.
    fn offer_leftovers(&mut self, launch: usize) -> bool {
        // It costs as much to make as several searches, so it waits until some have been in vain.
        let is_worth_making = self.shuffled.len() >= FEWEST_HOSTS_INDEXED
            && self.long_searches >= SEARCHES_BEFORE_INDEXING;
        self.long_searches += 1;
        if self.leftovers.is_none() && is_worth_making {
            let open = self
                .shuffled
                .iter()
                .copied()
                .filter(|host| self.lost.binary_search(host).is_err());
            self.leftovers = Leftovers::new(self.simulation, self.launches, open);
        }
        let Some(mut leftovers) = self.leftovers.take() else {
            return false;
        };
        let group = self.launches[launch].group;
        let mut cursor = Cursor::default();
        while !self.is_placed(launch)
            && let Some(host) = leftovers.next_with_room(self.simulation, group, &mut cursor)
        {
            self.offer(launch, host);
        }
        self.leftovers = Some(leftovers);
        true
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
        while self.refusals.get(self.first_open) == Some(&preferred.patience) {
            self.first_open += 1;
        }
        for position in self.first_open..preferred.hosts.len() {
            if self.is_placed(launch) {
                return;
            }
            if position == self.refusals.len() {
                self.refusals.push(0);
            }
            if self.refusals[position] < preferred.patience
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
