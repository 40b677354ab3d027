//! Seeded random clusters and jobs.

use fastrand::Rng;

use super::{Agent, Job, agent, job};

pub const KEY: &str = "www/prod/web";

/// Racks lie within zones. Feeds cross both, and an agent can have two.
pub fn random_cluster(random: &mut Rng) -> Vec<Agent> {
    let old = [
        random_job(random, KEY),
        random_job(random, KEY),
        random_job(random, "db/prod/other"),
    ];
    let make = |number: usize| {
        let (rack, feed) = (random.u8(..4), random.u8(..3));
        let mut line = format!("h{number}");
        for (one_in, word) in [
            (
                0,
                format!(
                    "cpus={} mem={} ports={}",
                    f64::from(random.u16(1..500)) / 100.0,
                    random.u16(100..4000),
                    random.u8(..8)
                ),
            ),
            (0, format!("rack=r{rack} zone=z{}", rack / 2)),
            (0, format!("feed=f{feed}")),
            (8, format!("feed=f{}", (feed + 1) % 3)),
            (12, "dedicated=www/own".into()),
            (
                10,
                ["SCHEDULED", "DRAINING", "DRAINED"][random.usize(..3)].into(),
            ),
        ] {
            if if one_in == 0 {
                random.u8(..8) > 0
            } else {
                random.u8(..one_in) == 0
            } {
                line = format!("{line} {word}");
            }
        }
        let tasks = (0..random.usize(..3))
            .map(|_| old[random.usize(..3)].clone())
            .collect();
        Agent {
            tasks,
            ..agent(&line)
        }
    };
    (0..8).map(make).collect()
}

pub fn random_job(random: &mut Rng, key: &str) -> Job {
    let mut line = format!(
        "{key} cpus={} mem={} ports={}",
        f64::from(random.u8(10..150)) / 100.0,
        random.u16(50..900),
        random.u8(..2)
    );
    for (one_in, word) in [
        (2, "executor".into()),
        (3, format!("host=limit:{}", random.u8(1..3))),
        (2, format!("rack=limit:{}", random.u8(1..5))),
        (4, format!("zone=limit:{}", random.u8(2..7))),
        (3, format!("feed=limit:{}", random.u8(1..5))),
        (6, "rack=!r1,r2".into()),
        (20, "dedicated=www/own".into()),
    ] {
        if random.u8(..one_in) == 0 && (key.starts_with("www") || !word.starts_with("dedicated")) {
            line = format!("{line} {word}");
        }
    }
    Job {
        instances: Some(random.u64(1..8)),
        ..job(&line)
    }
}

pub fn cases(count: u64) -> impl Iterator<Item = (Rng, Vec<Agent>, Job)> {
    (0..count).map(|seed| {
        let mut random = Rng::with_seed(seed);
        let (agents, job) = (random_cluster(&mut random), random_job(&mut random, KEY));
        (random, agents, job)
    })
}
