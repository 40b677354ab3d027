//! Damaged input, for every parser: it may be refused, but nothing may panic.

use fastrand::Rng;
use headroom::harness::{Ask, Cluster, ingest};

use crate::support::*;

const ODD: [&str; 24] = [
    "",
    "null",
    "-1",
    "0",
    "1e999",
    "1e-9",
    "18446744073709551615",
    "2147483647",
    "4294967296",
    "999999999999999",
    "NaN",
    "[]",
    "{}",
    "\"\"",
    "true",
    "!x",
    "*a",
    "&a ",
    "é",
    "\u{feff}",
    "<td>",
    "<tr>",
    "], ",
    "limit:",
];

/// Replaces a word, or cuts, repeats or overwrites a stretch.
fn mutate(text: &str, random: &mut Rng) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    for _ in 0..random.usize(1..3) {
        let start = random.usize(..=bytes.len());
        let stretch = start..bytes.len().min(start + random.usize(..40));
        let is_word = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'.';
        let word = start - bytes[..start].iter().rev().take_while(is_word).count()
            ..start + bytes[start..].iter().take_while(is_word).count();
        let (range, with) = match random.u8(..8) {
            0 => (stretch, Vec::new()),
            1 => (start..start, bytes[stretch].to_vec()),
            2 => (start..bytes.len().min(start + 1), vec![random.u8(..)]),
            _ => (word, ODD[random.usize(..ODD.len())].into()),
        };
        bytes.splice(range, with);
    }
    bytes
}

fn cluster() -> Files {
    let web = "www/prod/web cpus=1 ports=1 executor tier=preferred rack=limit:2 zone=!x";
    files(&[
        agent("a cpus=4 rack=1 zone=e zone=w").running(2, web),
        agent("b rack=2").running(1, web),
        agent("c cpus=9 rack=2 DRAINED"),
    ])
}

fn examples(folder: &str) -> Vec<String> {
    let files = std::fs::read_dir(repository().join(folder))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut texts: Vec<_> = files
        .map(|file| std::fs::read_to_string(file).unwrap())
        .collect();
    texts.sort();
    // Damage to a comment tests nothing.
    texts
        .iter()
        .map(|text| {
            text.lines()
                .filter(|line| !line.starts_with('#'))
                .collect::<Vec<_>>()
                .join("\n")
        })
        .collect()
}

/// Both outcomes must be common, or the mutations test little.
fn assert_survives(samples: &[String], rounds: usize, mut is_accepted: impl FnMut(&[u8]) -> bool) {
    let mut random = Rng::with_seed(1);
    let accepted = (0..rounds)
        .filter(|round| is_accepted(&mutate(&samples[round % samples.len()], &mut random)))
        .count();
    assert!(
        (rounds / 50..rounds - rounds / 50).contains(&accepted),
        "{accepted} of {rounds} were accepted"
    );
}

#[test]
fn damaged_jobs() {
    let cluster = Cluster::new(&cluster()).unwrap();
    let samples = [
        examples("examples/jobs"),
        vec![
            job("www/prod/web instances=3 cpus=1 rack=limit:2 zone=limit:3")
                .short_form()
                .to_string(),
        ],
    ];
    assert_survives(&samples.concat(), 4000, |file| {
        Ask::new(file, true)
            .and_then(|ask| cluster.fit(&ask))
            .is_ok()
    });
}

#[test]
fn damaged_plans() {
    let cluster = Cluster::new(&cluster()).unwrap();
    let plan = "add: [{count: 2, cpus: 8, ram: 1GB, ports: 9, attributes: {zone: e}, spread: {rack: 1}}]\ndrain: [{hostname: b}]\n\
        jobs: [{instances: 3, cpu: 1, ram: 64, constraints: {host: 'limit:1'}}]\ntogether: zone\nsize_with: {cpus: 4, ram: 1GB}";
    assert_survives(
        &[
            plan.into(),
            "stop: [www/prod/web]\njobs: [{cpu: 2, instances: 2}]".into(),
        ],
        1000,
        |file| cluster.plan(file, true).is_ok(),
    );
}

#[test]
fn damaged_replies_from_the_scheduler() {
    let (files, ask) = (
        cluster(),
        Ask::new(
            job("www/prod/web instances=3 cpus=1 tier=preferred rack=limit:2")
                .short_form()
                .to_string()
                .as_bytes(),
            true,
        ),
    );
    for name in [
        "offers.json",
        "maintenance.json",
        "state.json",
        "agents.html",
        "tiers.json",
        "quotas.json",
    ] {
        assert_survives(std::slice::from_ref(&files[name]), 600, |body| {
            let mut files = files.clone();
            files.insert(name.into(), String::from_utf8_lossy(body).into());
            if let Ok(cluster) = Cluster::new(&files) {
                let _ = (
                    cluster.fit(ask.as_ref().unwrap()),
                    cluster.resilience("rack"),
                    json!(cluster.report()),
                    cluster.census(),
                );
            }
            ingest(name, body).is_ok()
        });
    }
    let simulator = Simulator::new(
        "{pools: [{count: 1, cpus: 1}], jobs: [{role: a, environment: b, name: c, cpu: 9}]}",
    )
    .unwrap();
    for (name, path) in [
        ("pendingtasks.json", "/pendingtasks"),
        ("getQuota", "/apibeta/getQuota"),
    ] {
        assert_survives(
            &[simulator.reply(path, br#"{"ownerRole": "a"}"#).unwrap()],
            600,
            |body| ingest(name, body).is_ok(),
        );
    }
}

#[test]
fn damaged_pools() {
    let pools = "seed: 1\npools: [{count: 3, cpus: 8, ram: 8GB, spread: {rack: 2}}]\nfiller: {jobs: 2, tasks: 5}\n\
        maintenance: {draining: [{rack: pool1-rack1}]}\nquotas: {www: {cpus: 1}}\noffer_gap: 5s";
    let short = "- name: general-purpose-hosts-of-the-first-row\n  count: 2\n  cpus: 8";
    assert_survives(&[pools.into(), short.into()], 2000, |file| {
        Simulator::new(file).is_ok_and(|simulator| simulator.reply("/offers", &[]).is_some())
    });
}

#[test]
fn damaged_settings() {
    let toml = "[limits]\nbody_size = \"1MB\"\n[clusters.main]\nfrom = \".\"\nmax_age = \"60s\"\nexecutors.X = { cpus = 1 }\n\
        [watches.web]\njob = { cpu = 2 }\nfits = { poor = 50, perfect = 200 }";
    let (folder, mut random) = (folder(&cluster()), Rng::with_seed(1));
    let codes = (0..150).map(|_| {
        std::fs::write(
            folder.path().join("headroom.toml"),
            mutate(toml, &mut random),
        )
        .unwrap();
        // The flag keeps a damaged file from naming any scheduler.
        run(
            headroom()
                .args(["report", "--config", "headroom.toml", "--from", "."])
                .current_dir(folder.path()),
            "",
        )
        .0
    });
    assert_eq!(
        codes.collect::<std::collections::BTreeSet<_>>(),
        [0, 2].into()
    );
}
