//! The verdict: updates, quota, preemption, and what a failing source does to it.

use crate::support::*;

fn update(agents: &[Agent], line: &str, strategy: Value) -> Value {
    let job = job(line);
    let mut config = job.short_form();
    config["service"] = json!(true);
    let file = json!({"jobConfig": config, "updateSettings": {"instanceCount": job.instances, "strategy": strategy}});
    try_fit(&files(agents), file).unwrap()
}

fn queue(size: u32) -> Value {
    json!({"queue": {"groupSize": size}})
}

fn batch(size: u32) -> Value {
    json!({"batch": {"groupSize": size}})
}

fn ask(service: &Service, query: &str, line: &str) -> Value {
    service
        .post(&format!("/v1/fit-tasks?{query}"), job(line).short_form())
        .json()
}

#[test]
fn a_redeploy_on_a_full_cluster_is_ok_and_one_more_is_not() {
    let line = "www/prod/web cpus=2 executor host=limit:1 rack=limit:2";
    let agents = ["a rack=1", "b rack=1", "c rack=2"].map(|host| agent(host).running(1, line));
    let service = Service::saved(&files(&agents));
    let summary = "All 3 fit in place of the 3 running, with no room to spare. This is not proved: how the update runs is partly assumed.";
    assert_has(
        &ask(&service, "instances=3", line),
        json!({"ok": true, "cause": null, "fits": 0, "running": 3, "summary": summary}),
    );
    assert_has(
        &ask(&service, "instances=4", line),
        json!({"ok": false, "cause": "capacity", "shortfall": 1}),
    );
    assert_has(
        &ask(&service, "add=2", line),
        json!({"ok": false, "shortfall": 2, "instances": 5}),
    );
    assert_has(
        &ask(&service, "", line),
        json!({"ok": false, "shortfall": 1}),
    );
}

#[test]
fn one_large_instance_to_two_small_stalls_with_a_queue_of_one() {
    let agents = [agent("a").running(1, "www/prod/web cpus=4 mem=2 disk=2")];
    let stalled = update(&agents, "www/prod/web instances=2 cpus=2", queue(1));
    assert_has(
        &stalled,
        json!({"ok": false, "cause": "stall", "shortfall": 0}),
    );
    assert_mentions(
        stalled["summary"].as_str().unwrap(),
        &["a queue of 1", "a queue of 2 gets through"],
    );
    assert_eq!(
        update(&agents, "www/prod/web instances=2 cpus=2", queue(2))["ok"],
        true
    );
}

#[test]
fn four_small_instances_to_two_large_depends_on_the_strategy() {
    let agents = [agent("a").running(4, "www/prod/web cpus=1")];
    let variable = |sizes: &[u32]| json!({"variableBatch": {"groupSizes": sizes}});
    for (strategy, ok) in [
        (json!(null), false),
        (queue(1), false),
        (batch(2), false),
        (variable(&[1, 3]), false),
        (queue(2), true),
        (batch(4), true),
        (variable(&[4, 1]), true),
    ] {
        let answer = update(&agents, "www/prod/web instances=2 cpus=2", strategy);
        assert_has(
            &answer,
            json!({"ok": ok, "cause": (!ok).then_some("stall")}),
        );
    }
}

#[test]
fn surplus_instances_hold_their_limit_until_the_end() {
    let agents = [agent("a cpus=8 rack=1").running(3, "www/prod/web cpus=1")];
    assert_eq!(
        update(
            &agents,
            "www/prod/web instances=2 cpus=1 rack=limit:2",
            queue(1)
        )["cause"],
        "stall"
    );
    assert_eq!(
        update(
            &agents,
            "www/prod/web instances=2 cpus=1 rack=limit:3",
            queue(1)
        )["ok"],
        true
    );
}

#[test]
fn an_instance_on_a_draining_host_gives_no_room_back() {
    let agents = ["a", "b DRAINING"].map(|host| agent(host).running(1, "www/prod/web cpus=1"));
    assert_has(
        &fit(&agents, &job("www/prod/web instances=2 cpus=1")),
        json!({"cause": "capacity", "shortfall": 1}),
    );
}

#[test]
fn a_redeploy_with_crossing_limits_is_ok_one_at_a_time() {
    let line = "www/prod/web instances=4 cpus=1 rack=limit:2 feed=limit:2";
    let hosts = [
        "a rack=1 feed=1",
        "b rack=1 feed=2",
        "c rack=2 feed=1",
        "d rack=2 feed=2",
    ];
    assert_eq!(
        fit(&hosts.map(|host| agent(host).running(1, line)), &job(line))["ok"],
        true
    );
}

#[test]
fn quota_refuses_a_preferred_job_but_neither_a_preemptible_one_nor_a_redeploy_at_the_limit() {
    let pools = "{pools: [{count: 4, cpus: 64, ram: 64GB, disk: 1TB, attributes: {zone: a}}], quotas: {www: {cpus: 10, ram: 1GB, disk: 1GB}}}";
    let simulator = Simulator::new(pools).unwrap();
    simulator
        .launch(
            &job("www/prod/web instances=5 cpus=2 tier=preferred executor")
                .short_form()
                .to_string(),
        )
        .unwrap();
    simulator.misbehave(
        "/offers",
        Some(Misbehaviour::Reply(
            200,
            files(&[agent("spare cpus=99")])["offers.json"]
                .clone()
                .into(),
        )),
    );
    let service = Service::polling(&[&scheduler(&simulator)], "").ready();
    let ask = |query, line| ask(&service, query, line);

    let refused = ask("", "instances=1 cpus=1 tier=preferred");
    assert_has(
        &refused,
        json!({"ok": false, "cause": "quota", "shortfall": 0, "quota": {"allows": 0, "used": {"cpus": 10}}}),
    );
    assert_mentions(
        refused["summary"].as_str().unwrap(),
        &["role www uses 10 of its 10 cpus"],
    );
    assert_eq!(ask("", "instances=1 cpus=1 tier=preemptible")["ok"], true);
    assert_has(
        &ask(
            "",
            "www/prod/web instances=5 cpus=2 tier=preferred executor",
        ),
        json!({"ok": true, "quota": {"allows": 5}}),
    );
    assert_eq!(
        ask("", "www/prod/web instances=10 cpus=1 tier=preferred")["ok"],
        true
    );
    assert_eq!(
        ask("", "www/prod/web instances=6 cpus=2 tier=preferred")["cause"],
        "quota"
    );
    assert_eq!(
        ask("add=1", "www/prod/web cpus=2 tier=preferred")["cause"],
        "quota"
    );
    assert_mentions(
        ask("", "db/prod/new cpus=1 tier=preferred")["summary"]
            .as_str()
            .unwrap(),
        &["role db has no quota"],
    );
    assert_eq!(
        ask("", "db/prod/new cpus=1 tier=preferred dedicated=!db/none")["ok"],
        true
    );

    simulator.misbehave("/apibeta/getQuota", failing());
    eventually("quota is unknown", || {
        ask("", "cpus=1 tier=preferred")["cause"] == "missing_data"
    });
    assert_eq!(ask("", "cpus=1")["ok"], true);
}

#[test]
fn preemption_counts_the_room_of_what_may_be_evicted_and_names_it() {
    let agents = [
        agent("a").running(2, "batch/prod/crunch cpus=1 tier=preemptible"),
        agent("b").running(2, "www/prod/low cpus=1 tier=preferred priority=1"),
        agent("c").running(2, "db/prod/store cpus=1 tier=preferred"),
        agent("d").running(2, "batch/prod/scavenge cpus=1 tier=revocable"),
    ];
    let service = Service::saved(&files(&agents));
    let at_risk = json!([{"job": "batch/prod/crunch", "tasks": 2}]);
    let answer = ask(
        &service,
        "preemption=true",
        "instances=2 cpus=1 tier=preferred",
    );
    assert_has(
        &answer,
        json!({"fits": 0, "fits_with_preemption": 2, "ok": true, "at_risk": at_risk}),
    );
    assert_eq!(
        ask(&service, "", "instances=2 cpus=1 tier=preferred")["ok"],
        false
    );
    assert_eq!(
        ask(
            &service,
            "preemption=true",
            "cpus=1 tier=preferred priority=2"
        )["fits_with_preemption"],
        4
    );
    assert_eq!(
        ask(
            &service,
            "preemption=true",
            "cpus=1 tier=preemptible priority=9"
        )["fits_with_preemption"],
        0
    );
    // Evicting its own instances adds none.
    let own = ask(
        &service,
        "preemption=true&add=1",
        "batch/prod/crunch cpus=1 priority=1",
    );
    assert_has(&own, json!({"fits_with_preemption": 2, "ok": false}));
}

#[test]
fn with_state_failing_a_job_with_limits_gets_cannot_tell() {
    let agents = [
        agent("a cpus=4"),
        agent("b").running(1, "www/prod/web cpus=8"),
    ];
    let (simulator, url) = serving(&files(&agents));
    let service = Service::polling(&[&url], "").ready();
    assert_eq!(ask(&service, "", "cpus=1 host=limit:1")["ok"], true);

    simulator.misbehave("/state", failing());
    eventually("the failure shows", || {
        ask(&service, "", "cpus=1 host=limit:1")["ok"].is_null()
    });
    let plain = ask(&service, "", "cpus=1");
    assert_eq!(plain["ok"], true);
    assert_mentions(
        &warning(&plain, "partial_data").unwrap(),
        &["/state", "500"],
    );
    // Neither a yes nor a no may rest on an old list of tasks.
    assert_has(
        &ask(&service, "", "www/prod/web instances=1 cpus=8"),
        json!({"ok": null, "cause": "missing_data"}),
    );
    assert_has(
        &ask(&service, "", "www/prod/web instances=9 cpus=8"),
        json!({"ok": null, "cause": "missing_data"}),
    );
    assert_eq!(
        service.post("/v1/plan", "drain: [{host: b}]").json()["cause"],
        "missing_data"
    );
    assert_eq!(
        service.get("/v1/resilience?by=host").json()["cause"],
        "missing_data"
    );
    let required = service.post(
        "/v1/fit-tasks?require=true",
        job("cpus=1 host=limit:1").short_form(),
    );
    assert_problem(&required, 503, &["/state"]);
    assert!(required.headers.contains_key("retry-after"));

    serve_files(&simulator, &files(&agents));
    eventually("it recovers", || {
        ask(&service, "", "cpus=1 host=limit:1")["ok"] == true
    });
}

#[test]
fn without_agents_an_idle_host_may_be_draining_and_without_tiers_nothing_is_sure() {
    let mut files = files(&[
        agent("idle cpus=4 DRAINING"),
        agent("busy cpus=1").running(1, "db/prod/other cpus=1"),
    ]);
    let verdict =
        |files: &Files, line| try_fit(files, job(line).short_form()).unwrap()["ok"].clone();
    files.remove("agents.html");
    assert_eq!(
        [
            verdict(&files, "cpus=1"),
            verdict(&files, "cpus=4"),
            verdict(&files, "cpus=5")
        ],
        [json!(true), json!(null), json!(false)]
    );
    files.remove("tiers.json");
    assert_eq!(
        [
            verdict(&files, "cpus=1"),
            verdict(&files, "cpus=1 tier=gold")
        ],
        [json!(null), json!(null)]
    );
}

#[test]
fn with_details_off_only_offers_are_read() {
    let (simulator, url) = serving(&files(&[agent("a cpus=4")]));
    simulator.misbehave("/state", failing());
    let service = Service::polling(&[&url], "detail_interval = \"off\"").ready();
    assert_has(
        &service
            .get("/v1/fit-tasks?cpu=1&constraint=host:limit:1")
            .json(),
        json!({"ok": true, "warnings": []}),
    );
    assert_eq!(
        ask(&service, "", "www/prod/web cpus=1 host=limit:1")["cause"],
        "missing_data"
    );
    assert_eq!(
        service.metric(r#"headroom_poll_errors_total{cluster="main",source="state"}"#),
        Some(0.0)
    );
}

#[test]
fn the_room_of_an_instance_that_stopped_after_state_was_read_counts_once() {
    let (simulator, url) = serving(&files(&[agent("a").running(1, "www/prod/web cpus=2")]));
    let service = Service::polling(&[&url], "detail_interval = \"1h\"").ready();
    simulator.misbehave(
        "/offers",
        Some(Misbehaviour::Reply(
            200,
            files(&[agent("a cpus=2")])["offers.json"].clone().into(),
        )),
    );
    service.await_poll();
    // The agent had no offer before. This one may be the instance's room, or may just have been
    // away.
    assert_has(
        &ask(&service, "", "www/prod/web instances=2 cpus=2"),
        json!({"running": 1, "fits": 1, "ok": null, "cause": "missing_data", "shortfall": 1}),
    );
    assert_eq!(
        ask(&service, "", "www/prod/web instances=3 cpus=2")["ok"],
        false
    );
    assert_eq!(
        ask(&service, "", "www/prod/web instances=1 cpus=2")["ok"],
        true
    );
}

#[test]
fn require_turns_a_no_into_a_conflict_that_still_has_the_answer() {
    let service = Service::saved(&files(&[agent("a cpus=4")]));
    assert_eq!(service.get("/v1/fit-tasks?cpu=1&require=true").status, 200);
    let refused = service.get("/v1/fit-tasks?cpu=1&instances=4&require=true");
    assert_problem(&refused, 409, &["3 of 4 fit"]);
    assert_has(&refused.json(), json!({"ok": false, "shortfall": 1}));
}

#[test]
fn instances_that_quota_use_does_not_include_yet_give_no_credit() {
    let mut files = files(&[agent("a cpus=64").running(6, "www/prod/web cpus=1 tier=preferred")]);
    files.insert(
        "quota-use.json".into(),
        json!({"www": {"cpu_cores": 0, "ram_mb": 0, "disk_mb": 0}}).to_string(),
    );
    let answer = try_fit(
        &files,
        job("www/prod/web instances=11 cpus=1 tier=preferred").short_form(),
    )
    .unwrap();
    assert_has(&answer, json!({"cause": "quota", "quota": {"allows": 10}}));
}
