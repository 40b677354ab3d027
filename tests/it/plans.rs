//! Plans and resilience, on clusters small enough to work out on paper.

use headroom::harness::Cluster;

use crate::support::*;

fn hosts(count: usize, rest: &str) -> Vec<Agent> {
    (0..count)
        .map(|number| agent(&format!("h{number} {rest}")))
        .collect()
}

fn jobs(lines: &[&str]) -> Value {
    lines.iter().map(|line| job(line).short_form()).collect()
}

#[test]
fn jobs_are_admitted_host_by_host_and_not_by_totals() {
    let answer = plan(
        &hosts(4, "cpus=3"),
        json!({"jobs": jobs(&["a/b/one instances=3 cpus=2", "a/b/two instances=2 cpus=2"])}),
    );
    assert_has(
        &answer,
        json!({"ok": false, "cause": "capacity", "orders": {"succeeded": 0, "launch_order": null}}),
    );
    assert_eq!(
        (
            sum(&answer["jobs"], "placed"),
            sum(&answer["jobs"], "shortfall")
        ),
        (4, 1)
    );
    assert_eq!(
        plan(
            &hosts(4, "cpus=3"),
            json!({"jobs": jobs(&["a/b/one instances=4 cpus=2", "a/b/two instances=4 cpus=1"])})
        )["ok"],
        false
    );
    assert_eq!(
        plan(
            &hosts(4, "cpus=4"),
            json!({"jobs": jobs(&["a/b/one instances=4 cpus=2", "a/b/two instances=4 cpus=2"])})
        )["ok"],
        true
    );
}

#[test]
fn a_plan_that_only_a_clever_packing_satisfies_is_not_ok_but_gets_a_launch_order() {
    let answer = plan(
        &hosts(6, "cpus=8"),
        json!({"jobs": jobs(&["a/b/small instances=6 cpus=1", "a/b/large instances=5 cpus=8"])}),
    );
    let worst = json!([{"placed": 6}, {"placed": 0, "shortfall": 5}]);
    assert_has(
        &answer,
        json!({"ok": false, "jobs": worst, "orders": {"launch_order": ["a/b/large", "a/b/small"]}}),
    );
    assert!(
        (1..answer["orders"]["tried"].as_u64().unwrap())
            .contains(&answer["orders"]["succeeded"].as_u64().unwrap())
    );
}

#[test]
fn an_unlucky_order_finds_the_one_host_that_a_choosy_job_needs() {
    let agents = [hosts(300, "cpus=8"), vec![agent("gpu cpus=4 gpus=1")]].concat();
    let answer = plan(
        &agents,
        json!({"jobs": jobs(&["a/b/train instances=1 cpus=4 gpus=1", "a/b/web instances=1 cpus=1"])}),
    );
    assert_has(
        &answer,
        json!({"ok": false, "orders": {"launch_order": ["a/b/train", "a/b/web"]}}),
    );
}

#[test]
fn a_running_job_is_replaced_and_its_update_must_not_stall() {
    let agents = [agent("a").running(1, "www/prod/web cpus=4 mem=9 disk=9")];
    let shrink_and_add = jobs(&[
        "www/prod/web instances=1 cpus=2",
        "www/prod/api instances=1 cpus=2",
    ]);
    assert_eq!(plan(&agents, json!({"jobs": shrink_and_add}))["ok"], true);
    assert_eq!(
        plan(
            &agents,
            json!({"jobs": jobs(&["www/prod/web instances=2 cpus=2"])})
        )["cause"],
        "stall"
    );
}

#[test]
fn updates_that_each_wait_for_the_others_room_stall() {
    let agents = [
        agent("x rack=x").running(1, "www/prod/a cpus=4 mem=9 disk=9"),
        agent("y rack=y").running(1, "www/prod/b cpus=4 mem=9 disk=9"),
    ];
    let swap = jobs(&[
        "www/prod/a instances=2 cpus=2 rack=y",
        "www/prod/b instances=2 cpus=2 rack=x",
    ]);
    let answer = plan(&agents, json!({"jobs": swap}));
    assert_has(&answer, json!({"ok": false, "cause": "stall"}));
    assert_mentions(
        answer["summary"].as_str().unwrap(),
        &["www/prod/a, www/prod/b"],
    );
    // One more host lets b create its second instance, and then stop the old one that a is waiting
    // for.
    let size_with = json!({"cpus": 2, "ram": 99, "disk": 99, "attributes": {"rack": "x"}});
    assert_eq!(
        plan(&agents, json!({"jobs": swap, "size_with": size_with}))["hosts_to_add"],
        1
    );

    // With a free host for one of them, the other only has to wait.
    let chain = jobs(&[
        "www/prod/a instances=2 cpus=2 rack=y",
        "www/prod/b instances=2 cpus=2 rack=z",
    ]);
    let roomier = [agents.to_vec(), vec![agent("z cpus=4 rack=z")]].concat();
    assert_eq!(plan(&roomier, json!({"jobs": chain}))["ok"], true);
    let in_place = jobs(&[
        "www/prod/a instances=1 cpus=4",
        "www/prod/b instances=1 cpus=4",
    ]);
    assert_eq!(plan(&agents, json!({"jobs": in_place}))["ok"], true);
}

#[test]
fn jobs_that_grow_into_just_enough_room_do_not_stall() {
    let host = |name: &str, free: u8, job: &str| {
        agent(&format!("{name} cpus={free} mem=99 disk=99"))
            .running(2, &format!("www/prod/{job} cpus=1 mem=9 disk=9"))
    };
    let agents = [
        host("w", 0, "a"),
        host("x", 1, "a"),
        host("y", 0, "b"),
        host("z", 1, "b"),
    ];
    let grown = jobs(&[
        "www/prod/a instances=5 cpus=1",
        "www/prod/b instances=5 cpus=1",
    ]);
    assert_eq!(plan(&agents, json!({"jobs": grown}))["ok"], true);
}

#[test]
fn size_with_does_not_say_that_no_number_helps_unless_it_knows() {
    let mut files = files(&[agent("a cpus=1 rack=1")]);
    let shape = json!({"cpus": 1, "ram": 99, "disk": 99});
    let summary = |files: &Files, plan: Value| {
        let answer = json!(
            Cluster::new(files)
                .unwrap()
                .plan(plan.to_string().as_bytes(), false)
                .unwrap()
        );
        assert_eq!(answer["hosts_to_add"], json!(null));
        format!("{} {}", answer["summary"], answer["hosts_to_add_reason"])
    };
    let (useless, many) = (
        json!([{"count": 49_998, "ram": 1}]),
        jobs(&["instances=9 cpus=1"]),
    );
    let capped = summary(
        &files,
        json!({"add": useless, "jobs": many, "size_with": shape}),
    );
    assert_mentions(
        &capped,
        &["is not known", "2 hosts more, the most that a plan may add"],
    );
    files.remove("state.json");
    assert_mentions(
        &summary(&files, json!({"drain": [{"rack": 1}], "size_with": shape})),
        &["is not known", "/state"],
    );
}

#[test]
fn the_jobs_of_a_role_share_its_quota_and_a_stopped_job_frees_some() {
    let agents = [agent("a cpus=64").running(4, "www/prod/old cpus=1 tier=preferred")];
    let both = jobs(&[
        "www/prod/a instances=4 cpus=1 tier=preferred",
        "www/prod/b instances=4 cpus=1 tier=preferred",
    ]);
    let size_with = json!({"cpus": 8, "ram": 99, "disk": 99});
    assert_has(
        &plan(&agents, json!({"jobs": both, "size_with": size_with})),
        json!({"cause": "quota", "hosts_to_add": null}),
    );
    assert_eq!(
        plan(&agents, json!({"jobs": both, "stop": ["www/prod/old"]}))["ok"],
        true
    );
}

#[test]
fn added_hosts_have_their_own_host_and_open_new_values() {
    let add = json!([{"count": 6, "cpus": 8, "ram": "1GB", "disk": "1GB", "attributes": {"zone": "east"}, "spread": {"rack": 2}}]);
    let placed = |line| {
        plan(
            &[agent("a cpus=1 rack=r")],
            json!({"add": add, "jobs": jobs(&[line])}),
        )["jobs"][0]["placed"]
            .clone()
    };
    assert_eq!(placed("instances=99 cpus=1 host=limit:1 zone=east"), 6);
    assert_eq!(placed("instances=99 cpus=1 rack=limit:1"), 4);
}

#[test]
fn a_drain_moves_tasks_under_their_own_constraints() {
    let (web, cache) = ("www/prod/web cpus=1 rack=limit:2", "www/prod/cache cpus=1");
    let agents = [
        agent("a cpus=8 rack=1").running(2, web).running(3, cache),
        agent("b cpus=8 rack=2").running(1, web),
    ];
    let stranded = json!([{"job": "www/prod/web", "stranded": 1, "reason": "the only rack reaches the limit of 2"}]);
    let expected = json!({"ok": false, "displaced": {"tasks": 5, "stranded": 1, "jobs": stranded}});
    assert_has(
        &plan(&agents, json!({"drain": [{"rack": 1}]})),
        expected.clone(),
    );
    assert_has(
        &plan(&agents, json!({"drain": [{"hostname": "a"}]})),
        expected,
    );
    let stopping = plan(
        &agents,
        json!({"drain": [{"rack": 1}], "stop": ["www/prod/web"]}),
    );
    assert_has(
        &stopping,
        json!({"ok": true, "displaced": {"tasks": 3, "stranded": 0}}),
    );
}

#[test]
fn a_drained_task_no_longer_counts_against_its_zone() {
    let agents = [
        agent("a zone=e").running(1, "www/prod/web cpus=1 zone=limit:1"),
        agent("b cpus=1 zone=e"),
    ];
    assert_eq!(plan(&agents, json!({"drain": [{"host": "a"}]}))["ok"], true);
}

#[test]
fn stopping_a_job_gives_its_room_back() {
    let (agents, new) = (
        [agent("a").running(2, "www/prod/old cpus=2")],
        jobs(&["instances=1 cpus=4"]),
    );
    assert_eq!(plan(&agents, json!({"jobs": new}))["ok"], false);
    assert_eq!(
        plan(&agents, json!({"jobs": new, "stop": ["www/prod/old"]}))["ok"],
        true
    );
}

#[test]
fn size_with_gives_the_fewest_hosts_or_why_none_help() {
    let agents = [agent("a cpus=4 rack=1")];
    let size = |line, extra: Value| {
        let mut shape = json!({"cpus": 10, "ram": "1GB", "disk": "1GB"});
        shape
            .as_object_mut()
            .unwrap()
            .extend(extra.as_object().unwrap().clone());
        plan(&agents, json!({"jobs": jobs(&[line]), "size_with": shape}))
    };
    assert_has(
        &size("instances=1 cpus=4", json!({})),
        json!({"ok": true, "hosts_to_add": 0}),
    );
    assert_has(
        &size("instances=20 cpus=4", json!({})),
        json!({"ok": false, "hosts_to_add": 10}),
    );
    assert_eq!(
        size(
            "instances=4 cpus=1 rack=limit:1",
            json!({"spread": {"rack": 10}})
        )["hosts_to_add"],
        21
    );
    let hopeless = size(
        "instances=4 cpus=1 rack=limit:1",
        json!({"attributes": {"rack": "1"}}),
    );
    assert_eq!(hopeless["hosts_to_add"], json!(null));
    assert_mentions(
        hopeless["hosts_to_add_reason"].as_str().unwrap(),
        &["rack", "limit of 1"],
    );
    for (line, words) in [
        ("cpus=11", "such a host has 10 cpus"),
        ("cpus=1 zone=east", "do not have the attributes"),
    ] {
        assert_mentions(
            size(line, json!({}))["hosts_to_add_reason"]
                .as_str()
                .unwrap(),
            &[words],
        );
    }
}

#[test]
fn together_names_the_tightest_value_that_works() {
    let switches = [("s1", 2), ("s2", 6), ("s3", 4), ("s4", 3)].into_iter();
    let agents: Vec<_> = switches
        .flat_map(|(name, count)| {
            (0..count).map(move |n| agent(&format!("{name}h{n} cpus=8 switch={name}")))
        })
        .collect();
    let gang = |workers: u32| {
        let workers = format!("a/b/workers instances={workers} cpus=8 host=limit:1");
        plan(
            &agents,
            json!({"together": "switch", "jobs": jobs(&["a/b/launcher instances=1 cpus=1", &workers])}),
        )
    };
    assert_has(
        &gang(3),
        json!({"ok": true, "together": {"name": "switch", "value": "s3", "constraint": {"switch": "s3"}}}),
    );
    assert_has(&gang(6), json!({"ok": false, "together": {"value": null}}));
}

#[test]
fn a_plan_that_is_wrong_or_too_large_is_refused_by_name() {
    let agents = [
        agent("a cpus=4 rack=r1 zone=e row=1.0"),
        agent("b cpus=4 rack=r2 zone=w").running(1, "www/prod/web cpus=1"),
    ];
    for (file, parts) in [
        (
            json!({"drain": [{"rack": "R1"}]}),
            &["drain[0]", "`r1`"][..],
        ),
        (
            json!({"drain": [{"rack": "r1", "zone": "w"}]}),
            &["drain[0]", "no agent"],
        ),
        (json!({"drain": [{}]}), &["drain[0]"]),
        (
            json!({"stop": ["www/prod/gone"]}),
            &["stop", "www/prod/gone"],
        ),
        (
            json!({"stop": ["web"]}),
            &["stop[0]", "role/environment/name"],
        ),
        (
            json!({"stop": ["www/prod/web"], "jobs": jobs(&["www/prod/web cpus=1"])}),
            &["www/prod/web", "keep one"],
        ),
        (
            json!({"together": "floor", "jobs": jobs(&["cpus=1"])}),
            &["together", "floor"],
        ),
        (
            json!({"jobs": jobs(&["cpus=1 tier=gold"])}),
            &["jobs[0]", "gold"],
        ),
        (json!({"cpu": 1}), &["`cpu`", "unknown key"]),
        (
            json!({"together": "dedicated", "jobs": jobs(&["cpus=1"])}),
            &["together", "`dedicated` constraint"],
        ),
        (
            json!({"add": [{"count": 1, "cpus": 1, "attributes": {"row": 1}}]}),
            &["`row`", "\"1.0\""],
        ),
        (json!({"add": [{"cpus": 1}]}), &["add[0]", "count"]),
        (json!({"add": [{"count": 50_001, "cpus": 1}]}), &["50000"]),
        (
            json!({"jobs": vec![json!({"cpu": 1}); 2001]}),
            &["jobs", "2000"],
        ),
        (
            json!({"jobs": jobs(&["instances=100001 cpus=1"])}),
            &["100000"],
        ),
    ] {
        assert_mentions(&try_plan(&agents, file).unwrap_err(), parts);
    }
}

#[test]
fn resilience_lists_the_domains_worst_first() {
    let task = "www/prod/web cpus=2";
    let agents = [
        agent("a cpus=2 rack=1").running(1, task),
        agent("b cpus=1 rack=2").running(3, task),
        agent("c cpus=4 rack=2").running(2, task),
        agent("d cpus=3 rack=3"),
    ];
    let answer = json!(
        Cluster::new(&files(&agents))
            .unwrap()
            .resilience("rack")
            .unwrap()
    );
    let domains = json!([
        {"value": "2", "agents": 2, "tasks": 5, "stranded": 3, "jobs": [{"job": "www/prod/web", "stranded": 3}]},
        {"value": "1", "agents": 1, "tasks": 1, "stranded": 0},
        {"value": "3", "agents": 1, "tasks": 0, "stranded": 0},
    ]);
    assert_has(&answer, json!({"ok": false, "domains": domains}));
    let by_host = json!(
        Cluster::new(&files(&[agents.to_vec(), hosts(1, "cpus=9")].concat()))
            .unwrap()
            .resilience("host")
            .unwrap()
    );
    assert_eq!(by_host["ok"], true);
}

#[test]
fn a_displaced_job_whose_limits_cross_gets_the_guaranteed_number() {
    let web = "www/prod/web cpus=1 rack=limit:1 feed=limit:1";
    let mut agents = vec![
        agent("x rack=x feed=x old=yes").running(1, web),
        agent("y rack=y feed=y old=yes").running(1, web),
    ];
    agents.push(agent("blocks-both cpus=1 rack=1 feed=1"));
    for (rack, feed) in [(1, 2), (2, 1)] {
        agents.extend(
            (0..300).map(|n| agent(&format!("h{rack}-{n} cpus=2 rack={rack} feed={feed}"))),
        );
    }
    assert_has(
        &plan(&agents, json!({"drain": [{"old": "yes"}]})),
        json!({"ok": false, "displaced": {"stranded": 1}}),
    );
}

#[test]
fn without_tiers_it_is_not_known_where_displaced_tasks_may_go() {
    let mut files = files(&[
        agent("a rack=1").running(1, "www/prod/web cpus=1 tier=batch"),
        agent("b cpus=4 rack=2"),
    ]);
    files.remove("tiers.json");
    let cluster = Cluster::new(&files).unwrap();
    assert_eq!(
        json!(cluster.plan(b"drain: [{rack: 1}]", false).unwrap())["cause"],
        "missing_data"
    );
    assert_eq!(
        json!(cluster.resilience("rack").unwrap())["cause"],
        "missing_data"
    );
}

#[test]
fn an_empty_key_of_a_plan_is_warned_of_unless_it_leaves_nothing_to_ask() {
    let service = Service::saved(&files(&[]));
    assert_problem(
        &service.post("/v1/plan", "drain:\njobs: []"),
        422,
        &["`drain`", "empty"],
    );
    let answer = service.post("/v1/plan", "drain:\njobs: [{cpu: 1}]").json();
    assert_has(
        &answer,
        json!({"warnings": [{"code": "empty_value", "message": "`drain` is empty, and was left out."}]}),
    );
}

#[test]
fn no_launch_order_counts_on_the_room_of_a_later_update() {
    let agents = [
        agent("a").running(1, "a/b/small cpus=4 mem=9 disk=9"),
        agent("b cpus=2"),
    ];
    let both = jobs(&[
        "a/b/large instances=1 cpus=4",
        "a/b/small instances=1 cpus=2",
    ]);
    assert_has(
        &plan(&agents, json!({"jobs": both})),
        json!({"ok": false, "orders": {"launch_order": null}}),
    );
}

#[test]
fn a_key_of_the_plan_that_is_indented_under_a_job_is_refused() {
    for (key, value) in [("together", json!("rack")), ("drain", json!([{"rack": 1}]))] {
        let refusal = try_plan(
            &[agent("a cpus=4 rack=1")],
            json!({"jobs": [{"cpu": 1, key: value}]}),
        );
        assert_mentions(&refusal.unwrap_err(), &["jobs[0]", "unindent"]);
    }
}

#[test]
fn size_with_blames_a_limit_or_revocable_cpus_rather_than_the_hosts() {
    let shape = json!({"cpus": 8, "ram": 99, "disk": 99, "spread": {"rack": 1}});
    for (line, words) in [
        ("cpus=1 rack=limit:0", "limit of 0"),
        ("cpus=1 tier=revocable", "`revocable_cpus`"),
    ] {
        let answer = plan(
            &[agent("a cpus=4 rack=1")],
            json!({"jobs": jobs(&[line]), "size_with": shape}),
        );
        assert_mentions(answer["hosts_to_add_reason"].as_str().unwrap(), &[words]);
    }
}

#[test]
fn a_queue_admits_each_job_that_fits_after_those_before_it() {
    let service = Service::saved(&files(&hosts(4, "cpus=3")));
    let lines = [
        "a/b/one instances=3 cpus=2",
        "a/b/two instances=2 cpus=2",
        "a/b/three instances=3 cpus=1",
    ];
    let ask = |jobs: Value| {
        service
            .post("/v1/plan", json!({"admit": true, "jobs": jobs}))
            .json()
    };
    let admitted = |each: [bool; 3]| json!({"ok": false, "jobs": each.map(|admitted| json!({"admitted": admitted}))});
    let mut queue = jobs(&lines);
    assert_has(&ask(queue.clone()), admitted([true, false, true]));
    queue[1]["priority"] = 5.into();
    assert_has(&ask(queue), admitted([false, true, true]));
    assert_has(&ask(jobs(&lines[1..])), json!({"ok": true, "failures": []}));
}
