//! The commands.

use std::process::Stdio;

use crate::support::*;

fn one_host() -> Files {
    files(&[agent("a cpus=4 rack=1").running(1, "www/prod/web cpus=1 executor")])
}

#[test]
fn fit_and_plan_exit_with_0_for_yes_1_for_no_and_2_for_cannot_tell() {
    let mut without_state = one_host();
    without_state.remove("state.json");
    let (whole, partial) = (folder(&one_host()), folder(&without_state));
    for (cluster, job, code, says) in [
        (&whole, "{cpu: 1}", 0, "yes: "),
        (&whole, "{cpu: 9}", 1, "no: "),
        (
            &partial,
            "{cpu: 1, constraints: {rack: 'limit:1'}}",
            2,
            "unknown: ",
        ),
        (&whole, "{cpu: lots}", 2, "error: "),
    ] {
        for (command, input) in [("fit", job.to_owned()), ("plan", format!("jobs: [{job}]"))] {
            for flags in [&[][..], &["--require"]] {
                let (actual, output, error) = run(
                    headroom()
                        .args([command, "-", "--from"])
                        .arg(cluster.path())
                        .args(flags),
                    &input,
                );
                assert!(
                    actual == code && (output.clone() + &error).starts_with(says),
                    "{command} {job}: {actual} {output}{error}"
                );
            }
        }
    }
    let dead = format!("127.0.0.1:{}", free_port());
    for source in [
        &["--server", &dead][..],
        &["--aurora", &dead],
        &["--from", "nowhere"],
        &["--demo", "--from", "."],
        &[],
    ] {
        assert_eq!(
            run(headroom().args(["fit", "--cpu", "1"]).args(source), "").0,
            2,
            "{source:?}"
        );
    }
}

#[test]
fn json_is_the_http_body_and_parameters_are_flags() {
    let service = Service::saved(&one_host());
    let timeless = |mut answer: Value| (answer["snapshot"].take()["cluster"].clone(), answer);
    for (flags, path) in [
        (
            "fit --cpu 1 --add 2 --include-scheduled --placement --preemption",
            "fit-tasks?cpu=1&add=2&placement=true&preemption=true",
        ),
        (
            "fit --cpu 1 --constraint rack:1 --constraint host:limit:1",
            "fit-tasks?cpu=1&constraint=rack:1&constraint=host:limit:1",
        ),
        (
            "report --group_by rack --max-age 1m --cluster main",
            "available-offer-report?group_by=rack",
        ),
        ("resilience --by host", "resilience?by=host"),
    ] {
        for source in [
            ["--server", &service.url],
            ["--from", service.folder.path().to_str().unwrap()],
        ] {
            let (_, output, error) = run(
                headroom().args(flags.split(' ')).arg("--json").args(source),
                "",
            );
            let printed =
                serde_json::from_str(&output).unwrap_or_else(|_| panic!("{flags}: {error}"));
            assert_eq!(
                timeless(printed),
                timeless(service.get(&format!("/v1/{path}")).json()),
                "{flags}"
            );
        }
    }
}

#[test]
fn wait_asks_until_it_fits_and_rides_out_a_restart() {
    let address = format!("127.0.0.1:{}", free_port());
    let serve = |host| {
        Service::spawn(
            headroom().args(["serve", "--from", ".", "--listen", &address]),
            folder(&files(&[agent(host)])),
        )
    };
    let ask = |wait| {
        let mut command = headroom();
        command.args(["fit", "--cpu", "4", "--server", &address, "--wait", wait]);
        command
    };
    let full = serve("a cpus=1");
    let mut waiting = Running(ask("5m").stdout(Stdio::null()).spawn().unwrap());
    eventually("it has asked", || full.log().contains("/v1/fit-tasks"));
    assert_eq!(run(&mut ask("200ms"), "").0, 1);
    drop(full);
    assert_eq!(run(&mut ask("1200ms"), "").0, 2);
    let _roomy = serve("a cpus=8");
    assert_eq!(waiting.0.wait().unwrap().code(), Some(0));
}

#[test]
fn a_capture_answers_as_its_source_did_and_has_no_executor_data() {
    let (service, parent) = (Service::demo(), tempfile::tempdir().unwrap());
    let saved = parent.path().join("saved");
    for _ in 0..2 {
        assert_eq!(
            run(
                headroom()
                    .arg("capture")
                    .arg(&saved)
                    .args(["--server", &service.url]),
                ""
            )
            .0,
            0
        );
    }
    let contents: String = std::fs::read_dir(&saved)
        .unwrap()
        .map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap())
        .collect();
    assert!(
        contents.contains("\"format_version\": 1")
            && contents.contains("storefront")
            && !contents.contains("hunter2")
    );

    let copy = Service::from_folder(&saved);
    let redeploy = "fit-tasks?role=www&environment=prod&name=storefront&tier=preferred&cpu=3&instances=70&constraint=rack:limit:4&preemption=true";
    for path in [
        redeploy,
        "available-offer-report",
        "maintenance",
        "pending",
        "offers?limit=999",
    ] {
        let [live, saved] = [&service, &copy].map(|service| {
            let mut answer = service.get(&format!("/v1/{path}")).json();
            assert!(answer["snapshot"].take().is_object());
            answer
        });
        assert_eq!(live, saved, "{path}");
    }
    assert_mentions(
        &run(
            headroom().arg("capture").arg(parent.path()).arg("--demo"),
            "",
        )
        .2,
        &["not empty"],
    );
}

#[test]
fn a_host_whose_dedicated_value_aurora_drops_stays_dedicated_in_a_capture() {
    let mut files = files(&[agent("a cpus=4")]);
    let mut offers: Value = serde_json::from_str(&files["offers.json"]).unwrap();
    offers[0]["attributes"] =
        json!([{"name": "dedicated", "type": "SET", "set": {"item": ["db"]}}]);
    files.insert("offers.json".into(), offers.to_string());
    let saved: Files =
        serde_json::from_value(Service::saved(&files).get("/v1/capture").json()["files"].take())
            .unwrap();
    assert_has(
        &try_fit(&saved, "cpu: 1").unwrap(),
        json!({"fits": 0, "blocked_by": [{"reason": "dedicated"}]}),
    );
}

#[cfg(unix)]
#[test]
fn a_manifest_that_cannot_be_opened_is_not_taken_for_a_missing_one() {
    let saved = folder(&files(&[agent("a cpus=4")]));
    let manifest = saved.path().join("manifest.json");
    let _ = std::fs::remove_file(&manifest);
    std::os::unix::fs::symlink(&manifest, &manifest).unwrap();
    let (code, _, error) = run(
        headroom()
            .args(["fit", "--cpu", "1", "--from"])
            .arg(saved.path()),
        "",
    );
    assert!(code == 2 && error.contains("manifest.json"), "{error}");
}

#[test]
fn a_capture_of_format_version_1_opens_whole_and_a_newer_one_is_named() {
    let saved = repository().join("tests/captures/v1");
    let service = Service::from_folder(&saved);
    let answer = service.post(
        "/v1/fit-tasks?max_age=1s",
        job("www/prod/web instances=3 cpus=1 tier=preferred executor rack=limit:2").short_form(),
    );
    let expected = json!({"ok": true, "running": 2, "agents": 4, "needs": {"cpus": 1.5}, "quota": {"allows": 10, "used": {"cpus": 2}}});
    assert_has(&answer.json(), expected);
    assert_has(
        &service.get("/v1/maintenance").json(),
        json!({"drained": ["h-004.example.net"], "warnings": []}),
    );
    assert_eq!(service.get("/v1/pending").json()["tasks"], 1);

    let newer = folder(&[("manifest.json".into(), r#"{"format_version": 2}"#.into())].into());
    assert_mentions(
        &run(headroom().args(["report", "--from"]).arg(newer.path()), "").2,
        &["format version 2", "upgrade"],
    );
}

#[cfg(unix)]
#[test]
fn serve_logs_json_and_stops_cleanly_on_sigterm_even_while_a_poll_hangs() {
    let simulator = Simulator::new("[{count: 1, cpus: 1}]").unwrap();
    simulator.misbehave("/offers", Some(Misbehaviour::Trickle));
    let mut command = headroom();
    command.args([
        "serve",
        "--listen",
        "127.0.0.1:0",
        "--log-format",
        "json",
        "--aurora",
        &scheduler(&simulator),
    ]);
    let mut process = Running(command.stderr(Stdio::piped()).spawn().unwrap());
    let lines = std::io::BufRead::lines(std::io::BufReader::new(process.0.stderr.take().unwrap()));
    let mut log = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let url = log.next().unwrap()["url"].as_str().unwrap().to_owned();
    assert_eq!(send(CLIENT.get(url + "/healthz")).text, "ok");

    assert!(
        std::process::Command::new("sh")
            .args(["-c", &format!("kill -TERM {}", process.0.id())])
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(log.last().unwrap()["message"], "stopped");
    assert_eq!(process.0.wait().unwrap().code(), Some(0));
}

#[test]
fn completions_know_the_flags() {
    assert_mentions(
        &run(headroom().args(["completions", "bash"]), "").1,
        &["--include-scheduled", "resilience"],
    );
}

#[test]
fn the_verdict_of_a_later_server_stands_whatever_else_has_changed() {
    let service = Service::saved(&files(&[agent("a cpus=4")]));
    let fit = service.get("/v1/fit-tasks?cpu=9").json();
    let plan = service.post("/v1/plan", "jobs: [{cpu: 9}]").json();
    for (command, file, answer) in [("fit", "cpu: 9", fit), ("plan", "jobs: [{cpu: 9}]", plan)] {
        let new_values = answer
            .to_string()
            .replace("\"resource\"", "\"weather\"")
            .replace("\"capacity\"", "\"tides\"");
        let mut new_values: Value = serde_json::from_str(&new_values).unwrap();
        new_values["novelty"] = json!({"a": 1});
        new_values["warnings"] = json!([{"code": "novel", "message": "Mind this.", "more": 1}]);
        let new_shape =
            json!({"summary": "Yes.", "ok": true, "cause": null, "fits": "many", "jobs": 3});
        for (body, expected) in [(new_values, 1), (new_shape, 0)] {
            let summary = body["summary"].as_str().unwrap().to_owned();
            let server =
                raw::RawServer::start(None, move |_, _| raw::response(200, "", body.to_string()));
            let (code, output, error) = run(
                headroom().args([command, "-", "--server", &server.url()]),
                file,
            );
            assert_eq!(code, expected, "{error}");
            assert_mentions(&output, &[&summary]);
        }
    }
}
