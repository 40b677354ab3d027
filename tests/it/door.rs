//! The limits on what a client can ask.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::support::*;

fn limited(limits: &str, files: &Files) -> (Service, tempfile::TempDir) {
    let cluster = folder(files);
    (Service::configured(&format!("clusters.main.from = {:?}\n[limits]\n{limits}", cluster.path()), &[]), cluster)
}

/// Sends bytes, and reads until the service hangs up.
fn converse(service: &Service, bytes: &str) -> String {
    let mut stream = TcpStream::connect(service.url.trim_start_matches("http://")).unwrap();
    stream.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
    stream.write_all(bytes.as_bytes()).unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    reply
}

#[test]
fn input_past_a_limit_is_refused_with_the_limit() {
    let service = Service::saved(&files(&[agent("a cpus=4")]));
    let ask = |body: String| service.post("/v1/fit-tasks", body);
    assert_problem(&ask(" ".repeat((4 << 20) + 1)), 413, &["4 MB"]);
    assert_eq!(ask(format!("{{\"cpu\": 1, \"labels\": \"{}\"}}", "x".repeat(3 << 20))).status, 200);
    assert_problem(&ask("[".repeat(100_000)), 400, &["nest"]);
    assert_problem(&ask(format!("cpu: 1\nlabels: {}{}", "[".repeat(40), "]".repeat(40))), 400, &["nest", "32"]);

    let levels = (1..12).map(|level| format!("l{level}: &l{level} [{}]\n", format!("*l{},", level - 1).repeat(9)));
    assert_problem(&ask(format!("l0: &l0 x\n{}", levels.collect::<String>())), 400, &["aliases"]);
    let constraints = |count| (0..count).map(|number| (format!("a{number}"), "!x")).collect::<Value>();
    assert_eq!(ask(json!({"cpu": 1, "constraints": constraints(64)}).to_string()).json()["fits"], 3);
    assert_problem(&ask(json!({"cpu": 1, "constraints": constraints(65)}).to_string()), 422, &["64"]);
    assert_problem(&service.get("/v1/fit-tasks?cpu=1&add=1000001"), 422, &["`add`", "1000000"]);
}

#[test]
fn a_client_that_stalls_is_cut_off() {
    let (service, _cluster) = limited("read_timeout = \"200ms\"", &files(&[]));
    assert_eq!(converse(&service, "GET /healthz HTTP/1.1\r\nhost:"), "");
    assert_mentions(
        &converse(&service, "POST /v1/fit-tasks HTTP/1.1\r\nhost: x\r\ncontent-length: 9\r\n\r\ncpu"),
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
    let (service, _cluster) = limited("plan_deadline = \"300ms\"\nheavy_requests = 1", &files(&[agent("a cpus=4")]));
    assert_problem(&service.post("/v1/plan", endless_plan()), 503, &["plan_deadline"]);
    eventually("a small plan is answered", || service.post("/v1/plan", "{}").status == 200);
}

#[test]
fn while_plans_fill_their_lane_more_are_refused_and_everything_else_is_answered() {
    let (service, _cluster) = limited("plan_deadline = \"1h\"\nheavy_requests = 1", &files(&[agent("a cpus=4")]));
    let request = CLIENT.post(format!("{}/v1/plan", service.url)).body(endless_plan().to_string());
    let heavy = RUNTIME.spawn(async move { request.send().await });
    eventually("the lane is full", || service.post("/v1/plan", "{}").text.contains("heavy_requests"));
    for path in ["/healthz", "/metrics", "/v1/fit-tasks?cpu=1&placement=true", "/v1/available-offer-report"] {
        assert_eq!(service.get(path).status, 200, "{path}");
    }
    heavy.abort();
    eventually("the abandoned plan stops", || service.post("/v1/plan", "{}").status == 200);
}

#[test]
fn a_request_has_an_id_in_its_reply_and_in_the_log() {
    let service = Service::saved(&files(&[]));
    let made_up = service.get("/v1/nothing").headers["x-request-id"].to_str().unwrap().to_owned();
    let given = send(CLIENT.get(format!("{}/v1/offers", service.url)).header("x-request-id", "deploy-17"));
    assert_eq!(given.headers["x-request-id"], "deploy-17");
    eventually("both are logged", || service.log().contains(&made_up) && service.log().contains("deploy-17"));
}
