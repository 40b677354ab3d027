//! `headroom bench`.

use crate::support::*;

#[test]
fn bench_reports_on_a_service_that_it_starts_itself() {
    let profile = "total: 60\nrate: 200\nconnections: 2\ncluster: [{count: 5, cpus: 8, ram: 8GB}]\nrequests:\n\
        - {name: fit, weight: 3, path: /v1/fit-tasks, body: {cpu: 1}}\n- {name: wrong, path: /v1/nothing}";
    let (code, output, error) = run(headroom().args(["bench", "-"]), profile);
    assert_eq!(code, 0, "{error}");
    let report: Value = serde_json::from_str(&output).unwrap();
    let wrong = &report["requests"][1]["requests"];
    let each =
        json!([{"name": "fit", "errors": 0}, {"name": "wrong", "errors_by_kind": {"404": wrong}}]);
    assert_has(
        &report,
        json!({"profile": {"rate": 200}, "overall": {"requests": 60, "errors": wrong}, "requests": each}),
    );
    assert!(
        report["overall"]["latency_ms"]["p99"].is_number()
            && report["server"]["after"]["cores"].is_number()
    );
    assert_eq!(
        report["server"]["before"]["cpu_user_seconds"].is_number(),
        cfg!(target_os = "linux")
    );
    assert_mentions(
        &run(
            headroom().args(["bench", "-"]),
            "requests: [{path: /healthz}]",
        )
        .2,
        &["`duration`", "`total`"],
    );
}

#[test]
fn at_a_fixed_rate_latency_counts_from_when_a_request_was_due() {
    let slow = raw::RawServer::start(None, |_, _| {
        std::thread::sleep(std::time::Duration::from_millis(50));
        raw::response(200, "", "")
    });
    let profile = "{total: 10, rate: 1000, connections: 1, requests: [{path: /x}]}";
    let report = bench(&slow.url(), profile).0;
    // The last was due after 9 ms, and cannot be answered before 500.
    assert!(
        report["overall"]["latency_ms"]["max"].as_f64().unwrap() >= 490.0,
        "{report}"
    );
}

fn bench(server: &str, profile: &str) -> (Value, String) {
    let (code, output, error) = run(headroom().args(["bench", "-", "--server", server]), profile);
    assert_eq!(code, 0, "{error}");
    (serde_json::from_str(&output).unwrap(), error)
}

#[test]
fn failures_do_not_count_as_speed_and_the_report_says_what_was_tested() {
    let server = raw::RawServer::start(None, |request, _| {
        raw::response(
            if request.contains("/metrics") {
                200
            } else {
                503
            },
            "",
            "",
        )
    });
    let (report, _) = bench(
        &server.url(),
        "{total: 2, rate: 4, cluster: [{count: 1, cpus: 1}], requests: [{path: /x}]}",
    );
    let overall = json!({"requests": 2, "errors": 2, "per_second": 0, "latency_ms": null});
    let tested = json!({"url": server.url()});
    assert_has(
        &report,
        json!({"overall": overall, "unsent": 0, "profile": {"cluster": null}, "server": tested}),
    );
    let (report, _) = bench(
        &server.url(),
        "{total: 1, rate: 0.1, requests: [{path: /metrics}]}",
    );
    assert!(
        report["overall"]["per_second"].as_f64().unwrap() <= 0.1,
        "{report}"
    );
}

#[test]
fn a_server_that_hangs_does_not_hold_the_run_up_and_what_was_never_sent_is_counted() {
    let simulator = Simulator::new("[{count: 1, cpus: 1}]").unwrap();
    simulator.misbehave("/metrics", Some(Misbehaviour::Reply(200, "".into())));
    simulator.misbehave("/x", Some(Misbehaviour::Hang));
    let profile = "{duration: 1s, rate: 10, connections: 2, requests: [{path: /x}]}";
    let (report, error) = bench(&scheduler(&simulator), profile);
    // Ten were due, and each connection can send one before it hangs.
    let (sent, unsent) = (
        report["overall"]["requests"].as_u64().unwrap(),
        report["unsent"].as_u64().unwrap(),
    );
    assert!(sent <= 2 && sent + unsent == 10, "{report}");
    assert_eq!(
        report["overall"]["errors_by_kind"]["unanswered at the end"]
            .as_u64()
            .unwrap_or(0),
        sent
    );
    assert_mentions(&error, &[&format!("{unsent} requests never sent")]);
}

#[test]
fn a_report_that_cannot_be_written_is_refused_before_the_run() {
    let out = tempfile::tempdir().unwrap().path().join("report.json");
    let (code, _, error) = run(
        headroom().args(["bench", "-", "--out"]).arg(out),
        "{total: 1, requests: [{path: /x}]}",
    );
    assert!(
        code == 2 && error.starts_with("error: cannot write"),
        "{error}"
    );
}
