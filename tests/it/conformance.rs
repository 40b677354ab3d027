//! Aurora's own answers, asked for through HTTP.

use crate::support::*;

/// Judged from the clusters' own description: these cases' limits cross, or an agent has several
/// values.
fn may_cross(case: &Value) -> bool {
    let constraints = case["task"]["constraints"].as_array().unwrap();
    let limits = constraints
        .iter()
        .filter(|constraint| constraint["constraint"].get("limit").is_some());
    limits
        .into_iter()
        .any(|limit| !["host", "rack", "zone"].contains(&limit["name"].as_str().unwrap()))
}

#[test]
#[ignore = "needs ../shared"]
fn every_case_gets_auroras_answer() {
    let root = shared("conformance");
    let (mut asked, mut preempting) = (0, 0);
    for cluster in std::fs::read_dir(root)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_dir())
    {
        let read = |name: &str| std::fs::read_to_string(cluster.join(name)).unwrap();
        let service = Service::from_folder(&cluster);
        let without_state = [
            "offers.json",
            "maintenance.json",
            "agents.html",
            "tiers.json",
        ];
        let blind = Service::saved(
            &without_state
                .map(|name| (name.to_owned(), read(name)))
                .into(),
        );

        for case in serde_json::from_str::<Vec<Value>>(&read("cases.json")).unwrap() {
            let name = format!("{}: {}", cluster.display(), case["name"]);
            let ask = |service: &Service| {
                service.post(
                    "/v1/fit-tasks?include_scheduled=true&preemption=true",
                    &case["task"],
                )
            };
            let reply = ask(&service);
            if case.get("rejected").is_some() {
                let is_flagged = || {
                    reply.json()["cause"] == "rejected"
                        && warning(&reply.json(), "aurora_would_reject").is_some()
                };
                assert!(
                    reply.status == 422 || is_flagged(),
                    "{name}: {}",
                    reply.text
                );
                continue;
            }
            for (answer, expected) in [
                (reply.json(), &case["fits"]),
                (ask(&blind).json(), &case["fits_ignoring_running"]),
            ] {
                let [fits, at_most, min, max] = [
                    &answer["fits"],
                    &answer["fits_at_most"],
                    &expected["min"],
                    &expected["max"],
                ]
                .map(|n| n.as_u64().expect(&name));
                assert!(fits <= min && at_most >= max, "{name}: {answer}");
                assert!(
                    may_cross(&case) || (fits, at_most) == (min, max),
                    "{name}: {answer}"
                );
                assert_eq!(
                    sum(&answer["blocked_by"], "agents"),
                    answer["agents"],
                    "{name}"
                );
            }
            if let Some(expected) = case.get("fits_with_preemption") {
                assert_eq!(
                    reply.json()["fits_with_preemption"],
                    expected["min"],
                    "{name}"
                );
                preempting += 1;
            }
            asked += 1;
        }
    }
    assert!(
        asked > 200 && preempting > 20,
        "only {asked} cases were found, {preempting} with preemption"
    );
}

#[test]
#[ignore = "needs ../shared"]
fn the_report_has_the_shape_that_australis_prints() {
    let root = shared("conformance");
    let report = |cluster: &str| {
        Service::from_folder(&root.join(cluster))
            .get("/v1/available-offer-report")
            .json()
    };
    let groups = &report("compose-three-agents")["groups"];
    assert_eq!(
        (
            &groups["non-dedicated"]["cpus"],
            &groups["vagrant/bar"]["cpus"]
        ),
        (&json!({"4": 2}), &json!({"4": 1}))
    );
    assert_eq!(
        report("resources")["groups"]["non-dedicated"]["licences"],
        json!({"2": 1})
    );
}

#[test]
#[ignore = "needs ../shared"]
fn every_sample_job_gets_its_answer() {
    let (jobs, root) = (shared("jobs"), shared("conformance"));
    let service = Service::from_folder(&root.join("limits"));
    let read = |name: &str| std::fs::read_to_string(jobs.join(name)).unwrap();
    let ask = |name: &str| service.post("/v1/fit-tasks", read(name));

    let names = std::fs::read_dir(&jobs)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let same: Vec<_> = names
        .filter(|name| name.starts_with("same-"))
        .map(|name| read(&name))
        .collect();
    assert!(same.len() >= 6);
    for file in same.iter().flat_map(|file| {
        [
            file.clone(),
            format!("\u{feff}{}", file.replace('\n', "\r\n")),
        ]
    }) {
        let request = CLIENT
            .post(format!("{}/v1/fit-tasks", service.url))
            .header("content-type", "application/x-www-form-urlencoded");
        let needs = json!({"cpus": 1, "ram_mb": 1024, "disk_mb": 1024, "ports": 2});
        // Aurora refuses the empty tier that one of them has.
        let cause = if file.contains(r#""tier": """#) {
            "rejected"
        } else {
            "capacity"
        };
        let answer = send(request.body(file)).json();
        assert_has(
            &answer,
            json!({"needs": needs, "fits": 7, "ok": false, "cause": cause, "shortfall": 1}),
        );
        assert_eq!(
            ["unknown_key", "empty_value"].map(|code| warning(&answer, code)),
            [None, None]
        );
    }

    assert_problem(
        &ask("bad-misspelt-key.yaml"),
        422,
        &["`limitConstraint`", "`limitConstraints`"],
    );
    assert_problem(&ask("bad-twice.yaml"), 422, &["ram", "memory"]);
    assert_problem(&ask("bad-limit.yaml"), 422, &["rack", "limit:two"]);
    assert_problem(&ask("bad-raw-repr.txt"), 400, &["--write-json", "--raw"]);
    let scalar = Service::from_folder(&root.join("compose-three-agents"))
        .post("/v1/fit-tasks", read("hint-scalar.yaml"));
    for (reply, code, parts) in [
        (
            ask("hint-attribute.yaml"),
            "unknown_attribute",
            ["`Zone`", "`zone`"],
        ),
        (
            ask("hint-bytes.yaml"),
            "looks_like_bytes",
            ["`ram`", "bytes"],
        ),
        (scalar, "scalar_spelling", ["rack", "\"1.0\""]),
    ] {
        assert_eq!(reply.json()["fits"], 0);
        assert_mentions(&warning(&reply.json(), code).unwrap(), &parts);
    }
}
