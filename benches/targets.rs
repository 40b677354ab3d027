//! The performance targets, each as a ratio within this run: `cargo bench --bench targets
//! [engine|claims|holds|scale|planner|http|memory]`.
//!
//! `http` needs `wrk`, and `memory` needs Linux.

#![allow(clippy::unwrap_used, clippy::panic)]

mod common;

use std::hint::black_box;
use std::process::Command;

use common::support::*;
use common::timing::{Round, race, show};
use headroom::harness::{Ask, Cluster, files_of, ingest};

const LIMITS: &str = "instances=100 host=limit:1 rack=limit:5";
const FIT: &str =
    "/v1/fit-tasks?instances=100&ports=2&constraint=host:limit:1&constraint=rack:limit:5";

/// Each call asks about another shape.
fn fitting(cluster: &Cluster, asks: &[Ask]) -> impl FnMut() {
    let mut asks = asks.iter().cycle();
    move || drop(black_box(cluster.fit(asks.next().unwrap())))
}

/// The offers, as the naive placer takes them.
fn naive_agents(files: &Files) -> Vec<Agent> {
    let maintenance: Value = serde_json::from_str(&files["maintenance.json"]).unwrap();
    let describe = |offer: &Value| {
        let list = |name: &str| offer[name].as_array().unwrap().iter();
        let amount = |name: &str, scale: f64| {
            let Some(entry) = list("resources").find(|entry| entry["name"] == name) else {
                return 0;
            };
            let ports = entry["ranges"]["range"][0]["end"]
                .as_u64()
                .map(|end| end - 30_999);
            ports.unwrap_or_else(|| {
                (entry["scalar"]["value"].as_f64().unwrap() * scale).round() as u64
            })
        };
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        Agent {
            free: [
                amount("cpus", 1000.0),
                amount("mem", 1.0),
                amount("disk", 1.0),
                amount("ports", 1.0),
                amount("gpus", 1.0),
            ],
            attributes: list("attributes")
                .map(|attribute| (text(&attribute["name"]), text(&attribute["text"]["value"])))
                .collect(),
            mode: if maintenance["DRAINING"]
                .get(text(&offer["hostname"]))
                .is_some()
            {
                "DRAINING"
            } else {
                ""
            }
            .into(),
            ..Agent::default()
        }
    };
    serde_json::from_str::<Vec<Value>>(&files["offers.json"])
        .unwrap()
        .iter()
        .map(describe)
        .collect()
}

fn engine() {
    let [files, large_files] =
        [10_000, 100_000].map(|hosts| files_of(&common::simulator(hosts, "")));
    let [cluster, large] = [&files, &large_files].map(|files| Cluster::new(files).unwrap());
    let (jobs, agents, plan) = (
        common::shapes(LIMITS),
        naive_agents(&files),
        common::plan_file(),
    );
    let asks = common::asks(&jobs);
    assert_eq!(
        json!(cluster.fit(&asks[7]).unwrap())["fits"],
        naive::scan(&agents, &jobs[7])
    );
    assert_eq!(
        json!(cluster.plan(plan.as_bytes(), false).unwrap())["ok"],
        true
    );

    let fit = |cluster| fitting(cluster, &asks);
    let file = plan.as_bytes();
    let plan = |cluster| move || drop(black_box(Cluster::plan(cluster, file, false)));
    let (offers, large_offers) = (
        files["offers.json"].as_bytes(),
        large_files["offers.json"].as_bytes(),
    );
    let decode = |body| move || ingest("offers.json", body).unwrap();
    let mut skip =
        || assert!(serde_json::from_slice::<serde::de::IgnoredAny>(black_box(offers)).is_ok());
    let mut jobs = jobs.iter().cycle();
    let mut scan = || assert!(naive::scan(&agents, jobs.next().unwrap()) > 0);
    let mut resilience = || drop(black_box(cluster.resilience("rack")));

    println!(
        "At 10,000 hosts, /offers is {:.1} MB.",
        offers.len() as f64 / 1e6
    );
    show(
        "naive scan / fit with host and rack limits",
        race([&mut scan, &mut fit(&cluster)]),
        "ms",
        "30 or more",
    );
    show(
        "decoding and indexing /offers / skipping it",
        race([&mut decode(offers), &mut skip]),
        "ms",
        "3 or less",
    );
    show(
        "ingest at 100,000 hosts / at 10,000",
        race([&mut decode(large_offers), &mut decode(offers)]),
        "ms",
        "12 or less",
    );
    show(
        "fit at 100,000 hosts / at 10,000",
        race([&mut fit(&large), &mut fit(&cluster)]),
        "ms",
        "12 or less",
    );
    show(
        "plan / decoding and indexing /offers",
        race([&mut plan(&cluster), &mut decode(offers)]),
        "ms",
        "1 or less",
    );
    show(
        "resilience / decoding and indexing /offers",
        race([&mut resilience, &mut decode(offers)]),
        "ms",
        "10 or less",
    );
    show(
        "plan at 100,000 hosts / at 10,000",
        race([&mut plan(&large), &mut plan(&cluster)]),
        "ms",
        "15 or less",
    );
}

/// A fit beside 1,000 pending tasks and 20 updates, all of which could take its hosts, and beside
/// none.
fn claims() {
    let without_drain = |extra: &str| {
        let mut files = files_of(&common::simulator(10_000, extra));
        files.insert(
            "maintenance.json".into(),
            json!({"SCHEDULED": [], "DRAINED": [], "DRAINING": {}}).to_string(),
        );
        let agents = files["agents.html"].replace("DRAINING", "NONE");
        files.insert("agents.html".into(), agents);
        files
    };
    let roles = ["ads", "analytics", "batch", "media", "search", "tools"];
    let update = |number: usize| {
        job(&format!(
            "{}/prod/job{number} instances=100 cpus=1 mem=2048 executor",
            roles[number % 6]
        ))
        .short_form()
    };
    let mut busy = without_drain(&format!(
        "updates: {}",
        (0..20).map(update).collect::<Value>()
    ));
    let pending = |number: usize| {
        let config = job(&format!(
            "www/prod/waiting{number} cpus={} mem=1024 executor",
            1 + number % 4
        ))
        .as_in_state();
        json!({"status": "PENDING", "assignedTask": {"instanceId": 0, "task": config}}).to_string()
    };
    let pending: Vec<_> = (0..1_000).map(pending).collect();
    let listed = busy["instances.json"].replacen(
        r#""tasks":["#,
        &format!(r#""tasks":[{},"#, pending.join(",")),
        1,
    );
    busy.insert("instances.json".into(), listed);

    let [busy, still] = [busy, without_drain("")].map(|files| Cluster::new(&files).unwrap());
    let asks = common::asks(&common::shapes(LIMITS));
    let counts = |cluster: &Cluster| json!(cluster.fit(&asks[0]).unwrap())["claims"].clone();
    assert_has(
        &counts(&busy),
        json!({"pending": 1_000, "draining": 0, "updates": 2_000}),
    );
    assert_has(
        &counts(&still),
        json!({"pending": 0, "draining": 0, "updates": 0}),
    );
    let fit = |cluster| fitting(cluster, &asks);
    show(
        "fit with 1,000 pending and 20 updates / with none",
        race([&mut fit(&busy), &mut fit(&still)]),
        "ms",
        "3 or less",
    );
}

/// A fit beside 100 holds of 20 instances, all of which could take its hosts; and a train of as
/// many files.
fn holds() {
    let files = files_of(&common::simulator(10_000, ""));
    let mut held = common::shapes("instances=20 host=limit:1");
    held.truncate(100);
    for (number, job) in held.iter_mut().enumerate() {
        job.key = format!("train/prod/job{number}");
    }
    let [mut busy, still] = [(); 2].map(|()| Cluster::new(&files).unwrap());
    common::asks(&held).iter().for_each(|ask| busy.hold(ask));
    let asks = common::asks(&common::shapes(LIMITS));
    assert_has(
        &json!(busy.fit(&asks[0]).unwrap()),
        json!({"ok": true, "claims": {"held": 2_000}}),
    );
    show(
        "fit with 100 holds / with none",
        race([&mut fitting(&busy, &asks), &mut fitting(&still, &asks)]),
        "ms",
        "5 or less",
    );

    let saved = folder(&files);
    let [busy, still] = [(); 2].map(|()| Service::from_folder(saved.path()));
    held.iter()
        .for_each(|job| assert!(busy.hold(&job.short_form()).is_some()));
    let rounds = (0..9)
        .map(|_| [wrk(&still, FIT, true), wrk(&busy, FIT, true)])
        .collect();
    show(
        "the same under wrk: with none / with 100 holds",
        rounds,
        "req/s",
        "5 or less",
    );

    let file =
        |(number, job): (usize, &Job)| (format!("{number}.json"), job.short_form().to_string());
    let train = folder(&held.iter().enumerate().map(file).collect());
    let mut gate = || {
        assert_eq!(
            run(
                headroom()
                    .args(["fit", "--server", &still.url])
                    .arg(train.path()),
                ""
            )
            .0,
            0
        )
    };
    let mut decode = || ingest("offers.json", files["offers.json"].as_bytes()).unwrap();
    show(
        "`headroom fit` of 100 files / decoding /offers",
        race([&mut gate, &mut decode]),
        "ms",
        "3 or less",
    );
}

/// The what-if questions, at ten times the hosts.
fn scale() {
    let [small, large] = [3_000, 30_000]
        .map(|hosts| Cluster::new(&files_of(&common::simulator(hosts, ""))).unwrap());
    let compare = |what: &str, ask: &dyn Fn(&Cluster)| {
        let rounds = race([&mut || ask(&large), &mut || ask(&small)]);
        show(
            &format!("{what} at 30,000 hosts / at 3,000"),
            rounds,
            "ms",
            "15 or less",
        );
    };
    let planning = |plan: Value| {
        let file = plan.to_string();
        move |cluster: &Cluster| drop(black_box(cluster.plan(file.as_bytes(), false).unwrap()))
    };
    let gang = |lines: [&str; 2]| json!({"together": "rack", "jobs": lines.map(|line| job(line).short_form())});

    let fitting = gang([
        "mpi/prod/launcher instances=1 cpus=1",
        "mpi/prod/workers instances=16 cpus=8 host=limit:1",
    ]);
    compare("a gang", &planning(fitting));
    // Each rack has the room by its totals, and has to be tried.
    let hopeless = gang([
        "mpi/prod/launcher instances=1 cpus=1",
        "mpi/prod/workers instances=9 cpus=1 rack=limit:8",
    ]);
    compare("a gang that no rack holds", &planning(hopeless));
    compare(
        "a zone's drain",
        &planning(json!({"drain": [{"zone": "c"}]})),
    );
    compare(
        "two zones' drain, which fails,",
        &planning(json!({"drain": [{"zone": ["c", "d"]}]})),
    );
    compare("resilience by zone", &|cluster| {
        drop(black_box(cluster.resilience("zone").unwrap()))
    });
}

/// The operator's questions about a whole fleet.
fn planner() {
    let [files, large_files] =
        [10_000, 100_000].map(|hosts| files_of(&common::simulator(hosts, "")));
    let [cluster, large] = [&files, &large_files].map(|files| Cluster::new(files).unwrap());
    let mut decode = || ingest("offers.json", files["offers.json"].as_bytes()).unwrap();
    let mut compare = |what: &str, target: &str, ask: &dyn Fn(&Cluster) -> Value| {
        println!("{what}: {}", ask(&cluster)["summary"]);
        let mut at_10_000 = || drop(black_box(ask(&cluster)));
        show(
            &format!("{what} / decoding /offers"),
            race([&mut at_10_000, &mut decode]),
            "ms",
            target,
        );
        let rounds = race([&mut || drop(black_box(ask(&large))), &mut at_10_000]);
        show(
            &format!("{what} at 100,000 hosts / at 10,000"),
            rounds,
            "ms",
            "15 or less",
        );
    };
    compare("usage by job", "1 or less", &|cluster| {
        json!(cluster.usage("job"))
    });
    compare("waves for the fleet", "30 or less", &|cluster| {
        json!(cluster.waves(b"drain: all").unwrap())
    });
    for (what, file) in [
        ("retiring of a zone", "retire: {zone: c}"),
        ("retiring of the fleet", "retire: all"),
    ] {
        compare(what, "30 or less", &|cluster| {
            json!(cluster.plan(file.as_bytes(), false).unwrap())
        });
    }
}

/// Resilience, with a job on each host that may run nowhere else.
fn pinned_jobs() {
    let host = |number: usize| {
        let pinned = format!("www/prod/job{number} cpus=1 host=h{number}");
        agent(&format!("h{number} cpus=8 rack=r{}", number / 40)).running(1, &pinned)
    };
    let saved = folder(&files(&(0..30_000).map(host).collect::<Vec<_>>()));
    let service = Service::from_folder(saved.path());
    let idle = service.memory_mb("VmRSS");
    assert_eq!(
        sum(&service.get("/v1/resilience").json()["domains"], "stranded"),
        30_000
    );
    let rounds = vec![[service.memory_mb("VmHWM"), idle]];
    show(
        "peak memory of resilience, 30,000 pinned jobs / idle",
        rounds,
        "MB",
        "2 or less",
    );
}

/// A scheduler whose replies cost next to nothing, as if it ran on another machine.
fn canned(simulator: &Simulator) -> String {
    serve_files(simulator, &files_of(simulator));
    // This one depends on the query.
    simulator.misbehave("/apibeta/getTasksWithoutConfigs", None);
    scheduler(simulator)
}

/// Requests a second. With `shapes`, each request asks about another.
fn wrk(service: &Service, path: &str, shapes: bool) -> f64 {
    let varied = format!(
        "n = 0\nfunction request()\n n = n + 1\n return 'GET {path}&cpu=' .. (500 + n * 37 % 3000) .. 'm&ram=' .. (1024 + n % 7001) \
         .. '&disk=' .. (2048 + n % 9973) .. ' HTTP/1.1\\r\\nHost: x\\r\\n\\r\\n'\nend"
    );
    let script = service.folder.path().join("shapes.lua");
    std::fs::write(&script, if shapes { &varied } else { "" }).unwrap();
    let (_, output, _) = run(
        Command::new("wrk")
            .args(["-t1", "-c32", "-d2s", "-s"])
            .arg(script)
            .arg(format!("{}{path}", service.url)),
        "",
    );
    assert!(!output.contains("Non-2xx"), "{output}");
    output
        .lines()
        .find_map(|line| line.strip_prefix("Requests/sec:")?.trim().parse().ok())
        .unwrap()
}

/// `headroom bench`'s overall figures, flat out or at a rate.
fn load(service: &Service, rate: Option<f64>) -> Value {
    let request = |job: &Job| json!({"path": "/v1/fit-tasks", "body": job.short_form()});
    let requests: Value = common::shapes(LIMITS)
        .iter()
        .take(200)
        .map(request)
        .collect();
    let profile = json!({"rate": rate, "duration": if rate.is_some() { "6s" } else { "2s" }, "connections": 16, "requests": requests});
    let report: Value = serde_json::from_str(
        &run(
            headroom().args(["bench", "-", "--server", &service.url]),
            &profile.to_string(),
        )
        .1,
    )
    .unwrap();
    assert_eq!(report["overall"]["errors"], 0);
    report["overall"].clone()
}

fn http() {
    let scheduler = canned(&common::simulator(10_000, ""));
    let start = |poll: &str, detail: &str| {
        Service::polling(
            &[&scheduler],
            &format!(
                "poll_interval = \"{poll}\"\ndetail_interval = \"{detail}\"\nmax_age = \"2h\""
            ),
        )
        .ready()
    };
    let quiet = start("1h", "1h");
    let rounds = (0..9)
        .map(|_| [wrk(&quiet, FIT, true), wrk(&quiet, "/healthz", false)])
        .collect();
    show("fit / healthz under wrk", rounds, "req/s", "0.2 or more");

    let round = |_| {
        let half = load(&quiet, None)["per_second"].as_f64().unwrap() / 2.0;
        let p99 = |service: &Service| {
            load(service, Some(half))["latency_ms"]["p99"]
                .as_f64()
                .unwrap()
        };
        let not_polling = p99(&quiet);
        // It lives only for its own turn, in which every source is read.
        let polling = start("1s", "5s");
        // Like the other, it has been under load before it is measured.
        load(&polling, None);
        let polls = || {
            polling
                .metric(r#"headroom_poll_duration_seconds_count{cluster="main",source="offers"}"#)
        };
        let (before, while_polling) = (polls().unwrap(), p99(&polling));
        assert!(polls().unwrap() - before >= 5.0, "polling fell behind");
        [while_polling, not_polling]
    };
    let rounds: Vec<Round> = (0..11).map(round).collect();
    // Noise that lifts both sides flatters this ratio.
    let quietest = [0, 1].map(|side| {
        rounds
            .iter()
            .map(|round| round[side])
            .fold(f64::MAX, f64::min)
    });
    show(
        "p99 of fit at half load: polling each second / not",
        rounds,
        "ms",
        "3 or less",
    );
    show(
        "the same, from each side's quietest round",
        vec![quietest],
        "ms",
        "3 or less",
    );
}

fn memory() {
    pinned_jobs();
    let simulator = common::simulator(100_000, "executor_data_bytes: 30000");
    let megabytes = |path| simulator.reply(path, &[]).unwrap().len() as f64 / f64::from(1 << 20);
    let service = Service::polling(
        &[&canned(&simulator)],
        "poll_interval = \"1s\"\ndetail_interval = \"5s\"\ntimeout = \"60s\"",
    )
    .ready();
    for _ in 0..25 {
        service.await_poll();
        let answer = service.get("/v1/available-offer-report").json();
        assert_eq!(answer["warnings"], json!([]));
    }
    let what = format!(
        "peak memory at 100,000 hosts / /offers ({:.0} MB /state)",
        megabytes("/state")
    );
    show(
        &what,
        vec![[service.memory_mb("VmHWM"), megabytes("/offers")]],
        "MB",
        "2.5 or less",
    );
}

fn main() {
    let wanted: Vec<_> = std::env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with('-'))
        .collect();
    for (name, measure) in [
        ("engine", engine as fn()),
        ("claims", claims),
        ("holds", holds),
        ("scale", scale),
        ("planner", planner),
        ("http", http),
        ("memory", memory),
    ] {
        if wanted.is_empty() || wanted.iter().any(|other| other == name) {
            measure();
        }
    }
}
