//! The clusters and the questions that the benchmarks share.

// Each benchmark uses a part of this, and of the tests' support.
#![allow(dead_code, unused_imports)]

#[path = "../../tests/it/support/mod.rs"]
pub mod support;
pub mod timing;

use headroom::harness::Ask;
use support::*;

/// Racks of 40 in four zones, with ten tasks for each host and a job for every five, so that no two
/// hosts are alike. One host in 25 has gpus, and about one in 50 is dedicated. `extra` continues
/// the file.
pub fn simulator(hosts: usize, extra: &str) -> Simulator {
    let (gpu, dedicated) = (hosts / 1000 * 40, hosts / 1000 * 20 + 20);
    let general = (hosts - gpu - dedicated) / 160 * 40;
    let pool = |name: &str, count: usize, rest: &str| {
        format!("- {{name: {name}, count: {count}, disk: 1TB, spread: {{rack: 40}}, {rest}}}\n")
    };
    let zones = [
        ("a", 32, general),
        ("b", 48, general),
        ("c", 32, general),
        ("d", 40, hosts - gpu - dedicated - 3 * general),
    ];
    let zones = zones.map(|(zone, cpus, count)| {
        pool(
            zone,
            count,
            &format!("cpus: {cpus}, ram: 128GB, attributes: {{zone: {zone}, os: linux}}"),
        )
    });
    let file = format!(
        "pools:\n{}{}{}jobs:\n- {}\n- {}\n- {}\nfiller: {{jobs: {}, tasks: {}}}\nmaintenance: {{draining: [{{rack: a-rack1}}]}}\n{extra}",
        zones.concat(),
        pool(
            "gpu",
            gpu,
            "cpus: 64, ram: 512GB, gpus: 8, attributes: {zone: a, os: linux, model: a100}"
        ),
        pool(
            "db",
            dedicated,
            "cpus: 32, ram: 256GB, attributes: {zone: b, os: linux, dedicated: db/main}"
        ),
        job(&format!(
            "www/prod/web instances={} cpus=2 mem=4096 executor host=limit:1 rack=limit:5",
            hosts / 20
        ))
        .short_form(),
        job(&format!(
            "ml/prod/train instances={gpu} cpus=8 mem=65536 gpus=4 executor model=a100"
        ))
        .short_form(),
        job(&format!(
            "db/prod/store instances={} cpus=16 mem=65536 executor dedicated=db/main host=limit:1",
            dedicated / 2
        ))
        .short_form(),
        hosts / 5,
        hosts * 10 - hosts / 20 - gpu - dedicated / 2,
    );
    Simulator::new(file).unwrap()
}

/// A thousand jobs like `line`, no two of one shape.
pub fn shapes(line: &str) -> Vec<Job> {
    let shape = |n: u64| {
        job(&format!(
            "cpus={} mem={} disk={} ports=2 executor {line}",
            (500 + n * 37 % 3000) as f64 / 1000.0,
            1024 + n * 7,
            2048 + n
        ))
    };
    (0..1000).map(shape).collect()
}

pub fn asks(jobs: &[Job]) -> Vec<Ask> {
    jobs.iter()
        .map(|job| Ask::new(job.short_form().to_string().as_bytes(), false).unwrap())
        .collect()
}

/// 20 jobs of 250 instances, with a mix of constraints.
pub fn plan_file() -> String {
    let constraints = [
        "host=limit:1",
        "host=limit:1 rack=limit:20",
        "zone=!a",
        "rack=limit:40",
    ];
    let job = |n: usize| {
        job(&format!(
            "plan/prod/job{n} instances=250 cpus={} mem={} executor {}",
            0.1 + 0.07 * n as f64,
            512 + 200 * n,
            constraints[n % 4]
        ))
    };
    json!({"jobs": (0..20).map(|n| job(n).short_form()).collect::<Value>()}).to_string()
}
