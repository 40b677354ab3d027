//! Places the other pending tasks where they cost one launch the most.
//!
//! It starts greedily: always spoil the place that is cheapest to spoil. That misses the mixes of
//! tasks that just fill a host, so random fills are tried too. From the worst outcome of all, a
//! local search moves and swaps single tasks, and keeps each change that does not help the victim.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::iter::repeat_n;

use fastrand::Rng;
use itertools::Itertools;

use super::blows::{Blow, Blows, RIVALS_COMPARED, Rivals, WHOLE_TASK, available};
use crate::engine::rollout::Rollout;
use crate::model::{HostId, Result, Scheduler, Simulation};

/// With more hosts, blows of about one cost are dealt host by host, which the processor's cache
/// makes far quicker.
const MOST_HOSTS_IN_EXACT_ORDER: usize = 20_000;
/// With fewer tries than this, a local search is not worth starting.
const FEWEST_TRIES: u64 = 20;
/// Of so many random fills of a host, the worst for the victim is kept.
const FILLS_OF_A_HOST: u64 = 6;
/// One rival task on one host.
type Placement = (usize, HostId);

/// Returns whether the victim is left with a pending task and no host. Only then do the placements
/// stay.
pub(super) fn attack<S: Scheduler>(
    rollout: &mut Rollout<'_, '_, S>,
    victim: usize,
    open: &[HostId],
    local_steps: u64,
    random: &mut Rng,
) -> Result<bool> {
    let is_rival = |&launch: &usize| launch != victim && rollout.pending(launch) > 0;
    let mut rivals = rollout.all().filter(is_rival).collect_vec();
    random.shuffle(&mut rivals);
    let mut attack = Attack {
        blows: Blows::against(rollout, victim),
        rollout,
        victim,
        open,
        rivals,
    };

    let start = attack.rollout.mark();
    let mut worst = None;
    let mut ways = attack.ways_to_divide();
    let cost_of_a_random_round = FILLS_OF_A_HOST * (attack.rival_tasks() + open.len() as u64 + 1);
    let random_rounds = if attack.rivals.len() > 1 {
        (local_steps / 2 / cost_of_a_random_round) as usize
    } else {
        0
    };
    for round in 0..ways.len() + random_rounds {
        if let Some(fronts) = ways.get(round) {
            let mut rivals = Rivals::new(attack.rollout, &attack.rivals);
            for front in fronts {
                attack.spoil_cheapest_first(front, &mut rivals)?;
            }
        } else {
            let way = round % ways.len();
            attack.spoil_at_random(&mut ways[way], random)?;
        }
        let moves = attack.rollout.moves_since(start).iter();
        let placements =
            moves.flat_map(|step| repeat_n((step.launch, step.host), step.count as usize));
        let placements = placements.collect_vec();
        let left = attack.room_left();
        if attack.victim_falls_short() {
            return Ok(true);
        }
        attack.rollout.rewind(start);
        if worst.as_ref().is_none_or(|(least, _)| left < *least) {
            worst = Some((left, placements));
        }
    }

    let (_, placements) = worst.unwrap_or_default();
    attack.search_around(placements, local_steps / 2, random)
}

/// Rounded down to its five highest bits, which takes off a sixteenth at most.
fn roughly(cost: u64) -> u64 {
    let dropped = cost.checked_ilog2().unwrap_or(0).saturating_sub(4);
    cost >> dropped << dropped
}

struct Attack<'t, 'r, 'a, S: Scheduler> {
    rollout: &'t mut Rollout<'r, 'a, S>,
    victim: usize,
    open: &'t [HostId],
    rivals: Vec<usize>,
    blows: Blows,
}

impl<S: Scheduler> Attack<'_, '_, '_, S> {
    /// All hosts at once; and for each limit, value by value, since a rack takes its share of the
    /// victim until all its hosts are nearly full.
    fn ways_to_divide(&self) -> Vec<Vec<Vec<HostId>>> {
        let mut ways = vec![vec![self.open.to_vec()]];
        let simulation = self.rollout.simulation();
        let group = self.rollout.group(self.victim);
        for limit in simulation
            .limits(group)
            .iter()
            .filter(|limit| !limit.column.is_unique())
        {
            let mut by_class = BTreeMap::<u32, Vec<HostId>>::new();
            for &host in self.open {
                by_class
                    .entry(limit.column.classes[host])
                    .or_default()
                    .push(host);
            }
            let size = |hosts: &Vec<HostId>| {
                hosts
                    .iter()
                    .map(|&host| self.amount_left(host))
                    .sum::<u64>()
            };
            ways.push(by_class.into_values().sorted_by_cached_key(size).collect());
        }
        ways
    }

    fn spoil_cheapest_first(&mut self, hosts: &[HostId], rivals: &mut Rivals) -> Result<()> {
        let is_wide = hosts.len() > MOST_HOSTS_IN_EXACT_ORDER;
        let cheapest_first = |blow: Blow| {
            let cost = if is_wide {
                roughly(blow.cost)
            } else {
                blow.cost
            };
            (Reverse(cost), blow.host, blow.rival as u32, blow.tasks)
        };
        let mut queue = BinaryHeap::new();
        for &host in hosts {
            queue.extend(
                self.blows
                    .cheapest(self.rollout, host, rivals)
                    .map(cheapest_first),
            );
        }

        let mut turns = 0_u32;
        while let Some((_, host, rival, tasks)) = queue.pop().filter(|_| !rivals.is_empty()) {
            let rival = rival as usize;
            turns += 1;
            if turns.is_multiple_of(256) {
                self.rollout.scenario.deadline.check()?;
            }
            // Otherwise its rival has been used up since, and another host may be cheaper now.
            if available(self.rollout, rival, host) >= tasks {
                self.rollout.place(rival, host, tasks);
                if self.rollout.pending(rival) == 0 {
                    rivals.remove(self.rollout, rival);
                }
            }
            queue.extend(
                self.blows
                    .cheapest(self.rollout, host, rivals)
                    .map(cheapest_first),
            );
        }
        Ok(())
    }

    fn spoil_at_random(&mut self, fronts: &mut [Vec<HostId>], random: &mut Rng) -> Result<()> {
        self.rollout.scenario.deadline.check()?;
        random.shuffle(fronts);
        for front in fronts {
            random.shuffle(front);
            for &host in &*front {
                let fills = (0..FILLS_OF_A_HOST).map(|_| self.random_fill(host, random));
                let worst = fills.min_by_key(|(places, fill)| (*places, fill.len()));
                for rival in worst.into_iter().flat_map(|(_, fill)| fill) {
                    self.rollout.place(rival, host, 1);
                }
            }
        }
        Ok(())
    }

    /// The places that some random tasks leave the victim on a host, and the rival of each.
    fn random_fill(&mut self, host: HostId, random: &mut Rng) -> (u32, Vec<usize>) {
        let before = self.rollout.mark();
        let mut places = self.rollout.room(self.victim, host);
        let mut fill = Vec::new();
        let mut useful = 0;
        while places > 0 {
            let (earlier, later) = self
                .rivals
                .split_at(random.usize(..self.rivals.len().max(1)));
            let fits = |&&rival: &&usize| {
                self.rollout.pending(rival) > 0 && self.rollout.room(rival, host) > 0
            };
            let Some(&rival) = later.iter().chain(earlier).take(RIVALS_COMPARED).find(fits) else {
                break;
            };
            self.rollout.place(rival, host, 1);
            fill.push(rival);
            let left = self.rollout.room(self.victim, host);
            if left < places {
                (places, useful) = (left, fill.len());
            }
        }
        self.rollout.rewind(before);
        fill.truncate(useful);
        (places, fill)
    }

    fn rival_tasks(&self) -> u64 {
        self.rivals
            .iter()
            .map(|&rival| u64::from(self.rollout.pending(rival)))
            .sum()
    }

    /// What a host has of the resource that the victim would run out of first.
    fn amount_left(&self, host: HostId) -> u64 {
        let simulation = self.rollout.simulation();
        let request = simulation.request(self.rollout.group(self.victim)).iter();
        let amounts =
            request.map(|&(resource, need)| simulation.free(host, resource) * WHOLE_TASK / need);
        amounts.min().unwrap_or(0)
    }

    /// How many tasks of the victim fit and, to break ties, how near the hosts are to taking fewer.
    fn room_left(&mut self) -> (u64, u64) {
        let group = self.rollout.group(self.victim);
        let before = self.rollout.mark();
        let (mut places, mut slack) = (0, 0);
        for &host in self.open {
            let room = self.rollout.room(self.victim, host);
            if room > 0 {
                self.rollout.scenario.simulation.place(group, host, room);
                places += u64::from(room);
                // The root favours finishing one host over denting two.
                slack += (self.amount_left(host) * WHOLE_TASK).isqrt();
            }
        }
        self.rollout.rewind(before);
        (places, slack)
    }

    /// Places the victim's pending tasks, and returns whether any is left.
    fn victim_falls_short(&mut self) -> bool {
        for &host in self.open {
            let count = self
                .rollout
                .room(self.victim, host)
                .min(self.rollout.pending(self.victim));
            if count > 0 {
                self.rollout.place(self.victim, host, count);
            }
        }
        self.rollout.pending(self.victim) > 0
    }

    fn search_around(
        &mut self,
        mut best: Vec<Placement>,
        steps: u64,
        random: &mut Rng,
    ) -> Result<bool> {
        let tasks = self.rival_tasks();
        let tries = steps / (tasks + self.open.len() as u64 + 1);
        if tries < FEWEST_TRIES || tasks == 0 || self.open.is_empty() {
            return Ok(false);
        }
        let any_host = |random: &mut Rng| self.open[random.usize(..self.open.len())];

        // The tasks that the greedy attack had no use for take part too.
        let used = best.iter().map(|&(rival, _)| rival).counts();
        for &rival in &self.rivals {
            let unused = self.rollout.pending(rival) as usize - used.get(&rival).unwrap_or(&0);
            best.extend((0..unused).map(|_| (rival, any_host(random))));
        }

        let start = self.rollout.mark();
        let mut least = (u64::MAX, u64::MAX);
        for _ in 0..tries {
            self.rollout.scenario.deadline.check()?;
            let mut changed = best.clone();
            for _ in 0..random.usize(1..=2) {
                let [one, other] = [(); 2].map(|()| random.usize(..changed.len()));
                let host = changed[one].1;
                changed[one].1 = if random.bool() {
                    any_host(random)
                } else {
                    std::mem::replace(&mut changed[other].1, host)
                };
            }
            for &(rival, host) in &changed {
                if self.rollout.room(rival, host) > 0 {
                    self.rollout.place(rival, host, 1);
                }
            }

            let left = self.room_left();
            if left.0 < self.rollout.pending(self.victim).into() {
                return Ok(self.victim_falls_short());
            }
            self.rollout.rewind(start);
            if left <= least {
                (least, best) = (left, changed);
            }
        }
        Ok(false)
    }
}
