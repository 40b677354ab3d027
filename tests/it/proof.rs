//! The engine's verdicts against an exhaustive search, on small clusters with limits, drains,
//! updates and claims.

use fastrand::Rng;
use headroom::harness::{Ask, Cluster};

use crate::support::moving::{Config, Host, Instance, Update, World};
use crate::support::*;

const MOST_TASKS: usize = 10;
const WORLDS: u64 = 800;
const STATES: u64 = 3_000;

fn random_hosts(random: &mut Rng) -> Vec<Host> {
    let count = random.usize(2..=6);
    let host = |number: usize| Host {
        cpus: random.u64(2..=if count > 4 { 4 } else { 7 }),
        rack: number / 2,
        zone: number % 2,
        is_draining: false,
        is_drained: false,
    };
    (0..count).map(host).collect()
}

/// Some instances of a job, with a gap now and then. One that finds no host, or is unlucky, is
/// pending.
fn add_instances(world: &mut World, config: Config, random: &mut Rng) {
    for id in 0..random.usize(1..=4) {
        let hosts =
            (0..world.hosts.len()).filter(|&host| world.takes(&world.instances, host, config));
        let host = random
            .choice(hosts.collect::<Vec<_>>())
            .filter(|_| random.u8(..10) > 0);
        if random.u8(..8) > 0 {
            world.instances.push(Instance {
                config,
                id,
                host,
                is_ours: false,
            });
        }
    }
}

fn random_update(old: Config, is_ours: bool, random: &mut Rng) -> Update {
    let config = match random.u8(..6) {
        0 if is_ours => old,
        0..=2 => Config { version: 1, ..old },
        _ => Config::random(old.job, 1, random),
    };
    let size = random.usize(1..=4);
    let first = random.usize(..size);
    let canary = (is_ours && random.u8(..6) == 0).then(|| (first, random.usize(first..size)));
    Update {
        config,
        size,
        group_size: random.usize(1..=3),
        is_batch: random.bool(),
        canary,
        is_ours,
    }
}

fn random_world(random: &mut Rng) -> World {
    let mut world = World {
        hosts: random_hosts(random),
        ..World::default()
    };
    let has_claims = random.u8(..3) > 0;
    for job in 0..random.usize(2..=4) {
        let config = Config::random(job, 0, random);
        if random.u8(..3) > 0 {
            add_instances(&mut world, config, random);
        }
        let is_ours = job == 0 || random.u8(..3) == 0;
        let is_settled = world
            .instances
            .iter()
            .all(|instance| instance.config.job != job || instance.host.is_some());
        if is_ours || (has_claims && is_settled && random.bool()) {
            world.updates.push(random_update(config, is_ours, random));
        }
    }
    if !has_claims {
        world.instances.retain(|instance| instance.host.is_some());
    }

    // What a drain does to the tasks of an update that is under way depends on timing, and is
    // judged on the safe side.
    let is_updating = |job| {
        world
            .updates
            .iter()
            .any(|update| !update.is_ours && update.config.job == job)
    };
    let is_still = |host| {
        !world
            .instances
            .iter()
            .any(|instance| instance.host == Some(host) && is_updating(instance.config.job))
    };
    let still: Vec<_> = (0..world.hosts.len())
        .filter(|&host| is_still(host))
        .collect();
    if let Some(&host) = random.choice(&still).filter(|_| random.u8(..4) == 0) {
        world.hosts[host].is_drained = true;
    }
    if let Some(&host) = random
        .choice(&still)
        .filter(|_| has_claims && random.u8(..4) == 0)
    {
        world.hosts[host].is_draining = true;
    }
    world
}

fn tasks_to_place(world: &World) -> usize {
    let is_leaving = |host: usize| world.hosts[host].is_drained || world.hosts[host].is_draining;
    let moving = world
        .instances
        .iter()
        .filter(|instance| instance.host.is_none_or(is_leaving));
    moving.count()
        + world
            .updates
            .iter()
            .map(|update| update.size)
            .sum::<usize>()
}

/// Of so many worlds, checks those whose search ends within so many states. Every yes must be
/// proved in any case.
fn check_against_the_search(worlds: u64, most_states: usize) {
    let [mut yeses, mut noes, mut noes_by_claims, mut too_large] = [0; 4];
    for seed in 0..worlds {
        let world = random_world(&mut Rng::with_seed(seed));
        if tasks_to_place(&world) > MOST_TASKS {
            continue;
        }
        let fails_alone = world.can_fail(false, most_states);
        let fails = fails_alone.and_then(|fails| {
            if fails {
                Some(true)
            } else {
                world.can_fail(true, most_states)
            }
        });

        for answer in answers(&world) {
            let context = format!("seed {seed}: {}\n{world:?}", answer["summary"]);
            let expected = match fails.unwrap_or(answer["ok"] != true) {
                true => json!([false, null]),
                false => json!([true, "proved"]),
            };
            assert_eq!(
                json!([answer["ok"], answer["certainty"]]),
                expected,
                "{context}"
            );
            assert_eq!(answer["failures"][0]["cause"], answer["cause"], "{context}");
        }
        match (fails_alone, fails) {
            (_, None) => too_large += 1,
            (Some(true), _) => noes += 1,
            (_, Some(true)) => noes_by_claims += 1,
            (_, Some(false)) => yeses += 1,
        }
    }
    let counts = format!(
        "{yeses} yeses, {noes} noes, {noes_by_claims} more because of claims, and {too_large} too large"
    );
    println!("{counts}");
    assert!(
        yeses.min(noes) > worlds / 10 && noes_by_claims > worlds / 50 && too_large < worlds / 20,
        "{counts}"
    );
}

/// The plan's and, if it is one job and no drain, that job's fit.
fn answers(world: &World) -> Vec<Value> {
    let cluster = Cluster::new(&world.files()).unwrap();
    let plan = world.plan();
    let mut answers = vec![json!(
        cluster.plan(plan.to_string().as_bytes(), false).unwrap()
    )];
    if let ([job], []) = (
        &plan["jobs"].as_array().unwrap()[..],
        &plan["drain"].as_array().unwrap()[..],
    ) {
        let ask = Ask::new(job.to_string().as_bytes(), false).unwrap();
        answers.push(json!(cluster.fit(&ask).unwrap()));
    }
    answers
}

/// How many worlds to try, and how many states of each.
fn depth(worlds: u64) -> (u64, usize) {
    let setting =
        |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    (
        setting("PROOF_WORLDS", worlds),
        setting("PROOF_STATES", STATES) as usize,
    )
}

#[test]
fn every_verdict_is_that_of_an_exhaustive_search_and_every_yes_is_proved() {
    let (worlds, most_states) = depth(WORLDS);
    check_against_the_search(worlds, most_states);
}

/// Counts the verdicts of a question that may err towards no, though seldom.
#[derive(Debug, Default)]
struct Tally {
    yeses: u64,
    noes: u64,
    false_noes: u64,
}

impl Tally {
    #[track_caller]
    fn add(&mut self, answer: &Value, fails: Option<bool>, seed: u64, world: &World) {
        match (answer["ok"] == true, fails) {
            (true, Some(true)) => panic!("a false yes for seed {seed}: {world:?}"),
            (true, _) => self.yeses += 1,
            (false, Some(false)) => self.false_noes += 1,
            (false, _) => self.noes += 1,
        }
    }

    #[track_caller]
    fn assert_seldom_errs(&self) {
        println!("{self:?}");
        assert!(
            self.yeses.min(self.noes) > 30 && self.false_noes * 20 < self.yeses,
            "{self:?}"
        );
    }
}

/// With the claims or without, in any of the worlds.
fn any_can_fail(worlds: &[World], most_states: usize) -> Option<bool> {
    for world in worlds {
        if world.can_fail(false, most_states)? || world.can_fail(true, most_states)? {
            return Some(true);
        }
    }
    Some(false)
}

fn worlds_with_several_deploys(count: u64) -> impl Iterator<Item = (u64, World)> {
    let has_several =
        |world: &World| world.updates.iter().filter(|update| update.is_ours).count() > 1;
    let worlds = (0..count).map(|seed| (seed, random_world(&mut Rng::with_seed(seed))));
    worlds.filter(move |(_, world)| has_several(world) && tasks_to_place(world) <= MOST_TASKS)
}

#[test]
fn a_sequence_gets_no_false_yes() {
    let (worlds, most_states) = depth(WORLDS);
    let mut tally = Tally::default();
    for (seed, mut world) in worlds_with_several_deploys(worlds) {
        world.is_sequence = true;
        let fails = any_can_fail(std::slice::from_ref(&world), most_states);
        tally.add(&answers(&world)[0], fails, seed, &world);
    }
    tally.assert_seldom_errs();
}

#[test]
fn no_yes_lets_a_hold_fail_whichever_others_are_released() {
    let (worlds, most_states) = depth(WORLDS);
    let mut tally = Tally::default();
    for (seed, mut world) in worlds_with_several_deploys(worlds) {
        world
            .hosts
            .iter_mut()
            .for_each(|host| host.is_drained = false);
        let mut cluster = Cluster::new(&world.files()).unwrap();
        let deploys: Vec<_> = world
            .updates
            .extract_if(.., |update| update.is_ours)
            .collect();
        // One world for each set of the holds so far.
        let mut held = vec![world];
        for deploy in deploys {
            let ask = Ask::new(deploy.request().to_string().as_bytes(), false).unwrap();
            let answer = json!(cluster.fit(&ask).unwrap());
            let mut with_deploy = held.clone();
            with_deploy
                .iter_mut()
                .for_each(|world| world.updates.push(deploy.clone()));
            if held.len() > 1 {
                tally.add(
                    &answer,
                    any_can_fail(&with_deploy, most_states),
                    seed,
                    with_deploy.last().unwrap(),
                );
            }
            if answer["ok"] == true {
                cluster.hold(&ask);
                held.extend(with_deploy);
            }
        }
    }
    tally.assert_seldom_errs();
}
