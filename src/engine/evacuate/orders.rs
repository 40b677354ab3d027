//! The orders in which launches are replayed. Some are random, and some are unlucky on purpose.

use std::rc::Rc;

use super::rankings::Ranking;
use crate::engine::launch::Launch;
use crate::engine::scenario::Scenario;
use crate::model::{Result, Scheduler, Simulation};

const RANDOM_ORDERS: u64 = 6;
/// So many of the choosiest launches each get two orders that are aimed against them.
const MOST_VICTIMS: usize = 4;
/// With more tasks than this, there are half as many victims, so that the question ends in time.
/// Random orders differ little at that size, and there are a third as many.
const MANY_TASKS: f64 = 20_000.0;

#[derive(Clone)]
pub struct Order {
    /// The launches' numbers. Each is placed before the next.
    pub sequence: Vec<usize>,
    /// The hosts to try first. The others come in a random order.
    pub preferred: Option<Rc<Ranking>>,
    pub packing: Packing,
    pub seed: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Packing {
    /// Fill each host before going on.
    Pack,
    /// One task for each host, round after round.
    Spread,
}

pub struct Orders {
    /// The unlucky ones come first, since they are the likeliest to end a search.
    pub to_try: Vec<Order>,
    /// What an operator would try: as listed, the neediest first, and the largest first.
    pub sensible_sequences: [Vec<usize>; 3],
    pub has_many_tasks: bool,
}

impl Orders {
    pub fn choose<S: Scheduler>(
        scenario: &mut Scenario<'_, S>,
        launches: &[Launch],
        hosts_lost: usize,
    ) -> Result<Self> {
        let hosts = scenario.scheduler.hosts();
        let has_affinity = scenario.any_has_affinity(launches);
        let Scenario {
            simulation,
            rankings,
            deadline,
            ..
        } = scenario;
        let mut openings = Vec::with_capacity(launches.len());
        for (number, launch) in launches.iter().enumerate() {
            if number % 64 == 0 {
                deadline.check()?;
            }
            openings.push(rankings.openings(simulation, hosts, launch.group));
        }

        let as_listed: Vec<usize> = (0..launches.len()).collect();
        let need = |number: usize| {
            f64::from(launches[number].diff.starts()) / (openings[number].tasks + 1e-3)
        };
        let mut neediest_first = as_listed.clone();
        neediest_first.sort_by(|&a, &b| need(b).total_cmp(&need(a)));
        let amounts = |number: usize| {
            simulation
                .request(launches[number].group)
                .iter()
                .map(|&(_, amount)| amount)
        };
        let mut largest_first = as_listed.clone();
        largest_first.sort_by(|&a, &b| amounts(b).cmp(amounts(a)));

        // Without affinity each task spoils at most one host, so a launch with far more is safe.
        let tasks: f64 = launches
            .iter()
            .map(|launch| f64::from(launch.diff.starts()))
            .sum();
        let is_in_danger = |&number: &usize| {
            let has_few_hosts = openings[number].hosts - hosts_lost as f64 <= 2.0 * tasks;
            launches.len() > 1 && (has_few_hosts || has_affinity)
        };
        let has_many_tasks = tasks > MANY_TASKS;
        let (most_victims, random_orders) = if has_many_tasks {
            (MOST_VICTIMS / 2, RANDOM_ORDERS / 3)
        } else {
            (MOST_VICTIMS, RANDOM_ORDERS)
        };
        let victims = neediest_first
            .iter()
            .copied()
            .filter(is_in_danger)
            .take(most_victims);

        let mut to_try = Vec::new();
        let mut add = |sequence, preferred, packing| {
            to_try.push(Order {
                sequence,
                preferred,
                packing,
                seed: to_try.len() as u64,
            });
        };
        for victim in victims {
            // All others go first, onto the hosts that the victim needs.
            let others = neediest_first
                .iter()
                .rev()
                .copied()
                .filter(|&number| number != victim);
            let sequence: Vec<_> = others.chain([victim]).collect();
            let ranking = rankings.against(simulation, hosts, launches[victim].group);
            add(sequence.clone(), Some(ranking.clone()), Packing::Spread);
            add(sequence, Some(ranking), Packing::Pack);
        }
        // Small tasks nibble at the hosts that large ones need.
        let smallest_first = largest_first.iter().rev().copied().collect();
        add(
            smallest_first,
            Some(rankings.roomiest(simulation, hosts)),
            Packing::Spread,
        );
        add(as_listed.clone(), None, Packing::Pack);
        for seed in 0..random_orders {
            let mut shuffled = as_listed.clone();
            fastrand::Rng::with_seed(seed).shuffle(&mut shuffled);
            add(
                shuffled,
                None,
                if seed % 2 == 0 {
                    Packing::Spread
                } else {
                    Packing::Pack
                },
            );
        }
        Ok(Self {
            to_try,
            has_many_tasks,
            sensible_sequences: [as_listed, neediest_first, largest_first],
        })
    }
}
