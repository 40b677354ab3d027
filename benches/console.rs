//! The weight and the cost of the console's pages at 10,000 hosts: `cargo bench --bench console`.

#![allow(clippy::unwrap_used, clippy::panic)]

mod common;

use std::time::Instant;

use common::support::*;
use common::timing::{race, show};
use headroom::harness::files_of;

const JOB: &str = "{instances: 5000, cpu: 2, ram: 4GB, constraints: {rack: 'limit:10'}}";

fn main() {
    let service = Service::saved(&files_of(&common::simulator(10_000, "")));
    for number in 0..100 {
        service
            .hold(&holding::deploy(&format!("held{number}"), 2))
            .unwrap();
    }
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let get = |path: &str| {
        let reply = send(client.get(format!("{}{path}", service.url)));
        assert!(
            reply.status == 200 && !reply.text.contains("No answer"),
            "{path}: {}",
            reply.text
        );
        reply.text
    };
    let hostname = service.get("/v1/offers?limit=1").json()["offers"][0]["hostname"].take();
    let pages = [
        "/".to_owned(),
        format!("/fit?job={JOB}"),
        "/map".into(),
        "/map?by=zone".into(),
        "/map?by=host".into(),
        "/map?by=zone&only=a".into(),
        format!("/map?job={JOB}"),
        format!("/host?host={}&job={JOB}", hostname.as_str().unwrap()),
        "/pending".into(),
        "/holds".into(),
        "/usage?by=job".into(),
        "/resilience".into(),
        "/plan?plan=retire: {zone: a}".into(),
        "/waves?plan=drain: all".into(),
    ];
    for path in pages {
        let started = Instant::now();
        let kilobytes = get(&path).len() / 1000;
        println!(
            "{kilobytes:>4} kB (target: under 500) {:>9.1?}  {path}",
            started.elapsed()
        );
    }
    let mut overview = || drop(get("/"));
    let mut report = || drop(get("/v1/available-offer-report"));
    show(
        "the overview / a request for the report",
        race([&mut overview, &mut report]),
        "ms",
        "5 or less",
    );
}
