//! Fit, plans, resilience and watches give one verdict on one matter, whatever is not known.

use headroom::harness::Cluster;

use crate::support::random::*;
use crate::support::*;

const DETAIL_FILES: [&str; 5] = [
    "state.json",
    "agents.html",
    "tiers.json",
    "pendingtasks.json",
    "quotas.json",
];

fn ask_plan(files: &Files, plan: Value) -> Value {
    json!(
        Cluster::new(files)
            .unwrap()
            .plan(plan.to_string().as_bytes(), false)
            .unwrap()
    )
}

fn ask_resilience(files: &Files, by: &str) -> Value {
    json!(Cluster::new(files).unwrap().resilience(by).unwrap())
}

/// In a saved cluster, a missing file is a failing source.
fn with_each_combination_failing(files: &Files) -> impl Iterator<Item = Files> {
    (0..1 << DETAIL_FILES.len()).map(|failing| {
        let mut files = files.clone();
        for (bit, name) in DETAIL_FILES.into_iter().enumerate() {
            if failing >> bit & 1 == 1 {
                files.remove(name);
            }
        }
        files
    })
}

/// Says that the offer of agent `a` has grown by so many cpus since the tasks were listed.
fn with_growth(agents: &[Agent], cpus: u32, is_certain: bool) -> Files {
    let growth =
        json!({"id-a": {"cpus": cpus, "ram_mb": 0, "disk_mb": 0, "ports": 0, "gpus": 0, "ips": 0}});
    let manifest = json!({
        "format_version": 1, "taken_at": "2024-01-01T00:00:00Z", "details": true, "skipped_offers": 0,
        "executors": {}, "unavailability_threshold": "6m",
        "offer_growth": growth, "certain_offer_growth": if is_certain { growth.clone() } else { json!({}) },
    });
    let mut files = files(agents);
    files.insert("manifest.json".into(), manifest.to_string());
    files
}

#[test]
fn fit_and_a_plan_of_one_job_agree_under_every_combination_of_failing_sources() {
    let mut verdicts = std::collections::BTreeSet::new();
    for (mut random, agents, mut job) in cases(40) {
        job.tier = random.bool().then(|| "preferred".into());
        job.instances = job.instances.filter(|_| random.u8(..4) > 0);
        for files in with_each_combination_failing(&files(&agents)) {
            let fit = try_fit(&files, job.short_form()).unwrap();
            let plan = ask_plan(&files, json!({"jobs": [job.short_form()]}));
            assert_eq!(
                (&plan["ok"], &plan["cause"]),
                (&fit["ok"], &fit["cause"]),
                "{job:?} with {:?}",
                files.keys()
            );
            verdicts.insert(fit["cause"].to_string());
        }
    }
    assert!(verdicts.len() >= 4, "only {verdicts:?} were met");
}

#[test]
fn a_watch_is_what_fit_says_of_its_bounds_under_every_combination_of_failing_sources() {
    const POOR: u32 = 1;
    const PERFECT: u32 = 2;
    let mut levels = std::collections::BTreeSet::new();
    for (_, agents, job) in cases(16) {
        // One service has a cluster for each combination.
        let folders: Vec<_> = with_each_combination_failing(&files(&agents))
            .map(|files| folder(&files))
            .collect();
        let mut settings = format!(
            "[watches.web]\njob = 'job.json'\nfits = {{ poor = {POOR}, perfect = {PERFECT} }}\n"
        );
        for (number, folder) in folders.iter().enumerate() {
            settings += &format!("[clusters.c{number}]\nfrom = {:?}\n", folder.path());
        }
        let file = job.short_form().to_string();
        let service = Service::configured(&settings, &[("job.json", &file)]);

        for number in 0..folders.len() {
            let adding = |count| {
                service
                    .post(
                        &format!("/v1/fit-tasks?cluster=c{number}&add={count}"),
                        &file,
                    )
                    .json()["ok"]
                    .as_bool()
            };
            let expected = match (adding(PERFECT + 1), adding(POOR)) {
                (Some(true), _) => "perfect",
                (Some(false), Some(true)) => "good",
                (_, Some(false)) => "poor",
                // The count is short of perfect, even if that no is in doubt.
                (None, Some(true)) if fit_count(&service, number, &file) <= PERFECT => "good",
                _ => "unknown",
            };
            let watches = service
                .get(&format!("/v1/watches?cluster=c{number}"))
                .json();
            assert_eq!(
                watches["level"], expected,
                "combination {number} of {job:?} on {agents:#?}"
            );
            levels.insert(expected);
        }
    }
    assert_eq!(levels.len(), 4, "only {levels:?} were met");
}

fn fit_count(service: &Service, cluster: usize, file: &str) -> u32 {
    let answer = service
        .post(&format!("/v1/fit-tasks?cluster=c{cluster}"), file)
        .json();
    answer["fits"].as_u64().unwrap() as u32
}

#[test]
fn resilience_strands_just_what_the_matching_drain_does() {
    let mut seen = [0; 2];
    for (_, mut agents, _) in cases(250) {
        for agent in &mut agents {
            agent.free[1] += 1;
        }
        let files = files(&agents);
        for by in ["rack", "feed"] {
            let resilience = ask_resilience(&files, by);
            for domain in resilience["domains"].as_array().unwrap() {
                let drain = ask_plan(&files, json!({"drain": [{by: domain["value"]}]}));
                assert_has(
                    &drain["displaced"],
                    json!({"tasks": domain["tasks"], "stranded": domain["stranded"]}),
                );
                assert!(
                    resilience["ok"] != true || drain["ok"] == true,
                    "{drain} on {agents:#?}"
                );
                seen[usize::from(drain["ok"] == true)] += 1;
            }
        }
    }
    assert!(
        seen.iter().all(|&count| count > 200),
        "{seen:?} drains failed and succeeded"
    );
}

#[test]
fn resilience_knows_that_crossing_limits_can_strand_a_task() {
    let web = "www/prod/web cpus=1 rack=limit:1 feed=limit:1";
    let mut agents = vec![
        agent("x rack=x feed=x room=old").running(1, web),
        agent("y rack=y feed=y room=old").running(1, web),
        agent("blocks-both cpus=1 rack=1 feed=1"),
    ];
    for (rack, feed) in [(1, 2), (2, 1)] {
        agents.extend(
            (0..300).map(|n| agent(&format!("h{rack}-{n} cpus=2 rack={rack} feed={feed}"))),
        );
    }
    assert_has(
        &ask_resilience(&files(&agents), "room"),
        json!({"ok": false, "domains": [{"stranded": 1}]}),
    );
}

#[test]
fn a_plan_counts_the_room_of_a_job_that_has_just_stopped_once() {
    // `old` has stopped: its 4 cpus are on offer, and it is still listed. Only `web` has room to
    // give.
    let agents = [agent("a cpus=4")
        .running(1, "www/prod/old cpus=4")
        .running(1, "www/prod/web cpus=4")];
    let files = with_growth(&agents, 4, true);
    let replacing = |old: &str, web: &str| {
        let jobs = [format!("www/prod/old {old}"), format!("www/prod/web {web}")];
        ask_plan(
            &files,
            json!({"jobs": jobs.map(|line| job(&line).short_form())}),
        )
    };
    assert_eq!(
        replacing("instances=1 cpus=4", "instances=1 cpus=4")["ok"],
        true
    );
    assert_eq!(
        replacing("instances=1 cpus=4", "instances=1 cpus=5")["ok"],
        false
    );

    let stopping = |cpus: u32| {
        let new = job(&format!("instances=1 cpus={cpus}")).short_form();
        ask_plan(&files, json!({"stop": ["www/prod/old"], "jobs": [new]}))["ok"].clone()
    };
    assert_eq!([stopping(4), stopping(5)], [true, false]);
}

#[test]
fn a_no_that_rests_on_uncertain_growth_is_cannot_tell() {
    let agents = [agent("a cpus=4").running(1, "www/prod/web cpus=4")];
    for (is_certain, instances, ok) in [
        (true, 2, json!(false)),
        (false, 2, json!(null)),
        (false, 3, json!(false)),
    ] {
        let files = with_growth(&agents, 4, is_certain);
        let update = job(&format!("www/prod/web instances={instances} cpus=4")).short_form();
        assert_eq!(try_fit(&files, &update).unwrap()["ok"], ok);
        assert_eq!(ask_plan(&files, json!({"jobs": [update]}))["ok"], ok);
    }
}

#[test]
fn hosts_are_not_bought_to_make_up_for_a_missing_agents_page() {
    let mut files = files(&[agent("a cpus=4"), agent("b cpus=4")]);
    let buying = |files: &Files, instances: u32| {
        let jobs = [job(&format!("instances={instances} cpus=4")).short_form()];
        ask_plan(
            files,
            json!({"jobs": jobs, "size_with": {"cpus": 4, "ram": 99, "disk": 99}}),
        )
    };
    assert_eq!(
        [2, 3].map(|instances| buying(&files, instances)["hosts_to_add"].clone()),
        [0, 1]
    );

    files.remove("agents.html");
    for (instances, ok) in [(2, json!(null)), (3, json!(false))] {
        let answer = buying(&files, instances);
        assert_has(&answer, json!({"ok": ok, "hosts_to_add": null}));
        assert_mentions(
            answer["hosts_to_add_reason"].as_str().unwrap(),
            &["Can't tell", "/agents"],
        );
    }
}

#[test]
fn two_agents_on_one_host_leave_other_drains_answerable() {
    let agents = [
        agent("a cpus=1 rack=1"),
        agent("twin rack=1").running(1, "www/prod/big cpus=3"),
        agent("b cpus=1 rack=2").running(1, "www/prod/web cpus=1"),
        agent("c cpus=4 rack=3"),
        agent("d rack=4").running(1, "www/prod/huge cpus=9"),
    ];
    let mut files = files(&agents);
    let draining = |files: &Files, hostnames: &[&str]| {
        ask_plan(files, json!({"drain": [{"hostname": hostnames}]}))
    };

    // With a row for each, both are known.
    files.insert(
        "agents.html".into(),
        files["agents.html"].replace(">twin<", ">a<"),
    );
    assert_has(
        &draining(&files, &["a"]),
        json!({"ok": true, "displaced": {"tasks": 1}}),
    );
    assert_eq!(draining(&files, &["a", "c"])["ok"], false);

    // Aurora lists one of the two. The other could be on any host, so it is taken to be drained
    // too.
    let listed: Vec<_> = agents
        .iter()
        .filter(|agent| agent.name != "twin")
        .cloned()
        .collect();
    files.insert(
        "agents.html".into(),
        crate::support::files(&listed)["agents.html"].clone(),
    );
    assert_eq!(draining(&files, &["b"])["ok"], true);
    assert_eq!(draining(&files, &["d"])["ok"], false);
    let theirs = draining(&files, &["a", "c"]);
    assert_has(&theirs, json!({"ok": null, "cause": "missing_data"}));
    assert_mentions(theirs["summary"].as_str().unwrap(), &["share a hostname"]);
}

#[test]
fn an_instance_on_an_unlisted_agent_may_count_against_any_rack() {
    let web = "www/prod/web cpus=1 rack=limit:1";
    let drain_with = |free_racks: &[&str]| {
        let mut agents = vec![agent("a rack=0").running(1, web)];
        agents.extend(
            free_racks
                .iter()
                .map(|rack| agent(&format!("h{rack} cpus=4 rack={rack}"))),
        );
        let page = files(&agents)["agents.html"].clone();
        agents.push(agent("unlisted").running(1, web));
        let mut files = files(&agents);
        files.insert("agents.html".into(), page);
        ask_plan(&files, json!({"drain": [{"rack": 0}]}))["ok"].clone()
    };
    assert_eq!(
        [drain_with(&[]), drain_with(&["1"]), drain_with(&["1", "2"])],
        [json!(false), json!(null), json!(true)]
    );
}

#[test]
fn a_watch_counts_only_the_room_that_is_not_in_doubt() {
    let mut files = files(&[
        agent("busy cpus=5").running(1, "www/prod/web cpus=1"),
        agent("idle cpus=100"),
    ]);
    files.remove("agents.html");
    let saved = folder(&files);
    let watch = "[watches.web]\njob = { cpu = 4 }\nfits = { poor = 1, perfect = 30 }";
    let service = Service::configured(
        &format!("[clusters.main]\nfrom = {:?}\n{watch}", saved.path()),
        &[],
    );
    assert_has(
        &service.get("/v1/watches").json(),
        json!({"watches": [{"level": "good", "fits": 1}]}),
    );
}

#[test]
fn growth_is_held_back_once_from_an_update_that_preempts() {
    let host = agent("a cpus=4")
        .running(1, "www/prod/web cpus=4 priority=1")
        .running(2, "www/prod/low cpus=4");
    let service = Service::saved(&with_growth(&[host], 4, true));
    for (instances, ok) in [(3, true), (4, false)] {
        let update = job(&format!(
            "www/prod/web instances={instances} cpus=4 priority=1"
        ));
        assert_eq!(
            service
                .post("/v1/fit-tasks?preemption=true", update.short_form())
                .json()["ok"],
            ok
        );
    }
}
