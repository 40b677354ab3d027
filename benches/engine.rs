//! Each stage at 1,000, 10,000 and 100,000 hosts: `cargo bench --bench engine`.

#![allow(clippy::unwrap_used, clippy::panic)]

mod common;

use std::time::Duration;

use common::support::*;
use criterion::{BenchmarkId, Criterion, criterion_group, criterion_main};
use headroom::harness::{Cluster, files_of, ingest};

fn at_size(criterion: &mut Criterion, hosts: usize) {
    let files = files_of(&common::simulator(hosts, ""));
    let cluster = Cluster::new(&files).unwrap();
    let mut bench = |name: &str, work: &mut dyn FnMut()| {
        criterion.bench_with_input(BenchmarkId::new(name, hosts), &(), |bencher, ()| {
            bencher.iter(&mut *work)
        });
    };

    for (name, body) in &files {
        bench(&format!("ingest {name}"), &mut || {
            ingest(name, body.as_bytes()).unwrap()
        });
    }
    let redeploy = format!(
        "www/prod/web instances={} host=limit:1 rack=limit:5",
        hosts / 10
    );
    for (name, line) in [
        ("plain", "instances=100"),
        ("value constraints", "instances=100 zone=a,b model=!a100"),
        ("nested limits", "instances=100 host=limit:1 rack=limit:5"),
        ("running job", &redeploy),
    ] {
        let asks = common::asks(&common::shapes(line));
        let mut asks = asks.iter().cycle();
        bench(&format!("fit {name}"), &mut || {
            drop(std::hint::black_box(
                cluster.fit(asks.next().unwrap()).unwrap(),
            ))
        });
    }
    let plan = common::plan_file();
    bench("plan", &mut || {
        drop(cluster.plan(plan.as_bytes(), false).unwrap())
    });
    let updates = [
        format!(
            "www/prod/web instances={} cpus=1 mem=2048 executor host=limit:1 rack=limit:5",
            hosts / 20
        ),
        format!(
            "ml/prod/train instances={} cpus=4 mem=32768 gpus=4 executor model=a100",
            hosts / 25
        ),
    ];
    let updates = json!({"jobs": updates.map(|line| job(&line).short_form())}).to_string();
    bench("plan of two updates", &mut || {
        assert_eq!(
            json!(cluster.plan(updates.as_bytes(), false).unwrap())["ok"],
            true
        )
    });
    bench("resilience", &mut || {
        drop(cluster.resilience("rack").unwrap())
    });
    bench("report, once a snapshot", &mut || drop(cluster.report()));
    bench("gauges, once a snapshot", &mut || {
        assert!(cluster.census() > 0)
    });

    let (service, client) = (
        Service::saved(&files),
        reqwest::Client::builder().no_proxy().build().unwrap(),
    );
    for (name, path) in [
        ("report over HTTP", "/v1/available-offer-report"),
        ("scrape over HTTP", "/metrics"),
    ] {
        bench(name, &mut || {
            assert_eq!(
                send(client.get(format!("{}{path}", service.url))).status,
                200
            )
        });
    }
}

fn all_sizes(criterion: &mut Criterion) {
    [1_000, 10_000, 100_000]
        .into_iter()
        .for_each(|hosts| at_size(criterion, hosts));
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(1));
    targets = all_sizes
}
criterion_main!(benches);
