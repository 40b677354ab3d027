//! What is on its way takes room first; and what the scheduler shows of it, or hides.

use crate::support::raw::{RawServer, reply_of};
use crate::support::*;

const TASKS: &str = "/apibeta/getTasksWithoutConfigs";

/// One host of 4 cpus, which four instances of `web` fill. `rest` continues the file.
fn full_host(other_jobs: &str, rest: &str) -> Simulator {
    let host = "{count: 1, cpus: 4, ram: 64GB, disk: 1TB, attributes: {rack: r1}}";
    Simulator::new(format!(
        "{{pools: [{host}], jobs: [{}, {other_jobs}], offer_gap: 0s, {rest}}}",
        web(4, "v1")
    ))
    .unwrap()
}

/// Each instance takes one cpu.
fn web(instances: u32, version: &str) -> Value {
    named("web", instances, version)
}

fn named(name: &str, instances: u32, version: &str) -> Value {
    json!({"role": "www", "environment": "prod", "name": name, "instances": instances, "cpu": 0.75, "ram": 512, "disk": 512, "tier": "preemptible", "service": true, "executor": {"name": "AuroraExecutor", "data": format!("--password hunter2 {version}")}})
}

fn with(mut job: Value, changes: Value) -> Value {
    job.as_object_mut()
        .unwrap()
        .extend(changes.as_object().unwrap().clone());
    job
}

fn serve(simulator: &Simulator) -> Service {
    Service::polling(&[&scheduler(simulator)], "").ready()
}

fn ask(service: &Service, query: &str, job: &Value) -> Value {
    service.post(&format!("/v1/fit-tasks?{query}"), job).json()
}

fn summary(answer: &Value) -> &str {
    answer["summary"].as_str().unwrap()
}

#[test]
fn a_race_for_freed_room_is_named_and_can_be_accepted() {
    let service = serve(&full_host(&named("rival", 1, "v1").to_string(), ""));
    let answer = ask(&service, "", &web(4, "v2"));
    assert_has(
        &answer,
        json!({"ok": false, "cause": "stall", "claims": {"pending": 1}}),
    );
    assert_mentions(
        summary(&answer),
        &["www/prod/rival", "race", "claims=false"],
    );

    let accepted =
        json!({"ok": true, "certainty": "proved", "claims": {"pending": 0}, "warnings": []});
    assert_has(
        &ask(&service, "claims=false", &web(4, "v2")),
        accepted.clone(),
    );
    // Nothing stops in an update that changes nothing.
    assert_has(&ask(&service, "", &web(4, "v1")), accepted);

    // A claim that gets in however quick the update is, is no race.
    let shrunk = with(web(3, "v2"), json!({"cpu": 1.0}));
    let service = serve(
        &Simulator::new(format!(
            "{{pools: [{{count: 1, cpus: 4, ram: 64GB, disk: 1TB}}], jobs: [{}, {}]}}",
            with(web(3, "v1"), json!({"cpu": 1.75})),
            with(named("rival", 1, "v1"), json!({"cpu": 0.5}))
        ))
        .unwrap(),
    );
    let answer = ask(&service, "", &shrunk);
    assert_eq!(answer["ok"], false);
    assert!(!summary(&answer).contains("race"), "{answer}");
}

#[test]
fn a_claim_that_cannot_use_our_hosts_is_not_mentioned() {
    for elsewhere in [json!({"cpu": 5}), json!({"constraints": {"rack": "r9"}})] {
        let service = serve(&full_host(
            &with(named("rival", 1, "v1"), elsewhere).to_string(),
            "",
        ));
        let untroubled =
            json!({"ok": true, "certainty": "proved", "claims": {"pending": 0}, "warnings": []});
        assert_has(&ask(&service, "", &web(4, "v2")), untroubled);
    }
}

#[test]
fn with_update_affinity_a_replacement_keeps_its_place() {
    let service = serve(&full_host(
        &named("rival", 1, "v1").to_string(),
        "flags: [-enable_update_affinity=true]",
    ));
    assert_has(
        &ask(&service, "", &web(4, "v2")),
        json!({"ok": true, "certainty": "proved"}),
    );
    // One that needs more of anything has no reservation.
    assert_eq!(ask(&service, "ram=513", &web(4, "v2"))["ok"], false);
}

#[test]
fn draining_tasks_take_room_first_in_fits_plans_and_resilience() {
    let agents = [
        agent("a cpus=2 rack=1"),
        agent("b rack=2 DRAINING").running(1, "db/prod/store cpus=1"),
        agent("c rack=3").running(2, "www/prod/web cpus=1"),
    ];
    let service = Service::saved(&files(&agents));
    let answer = ask(&service, "", &job("instances=2 cpus=1").short_form());
    assert_has(
        &answer,
        json!({"ok": false, "cause": "capacity", "fits": 2, "shortfall": 1, "claims": {"draining": 1}}),
    );
    assert_mentions(summary(&answer), &["db/prod/store"]);

    let drain = json!({"drain": [{"rack": "3"}]});
    for (query, ok) in [("", false), ("?claims=false", true)] {
        assert_eq!(
            service.post(&format!("/v1/plan{query}"), &drain).json()["ok"],
            ok
        );
        assert_eq!(
            service.get(&format!("/v1/resilience{query}")).json()["ok"],
            ok
        );
    }
}

#[test]
fn a_task_on_a_partitioned_agent_gives_nothing_back() {
    let simulator = full_host("", "");
    let tasks = simulator.reply(TASKS, br#"{"query": {}}"#).unwrap();
    simulator.misbehave(
        TASKS,
        Some(Misbehaviour::Reply(
            200,
            tasks.replace("RUNNING", "PARTITIONED").into(),
        )),
    );
    assert_has(
        &ask(&serve(&simulator), "", &web(4, "v2")),
        json!({"ok": false, "cause": "capacity"}),
    );
}

#[test]
fn what_the_flags_and_the_running_jobs_forbid_is_rejected() {
    let nightly = with(
        named("nightly", 1, "v1"),
        json!({"service": false, "cronSchedule": "0 3 * * *", "cpu": 9}),
    );
    let flags = "-allow_gpu_resource=false, -allowed_container_types=MESOS, -max_tasks_per_job, '10', -allowed_job_environments=prod|qa";
    let service = serve(&full_host(
        &nightly.to_string(),
        &format!("updates: [{}], flags: [{flags}]", web(4, "v2")),
    ));
    let new = named("new", 1, "v1");
    for (job, words) in [
        (web(4, "v3"), "under way"),
        (named("nightly", 1, "v2"), "cron job"),
        (named("new", 11, "v1"), "max_tasks_per_job"),
        (with(new.clone(), json!({"gpu": 1})), "allow_gpu_resource"),
        (
            with(new.clone(), json!({"environment": "production"})),
            "prod|qa",
        ),
        (
            with(
                new.clone(),
                json!({"executor": null, "container": {"docker": {"name": "x"}}}),
            ),
            "Docker",
        ),
        (
            with(
                new.clone(),
                json!({"updateSettings": {"instanceRanges": [{"first": 0, "last": 1}]}}),
            ),
            "instance 1",
        ),
    ] {
        let answer = ask(&service, "", &job);
        assert_has(&answer, json!({"ok": false, "cause": "rejected"}));
        assert_mentions(answer["failures"][0]["message"].as_str().unwrap(), &[words]);
    }
    assert_eq!(
        ask(&service, "", &with(new, json!({"environment": "qa"})))["cause"],
        "capacity"
    );
}

#[test]
fn the_schedulers_flags_are_used_unless_a_setting_differs() {
    let simulator = Simulator::new("{pools: [{count: 1, cpus: 4, ram: 1GB}], flags: [-thermos_executor_cpu=0.1, -thermos_executor_ram, 64MB, -zk_digest_credentials=hunter2]}").unwrap();
    let url = scheduler(&simulator);
    let service = Service::polling(&[&url], "").ready();
    assert_has(
        &service.get("/v1/fit-tasks?cpu=1").json(),
        json!({"needs": {"cpus": 1.1, "ram_mb": 64}, "warnings": []}),
    );
    assert!(!service.get("/v1/capture").text.contains("hunter2"));

    let service = Service::polling(&[&url], "executors.AuroraExecutor.cpus = 0.5").ready();
    let answer = service.get("/v1/fit-tasks?cpu=1").json();
    assert_has(&answer, json!({"needs": {"cpus": 1.5, "ram_mb": 64}}));
    assert_mentions(
        &warning(&answer, "setting_differs").unwrap(),
        &["0.5 cpus", "0.1 cpus"],
    );
}

#[test]
fn a_hidden_source_is_not_a_failing_one() {
    let simulator = full_host("", "");
    let started_before = serve(&simulator);
    for (status, (_, path)) in [404, 403, 401, 405].into_iter().zip(OPTIONAL_SOURCES) {
        simulator.misbehave(path, Some(Misbehaviour::Reply(status, "".into())));
    }
    eventually("what has answered before is failing", || {
        ask(&started_before, "", &web(4, "v2"))["cause"] == "missing_data"
    });

    let service = serve(&simulator);
    assert_eq!(
        service.status()["snapshot"]["sources"]
            .as_object()
            .unwrap()
            .len(),
        7
    );
    let assumed =
        json!({"ok": true, "certainty": "sampled", "warnings": [{"code": "assumed_update"}]});
    assert_has(&ask(&service, "", &web(4, "v2")), assumed);
    assert_has(
        &ask(&service, "require_proof=true", &web(4, "v2")),
        json!({"ok": null, "cause": "unproved", "certainty": null}),
    );
}

#[test]
fn a_docker_task_without_an_executor_hides_no_instance() {
    let bare = |name, cpu| {
        with(
            named(name, 1, ""),
            json!({"cpu": cpu, "executor": null, "container": {"docker": {"name": "x"}}}),
        )
    };
    let simulator = Simulator::new(format!(
        "{{pools: [{{count: 1, cpus: 5, ram: 64GB, disk: 1TB}}], jobs: [{}, {}, {}]}}",
        web(4, "v1"),
        bare("running", 1),
        bare("waiting", 1)
    ))
    .unwrap();
    let service = serve(&simulator);
    assert_has(
        &ask(&service, "", &web(4, "v2")),
        json!({"ok": false, "claims": {"pending": 1}}),
    );
    assert_has(
        &ask(&service, "claims=false", &bare("running", 1)),
        json!({"certainty": "proved", "warnings": []}),
    );
}

#[test]
fn a_capture_answers_as_the_live_cluster_does_and_holds_no_executor_data() {
    let simulator = full_host(
        &named("rival", 1, "v1").to_string(),
        &format!(
            "updates: [{}], flags: [-max_tasks_per_job=9]",
            named("other", 2, "v1")
        ),
    );
    let live = serve(&simulator);
    let capture = live.get("/v1/capture");
    assert!(!capture.text.contains("hunter2"));
    let files_in =
        |field: &str| serde_json::from_value::<Files>(capture.json()[field].clone()).unwrap();
    let saved = Service::saved(
        &files_in("files")
            .into_iter()
            .chain(files_in("optional_files"))
            .collect(),
    );

    for job in [
        web(4, "v1"),
        web(4, "v2"),
        web(10, "v1"),
        named("other", 1, "v2"),
    ] {
        let [mut live, mut saved] = [&live, &saved].map(|service| ask(service, "", &job));
        assert_ne!(live["snapshot"].take(), saved["snapshot"].take());
        assert_eq!(live, saved);
    }
}

/// Details are read only once, unless the offers give a reason.
fn slow_details(url: &str) -> Service {
    Service::polling(&[url], "detail_interval = \"1h\"\noffer_grace = \"1h\"").ready()
}

#[test]
fn a_launch_takes_the_proof_from_a_yes_until_an_early_read_shows_it() {
    let busy = |line: &str| agent(line).running(1, "db/prod/store cpus=1");
    let (simulator, url) = serving(&files(&[busy("a cpus=4 rack=1"), busy("b cpus=4 rack=1")]));
    let service = slow_details(&url);
    let limited = job("www/prod/web cpus=1 rack=limit:1").short_form();
    assert_has(
        &ask(&service, "", &limited),
        json!({"ok": true, "certainty": "proved"}),
    );

    // Until /state tells, this could be an instance of any job.
    let after = files(&[
        busy("a cpus=3 rack=1").running(1, "www/prod/web cpus=1"),
        busy("b cpus=4 rack=1"),
    ]);
    simulator.misbehave("/state", Some(Misbehaviour::Hang));
    simulator.misbehave(
        "/offers",
        Some(Misbehaviour::Reply(
            200,
            after["offers.json"].clone().into(),
        )),
    );
    service.await_poll();
    assert_has(
        &ask(&service, "", &limited),
        json!({"ok": true, "certainty": "sampled"}),
    );
    assert_eq!(
        ask(&service, "", &job("cpus=1").short_form())["certainty"],
        "proved"
    );

    let (simulator, url) = serving(&files(&[busy("a cpus=4 rack=1"), busy("b cpus=4 rack=1")]));
    let service = slow_details(&url);
    simulator.misbehave(
        "/state",
        Some(Misbehaviour::Reply(200, after["state.json"].clone().into())),
    );
    serve_files(&simulator, &after);
    eventually("/state is read early", || {
        ask(&service, "", &limited)["ok"] == false
    });
}

#[test]
fn an_offer_that_vanishes_early_gives_no_firm_no() {
    let (simulator, url) = serving(&files(&[]));
    let service = Service::polling(&[&url], "offer_grace = \"1h\"").ready();
    serve_files(&simulator, &files(&[agent("a cpus=4")]));
    service.await_poll();
    let two = job("instances=2 cpus=2").short_form();
    serve_files(
        &simulator,
        &files(&[agent("a cpus=4")])
            .into_iter()
            .filter(|(name, _)| name != "offers.json")
            .chain([("offers.json".into(), "[]".into())])
            .collect(),
    );
    service.await_poll();
    assert_has(
        &ask(&service, "", &two),
        json!({"ok": null, "cause": "offers_in_flux", "fits": 0}),
    );
    assert_eq!(ask(&service, "instances=3", &two)["ok"], false);

    serve_files(
        &simulator,
        &files(&[agent("a").running(1, "db/prod/store cpus=4")]),
    );
    eventually("/state shows where it went", || {
        ask(&service, "", &two)["ok"] == false
    });
}

#[test]
fn a_yes_that_needs_an_idle_host_is_proved_only_while_agents_vouches_for_it() {
    let simulator = Simulator::new("[{count: 1, cpus: 4, ram: 4GB}]").unwrap();
    let server = RawServer::start(None, move |path, _| reply_of(&simulator, path));
    let service = slow_details(&server.url());
    eventually("the early reads are used up", || {
        service.get("/v1/fit-tasks?cpu=1").json()["certainty"] == "sampled"
    });

    let reads = |path: &str| {
        server
            .requests
            .lock()
            .unwrap()
            .iter()
            .filter(|head| head.contains(path))
            .count()
    };
    assert!((1..=7).contains(&reads("/agents")));
    assert_eq!(reads("/state"), 1);
}

#[test]
fn every_failure_is_listed() {
    let jobs = ["a", "b", "c"].map(|role| {
        job(&format!(
            "{role}/prod/web instances=1 cpus=1 tier=preferred"
        ))
        .short_form()
    });
    let mut jobs = jobs.to_vec();
    jobs.push(job("www/prod/large instances=1 cpus=9").short_form());
    let failures = [
        ("capacity", "www/prod/large"),
        ("quota", "a/prod/web"),
        ("quota", "b/prod/web"),
        ("quota", "c/prod/web"),
    ];
    let failures = failures.map(|(cause, job)| json!({"cause": cause, "job": job}));
    assert_has(
        &plan(&[agent("a cpus=8")], json!({"jobs": jobs})),
        json!({"cause": "capacity", "failures": failures}),
    );
}

#[test]
fn a_watch_is_no_better_than_its_quota() {
    let (simulator, url) = serving(&files(&[agent("a cpus=100")]));
    let watch = "[watches.web]\njob = { role = \"www\", tier = \"preferred\", cpu = 2 }\nfits = { poor = 6, perfect = 20 }";
    let quota = json!({"resources": [{"numCpus": 10}, {"ramMb": 9999}, {"diskMb": 9999}]});
    let result =
        json!({"getQuotaResult": {"quota": quota, "prodSharedConsumption": {"resources": []}}});
    simulator.misbehave(
        "/apibeta/getQuota",
        Some(Misbehaviour::Reply(
            200,
            json!({"responseCode": "OK", "result": result})
                .to_string()
                .into(),
        )),
    );
    let watches = Service::polling(&[&url], watch)
        .ready()
        .get("/v1/watches")
        .json();
    assert_has(
        &watches,
        json!({"level": "poor", "watches": [{"fits": 44, "quota_allows": 5}]}),
    );
}

#[test]
fn two_small_tasks_can_strand_a_large_one() {
    let agents = ["a cpus=2", "b cpus=2", "c cpus=1"].map(agent);
    let jobs = [
        "www/prod/small instances=2 cpus=1",
        "www/prod/large instances=1 cpus=2",
    ]
    .map(|line| job(line).short_form());
    let orders = json!({"launch_order": ["www/prod/large", "www/prod/small"], "launch_order_certainty": "proved"});
    assert_has(
        &plan(&agents, json!({"jobs": jobs})),
        json!({"ok": false, "orders": orders}),
    );
}

#[test]
fn a_plan_takes_two_thousand_jobs() {
    let agents: Vec<_> = (0..100)
        .map(|number| agent(&format!("h{number} cpus=64")))
        .collect();
    let jobs: Value = (0..2_000)
        .map(|number| job(&format!("www/prod/job{number} instances=1 cpus=1")).short_form())
        .collect();
    assert_has(
        &plan(&agents, json!({"jobs": jobs})),
        json!({"ok": true, "certainty": "proved"}),
    );
}

#[test]
fn a_claim_may_take_the_room_that_a_plan_or_a_preempting_update_frees() {
    let service = serve(&full_host(&named("rival", 4, "v1").to_string(), ""));
    let replace = json!({"stop": ["www/prod/web"], "jobs": [named("new", 4, "v1")]});
    assert_has(
        &service.post("/v1/plan", replace).json(),
        json!({"ok": false, "claims": {"pending": 4}}),
    );
    let stop_both =
        json!({"stop": ["www/prod/web", "www/prod/rival"], "jobs": [named("new", 4, "v1")]});
    assert_eq!(service.post("/v1/plan", stop_both).json()["ok"], true);

    assert_eq!(
        ask(&service, "preemption=true", &web(4, "v2"))["cause"],
        "stall"
    );
    assert_eq!(
        ask(&service, "preemption=true&priority=1", &web(4, "v2"))["ok"],
        true
    );
    // A sure refusal comes before the race.
    assert_eq!(
        ask(&service, "tier=preferred", &web(4, "v2"))["cause"],
        "quota"
    );
}

#[test]
fn what_another_update_frees_can_let_a_larger_claim_in() {
    let large = with(named("large", 1, "v1"), json!({"cpu": 2.75}));
    let simulator = Simulator::new(format!(
        "{{pools: [{{count: 1, cpus: 4, ram: 64GB, disk: 1TB}}], jobs: [{}, {large}], updates: [{}]}}", web(2, "v1"), web(1, "v1"))).unwrap();
    let answer = ask(&serve(&simulator), "", &named("new", 1, "v1"));
    assert_has(
        &answer,
        json!({"ok": false, "fits": 2, "claims": {"pending": 1}}),
    );
}

#[test]
fn wait_outlasts_another_update_of_the_job() {
    let simulator = full_host("", &format!("updates: [{}]", web(4, "v2")));
    let service = serve(&simulator);
    let plan = json!({"jobs": [web(4, "v3")]});
    assert_has(
        &service.post("/v1/plan", &plan).json(),
        json!({"failures": [{"cause": "rejected", "temporary": true}]}),
    );

    let refusals =
        || service.metric(r#"headroom_http_requests_total{route="/v1/plan",status="200"}"#);
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| {
            run(
                headroom().args(["plan", "-", "--wait", "80s", "--server", &service.url]),
                &plan.to_string(),
            )
        });
        eventually("it has been refused", || refusals() > Some(1.0));
        let none = full_host("", "")
            .reply("/apibeta/getJobUpdateDetails", b"{}")
            .unwrap();
        simulator.misbehave(
            "/apibeta/getJobUpdateDetails",
            Some(Misbehaviour::Reply(200, none.into())),
        );
        assert_eq!(waiting.join().unwrap().0, 0);
    });
}
