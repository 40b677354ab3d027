//! Reaching a scheduler.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use crate::support::*;

#[test]
fn an_address_may_lack_its_scheme_and_may_end_in_api() {
    let (_simulator, url) = serving(&files(&[agent("a cpus=4")]));
    let bare = url.trim_start_matches("http://");
    for address in [
        format!("{url}/api"),
        format!("{url}/api/"),
        format!("{bare}/api"),
        format!(" {bare}"),
    ] {
        assert_eq!(
            run(
                headroom().args(["fit", "--cpu", "1", "--aurora", &address]),
                ""
            )
            .0,
            0,
            "{address}"
        );
    }
}

#[test]
fn a_read_on_a_connection_that_the_server_closes_just_then_is_tried_again() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    // Each connection gets one answer, and is closed when the next request comes.
    std::thread::spawn(move || {
        let simulator = Simulator::new("[{count: 1, cpus: 4}]").unwrap();
        for mut stream in listener.incoming().flatten() {
            let mut lines = BufReader::new(stream.try_clone().unwrap())
                .lines()
                .map_while(Result::ok);
            let head: Vec<_> = lines.by_ref().take_while(|line| !line.is_empty()).collect();
            let body = simulator
                .reply(head[0].split(' ').nth(1).unwrap(), &[])
                .unwrap();
            write!(
                stream,
                "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}",
                body.len()
            )
            .unwrap();
            std::thread::spawn(move || (lines.next(), drop(stream)));
        }
    });
    let service = Service::polling(&[&url], "detail_interval = \"off\"").ready();
    (0..3).for_each(|_| service.await_poll());
    assert!(!service.log().contains("poll failed"), "{}", service.log());
}

#[test]
fn quota_that_hangs_for_many_roles_costs_the_start_one_timeout() {
    let roles: Value = (0..400)
        .map(|role| {
            (
                format!("role{role}"),
                json!({"cpu_cores": 1, "ram_mb": 1, "disk_mb": 1}),
            )
        })
        .collect();
    let mut files = files(&[agent("a cpus=4")]);
    files.insert("quotas.json".into(), roles.to_string());
    let (simulator, url) = serving(&files);
    simulator.misbehave("/apibeta/getQuota", Some(Misbehaviour::Hang));
    let service = Service::polling(&[&url], "timeout = \"2s\"\ndetail_interval = \"1h\"").ready();
    assert_eq!(service.get("/v1/fit-tasks?cpu=1").json()["ok"], true);
    // A start that waited for every role would have logged the failure of each.
    assert!(
        service.log().matches("poll failed").count() < 400,
        "{}",
        service.log()
    );
}

#[test]
fn an_absurd_amount_makes_an_offer_malformed() {
    for (name, amount) in [
        ("cpus", json!(1e308)),
        ("mem", json!(1e18)),
        ("cpus", json!(-1)),
    ] {
        let mut absurd = agent("absurd cpus=1").offer();
        absurd["resources"] =
            json!([{"name": name, "type": "SCALAR", "scalar": {"value": amount}}]);
        let mut files = files(&[]);
        files.insert(
            "offers.json".into(),
            json!([absurd, agent("a cpus=4").offer()]).to_string(),
        );
        let answer = Service::saved(&files).get("/v1/fit-tasks?cpu=0.75").json();
        assert_has(
            &answer,
            json!({"fits": 4, "snapshot": {"skipped_offers": 1}}),
        );
    }
}
