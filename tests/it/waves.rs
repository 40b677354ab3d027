//! SLAs in drains, and drains in waves.

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use fastrand::Rng;
use headroom::harness::Cluster;

use crate::support::*;

const WEB: &str = "www/prod/web cpus=1 tier=preferred executor";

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
    with_tasks(agents, young, |_| ())
}

/// The same, once `edit` has had the list of tasks.
fn with_tasks(agents: &[Agent], young: &[&str], edit: impl FnOnce(&mut Vec<Value>)) -> Files {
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
    let mut tasks = placed.enumerate().map(describe).collect();
    edit(&mut tasks);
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

fn add_pending(tasks: &mut Vec<Value>) {
    let task = tasks[0]["assignedTask"]["task"].clone();
    tasks.push(
        json!({"status": "PENDING", "assignedTask": {"instanceId": tasks.len(), "task": task}}),
    );
}

#[test]
fn the_last_instance_that_runs_is_kept_while_the_others_are_pending_or_starting() {
    let drain = json!({"drain": ["a"]});
    let mut agents = vec![agent("a cpus=4").running(1, WEB), agent("spare cpus=4")];
    let others_pending = Service::saved(&with_tasks(&agents, &[], add_pending));
    agents.push(agent("b cpus=4").running(1, WEB));
    let others_starting = Service::saved(&with_tasks(&agents, &[], |tasks| {
        tasks[1]["status"] = json!("STARTING")
    }));

    for (service, ok) in [(&others_pending, false), (&others_starting, true)] {
        assert_has(
            &service.post("/v1/drain-waves", &drain).json(),
            json!({"ok": ok, "next": []}),
        );
        assert!(warning(&service.post("/v1/plan", &drain).json(), "job_down").is_some());
    }
    let doubled = others_pending
        .post("/v1/plan", "grow: [{role: www, by: 100%}]")
        .json();
    assert_eq!(doubled["jobs"][0]["instances"], 2);
}

#[test]
fn of_two_policies_in_one_job_both_have_to_hold() {
    let mut agents = fleet();
    agents.truncate(20);
    agents[0].tasks = vec![job("www/prod/web cpus=1 tier=preferred priority=1")];
    agents[1].tasks = agents[0].tasks.clone();
    let mut files = with_uptimes(&agents, &["h0", "h1"]);
    let mut state: Value = serde_json::from_str(&files["state.json"]).unwrap();
    for config in state["taskConfigs"].as_object_mut().unwrap().values_mut() {
        let (count, seconds) = if config["priority"] == 1 {
            (19, 10)
        } else {
            (18, 3600)
        };
        config["slaPolicy"] = json!({"countSlaPolicy": {"count": count, "durationSecs": seconds}});
    }
    files.insert("state.json".into(), state.to_string());
    let answer = Service::saved(&files)
        .post("/v1/plan", "{drain: [h0, h1], at_once: true}")
        .json();
    assert_has(&answer, json!({"ok": false, "cause": "sla"}));
}

#[test]
fn an_agent_that_may_share_a_drained_hostname_counts_against_slas() {
    let mut agents = fleet();
    agents.truncate(20);
    let mut files = files(&agents);
    let mut offers: Vec<Value> = serde_json::from_str(&files["offers.json"]).unwrap();
    offers.retain(|offer| offer["hostname"] != "h19");
    files.insert("offers.json".into(), json!(offers).to_string());
    files.insert(
        "agents.html".into(),
        self::files(&agents[..19])["agents.html"].clone(),
    );

    let service = Service::saved(&files);
    assert_eq!(service.post("/v1/plan", "drain: [h0]").json()["ok"], true);
    for (route, file) in [
        ("/v1/plan", "{drain: [h0], at_once: true}"),
        ("/v1/drain-waves", "drain: [h0]"),
    ] {
        assert_has(
            &service.post(route, file).json(),
            json!({"ok": null, "cause": "missing_data"}),
        );
    }
}

#[test]
fn the_rest_does_not_add_hosts_or_stop_jobs_again() {
    let agents = ["a", "b"].map(|name| {
        agent(&format!("{name} cpus=1"))
            .running(1, &format!("www/prod/{name} cpus=3"))
            .running(1, "www/prod/old cpus=0.5")
    });
    let file = json!({"drain": "all", "hosts_return": false, "stop": ["www/prod/old"], "add": [{"count": 1, "cpus": 4, "ram": "1GB", "disk": "1GB"}]});
    let answer = waves(&agents, file);
    assert_eq!(answer["next"], json!(["a"]));
    assert_eq!(
        answer["rest"],
        json!({"drain": [{"hostname": ["b"]}], "hosts_return": false})
    );
}

#[test]
fn a_host_that_needs_luck_is_blocked_unless_a_wave_makes_room_and_one_that_is_drained_is_named() {
    let mut agents = vec![
        agent("a")
            .running(1, "www/prod/large cpus=4")
            .running(1, "www/prod/small cpus=1"),
        agent("four cpus=4"),
        agent("one cpus=1"),
        agent("idle cpus=0.5"),
    ];
    agents[3].mode = "DRAINED".into();
    let answer = Service::saved(&files(&agents))
        .post("/v1/drain-waves", "drain: [a, idle]")
        .json();
    assert_has(&answer, json!({"ok": false, "next": ["idle"]}));
    assert_has(
        &answer["blocked"][0],
        json!({"hostname": "a", "job": "www/prod/large", "cause": "capacity"}),
    );
    assert_mentions(&warning(&answer, "in_maintenance").unwrap(), &["idle"]);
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
