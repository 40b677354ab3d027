//! SLAs in drains, and drains in waves.

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use fastrand::Rng;
use headroom::harness::Cluster;

use crate::support::*;

const WEB: &str = "www/prod/web cpus=1 tier=preferred";

fn waves(agents: &[Agent], file: Value) -> Value {
    json!(
        Cluster::new(&files(agents))
            .unwrap()
            .waves(file.to_string().as_bytes())
            .unwrap()
    )
}

fn hostnames(list: &Value) -> Vec<&str> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|name| name.as_str().unwrap())
        .collect()
}

fn sizes(answer: &Value) -> Vec<usize> {
    answer["waves"]
        .as_array()
        .unwrap()
        .iter()
        .map(|wave| hostnames(&wave["hosts"]).len())
        .collect()
}

/// Forty hosts in four racks, with one of `WEB` each, which may lose two.
fn fleet() -> Vec<Agent> {
    (0..40)
        .map(|number| agent(&format!("h{number} cpus=4 rack=r{}", number / 10)).running(1, WEB))
        .collect()
}

/// For tasks of 1 cpu. Those on the `young` hosts have run for a minute, and the others for a day.
fn with_uptimes(agents: &[Agent], young: &[&str]) -> Files {
    let now = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap()
        .as_secs();
    let placed = agents
        .iter()
        .flat_map(|agent| agent.tasks.iter().map(move |task| (agent, task)));
    let describe = |(id, (agent, task)): (usize, (&Agent, &Job))| {
        let mut config = task.as_in_state();
        config["resources"] = json!([{"numCpus": 1}, {"ramMb": 1}, {"diskMb": 1}]);
        let uptime = if young.contains(&agent.name.as_str()) {
            60
        } else {
            86_400
        };
        json!({
            "status": "RUNNING",
            "taskEvents": [{"status": "PENDING", "timestamp": 1}, {"status": "RUNNING", "timestamp": (now - uptime) * 1000}],
            "assignedTask": {"instanceId": id, "slaveId": format!("id-{}", agent.name), "task": config},
        })
    };
    let tasks: Value = placed.enumerate().map(describe).collect();
    let reply = json!({"responseCode": "OK", "result": {"scheduleStatusResult": {"tasks": tasks}}});
    let mut files = files(agents);
    files.insert("instances.json".into(), reply.to_string());
    files
}

#[test]
fn a_drain_names_the_slas_that_it_breaks_and_fails_only_at_once() {
    let service = Service::saved(&with_uptimes(&fleet(), &[]));
    let ask = |plan: Value| service.post("/v1/plan", plan).json();
    let breach = json!([{"job": "www/prod/web", "stops": 10, "may_stop": 2}]);

    let paced = ask(json!({"drain": {"rack": "r0"}}));
    assert_has(&paced, json!({"ok": true, "sla": breach}));
    assert_mentions(&warning(&paced, "sla_exceeded").unwrap(), &["www/prod/web"]);
    let together = ask(json!({"drain": {"rack": "r0"}, "at_once": true}));
    assert_has(
        &together,
        json!({"ok": false, "cause": "sla", "sla": breach}),
    );
    assert_has(
        &together["failures"][0],
        json!({"cause": "sla", "job": "www/prod/web"}),
    );
    for sla in [
        json!({"count": 30}),
        json!({"percentage": "75%", "duration": "1h"}),
    ] {
        let looser = ask(json!({"drain": {"rack": "r0"}, "at_once": true, "sla": sla}));
        assert_has(
            &looser,
            json!({"ok": true, "certainty": "proved", "sla": [], "warnings": []}),
        );
    }
    assert_problem(
        &service.post("/v1/plan", "sla: {percentage: 0.95}"),
        422,
        &["95%"],
    );
}

#[test]
fn young_tasks_use_up_an_allowance_and_cost_nothing_to_stop_even_after_a_capture() {
    let live = Service::polling(&[&serving(&with_uptimes(&fleet(), &["h0", "h39"])).1], "").ready();
    let saved = folder(&Files::new());
    let capture = saved.path().join("capture");
    assert_eq!(
        run(
            headroom()
                .arg("capture")
                .arg(&capture)
                .args(["--server", &live.url]),
            ""
        )
        .0,
        0
    );
    for service in [live, Service::from_folder(&capture)] {
        let may_stop =
            |plan: Value| service.post("/v1/plan", plan).json()["sla"][0]["may_stop"].clone();
        assert_eq!(may_stop(json!({"drain": {"rack": "r1"}})), 0);
        assert_eq!(may_stop(json!({"drain": {"rack": "r0"}})), 1);
        assert_eq!(
            may_stop(json!({"drain": {"rack": "r1"}, "sla": {"duration": "10s"}})),
            2
        );

        let waiting = service
            .post("/v1/drain-waves", json!({"drain": {"rack": "r1"}}))
            .json();
        assert_has(&waiting, json!({"ok": true, "next": []}));
        assert_eq!(sizes(&waiting), [0, 2, 2, 2, 2, 2]);
    }
}

#[test]
fn a_yes_on_an_sla_is_not_proved_without_uptimes_and_not_given_while_they_fail() {
    let two = json!({"drain": {"hostname": ["h0", "h1"]}, "at_once": true});
    assert_has(
        &plan(&fleet(), two.clone()),
        json!({"ok": true, "certainty": "sampled"}),
    );

    let (simulator, url) = serving(&with_uptimes(&fleet(), &[]));
    let service = Service::polling(&[&url], "").ready();
    simulator.misbehave("/apibeta/getTasksWithoutConfigs", failing());
    eventually("the uptimes are in doubt", || {
        service.post("/v1/plan?claims=false", &two).json()["cause"] == "missing_data"
    });
    let answer = service
        .post("/v1/drain-waves?claims=false", "drain: all")
        .json();
    assert_has(&answer, json!({"ok": null, "next": []}));
}

#[test]
fn a_small_job_has_no_sla_but_is_never_taken_down_whole() {
    let mut agents: Vec<_> = (0..5)
        .map(|number| {
            agent(&format!("db{number} cpus=4 kind=db"))
                .running(1, "db/prod/store cpus=1 tier=preferred")
        })
        .collect();
    agents.push(agent("spare cpus=32"));
    let drain = json!({"drain": {"kind": "db"}});
    let answer = Service::saved(&files(&agents))
        .post("/v1/plan", &drain)
        .json();
    assert_has(&answer, json!({"ok": true, "sla": []}));
    assert_mentions(&warning(&answer, "job_down").unwrap(), &["db/prod/store"]);
    assert_eq!(sizes(&waves(&agents, drain)), [4, 1]);
}

#[test]
fn waves_keep_to_their_size_their_domain_and_the_room_that_is_left() {
    let loose = json!({"count": 1});
    assert_eq!(
        sizes(&waves(&fleet(), json!({"drain": {"rack": "r0"}}))),
        [2; 5]
    );
    assert_eq!(
        sizes(&waves(
            &fleet(),
            json!({"drain": {"rack": "r0"}, "sla": loose, "max_hosts": 4})
        )),
        [4, 4, 2]
    );
    let by_rack = waves(
        &fleet(),
        json!({"drain": "all", "sla": loose, "within": "rack"}),
    );
    assert_eq!(sizes(&by_rack), [10; 4]);
    for wave in by_rack["waves"].as_array().unwrap() {
        let racks: Vec<_> = hostnames(&wave["hosts"])
            .iter()
            .map(|name| name[1..].parse::<u32>().unwrap() / 10)
            .collect();
        assert_eq!(racks, [racks[0]; 10]);
    }

    let mut full: Vec<_> = (0..4)
        .map(|number| {
            agent(&format!("h{number} kind=old")).running(1, &format!("www/prod/j{number} cpus=4"))
        })
        .collect();
    full.push(agent("spare cpus=4"));
    assert_eq!(
        sizes(&waves(&full, json!({"drain": {"kind": "old"}}))),
        [1; 4]
    );
    let for_good = waves(
        &full,
        json!({"drain": {"kind": "old"}, "hosts_return": false}),
    );
    assert_has(&for_good, json!({"ok": false, "cause": "capacity"}));
    assert_eq!(
        (
            sizes(&for_good),
            for_good["blocked"].as_array().unwrap().len()
        ),
        (vec![1], 3)
    );
}

#[test]
fn a_host_that_can_never_go_is_blocked_with_its_job_and_the_reason() {
    let mut agents = fleet();
    agents.push(agent("crowded cpus=4").running(3, WEB));
    agents.push(agent("pinned cpus=4").running(1, "db/prod/store cpus=1 host=pinned"));
    agents.push(agent("twins cpus=4").running(2, "db/prod/pair cpus=1"));
    let answer = waves(
        &agents,
        json!({"drain": {"hostname": ["h0", "crowded", "pinned", "twins"]}}),
    );
    assert_has(&answer, json!({"ok": false, "next": ["h0"]}));
    let expected = [
        ("crowded", "www/prod/web", "allows 2"),
        ("pinned", "db/prod/store", "constraint on `host`"),
        ("twins", "db/prod/pair", "all 2"),
    ];
    assert_eq!(answer["blocked"].as_array().unwrap().len(), expected.len());
    for (number, (hostname, job, reason)) in expected.into_iter().enumerate() {
        let blocked = &answer["blocked"][number];
        assert_has(blocked, json!({"hostname": hostname, "job": job}));
        assert_mentions(blocked["message"].as_str().unwrap(), &[reason]);
    }
}

#[test]
fn the_command_prints_the_next_wave_and_saves_the_rest_until_none_is_left() {
    let service = Service::saved(&files(&fleet()));
    let work = folder(
        &[(
            "left.yaml".into(),
            "drain: {rack: r0}\nmax_hosts: 4\nsla: {count: 1}".into(),
        )]
        .into(),
    );
    let left = work.path().join("left.yaml");
    let mut printed = Vec::new();
    for expected in [4, 4, 2] {
        let (code, output, _) = run(
            headroom()
                .arg("waves")
                .arg(&left)
                .arg("--rest")
                .arg(&left)
                .args(["--format", "hosts", "--server", &service.url]),
            "",
        );
        assert_eq!((code, output.lines().count()), (0, expected));
        printed.extend(output.lines().map(str::to_owned));
    }
    printed.sort();
    assert_eq!(
        printed,
        (0..10)
            .map(|number| format!("h{number}"))
            .collect::<Vec<_>>()
    );
    assert!(!left.exists());

    for (file, problem) in [
        ("max_hosts: 2", "`drain`"),
        ("{drain: all, within: rak}", "rack"),
        ("{drain: all, jobs: [{cpu: 1}]}", "`jobs`"),
    ] {
        assert_problem(&service.post("/v1/drain-waves", file), 422, &[problem]);
    }
}

/// Up to eight hosts to drain, beside some that are `spare`. Four jobs have 20 to 24 tasks, most of
/// them on a host that stays.
fn random_fleet(random: &mut Rng, spare: &str) -> Vec<Agent> {
    let hosts = random.usize(3..=8);
    let mut agents: Vec<_> = (0..hosts)
        .map(|number| agent(&format!("h{number} cpus={} kind=old", random.u32(..4))))
        .collect();
    agents.push(agent(spare));
    for name in ["a", "b", "c", "d"] {
        let task = job(&format!(
            "www/prod/{name} cpus={} tier=preferred",
            random.u32(1..=2)
        ));
        for number in 0..random.usize(20..=24) {
            let host = if number < 5 {
                random.usize(..=hosts)
            } else {
                hosts
            };
            agents[host].tasks.push(task.clone());
        }
    }
    agents
}

/// With at least 90% up.
fn keeps_slas(agents: &[Agent], wave: &[&Agent]) -> bool {
    let mut counts = BTreeMap::<&str, (usize, usize)>::new();
    for agent in agents {
        for task in &agent.tasks {
            let (total, stopped) = counts.entry(&task.key).or_default();
            *total += 1;
            *stopped += usize::from(wave.iter().any(|other| other.name == agent.name));
        }
    }
    counts
        .values()
        .all(|&(total, stopped)| (total - stopped) * 10 >= total * 9)
}

/// Tries every way to split the hosts, which is right if all tasks move to hosts that stay.
fn fewest_waves(agents: &[Agent], hosts: &[&Agent]) -> usize {
    let members = |set: usize| {
        (0..hosts.len())
            .filter(|bit| set >> bit & 1 == 1)
            .map(|bit| hosts[bit])
            .collect::<Vec<_>>()
    };
    let is_allowed: Vec<_> = (0..1 << hosts.len())
        .map(|set| keeps_slas(agents, &members(set)))
        .collect();
    let mut fewest = vec![0];
    for set in 1..is_allowed.len() {
        let waves = (1..=set).filter(|wave| wave & set == *wave && is_allowed[*wave]);
        fewest.push(waves.map(|wave| fewest[set - wave] + 1).min().unwrap());
    }
    fewest[fewest.len() - 1]
}

#[test]
fn the_first_wave_holds_in_any_order_and_there_are_hardly_more_waves_than_need_be() {
    let (mut compared, mut stranding) = (0, 0);
    for seed in 0..120 {
        let mut random = Rng::with_seed(seed);
        let is_roomy = seed % 2 == 0;
        let agents = random_fleet(
            &mut random,
            if is_roomy {
                "spare cpus=100"
            } else {
                "spare cpus=3"
            },
        );
        let answer = waves(
            &agents,
            json!({"drain": {"kind": "old"}, "sla": {"percentage": 90}}),
        );
        let named = |names: Vec<&str>| {
            agents
                .iter()
                .filter(|agent| names.contains(&agent.name.as_str()))
                .collect::<Vec<_>>()
        };

        let in_waves: Vec<_> = answer["waves"]
            .as_array()
            .unwrap()
            .iter()
            .flat_map(|wave| hostnames(&wave["hosts"]))
            .collect();
        let blocked: Vec<_> = answer["blocked"]
            .as_array()
            .unwrap()
            .iter()
            .map(|host| host["hostname"].as_str().unwrap())
            .collect();
        let mut all = [in_waves.clone(), blocked.clone()].concat();
        all.sort_unstable();
        assert_eq!(
            all,
            (0..agents.len() - 1)
                .map(|number| format!("h{number}"))
                .collect::<Vec<_>>(),
            "seed {seed}"
        );

        let first = named(hostnames(&answer["next"]));
        assert!(keeps_slas(&agents, &first), "seed {seed}: {answer}");
        for _ in 0..30 {
            let mut others = agents.clone();
            others.retain(|agent| first.iter().all(|drained| drained.name != agent.name));
            let mut tasks: Vec<_> = first.iter().flat_map(|agent| &agent.tasks).collect();
            random.shuffle(&mut tasks);
            assert!(
                tasks
                    .iter()
                    .all(|task| naive::launch(&mut others, task, &mut random)),
                "seed {seed}: {answer}"
            );
        }

        let for_lack_of_room = named(blocked)
            .iter()
            .filter(|host| keeps_slas(&agents, &[host]))
            .count();
        stranding += usize::from(for_lack_of_room > 0);
        if is_roomy {
            assert_eq!(for_lack_of_room, 0, "seed {seed}: {answer}");
            let fewest = fewest_waves(&agents, &named(in_waves));
            assert!(
                (fewest..=fewest + 1).contains(&sizes(&answer).len()),
                "seed {seed}: {fewest} would do: {answer}"
            );
            compared += usize::from(fewest > 1);
        }
    }
    assert!(compared > 20 && stranding > 0, "{compared} and {stranding}");
}
