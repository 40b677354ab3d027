//! The hosts, sorted in the ways that orders need. Each ranking is made once for a scenario.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::rc::Rc;

use foldhash::HashMap;

use crate::model::{GroupId, HostId, Hosts, ResourceId, Simulation};

/// To tell how choosy a group is, hosts are looked at until so many take it, or so many were seen.
const ENOUGH_OPENINGS: u32 = 32;
const LARGEST_SAMPLE: usize = 1024;
const MOST_RANKINGS_KEPT: usize = 64;
/// Launches come to the roomiest hosts in rising size, so a refusal is nearly always final.
const PATIENCE_WITH_ROOMIEST: u8 = 3;
const PATIENCE_AGAINST_A_VICTIM: u8 = 16;

pub struct Rankings {
    shuffled: OnceCell<Vec<HostId>>,
    roomiest: Option<Rc<Ranking>>,
    against: HashMap<GroupId, Rc<Ranking>>,
    openings: HashMap<GroupId, Openings>,
    /// For each group, how many hosts have been looked at, and how many of those could take it.
    counted: HashMap<GroupId, (usize, u64)>,
}

pub struct Ranking {
    pub hosts: Vec<HostId>,
    /// A host that has refused so many launches is no longer tried first. Otherwise each launch
    /// would start by walking over all the hosts that the others filled.
    pub patience: u8,
    positions: OnceCell<HashMap<HostId, usize>>,
}

/// About how many hosts could take a group, and how many of its tasks they could take.
#[derive(Clone, Copy, Default)]
pub struct Openings {
    pub hosts: f64,
    pub tasks: f64,
}

impl Ranking {
    /// By rising key.
    fn new<Key: Ord>(keyed: impl Iterator<Item = (Key, HostId)>, patience: u8) -> Rc<Self> {
        let mut keyed: Vec<_> = keyed.collect();
        keyed.sort_unstable();
        let hosts = keyed.into_iter().map(|(_, host)| host).collect();
        Rc::new(Self {
            hosts,
            patience,
            positions: OnceCell::new(),
        })
    }

    /// A host that is not ranked comes last.
    pub fn position(&self, host: HostId) -> usize {
        let positions = self
            .positions
            .get_or_init(|| self.hosts.iter().copied().zip(0..).collect());
        positions.get(&host).copied().unwrap_or(usize::MAX)
    }
}

impl Rankings {
    pub fn new() -> Self {
        Self {
            shuffled: OnceCell::new(),
            roomiest: None,
            against: HashMap::default(),
            openings: HashMap::default(),
            counted: HashMap::default(),
        }
    }

    /// Every host, in one random order.
    pub fn shuffled(&self, hosts: &Hosts) -> &[HostId] {
        self.shuffled.get_or_init(|| shuffle(hosts))
    }

    /// Whether at least so many hosts could take a group, before anything is placed or stopped. It
    /// may err towards no.
    pub fn has_openings<'a>(
        &mut self,
        simulation: &impl Simulation<'a>,
        hosts: &Hosts,
        group: GroupId,
        needed: u64,
    ) -> bool {
        let (seen, open) = self.counted.entry(group).or_default();
        let candidates = simulation.candidates(group);
        let all = candidates.map_or(hosts.len(), <[_]>::len);
        while *open < needed && *open + (all - *seen) as u64 >= needed {
            let host = candidates.map_or(HostId::new(*seen), |few| few[*seen]);
            *open += u64::from(simulation.potential(group, host) > 0);
            *seen += 1;
        }
        *open >= needed
    }

    /// Call this when a group's rules have changed.
    pub fn forget(&mut self, group: GroupId) {
        self.against.remove(&group);
        self.openings.remove(&group);
        self.counted.remove(&group);
    }

    /// By what is free of the two main resources, the most first.
    pub fn roomiest<'a>(&mut self, simulation: &impl Simulation<'a>, hosts: &Hosts) -> Rc<Ranking> {
        let free = |host| [0, 1].map(|resource| simulation.free(host, ResourceId::new(resource)));
        let keyed = hosts.all().map(|host| (Reverse(free(host)), host));
        self.roomiest
            .get_or_insert_with(|| Ranking::new(keyed, PATIENCE_WITH_ROOMIEST))
            .clone()
    }

    /// The hosts that could take `victim`. First come those on which it most easily loses a place.
    pub fn against<'a>(
        &mut self,
        simulation: &impl Simulation<'a>,
        hosts: &Hosts,
        victim: GroupId,
    ) -> Rc<Ranking> {
        if self.against.len() == MOST_RANKINGS_KEPT {
            self.against.clear();
        }
        let shuffled = self.shuffled.get_or_init(|| shuffle(hosts));
        let hosts = simulation.candidates(victim).unwrap_or(shuffled);
        let keyed = hosts
            .iter()
            .filter_map(|&host| Some((slack(simulation, victim, host)?, host)));
        self.against
            .entry(victim)
            .or_insert_with(|| Ranking::new(keyed, PATIENCE_AGAINST_A_VICTIM))
            .clone()
    }

    pub fn openings<'a>(
        &mut self,
        simulation: &impl Simulation<'a>,
        hosts: &Hosts,
        group: GroupId,
    ) -> Openings {
        let shuffled = self.shuffled.get_or_init(|| shuffle(hosts));
        let hosts = simulation.candidates(group).unwrap_or(shuffled);
        *self
            .openings
            .entry(group)
            .or_insert_with(|| estimate_openings(simulation, group, hosts))
    }
}

/// A large cluster is shuffled in short runs of neighbours, so that a walk over it stays in the
/// processor's cache.
fn shuffle(hosts: &Hosts) -> Vec<HostId> {
    let mut random = fastrand::Rng::with_seed(0);
    let all: Vec<_> = hosts.all().collect();
    let run_length = (all.len() / LARGEST_SAMPLE).clamp(1, 16);
    let mut runs: Vec<_> = all.chunks(run_length).collect();
    random.shuffle(&mut runs);
    runs.concat()
}

/// How large a bite out of a host costs a group a place there, in thousandths of one of its tasks.
///
/// With 10 cpus free and tasks of 4, two fit and 2 cpus are over: half a task, or 500.
fn slack<'a>(simulation: &impl Simulation<'a>, group: GroupId, host: HostId) -> Option<u64> {
    let places = u64::from(simulation.potential(group, host));
    if places == 0 {
        return None;
    }
    let slack_in = |&(resource, need): &(ResourceId, u64)| {
        let left_over = simulation
            .free(host, resource)
            .saturating_sub(places.saturating_mul(need));
        left_over.saturating_mul(1000).checked_div(need)
    };
    simulation.request(group).iter().filter_map(slack_in).min()
}

fn estimate_openings<'a>(
    simulation: &impl Simulation<'a>,
    group: GroupId,
    hosts: &[HostId],
) -> Openings {
    let mut seen = 0_u32;
    let mut open = 0;
    let mut tasks = 0.0;
    for &host in hosts.iter().take(LARGEST_SAMPLE) {
        let places = simulation.potential(group, host);
        seen += 1;
        open += u32::from(places > 0);
        tasks += f64::from(places);
        if open == ENOUGH_OPENINGS {
            break;
        }
    }
    let scale = hosts.len() as f64 / f64::from(seen.max(1));
    Openings {
        hosts: f64::from(open) * scale,
        tasks: tasks * scale,
    }
}
