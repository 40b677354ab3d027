//! Each placement rule, on a cluster small enough to work out on paper.

use crate::support::*;

#[track_caller]
fn assert_fits(agents: &[&str], line: &str, expected: u64) {
    let agents: Vec<_> = agents.iter().map(|line| agent(line)).collect();
    assert_has(
        &fit(&agents, &job(line)),
        json!({"fits": expected, "fits_at_most": expected}),
    );
}

/// One 8-cpu agent, whose offer `change` has edited.
fn with_offer(change: impl FnOnce(&mut Value)) -> Files {
    let (mut files, mut offer) = (files(&[]), agent("a cpus=8").offer());
    change(&mut offer);
    files.insert("offers.json".into(), json!([offer]).to_string());
    files
}

#[track_caller]
fn fits_on(files: &Files, line: &str) -> u64 {
    try_fit(files, job(line).short_form()).unwrap()["fits"]
        .as_u64()
        .unwrap()
}

fn scalar(name: &str, value: f64, extra: Value) -> Value {
    let mut entry = json!({"name": name, "type": "SCALAR", "scalar": {"value": value}});
    entry
        .as_object_mut()
        .unwrap()
        .extend(extra.as_object().unwrap().clone());
    entry
}

fn push(list: &mut Value, item: Value) {
    list.as_array_mut().unwrap().push(item);
}

#[test]
fn each_offer_counts_alone_by_its_scarcest_resource() {
    assert_fits(&["a cpus=3", "b cpus=3"], "cpus=2", 2);
    assert_fits(&["a cpus=8 mem=2048"], "cpus=1 mem=1024", 2);
    assert_fits(&["a cpus=8 mem=2047"], "cpus=1 mem=1024", 1);
    assert_fits(&["a cpus=8 ports=5"], "cpus=1 ports=2", 2);
    assert_fits(&["a cpus=8 gpus=3", "b cpus=8"], "cpus=1 gpus=1", 3);
}

#[test]
fn an_executor_costs_cpu_and_memory_and_a_bare_docker_task_pays_nothing() {
    assert_fits(&["a cpus=4"], "cpus=1", 4);
    assert_fits(&["a cpus=4"], "cpus=1 executor", 3);
    assert_fits(&["a cpus=4 mem=1279"], "cpus=0.1 mem=512 executor", 1);
}

#[test]
fn the_last_thousandth_is_decided_in_doubles() {
    assert_fits(&["a cpus=0.3"], "cpus=0.1", 3);
    assert_fits(&["a cpus=0.41"], "cpus=0.16 executor", 0);
    assert_fits(&["a cpus=0.411"], "cpus=0.16 executor", 1);
    assert_fits(&["a cpus=0.82"], "cpus=0.16 executor", 1);
    let split = with_offer(|offer| {
        offer["resources"][0] = scalar("cpus", 0.7, json!({"role": "*"}));
        push(
            &mut offer["resources"],
            scalar("cpus", 0.1, json!({"role": "aurora"})),
        );
    });
    assert_eq!(
        [fits_on(&split, "cpus=0.8"), fits_on(&split, "cpus=0.4")],
        [0, 2]
    );
}

#[test]
fn revocable_tasks_use_revocable_cpus_and_both_kinds_of_memory() {
    let files = with_offer(|offer| {
        offer["resources"][1] = scalar("mem", 1000.0, json!({}));
        push(
            &mut offer["resources"],
            scalar("cpus", 3.0, json!({"revocable": {}})),
        );
        push(
            &mut offer["resources"],
            scalar("mem", 1000.0, json!({"revocable": {}})),
        );
    });
    assert_eq!(
        [
            fits_on(&files, "cpus=1"),
            fits_on(&files, "cpus=1 tier=revocable")
        ],
        [8, 3]
    );
    assert_eq!(
        [
            fits_on(&files, "cpus=1 mem=1000"),
            fits_on(&files, "cpus=1 mem=1000 tier=revocable")
        ],
        [1, 2]
    );
}

#[test]
fn a_dedicated_agent_takes_only_jobs_with_a_dedicated_constraint() {
    let agents = [
        "a cpus=1",
        "b cpus=2 dedicated=www/edge",
        "c cpus=4 dedicated=db/main",
    ];
    assert_fits(&agents, "cpus=1", 1);
    assert_fits(&agents, "cpus=1 host=b", 0);
    assert_fits(&agents, "cpus=1 dedicated=www/edge", 2);
    assert_fits(&agents, "cpus=1 dedicated=!www/edge", 5);
}

#[test]
fn hosts_in_maintenance_are_left_out_and_scheduled_ones_can_be_asked_for() {
    let agents = [
        "a cpus=1",
        "b cpus=2 SCHEDULED",
        "c cpus=4 DRAINING",
        "d cpus=8 DRAINED",
        "e DRAINED",
    ]
    .map(agent);
    let service = Service::saved(&files(&agents));
    let blocked = json!([{"reason": "maintenance", "agents": 4}, {"reason": "resource", "name": "cpus", "agents": 1}]);
    assert_has(
        &service.get("/v1/fit-tasks?cpu=0.75").json(),
        json!({"fits": 1, "agents": 5, "blocked_by": blocked}),
    );
    assert_eq!(
        service
            .get("/v1/fit-tasks?cpu=0.75&include_scheduled=true")
            .json()["fits"],
        3
    );
}

#[test]
fn unavailability_vetoes_from_six_minutes_before_its_start_for_ever() {
    let starting_in = |seconds: i64| {
        let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64;
        let window = json!({"start": {"nanoseconds": (now + seconds) * 1_000_000_000}, "duration": {"nanoseconds": 1}});
        fits_on(
            &with_offer(|offer| offer["unavailability"] = window),
            "cpus=1",
        )
    };
    assert_eq!(
        [starting_in(480), starting_in(350), starting_in(-86_400)],
        [8, 0, 0]
    );
}

#[test]
fn value_constraints_match_any_value_literally_and_negation_matches_a_missing_attribute() {
    let agents = [
        "a cpus=1 zone=east",
        "b cpus=2 zone=East",
        "c cpus=4 zone=west zone=east",
        "d cpus=8",
    ];
    assert_fits(&agents, "cpus=1 zone=east", 5);
    assert_fits(&agents, "cpus=1 zone=East,west", 6);
    assert_fits(&agents, "cpus=1 zone=!east", 10);
    assert_fits(&agents, "cpus=1 floor=!1", 15);
}

#[test]
fn scalar_attributes_are_spelt_as_java_does_and_sets_are_dropped() {
    let files = with_offer(|offer| {
        push(&mut offer["attributes"], scalar("rack", 1.0, json!({})));
        push(
            &mut offer["attributes"],
            json!({"name": "colour", "type": "SET", "set": {"item": ["red"]}}),
        );
    });
    assert_eq!(
        ["rack=1.0", "rack=1", "colour=red"]
            .map(|constraint| fits_on(&files, &format!("cpus=1 {constraint}"))),
        [8, 0, 0]
    );
}

#[test]
fn limits_nest_and_shut_out_agents_that_lack_the_attribute() {
    let agents = [
        "a cpus=4 rack=1 zone=e",
        "b cpus=4 rack=1 zone=e",
        "c cpus=4 rack=2 zone=e",
        "d cpus=4",
    ];
    assert_fits(&agents, "cpus=1 host=limit:1", 4);
    assert_fits(&agents, "cpus=1 rack=limit:5", 9);
    assert_fits(&agents, "cpus=1 host=limit:2 rack=limit:3", 5);
    assert_fits(&agents, "cpus=1 zone=limit:4 host=limit:2 rack=limit:3", 4);
    assert_fits(&agents, "cpus=1 rack=limit:3 rack=limit:1", 2);
    assert_fits(&agents, "cpus=1 host=limit:-1", 0);
}

#[test]
fn running_instances_count_against_limits_wherever_and_however_they_run() {
    let agents = [
        agent("full rack=1").running(1, "www/prod/web cpus=3"),
        agent("draining cpus=1 rack=1 DRAINING").running(1, "www/prod/web cpus=1"),
        agent("free cpus=8 rack=1").running(2, "www/test/web cpus=1"),
    ];
    assert_has(
        &fit(&agents, &job("www/prod/web cpus=1 rack=limit:3")),
        json!({"fits": 1, "running": 2}),
    );
    assert_has(
        &fit(&agents, &job("www/prod/web cpus=1 rack=limit:1")),
        json!({"fits": 0}),
    );
}

#[test]
fn crossing_limits_give_the_worst_and_the_best_order() {
    let agents = [
        "a cpus=4 feed=1 switch=1",
        "b cpus=4 feed=1 switch=2",
        "c cpus=4 feed=2 switch=1",
    ]
    .map(agent);
    let answer = fit(
        &agents,
        &job("instances=4 cpus=1 feed=limit:3 switch=limit:3"),
    );
    assert_has(&answer, json!({"fits": 3, "fits_at_most": 6, "ok": false}));
    let two_feeds = [
        "a cpus=4 feed=1 feed=2",
        "b cpus=4 feed=1",
        "c cpus=4 feed=2",
    ]
    .map(agent);
    assert_has(
        &fit(&two_feeds, &job("cpus=1 feed=limit:1")),
        json!({"fits": 1, "fits_at_most": 2}),
    );
}

#[test]
fn each_agent_is_blocked_by_its_first_veto_and_the_summary_names_what_binds() {
    let agents = [
        agent("a cpus=8 dedicated=db/x DRAINED"),
        agent("b cpus=8 zone=w DRAINED"),
        agent("c cpus=8 zone=w rack=1"),
        agent("d cpus=8 zone=e rack=1"),
        agent("e zone=e rack=1").running(1, "db/prod/other cpus=1"),
        agent("f cpus=8 mem=10 zone=e rack=2"),
        agent("g zone=e rack=3").running(1, "db/prod/other cpus=1"),
    ];
    let blocked = json!([
        {"reason": "limit", "name": "rack", "agents": 2},
        {"reason": "dedicated", "agents": 1},
        {"reason": "maintenance", "agents": 1},
        {"reason": "constraint", "name": "zone", "agents": 1},
        {"reason": "resource", "name": "mem", "agents": 1},
        {"reason": "no_offer", "agents": 1},
    ]);
    let summary = "3 of 9 fit: 1 of 3 racks reaches the limit of 2, and 1 agent runs out of mem.";
    let answer = fit(
        &agents,
        &job("instances=9 cpus=1 mem=10 rack=limit:2 zone=e"),
    );
    assert_has(
        &answer,
        json!({"blocked_by": blocked, "summary": summary, "shortfall": 6}),
    );
}

#[test]
fn a_job_that_is_too_large_is_told_the_largest_that_fits() {
    let agents = [
        "a cpus=6 mem=8192",
        "b cpus=16 mem=1024",
        "c cpus=64 DRAINED",
    ]
    .map(agent);
    assert_has(
        &fit(&agents, &job("cpus=8 mem=4096 executor")),
        json!({"largest_instance": {"cpus": 5.75, "ram_mb": 4096}}),
    );
    assert_has(
        &fit(&[agent("a cpus=0.41")], &job("cpus=1 executor")),
        json!({"largest_instance": {"cpus": 0.159}}),
    );
}

#[test]
fn an_instance_on_an_undescribed_agent_may_be_in_any_rack() {
    let mut files = files(&[
        agent("a cpus=8 rack=1"),
        agent("full rack=1").running(1, "www/prod/web cpus=1"),
    ]);
    files.insert(
        "agents.html".into(),
        "Maintenance mode<tbody></tbody>".into(),
    );
    let answer = try_fit(&files, job("www/prod/web cpus=1 rack=limit:1").short_form()).unwrap();
    assert_has(
        &answer,
        json!({"fits": 0, "fits_at_most": 1, "ok": null, "cause": "missing_data"}),
    );
}

#[test]
fn old_offers_that_say_slave_id_are_read() {
    let files = with_offer(|offer| {
        offer["slave_id"] = offer.as_object_mut().unwrap().remove("agent_id").unwrap()
    });
    assert_eq!(fits_on(&files, "cpus=1"), 8);
}
