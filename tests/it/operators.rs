//! `why`, `usage`, `diff`, and resilience as a gate and a gauge.

use crate::support::*;

fn cluster() -> Vec<Agent> {
    vec![
        agent("a cpus=1 rack=r1 zone=east").running(
            2,
            "www/prod/web cpus=2 mem=100 tier=preferred executor rack=limit:2",
        ),
        agent("b cpus=2 rack=r2 zone=west SCHEDULED")
            .running(1, "@db/prod/store cpus=8 mem=1000 host=b"),
        agent("c cpus=8 rack=r3 zone=east"),
    ]
}

#[test]
fn a_host_shows_every_check_with_what_it_needs_and_has() {
    let service = Service::saved(&files(&cluster()));
    let answer = service
        .get("/v1/fit-tasks?job=www/prod/web&explain=a&misses=true")
        .json();
    assert_has(
        &answer,
        json!({"ok": true, "running": 2, "instances": 3, "host": {"hostname": "a", "fits": 0}}),
    );
    let checks = answer["host"]["checks"].as_array().unwrap();
    let failing: Value = checks
        .iter()
        .filter(|check| check["ok"] == false)
        .cloned()
        .collect();
    assert_eq!(
        failing,
        json!([
            {"check": "limit: rack", "ok": false, "needs": "fewer than 2 of the job", "has": "2 in r1"},
            {"check": "resource: cpus", "ok": false, "needs": 2.25, "has": 1},
        ])
    );
    assert!(checks.contains(
        &json!({"check": "resource: mem", "ok": true, "needs": 228, "has": 1 << 20, "unit": "MB"})
    ));
    let misses = answer["nearest_misses"].as_array().unwrap().iter();
    assert_eq!(
        misses.map(|host| &host["hostname"]).collect::<Vec<_>>(),
        ["a", "b"]
    );

    for (query, problem) in [
        ("job=www/prod/wbe", "www/prod/web"),
        ("job=web", "ROLE/ENV/NAME"),
        ("job=www/prod/web&cpu=1", "short job"),
        ("cpu=1&explain=d", "`d`"),
    ] {
        assert_problem(
            &service.get(&format!("/v1/fit-tasks?{query}")),
            422,
            &[problem],
        );
    }
    let (code, output, _) = run(
        headroom().args([
            "why",
            "@db/prod/store",
            "--host",
            "c",
            "--server",
            &service.url,
        ]),
        "",
    );
    assert_eq!(code, 1);
    assert!(
        output.lines().any(|line| line.split_whitespace().eq([
            "constraint:",
            "host",
            "FAILS",
            "b",
            "c"
        ])),
        "{output}"
    );
}

#[test]
fn a_host_passes_every_check_just_when_the_naive_placer_would_use_it() {
    let (mut open, mut shut) = (0, 0);
    for (_, agents, job) in random::cases(16) {
        let service = Service::saved(&files(&agents));
        for (index, agent) in agents.iter().enumerate() {
            let answer = service
                .post(
                    &format!("/v1/fit-tasks?explain={}", agent.name),
                    job.short_form(),
                )
                .json();
            let Some(checks) = answer["host"]["checks"].as_array() else {
                continue;
            };
            let takes_it = naive::launch_on(&mut agents.clone(), index, &job);
            assert_eq!(
                checks.iter().all(|check| check["ok"] == true),
                takes_it,
                "{answer}"
            );
            assert_eq!(answer["host"]["fits"] != 0, takes_it, "{answer}");
            *(if takes_it { &mut open } else { &mut shut }) += 1;
        }
    }
    assert!(open > 5 && shut > 5, "{open} and {shut}");
}

#[test]
fn a_pending_job_is_explained_and_can_be_asked_about_by_its_key() {
    let service = Service::demo();
    let pending = service.get("/v1/pending").json();
    assert_eq!(pending["jobs"][0]["job"], "ml/devel/oversized");
    assert_mentions(
        pending["jobs"][0]["explanation"].as_str().unwrap(),
        &["No instance fits", "96.25 cpus"],
    );
    assert_has(
        &service.get("/v1/fit-tasks?job=ml/devel/oversized").json(),
        json!({"ok": false, "fits": 0}),
    );
}

#[test]
fn usage_adds_up_tasks_with_their_executors() {
    let service = Service::saved(&files(&cluster()));
    let usage = |by: &str| service.get(&format!("/v1/usage?by={by}")).json()["usage"].clone();
    assert_has(
        &usage("role")[0],
        json!({"key": "@db", "tasks": 1, "cpus": 8, "ram_mb": 1000}),
    );
    assert_has(
        &usage("role")[1],
        json!({"key": "www", "tasks": 2, "cpus": 4.5, "ram_mb": 456, "quota": {"cpus": 10}, "quota_used": {"cpus": 4}}),
    );
    for (by, key) in [
        ("job", "www/prod/web"),
        ("tier", "preferred"),
        ("zone", "east"),
    ] {
        assert_has(&usage(by)[1], json!({"key": key, "cpus": 4.5}));
    }
    assert_eq!(
        service.metric(r#"headroom_role_allocated_cpu_cores{cluster="main",role="www"}"#),
        Some(4.5)
    );
    assert_eq!(
        run(
            headroom().args(["usage", "--format", "csv", "--server", &service.url]),
            ""
        )
        .1,
        "key,tasks,cpus,ram_mb,disk_mb,gpus,quota_cpus,quota_ram_mb,quota_disk_mb,quota_used_cpus,quota_used_ram_mb,quota_used_disk_mb\n\
         '@db,1,8,1000,1,0,,,,,,\nwww,2,4.5,456,2,0,10,100000,100000,4,200,2\n"
    );
    assert_problem(
        &service.get("/v1/usage?by=rol"),
        422,
        &["did you mean `role`"],
    );

    let mut without_tasks = files(&cluster());
    without_tasks.remove("state.json");
    assert_problem(
        &Service::saved(&without_tasks).get("/v1/usage"),
        503,
        &["/state"],
    );
}

#[test]
fn room_is_stranded_by_the_share_of_running_tasks_that_are_too_large_for_it() {
    // No task fits in a's 1 cpu, and two of the three do not fit in d's 3.
    let agents = [
        agent("a cpus=1")
            .running(2, "www/prod/large cpus=8")
            .running(1, "www/prod/small cpus=2"),
        agent("d cpus=3"),
        agent("e cpus=8"),
    ];
    let service = Service::saved(&files(&agents));
    let gauge = |name: &str| {
        service.metric(&format!(
            r#"headroom_{name}_cpu_cores{{cluster="main",group="non-dedicated"}}"#
        ))
    };
    assert_eq!(
        (gauge("stranded"), gauge("stranded_for_tasks")),
        (Some(0.0), Some(3.0))
    );
}

#[test]
fn diff_shows_hosts_jobs_and_free_room() {
    let mut later = cluster();
    later[1] = agent("d cpus=4").running(1, "www/prod/web cpus=2");
    let [old, new] = [cluster(), later].map(|agents| folder(&files(&agents)));
    let diff = |flags: &[&str]| {
        run(
            headroom()
                .arg("diff")
                .args([old.path(), new.path()])
                .args(flags),
            "",
        )
    };
    let answer: Value = serde_json::from_str(&diff(&["--json"]).1).unwrap();
    assert_has(
        &answer,
        json!({
            "hosts": {"added": ["d"], "removed": ["b"]},
            "jobs": [{"job": "@db/prod/store", "before": 1, "after": 0}, {"job": "www/prod/web", "before": 2, "after": 3}],
        }),
    );
    assert_has(
        &answer["free"][0],
        json!({"group": "non-dedicated", "before": {"cpus": 9}, "after": {"cpus": 13}}),
    );
    assert_mentions(&diff(&[]).1, &["+ d", "- b", "+4", "mem (MB)"]);
}

#[test]
fn resilience_gates_with_require_and_ignores_what_it_is_told_to() {
    let saved = folder(&files(&cluster()));
    let code = |flags: &[&str]| {
        run(
            headroom()
                .args(["resilience", "--from"])
                .arg(saved.path())
                .args(flags),
            "",
        )
        .0
    };
    assert_eq!(code(&[]), 0);
    assert_eq!(code(&["--require"]), 1);
    assert_eq!(code(&["--require", "--ignore", "www/*/*"]), 1);
    assert_eq!(
        code(&[
            "--require",
            "--ignore",
            "www/*/*",
            "--ignore",
            "*/prod/store"
        ]),
        0
    );
    assert_eq!(code(&["--ignore", "store"]), 2);

    let settings = |rest: &str| {
        format!(
            "[clusters.main]\nfrom = {:?}\nresilience_attributes = [\"rack\"]\n{rest}",
            saved.path()
        )
    };
    for (rest, failing) in [("", 1.0), ("resilience_ignore = [\"*/*/store\"]", 0.0)] {
        let service = Service::configured(&settings(rest), &[]).ready();
        let gauge = || {
            service
                .metric(r#"headroom_resilience_failing_domains{cluster="main",attribute="rack"}"#)
        };
        eventually("resilience is measured", || gauge() == Some(failing));
    }
}

#[test]
fn an_ignored_job_still_takes_room() {
    let agents = [
        agent("a rack=r1")
            .running(1, "www/prod/web cpus=2")
            .running(1, "www/test/toy cpus=2"),
        agent("b cpus=3 rack=r2"),
    ];
    let answer = Service::saved(&files(&agents))
        .get("/v1/resilience?ignore=*/test/*")
        .json();
    assert_eq!(answer["ok"], false);
    assert_eq!(
        answer["domains"][0]["jobs"],
        json!([{"job": "www/prod/web", "stranded": 1}])
    );
    assert_eq!(answer["domains"][0]["tasks"], 2);
    assert_mentions(
        answer["summary"].as_str().unwrap(),
        &["www/test/toy, which is ignored"],
    );

    let surviving = |ignore: &str| plan(&agents, json!({"survive": "rack", "ignore": [ignore]}));
    assert_eq!(surviving("*/test/*")["ok"], false);
    assert_eq!(surviving("www/*/*")["ok"], true);
    let slip = Service::saved(&files(&agents))
        .get("/v1/resilience?ignore=www/prod/w*")
        .json();
    assert_mentions(&warning(&slip, "unknown_value").unwrap(), &["www/prod/w*"]);
}
