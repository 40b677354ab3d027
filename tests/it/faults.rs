//! Everything that a scheduler, or the way to it, can do wrong.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::raw::{RawServer, reply_of, response};
use crate::support::*;

const UP: &str = r#"headroom_aurora_up{cluster="main"}"#;
/// The two hosts that are not drained take 8, so 9 is a yes only if maintenance is lost.
const POOLS: &str = "{pools: [{name: h, count: 3, cpus: 4, ram: 8GB, disk: 8GB}], maintenance: {drained: [{host: h-001}]}, offer_gap: 0s}";
const TOO_MANY: &str = "/v1/fit-tasks?cpu=0.75&instances=9";

fn reply(status: u16, body: &str) -> Misbehaviour {
    Misbehaviour::Reply(status, body.to_owned().into())
}

/// Breaks the scheduler, checks what headroom then says, mends it, and waits for recovery.
fn assert_survives(service: &Service, words: &str, set_broken: impl Fn(bool)) {
    let assert_no_false_yes = || {
        let reply = service.get(TOO_MANY);
        assert!(
            reply.status == 503 || (reply.json()["ok"] == false && reply.json()["fits"] == 8),
            "{}",
            reply.text
        );
    };
    set_broken(true);
    eventually(words, || {
        assert_no_false_yes();
        service.status()["error"]
            .as_str()
            .is_some_and(|error| error.contains(words))
    });
    assert_eq!(service.metric(UP), Some(0.0));
    let kept = service.get(TOO_MANY).json();
    assert_has(&kept, json!({"fits": 8, "ok": false}));
    assert_mentions(&warning(&kept, "poll_failing").unwrap(), &[words]);
    assert_problem(
        &service.get(&format!("{TOO_MANY}&max_age=1ms")),
        503,
        &["max_age", words],
    );

    set_broken(false);
    eventually("it recovers", || {
        assert_no_false_yes();
        service.metric(UP) == Some(1.0)
    });
}

fn assert_survives_each_fault_of(path: &str) {
    let simulator = Simulator::new(POOLS).unwrap();
    let service = Service::polling(
        &[&scheduler(&simulator)],
        "timeout = \"1s\"\nmax_age = \"1h\"\nmax_response_size = \"1MB\"",
    )
    .ready();
    for (fault, words) in [
        (Misbehaviour::Hang, "timed out"),
        (Misbehaviour::Trickle, "timed out"),
        (Misbehaviour::Truncate, "cut short"),
        (Misbehaviour::RedirectLoop, "in a loop"),
        (reply(200, ""), "cut short"),
        (reply(401, ""), "credentials"),
        (reply(500, "{}"), "HTTP 500"),
        (reply(503, "<html>"), "no scheduler is the leader"),
        (reply(200, "\n<html>Sign in</html>"), "HTML page"),
        (reply(200, "null"), "null"),
        (reply(200, r#"{"error": "busy"}"#), "Aurora's shape"),
        (reply(200, r#"[{"error": "busy"}]"#), "Aurora's shape"),
        (
            reply(200, &" ".repeat(3 << 20)),
            "larger than the limit of 1 MB",
        ),
    ] {
        assert_survives(&service, words, |broken| {
            simulator.misbehave(path, broken.then(|| fault.clone()))
        });
    }
}

#[test]
fn each_fault_of_offers_keeps_the_last_snapshot_and_is_recovered_from() {
    assert_survives_each_fault_of("/offers");
}

#[test]
fn each_fault_of_maintenance_keeps_the_last_snapshot_and_is_recovered_from() {
    assert_survives_each_fault_of("/maintenance");
}

#[test]
fn a_refused_connection_is_recovered_from() {
    let pools = folder(&[("pools.yaml".into(), POOLS.into())].into());
    let address = format!("127.0.0.1:{}", free_port());
    let start = || {
        let mut command = headroom();
        Service::spawn(
            command
                .args(["simulate", "--listen", &address])
                .arg(pools.path().join("pools.yaml")),
            folder(&Files::new()),
        )
    };
    let service = Service::polling(&[&address], "max_age = \"1h\"");
    eventually("the first poll fails", || {
        service.status()["error"].is_string()
    });
    assert_problem(
        &service.get(TOO_MANY),
        503,
        &["no snapshot yet", "cannot connect"],
    );
    assert_problem(&service.get("/readyz"), 503, &["cannot connect"]);

    let (scheduler, service) = (std::cell::RefCell::new(Some(start())), service.ready());
    assert_survives(&service, "cannot connect", |broken| {
        drop(scheduler.replace((!broken).then(start)))
    });
}

#[test]
fn gzip_is_read_and_counts_against_the_limit_once_unpacked() {
    let (simulator, bomb) = (
        Simulator::new(POOLS).unwrap(),
        Arc::new(AtomicBool::new(false)),
    );
    let is_bomb = bomb.clone();
    let server = RawServer::start(None, move |path, _| {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        let padding = if is_bomb.load(Ordering::SeqCst) {
            2 << 20
        } else {
            0
        };
        gzip.write_all((" ".repeat(padding) + &simulator.reply(path, &[]).unwrap()).as_bytes())
            .unwrap();
        response(200, "content-encoding: gzip\r\n", gzip.finish().unwrap())
    });
    let service = Service::polling(
        &[&server.url()],
        "max_response_size = \"1MB\"\ndetail_interval = \"off\"",
    )
    .ready();
    assert_survives(&service, "larger than the limit", |broken| {
        bomb.store(broken, Ordering::SeqCst)
    });
}

#[test]
fn past_max_age_there_is_no_answer_and_no_capacity_series() {
    let simulator = Simulator::new(POOLS).unwrap();
    let watch = "[watches.web]\njob = { cpu = 1 }\nfits = { poor = 1, perfect = 2 }";
    let service = Service::polling(
        &[&scheduler(&simulator)],
        &format!("max_age = \"1s\"\n{watch}"),
    )
    .ready();
    simulator.elect(None);
    eventually("the snapshot is stale", || {
        service.get(TOO_MANY).status == 503
    });

    for path in [
        "/readyz",
        "/v1/available-offer-report",
        "/v1/offers",
        "/v1/resilience",
    ] {
        assert_problem(
            &service.get(path),
            503,
            &["max_age", "no scheduler is the leader"],
        );
    }
    assert_eq!(service.get("/healthz").text, "ok");
    assert_has(
        &service.get("/v1/watches").json(),
        json!({"level": "unknown", "score": null, "warnings": [{"code": "stale_data"}]}),
    );
    assert_eq!(
        service.metric(r#"headroom_watch_level{cluster="main",watch="web"}"#),
        Some(-1.0)
    );
    let metrics = service.get("/metrics").text;
    assert!(
        [
            "allocatable",
            "headroom_offers",
            "watch_fits",
            "headroom_hosts"
        ]
        .iter()
        .all(|name| !metrics.contains(name)),
        "{metrics}"
    );
    assert_mentions(&metrics, &["headroom_snapshot_timestamp_seconds"]);
    assert_mentions(&service.get("/").text, &["The data is stale"]);
}

#[test]
fn a_malformed_offer_is_skipped_counted_and_warned_of() {
    let good = agent("a cpus=4").offer();
    let broken = |name: &str, pointer: &str, value: Value| {
        let mut offer = agent(&format!("{name} cpus=4")).offer();
        *offer.pointer_mut(pointer).unwrap() = value;
        offer
    };
    let offers = json!([
        broken("b", "/resources/0/scalar/value", json!(-4)),
        broken("c", "/resources/0/scalar", json!("four")),
        broken("d", "/resources/3/ranges/range/0/end", json!(0)),
        broken("e", "/attributes/0/text", json!(null)),
        null,
        good,
        good,
    ]);
    let mut files = files(&[]);
    files.insert("offers.json".into(), offers.to_string());
    let service = Service::polling(&[&serving(&files).1], "").ready();
    let answer = service.get("/v1/fit-tasks?cpu=0.75").json();
    assert_has(
        &answer,
        json!({"fits": 4, "snapshot": {"skipped_offers": 6}, "warnings": [{"code": "skipped_offers"}]}),
    );
    assert_eq!(
        service.metric(r#"headroom_skipped_offers{cluster="main"}"#),
        Some(6.0)
    );
}

#[test]
fn offers_from_before_aurora_0_16_are_named_as_such() {
    let mut files = files(&[]);
    let flat = json!([{"id": "o1", "slave_id": "s1", "hostname": "a", "resources": [{"name": "cpus", "scalar": 4.0}]}]);
    files.insert("offers.json".into(), flat.to_string());
    let (code, _, error) = run(
        headroom().args(["report", "--aurora", &serving(&files).1]),
        "",
    );
    assert_eq!(code, 2);
    assert_mentions(&error, &["0.15 or older"]);
}

#[test]
fn the_leader_is_found_past_dead_schedulers_and_through_standbys() {
    let simulator = Simulator::new(POOLS).unwrap();
    let [first, second] = [(); 2].map(|()| scheduler(&simulator));
    let service = Service::polling(&[&format!("127.0.0.1:{}", free_port()), &second], "").ready();
    assert_eq!(service.status()["leader"], format!("{first}/"));
    simulator.elect(None);
    eventually("there is no leader", || service.status()["up"] == false);
    simulator.elect(Some(1));
    eventually("the new leader is found", || {
        service.status()["leader"] == format!("{second}/")
    });
}

#[test]
fn a_hung_cluster_or_detail_source_holds_up_nothing_else() {
    let [alive, hung] = [(); 2].map(|()| Simulator::new(POOLS).unwrap());
    hung.misbehave("/offers", Some(Misbehaviour::Hang));
    let table = |name, simulator| {
        format!(
            "[clusters.{name}]\nschedulers = [{:?}]\npoll_interval = \"50ms\"\ndetail_interval = \"50ms\"\ntimeout = \"1h\"\n",
            scheduler(simulator)
        )
    };
    let service =
        Service::configured(&(table("alive", &alive) + &table("hung", &hung)), &[]).ready();
    alive.misbehave("/state", Some(Misbehaviour::Hang));
    (0..3).for_each(|_| service.await_poll());
    assert_eq!(
        service.get(&format!("{TOO_MANY}&cluster=alive")).json()["fits"],
        8
    );
    assert_problem(
        &service.get(&format!("{TOO_MANY}&cluster=hung")),
        503,
        &["first poll is under way"],
    );
    assert_problem(&service.get(TOO_MANY), 400, &["`cluster`", "alive, hung"]);
}

#[test]
fn requests_put_no_load_on_the_scheduler() {
    let simulator = Simulator::new(POOLS).unwrap();
    let server = RawServer::start(None, move |path, _| reply_of(&simulator, path));
    let service = Service::polling(
        &[&server.url()],
        "poll_interval = \"1h\"\ndetail_interval = \"1h\"",
    )
    .ready();
    let polled = server.requests.lock().unwrap().len();
    assert!((0..20).all(|_| service.get(TOO_MANY).status == 200));
    assert_eq!(server.requests.lock().unwrap().len(), polled);
}

#[cfg(target_os = "linux")]
#[test]
fn executor_data_is_never_held() {
    let peak_mb = |bytes: usize| {
        let pools =
            "pools: [{count: 9, cpus: 64, ram: 1TB, disk: 1TB}], filler: {jobs: 4, tasks: 4}";
        let simulator =
            Simulator::new(format!("{{{pools}, executor_data_bytes: {bytes}}}")).unwrap();
        let service = Service::polling(
            &[&scheduler(&simulator)],
            "detail_interval = \"1h\"\ntimeout = \"80s\"",
        )
        .ready();
        assert_eq!(
            service.get("/v1/fit-tasks?cpu=1").json()["warnings"],
            json!([])
        );
        service.memory_mb("VmHWM")
    };
    let (small, large) = (peak_mb(10), peak_mb(16 << 20));
    assert!(
        large < small + 12.0,
        "64 MB of executor data took the peak from {small} to {large} MB"
    );
}
