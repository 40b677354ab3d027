//! The engine against the naive placer, on seeded random clusters.

use fastrand::Rng;

use crate::support::random::*;
use crate::support::*;

/// Launches what an answer's placement says, and returns how many that is.
#[track_caller]
fn launch_placement(agents: &mut [Agent], job: &Job, placement: &Value) -> u64 {
    for on in placement.as_array().unwrap() {
        let index = agents
            .iter()
            .position(|agent| on["hostname"] == agent.name)
            .unwrap();
        for _ in 0..on["instances"].as_u64().unwrap() {
            assert!(
                naive::launch_on(agents, index, job),
                "{on} is not valid for {job:?} on {agents:#?}"
            );
        }
    }
    sum(placement, "instances")
}

#[test]
fn every_order_places_from_fits_to_fits_at_most_and_both_are_reached() {
    let (mut crossing, mut reached) = (0, 0);
    for (mut random, mut agents, job) in cases(800) {
        // Roomy clusters are where limits bind, and so where they cross.
        for agent in agents.iter_mut().filter(|_| job.instances > Some(2)) {
            agent.free = agent.free.map(|amount| amount * 2);
            agent.tasks.retain(|_| random.u8(..6) == 0);
        }
        let answer = fit(&agents, &job);
        let bounds = (
            answer["fits"].as_u64().unwrap(),
            answer["fits_at_most"].as_u64().unwrap(),
        );
        let mut totals = vec![naive::scan(&agents, &job)];
        for _ in 0..if bounds.0 == bounds.1 { 4 } else { 60 } {
            let mut agents = agents.clone();
            totals.push(
                std::iter::from_fn(|| naive::launch(&mut agents, &job, &mut random).then_some(1))
                    .sum(),
            );
        }
        let seen = (*totals.iter().min().unwrap(), *totals.iter().max().unwrap());
        assert!(
            bounds.0 <= seen.0 && seen.1 <= bounds.1,
            "{seen:?} is outside {bounds:?} for {job:?} on {agents:#?}"
        );
        assert!(
            bounds.0 == bounds.1 || job.constraints.iter().any(|(name, _)| name == "feed"),
            "{job:?} on {agents:#?}"
        );
        assert_eq!(sum(&answer["blocked_by"], "agents"), answer["agents"]);
        crossing += u32::from(bounds.0 < bounds.1);
        reached += u32::from(bounds.0 < bounds.1 && bounds == seen);
    }
    // Random orders can miss a rare extreme, but not most of them.
    assert!(
        crossing >= 10 && reached * 4 >= crossing * 3,
        "{reached} of {crossing} crossing cases reached both bounds"
    );
}

#[test]
fn every_placement_is_valid() {
    for (_, mut agents, job) in cases(400) {
        let answer = fit(&agents, &job);
        naive::stop_all(&mut agents, KEY);
        let placed = launch_placement(&mut agents, &job, &answer["placement"]);
        assert_eq!(
            placed + answer["shortfall"].as_u64().unwrap(),
            job.instances.unwrap()
        );
    }
}

/// An update as Aurora runs it, with instance ids and offers in a random order.
struct Rollout<'a> {
    job: &'a Job,
    /// Whether it is a queue, and its size.
    strategy: (bool, usize),
    /// The agent of each old instance.
    old: Vec<usize>,
    next: usize,
    waiting: usize,
}

impl<'a> Rollout<'a> {
    fn new(agents: &[Agent], job: &'a Job, strategy: (bool, usize), random: &mut Rng) -> Self {
        let mut old: Vec<_> = (0..agents.len())
            .flat_map(|index| {
                vec![
                    index;
                    agents[index]
                        .tasks
                        .iter()
                        .filter(|task| task.key == job.key)
                        .count()
                ]
            })
            .collect();
        random.shuffle(&mut old);
        Self {
            job,
            strategy,
            old,
            next: 0,
            waiting: 0,
        }
    }

    /// Returns whether anything happened.
    fn advance(&mut self, agents: &mut [Agent], random: &mut Rng) -> bool {
        let (wanted, (is_queue, size)) = (self.job.instances.unwrap() as usize, self.strategy);
        let (creates, steps) = (
            wanted.saturating_sub(self.old.len()),
            wanted.max(self.old.len()),
        );
        let may_start = if is_queue {
            size - self.waiting
        } else {
            size * usize::from(self.waiting == 0)
        };
        let starting = self.next..steps.min(self.next + may_start);
        for step in starting.clone() {
            if step >= creates {
                naive::stop_on(&mut agents[self.old[step - creates]], &self.job.key);
            }
            self.waiting += usize::from(step < wanted);
        }
        self.next = starting.end;
        // Another job can get in between a stop and the launch after it.
        let launched =
            starting.is_empty() && self.waiting > 0 && naive::launch(agents, self.job, random);
        self.waiting -= usize::from(launched);
        launched || !starting.is_empty()
    }
}

/// Runs updates side by side until none can go on.
fn updates_complete(
    agents: &[Agent],
    jobs: &[&Job],
    strategy: (bool, usize),
    random: &mut Rng,
) -> bool {
    let mut agents = agents.to_vec();
    agents
        .iter_mut()
        .for_each(|agent| random.shuffle(&mut agent.tasks));
    let mut rollouts: Vec<_> = jobs
        .iter()
        .map(|job| Rollout::new(&agents, job, strategy, random))
        .collect();
    while rollouts
        .iter_mut()
        .any(|rollout| rollout.advance(&mut agents, random))
    {
        random.shuffle(&mut rollouts);
    }
    rollouts.iter().all(|rollout| rollout.waiting == 0)
}

#[test]
fn an_update_that_is_ok_never_stalls_and_most_that_are_said_to_stall_can() {
    let (mut oks, mut stalls, mut seen_stalling) = (0, 0, 0);
    for (mut random, mut agents, job) in cases(1200) {
        // Tight clusters are where updates stall.
        agents.iter_mut().for_each(|agent| agent.free[0] /= 3);
        let strategy = (random.bool(), random.usize(1..4));
        let mut file = job.short_form();
        file["updateSettings"] = json!({"strategy": {if strategy.0 { "queue" } else { "batch" }: {"groupSize": strategy.1}}});
        let answer = try_fit(&files(&agents), file).unwrap();
        if answer["ok"] == true {
            oks += 1;
            assert!(
                (0..8).all(|_| updates_complete(&agents, &[&job], strategy, &mut random)),
                "{strategy:?} {job:?} on {agents:#?}"
            );
        } else if answer["cause"] == "stall" {
            stalls += 1;
            seen_stalling += u32::from(
                (0..100).any(|_| !updates_complete(&agents, &[&job], strategy, &mut random)),
            );
        }
    }
    assert!(
        oks > 100 && stalls > 50 && seen_stalling * 4 >= stalls * 3,
        "{oks} ok; {seen_stalling} of {stalls} stalls were seen"
    );
}

#[test]
fn two_updates_stall_side_by_side_just_when_a_plan_says_so() {
    let (mut oks, mut stuck, mut seen_stalling) = (0, 0, 0);
    for seed in 0..1200 {
        let mut random = Rng::with_seed(seed);
        let mut draw = |key: &str| {
            let rack = ["rack=r0,r1", "rack=r0", "rack=r1"][random.usize(..3)];
            job(&format!(
                "{key} instances={} cpus={} {rack}",
                random.u8(1..4),
                random.u8(1..4)
            ))
        };
        let [web, api, old_web, old_api] =
            [KEY, "www/prod/api", KEY, "www/prod/api"].map(&mut draw);
        let host = |number: usize| {
            let line = format!(
                "h{number} cpus={} mem=99 disk=99 rack=r{}",
                random.u8(..3),
                random.u8(..2)
            );
            Agent {
                tasks: vec![[&old_web, &old_api][number % 2].clone()],
                ..agent(&line)
            }
        };
        let agents: Vec<_> = (0..3).map(host).collect();
        let answer = plan(
            &agents,
            json!({"jobs": [web.short_form(), api.short_form()]}),
        );
        let mut stalls = |tries| {
            (0..tries).any(|_| !updates_complete(&agents, &[&web, &api], (true, 1), &mut random))
        };
        if answer["ok"] == true {
            oks += 1;
            assert!(!stalls(20), "{web:?} and {api:?} on {agents:#?}");
        } else if answer["summary"].as_str().unwrap().contains("side by side") {
            stuck += 1;
            seen_stalling += u32::from(stalls(1000));
        }
    }
    assert!(
        oks > 100 && stuck > 10 && seen_stalling == stuck,
        "{oks} ok; {seen_stalling} of {stuck} stalls were seen"
    );
}

#[test]
fn thousands_of_agents_give_what_a_scan_does() {
    let mut random = Rng::with_seed(0);
    let agents: Vec<_> = (0..600).flat_map(|_| random_cluster(&mut random)).collect();
    let rename = |(number, agent): (usize, Agent)| Agent {
        name: format!("h{number}"),
        tasks: Vec::new(),
        ..agent
    };
    let agents: Vec<_> = agents.into_iter().enumerate().map(rename).collect();
    for line in [
        "cpus=0.16 mem=300 executor",
        "cpus=1.3 mem=70 ports=2 rack=!r1",
    ] {
        assert_eq!(
            fit(&agents, &job(line))["fits"],
            naive::scan(&agents, &job(line)),
            "{line}"
        );
    }
}

#[test]
fn a_plan_of_one_job_agrees_with_fit() {
    for (_, agents, job) in cases(300) {
        let (fit, plan) = (
            fit(&agents, &job),
            plan(&agents, json!({"jobs": [job.short_form()]})),
        );
        assert_has(
            &plan,
            json!({"ok": fit["ok"], "cause": fit["cause"], "jobs": [{"shortfall": fit["shortfall"]}]}),
        );
    }
}

#[test]
fn every_placement_of_a_plan_is_valid() {
    let mut moved = 0;
    for (mut random, mut agents, job) in cases(300) {
        let (jobs, drained) = (
            [job, random_job(&mut random, "www/prod/api")],
            agents[0].name.clone(),
        );
        agents[0].free[1] += 1;
        let file =
            json!({"jobs": jobs.each_ref().map(Job::short_form), "drain": [{"hostname": drained}]});
        let answer = plan(&agents, file.clone());
        assert_eq!(
            answer,
            plan(&agents, file),
            "the same plan gave another answer"
        );

        naive::stop_all(&mut agents, KEY);
        let displaced = agents.remove(0).tasks;
        for (job, planned) in jobs.iter().zip(answer["jobs"].as_array().unwrap()) {
            assert!(
                launch_placement(&mut agents, job, &planned["placement"])
                    >= planned["placed"].as_u64().unwrap()
            );
        }
        let placed = displaced.first().map_or(0, |task| {
            launch_placement(
                &mut agents,
                task,
                &answer["displaced"]["placement"][&task.key],
            )
        });
        assert_has(
            &answer["displaced"],
            json!({"tasks": displaced.len(), "stranded": displaced.len() as u64 - placed}),
        );
        moved += placed;
    }
    assert!(moved > 20);
}

#[test]
fn hosts_to_add_works_and_one_fewer_does_not() {
    let mut purchases = 0;
    for (mut random, agents, job) in cases(24) {
        let jobs = [
            job,
            Job {
                instances: Some(5),
                ..random_job(&mut random, "www/prod/api")
            },
        ]
        .map(|job| job.short_form());
        let shape = json!({"cpus": 4, "ram": 4096, "disk": 4096, "spread": {"rack": 2, "zone": 4, "feed": 1}});
        let Some(hosts @ 1..) =
            plan(&agents, json!({"jobs": jobs, "size_with": shape}))["hosts_to_add"].as_u64()
        else {
            continue;
        };
        let with = |count: u64| {
            let mut pool = shape.clone();
            pool["count"] = json!(count);
            plan(
                &agents,
                json!({"jobs": jobs, "add": (count > 0).then_some([pool])}),
            )["ok"]
                .clone()
        };
        assert_eq!((with(hosts), with(hosts - 1)), (json!(true), json!(false)));
        purchases += 1;
    }
    assert!(purchases > 8);
}

#[test]
fn in_a_large_full_cluster_a_task_is_stranded_only_if_no_host_has_room() {
    let mut random = Rng::with_seed(0);
    let mut agents = Vec::new();
    for number in 0..1100 {
        let line = format!(
            "h{number} cpus={} mem={}",
            random.u8(1..6),
            random.u16(100..3000)
        );
        agents.push(agent(&line));
    }
    let mut displaced = Vec::new();
    for number in 0..300 {
        let limit = if number % 3 == 0 { " host=limit:1" } else { "" };
        let line = format!(
            "www/prod/job{number} cpus={} mem={}{limit}",
            random.u8(1..5),
            random.u16(50..2500)
        );
        displaced.push(job(&line));
        agents.push(agent(&format!("old{number} old=yes")).running(6, &line));
    }
    let answer = plan(&agents, json!({"drain": [{"old": "yes"}]}));

    agents.truncate(1100);
    let placement = &answer["displaced"]["placement"];
    let placed: Vec<_> = displaced
        .iter()
        .map(|job| launch_placement(&mut agents, job, &placement[&job.key]))
        .collect();
    let stranded: Vec<_> = displaced
        .iter()
        .zip(placed)
        .filter(|&(_, placed)| placed < 6)
        .collect();
    assert!(
        stranded.len() > 100,
        "only {} jobs were stranded",
        stranded.len()
    );
    for (job, _) in stranded {
        assert_eq!(naive::scan(&agents, job), 0, "{job:?}");
    }
}
