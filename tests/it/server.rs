//! The limits on what a client can ask.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};

use crate::support::*;

fn limited(limits: &str, files: &Files) -> (Service, tempfile::TempDir) {
    let cluster = folder(files);
    (
        Service::configured(
            &format!(
                "clusters.main.from = {:?}\n[limits]\n{limits}",
                cluster.path()
            ),
            &[],
        ),
        cluster,
    )
}

fn open(service: &Service, bytes: &str) -> TcpStream {
    let mut stream = TcpStream::connect(service.url.trim_start_matches("http://")).unwrap();
    stream
        .set_read_timeout(Some(std::time::Duration::from_secs(60)))
        .unwrap();
    stream.write_all(bytes.as_bytes()).unwrap();
    stream
}

/// Sends bytes, and reads until the service hangs up.
fn converse(service: &Service, bytes: &str) -> String {
    read_all(open(service, bytes))
}

fn read_all(mut stream: TcpStream) -> String {
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    reply
}

#[test]
fn input_past_a_limit_is_refused_with_the_limit() {
    let service = Service::saved(&files(&[agent("a cpus=4")]));
    let ask = |body: String| service.post("/v1/fit-tasks", body);
    assert_problem(&ask(" ".repeat((4 << 20) + 1)), 413, &["4 MB"]);
    assert_eq!(
        ask(format!(
            "{{\"cpu\": 1, \"labels\": \"{}\"}}",
            "x".repeat(3 << 20)
        ))
        .status,
        200
    );
    assert_problem(&ask("[".repeat(100_000)), 400, &["nest"]);
    assert_problem(
        &ask(format!(
            "cpu: 1\nlabels: {}{}",
            "[".repeat(40),
            "]".repeat(40)
        )),
        400,
        &["nest", "32"],
    );

    let levels = (1..12).map(|level| {
        format!(
            "l{level}: &l{level} [{}]\n",
            format!("*l{},", level - 1).repeat(9)
        )
    });
    assert_problem(
        &ask(format!("l0: &l0 x\n{}", levels.collect::<String>())),
        400,
        &["aliases"],
    );
    let constraints = |count| {
        (0..count)
            .map(|number| (format!("a{number}"), "!x"))
            .collect::<Value>()
    };
    assert_eq!(
        ask(json!({"cpu": 1, "constraints": constraints(64)}).to_string()).json()["fits"],
        3
    );
    assert_problem(
        &ask(json!({"cpu": 1, "constraints": constraints(65)}).to_string()),
        422,
        &["64"],
    );
    assert_problem(
        &service.get("/v1/fit-tasks?cpu=1&add=1000001"),
        422,
        &["`add`", "1000000"],
    );
}

#[test]
fn a_client_that_stalls_is_cut_off() {
    let (service, _cluster) = limited("read_timeout = \"200ms\"", &files(&[]));
    assert_eq!(converse(&service, "GET /healthz HTTP/1.1\r\nhost:"), "");
    assert_mentions(
        &converse(
            &service,
            "POST /v1/fit-tasks HTTP/1.1\r\nhost: x\r\ncontent-length: 9\r\n\r\ncpu",
        ),
        &["408", "200ms"],
    );
    let announced = "POST /v1/plan HTTP/1.1\r\nhost: x\r\nexpect: 100-continue\r\ncontent-length: 99999999\r\n\r\n";
    assert_mentions(&converse(&service, announced), &["413"]);
}

/// More work than any machine does in seconds.
fn endless_plan() -> Value {
    let jobs: Vec<_> = (1..=200)
        .map(|size| json!({"instances": 500, "cpu": 1, "ram": size, "constraints": {"rack": "limit:5"}}))
        .collect();
    json!({"jobs": jobs, "size_with": {"cpus": 8, "ram": "8GB", "spread": {"rack": 490}}, "together": "zone",
        "add": [{"count": 25_000, "cpus": 999, "ram": "1TB", "spread": {"rack": 50, "zone": 250}}]})
}

#[test]
fn a_plan_stops_at_its_deadline_and_frees_its_place() {
    let (service, _cluster) = limited(
        "plan_deadline = \"1ms\"\nheavy_requests = 1",
        &files(&[agent("a cpus=4")]),
    );
    assert_problem(
        &service.post("/v1/plan", endless_plan()),
        503,
        &["plan_deadline"],
    );
    eventually("the next plan gets its turn", || {
        service.post("/v1/plan", "{").status == 400
    });
}

#[test]
fn while_plans_fill_their_lane_more_are_refused_and_everything_else_is_answered() {
    let (service, _cluster) = limited(
        "plan_deadline = \"1h\"\nheavy_requests = 1",
        &files(&[agent("a cpus=4")]),
    );
    // Of two, one may give up waiting for its turn. The other works until it is abandoned.
    let heavy = [(); 2].map(|()| open(&service, &post("/v1/plan", &endless_plan().to_string())));
    eventually("the lane is full", || {
        service
            .post("/v1/plan", "{}")
            .text
            .contains("heavy_requests")
    });
    for path in [
        "/healthz",
        "/metrics",
        "/v1/fit-tasks?cpu=1&placement=true",
        "/v1/available-offer-report",
    ] {
        assert_eq!(service.get(path).status, 200, "{path}");
    }
    drop(heavy);
    eventually("the abandoned plan stops", || {
        service.post("/v1/plan", "{}").status == 200
    });
}

#[test]
fn a_request_has_an_id_in_its_reply_and_in_the_log() {
    let service = Service::saved(&files(&[]));
    let made_up = service.get("/v1/nothing").headers["x-request-id"]
        .to_str()
        .unwrap()
        .to_owned();
    let given = send(
        CLIENT
            .get(format!("{}/v1/offers", service.url))
            .header("x-request-id", "deploy-17"),
    );
    assert_eq!(given.headers["x-request-id"], "deploy-17");
    let long = send(
        CLIENT
            .get(format!("{}/healthz", service.url))
            .header("x-request-id", "x".repeat(9_000)),
    );
    assert_eq!(long.headers["x-request-id"].len(), 128);
    eventually("both are logged", || {
        service.log().contains(&made_up) && service.log().contains("deploy-17")
    });
}

fn post(path: &str, body: &str) -> String {
    format!(
        "POST {path} HTTP/1.1\r\nhost: x\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
}

fn many_hosts(count: usize) -> Files {
    let pools = format!(
        "[{{count: {count}, cpus: 8, ram: 8GB, disk: 8GB, spread: {{rack: 7, feed: 11}}}}]"
    );
    headroom::harness::files_of(&Simulator::new(pools).unwrap())
}

#[test]
fn a_client_that_has_stopped_sending_gets_its_whole_answer() {
    let service = Service::saved(&files(&[agent("a cpus=4")]));
    let slow_plan = "{add: [{count: 20000, cpus: 1}], jobs: [{cpu: 0.75, instances: 20000}]}";
    for request in [
        post("/v1/fit-tasks", "cpu: 1"),
        post("/v1/plan?placement=true", slow_plan),
    ] {
        let stream = open(&service, &request);
        stream.shutdown(Shutdown::Write).unwrap();
        let reply = read_all(stream);
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        assert!(head.starts_with("HTTP/1.1 200 OK\r\n"), "{head}");
        assert!(serde_json::from_str::<Value>(body).unwrap()["summary"].is_string());
    }
}

#[test]
fn a_client_that_does_not_read_loses_its_connection() {
    let (service, _cluster) = limited(
        "connections = 1\nwrite_timeout = \"200ms\"\nread_timeout = \"1h\"",
        &many_hosts(2_000),
    );
    let _deaf = open(
        &service,
        &"GET /v1/offers?limit=2000 HTTP/1.1\r\nhost: x\r\n\r\n".repeat(100),
    );
    assert_eq!(service.get("/healthz").status, 200);
}

#[test]
fn large_bodies_wait_for_memory_and_small_ones_do_not() {
    let (service, _cluster) = limited("read_timeout = \"4s\"", &files(&[agent("a cpus=4")]));
    let begun = format!(
        "POST /v1/fit-tasks HTTP/1.1\r\nhost: x\r\ncontent-length: {}\r\n\r\n{}",
        4 << 20,
        " ".repeat(20_000)
    );
    let uploads = [(); 9].map(|()| open(&service, &begun));
    assert_eq!(service.post("/v1/fit-tasks", "cpu: 1").status, 200);
    let replies = uploads.map(read_all);
    assert!(
        replies
            .iter()
            .any(|reply| reply.contains("32 MB of other bodies")),
        "{replies:?}"
    );
    assert_eq!(
        service
            .post("/v1/fit-tasks", format!("cpu: 1{}", " ".repeat(3 << 20)))
            .status,
        200
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_small_plan_cannot_take_much_memory() {
    let (service, _cluster) = limited("plan_deadline = \"1h\"", &files(&[agent("a cpus=4")]));
    let constraints = (0..64)
        .map(|number| format!("{{host: '!x{number}'}}"))
        .collect::<Vec<_>>()
        .join(",");
    let plan = format!(
        "add: [{{count: 50000, cpus: 8}}]\njobs: [&j {{cpu: 1, constraints: [{constraints}]}}, {}]",
        "*j,".repeat(199)
    );
    let idle = service.memory_mb("VmRSS");
    // The memory is taken in the first seconds, and the rest would only take long.
    let _ = try_send(
        CLIENT
            .post(format!("{}/v1/plan", service.url))
            .body(plan)
            .timeout(std::time::Duration::from_secs(5)),
    );
    assert!(service.memory_mb("VmHWM") - idle < 100.0);

    let pool = |number| json!({"count": 1, "cpus": 1, "attributes": {format!("a{number}"): "x"}});
    assert_problem(
        &service.post(
            "/v1/plan",
            json!({"add": (0..129).map(pool).collect::<Value>()}),
        ),
        422,
        &["128"],
    );
    let wordy = json!({"name": "n".repeat(128), "count": 50_000, "cpus": 1, "spread": {"a".repeat(128): 1}});
    assert_problem(
        &service.post("/v1/plan", json!({"add": [wordy]})),
        422,
        &["32 MB"],
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_table_with_a_row_for_each_host_takes_a_small_multiple_of_its_size() {
    let service = Service::saved(&many_hosts(20_000));
    let before = service.memory_mb("VmHWM");
    let table = service
        .get("/v1/available-offer-report?format=table&group_by=host")
        .text;
    assert_eq!(table.lines().count(), 1 + 4 * 20_000);
    assert!(service.memory_mb("VmHWM") - before < 50.0);
}

#[test]
fn a_heavy_fit_has_a_deadline_too() {
    let (service, _cluster) = limited("plan_deadline = \"1ns\"", &many_hosts(100));
    assert_problem(
        &service.get("/v1/fit-tasks?cpu=1&constraint=rack:limit:2&constraint=feed:limit:3"),
        503,
        &["plan_deadline"],
    );
    assert_eq!(service.get("/v1/fit-tasks?cpu=1").status, 200);
    // Only work in a lane has a deadline, so this shows that no search for a similar name runs
    // outside one.
    assert_problem(
        &service.get("/v1/fit-tasks?cpu=1&constraint=host:pool1-0x1"),
        503,
        &["plan_deadline"],
    );
}

#[test]
fn a_document_may_nest_exactly_as_deeply_as_the_limit_says() {
    let service = Service::saved(&files(&[agent("a cpus=4")]));
    for (depth, status) in [(32, 200), (33, 400)] {
        let lists = format!("{}{}", "[".repeat(depth - 1), "]".repeat(depth - 1));
        for file in [
            format!(r#"{{"cpu": 1, "labels": {lists}}}"#),
            format!("cpu: 1\nlabels: {lists}"),
        ] {
            assert_eq!(
                service.post("/v1/fit-tasks", &file).status,
                status,
                "{file}"
            );
        }
    }
}
