//! The orders in which a plan is replayed. Aurora's own is arbitrary, so some are random and some are unlucky.

use std::cmp::Reverse;

use super::board::{Board, Load, Pace, Work};
use super::{Deadline, PlanError};
use crate::cluster::{Free, Kind};
use crate::resources::Resource;

/// Agents looked at to tell how choosy a load is.
const SAMPLE: usize = 1024;
const MOST_RANKINGS_KEPT: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sequence {
    AsListed,
    Shuffled,
    SmallestFirst,
    /// The loads with the fewest places to go come when the others have had their pick.
    NeediestLast,
    /// Not unlucky, but what an operator would try.
    NeediestFirst,
    LargestFirst,
}

#[derive(Clone, Copy)]
enum Ranking {
    Shuffled,
    /// Nibbles at the agents that large instances need.
    RoomiestFirst,
    /// First the agents on which this load most easily loses a place. The load itself goes last.
    Against(usize),
}

#[derive(Clone, Copy)]
pub struct Order {
    sequence: Sequence,
    ranking: Ranking,
    pace: Pace,
    seed: u64,
}

impl Order {
    pub fn with_sequence(self, sequence: Option<Sequence>) -> Self {
        Self {
            sequence: sequence.unwrap_or(self.sequence),
            ..self
        }
    }
}

/// How many orders of each kind to try.
#[derive(Clone, Copy)]
pub struct Effort {
    pub shuffles: u64,
    pub victims: usize,
}

pub struct Orders<'a> {
    loads: &'a [Load<'a>],
    free: &'a Free,
    shuffled: Vec<u32>,
    roomiest: Vec<u32>,
    against: foldhash::HashMap<usize, Vec<u32>>,
    /// For each load, about how many agents and how many instances' room it has.
    openings: Vec<(f64, f64)>,
}

impl<'a> Orders<'a> {
    pub fn new(
        loads: &'a [Load<'a>],
        free: &'a Free,
        deadline: Deadline<'_>,
    ) -> Result<Self, PlanError> {
        let mut shuffled: Vec<u32> = (0..free.len() as u32).collect();
        fastrand::Rng::with_seed(0).shuffle(&mut shuffled);
        let [cpus, ram] =
            [Resource::Cpus, Resource::Ram].map(|resource| free.column(Kind::Ordinary, resource));
        let roomiest = ranked(
            shuffled
                .iter()
                .map(|&agent| (Reverse((cpus[agent as usize], ram[agent as usize])), agent)),
        );

        let sample: Vec<_> = shuffled
            .iter()
            .take(SAMPLE)
            .map(|&agent| (agent as usize, free.get(agent as usize)))
            .collect();
        let scale = free.len() as f64 / sample.len().max(1) as f64;
        let openings = |Load { placer, .. }: &Load<'_>| {
            deadline.check()?;
            let most = placer.tightest_limit();
            let rooms = sample.iter().map(|(agent, spare)| {
                placer
                    .room_on(*agent, spare.seen_by(placer.demand.kind()))
                    .min(most)
            });
            let (agents, room) = rooms.fold((0_u32, 0_u64), |(agents, sum), room| {
                (agents + u32::from(room > 0), sum + u64::from(room))
            });
            Ok((f64::from(agents) * scale, room as f64 * scale))
        };
        let openings = loads
            .iter()
            .map(openings)
            .collect::<Result<_, PlanError>>()?;
        Ok(Self {
            loads,
            free,
            shuffled,
            roomiest,
            against: foldhash::HashMap::default(),
            openings,
        })
    }

    /// The unlucky ones come first, since they are the likeliest to end the search.
    pub fn for_work(&self, work: &[Work], effort: Effort) -> Vec<Order> {
        // Each instance spoils at most one agent, so a load with far more agents than that is in no danger.
        let instances: f64 = work.iter().map(|&(_, count)| f64::from(count)).sum();
        let neediest = self
            .in_sequence(work, Sequence::NeediestFirst, 0)
            .into_iter()
            .map(|item| work[item].0);
        let victims =
            neediest.filter(|&load| work.len() > 1 && self.openings[load].0 <= 2.0 * instances);

        let mut kinds = Vec::new();
        for victim in victims.take(effort.victims) {
            kinds.extend(
                [Pace::Spread, Pace::Pack]
                    .map(|pace| (Sequence::NeediestLast, Ranking::Against(victim), pace)),
            );
        }
        kinds.push((
            Sequence::SmallestFirst,
            Ranking::RoomiestFirst,
            Pace::Spread,
        ));
        kinds.push((Sequence::AsListed, Ranking::Shuffled, Pace::Pack));
        let pace = |shuffle| {
            if shuffle % 2 == 0 {
                Pace::Spread
            } else {
                Pace::Pack
            }
        };
        kinds.extend(
            (0..effort.shuffles)
                .map(|shuffle| (Sequence::Shuffled, Ranking::Shuffled, pace(shuffle))),
        );
        kinds
            .into_iter()
            .zip(0..)
            .map(|((sequence, ranking, pace), seed)| Order {
                sequence,
                ranking,
                pace,
                seed,
            })
            .collect()
    }

    /// Indexes into `work`.
    pub fn in_sequence(&self, work: &[Work], sequence: Sequence, seed: u64) -> Vec<usize> {
        let mut items: Vec<usize> = (0..work.len()).collect();
        let size = |item: &usize| self.loads[work[*item].0].placer.demand.needs;
        // Of a positive double, the bits rise with the value.
        let need = |item: &usize| {
            (f64::from(work[*item].1) / (self.openings[work[*item].0].1 + 1e-3)).to_bits()
        };
        match sequence {
            Sequence::AsListed => {}
            Sequence::Shuffled => fastrand::Rng::with_seed(seed).shuffle(&mut items),
            Sequence::SmallestFirst => items.sort_by_cached_key(size),
            Sequence::LargestFirst => items.sort_by_cached_key(|item| Reverse(size(item))),
            Sequence::NeediestLast => items.sort_by_cached_key(need),
            Sequence::NeediestFirst => items.sort_by_cached_key(|item| Reverse(need(item))),
        }
        items
    }

    /// Places `work` on a cleared board, and returns how many of each item found no place.
    pub fn replay(
        &mut self,
        board: &mut Board<'_>,
        work: &[Work],
        order: Order,
        deadline: Deadline<'_>,
    ) -> Result<Vec<u32>, PlanError> {
        let mut items = self.in_sequence(work, order.sequence, order.seed);
        let agents = match order.ranking {
            Ranking::Shuffled => &self.shuffled,
            Ranking::RoomiestFirst => &self.roomiest,
            Ranking::Against(victim) => {
                if order.sequence == Sequence::NeediestLast {
                    items.sort_by_key(|&item| work[item].0 == victim);
                }
                self.ranking_against(victim)
            }
        };
        board.clear();
        let (mut random, mut unplaced) =
            (fastrand::Rng::with_seed(order.seed), vec![0; work.len()]);
        for (turn, item) in items.into_iter().enumerate() {
            if turn % 16 == 0 {
                deadline.check()?;
            }
            let start = if matches!(order.ranking, Ranking::Shuffled) {
                random.usize(..=agents.len())
            } else {
                0
            };
            let (before, after) = agents.split_at(start);
            unplaced[item] =
                board.place(work[item], after.iter().chain(before).copied(), order.pace);
        }
        Ok(unplaced)
    }

    fn ranking_against(&mut self, victim: usize) -> &Vec<u32> {
        if self.against.len() == MOST_RANKINGS_KEPT {
            self.against.clear();
        }
        self.against.entry(victim).or_insert_with(|| {
            let placer = &self.loads[victim].placer;
            let (demand, rooms) = (&placer.demand, placer.demand.rooms(self.free));
            let room = |agent: u32| {
                if placer.admits(agent as usize) {
                    rooms[agent as usize].count()
                } else {
                    0
                }
            };
            // How large a bite, in thousandths of an instance, costs the victim a place.
            let slack = |agent: u32| {
                let slack_in = |(resource, need): (Resource, u64)| {
                    let free = u64::from(self.free.column(demand.kind(), resource)[agent as usize]);
                    (free - u64::from(room(agent)) * need) * 1000 / need
                };
                demand.needs.present().map(slack_in).min()
            };
            let (useful, useless): (Vec<u32>, Vec<u32>) =
                self.shuffled.iter().partition(|&&agent| room(agent) > 0);
            [
                ranked(useful.into_iter().map(|agent| (slack(agent), agent))),
                useless,
            ]
            .concat()
        })
    }
}

/// The agents by rising key.
fn ranked<Key: Ord>(keyed: impl Iterator<Item = (Key, u32)>) -> Vec<u32> {
    let mut keyed: Vec<_> = keyed.collect();
    keyed.sort_unstable();
    keyed.into_iter().map(|(_, agent)| agent).collect()
}
