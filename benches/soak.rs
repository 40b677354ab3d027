//! Four minutes of load at 10,000 hosts while the scheduler fails over and misbehaves:
//! `cargo bench --bench soak`.
//!
//! Needs Linux. It fails on a false yes, on a reply that is neither an answer nor a 503, and on a
//! leak.

#![allow(clippy::unwrap_used, clippy::panic)]

mod common;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use common::support::*;

const ROUNDS: usize = 24;
const ROUND: Duration = Duration::from_secs(10);

/// A question whose true answer is known to be no.
type NeverYes = (&'static str, String);

/// Asks without pause, and counts the outcomes.
fn ask(
    service: &Service,
    never_yes: &Mutex<Vec<NeverYes>>,
    stop: &AtomicBool,
) -> BTreeMap<String, u64> {
    let (client, mut outcomes) = (
        reqwest::Client::builder().no_proxy().build().unwrap(),
        BTreeMap::new(),
    );
    for turn in (0..).take_while(|_| !stop.load(Ordering::Relaxed)) {
        let traps = never_yes.lock().unwrap().clone();
        let ordinary = (
            "ordinary",
            format!(
                "cpu=1&ram={}&instances=500&constraint=rack:limit:5",
                1000 + turn % 5000
            ),
        );
        let (kind, query) = traps.get(turn % (traps.len() + 1)).unwrap_or(&ordinary);
        let reply = send(client.get(format!("{}/v1/fit-tasks?{query}", service.url)));
        assert!(matches!(reply.status, 200 | 503), "{}", reply.text);
        let outcome = if reply.status == 200 {
            reply.json()["ok"].to_string()
        } else {
            "503".into()
        };
        assert!(
            *kind == "ordinary" || outcome != "true",
            "a false yes for {query}: {}",
            reply.text
        );
        *outcomes.entry(format!("{kind}: {outcome}")).or_default() += 1;
    }
    outcomes
}

fn main() {
    let simulator = common::simulator(10_000, "offer_hold_time: 20s\noffer_gap: 2s");
    let urls = [(); 3].map(|()| scheduler(&simulator));
    let settings = "poll_interval = \"1s\"\ndetail_interval = \"5s\"\ntimeout = \"2s\"\nmax_age = \"5s\"\n\
        min_offer_hold_time = \"20s\"\noffer_grace = \"6s\"";
    let service = Service::polling(&urls.each_ref().map(String::as_str), settings).ready();
    let never_yes = Mutex::new(vec![
        (
            "a draining rack",
            "cpu=1&constraint=rack:a-rack1".to_owned(),
        ),
        (
            "a rack limit that running instances use up",
            "role=www&environment=prod&name=web&cpu=1&add=1000&constraint=rack:limit:5".into(),
        ),
    ]);
    let reply = |status, body: &str| Misbehaviour::Reply(status, body.to_owned().into());
    let faults = [
        ("/maintenance", reply(200, r#"{"error": "busy"}"#)),
        ("/offers", Misbehaviour::Hang),
        ("/state", reply(200, "null")),
        ("/offers", Misbehaviour::Truncate),
        ("/agents", reply(500, "")),
        ("/maintenance", reply(200, "<html>")),
        ("/state", Misbehaviour::Trickle),
        ("/offers", Misbehaviour::RedirectLoop),
    ];

    let (stop, mut samples) = (AtomicBool::new(false), Vec::new());
    let outcomes = std::thread::scope(|scope| {
        let clients = [(); 2].map(|()| scope.spawn(|| ask(&service, &never_yes, &stop)));
        let rounds = scope.spawn(|| {
            for round in 0..ROUNDS {
                let (started, (path, fault)) = (Instant::now(), &faults[round % faults.len()]);
                // Fill a host, while its offer may be carried. Once that has been polled, its room
                // must be gone.
                let host = format!("gpu-{:03}", round + 1);
                simulator
                    .launch(
                        &job(&format!(
                            "soak/prod/fill{round} instances=8 cpus=0.01 gpus=1 host={host}"
                        ))
                        .short_form()
                        .to_string(),
                    )
                    .unwrap();
                service.await_poll();
                never_yes.lock().unwrap().push((
                    "a host that was just filled",
                    format!("gpus=1&constraint=host:{host}"),
                ));

                simulator.misbehave(path, Some(fault.clone()));
                std::thread::sleep(ROUND / 2);
                simulator.misbehave(path, None);
                if round % 3 == 2 {
                    simulator.elect(Some((round / 3 + 1) % urls.len()));
                }
                std::thread::sleep(ROUND.saturating_sub(started.elapsed()));
                samples.push([
                    service.memory_mb("VmRSS"),
                    service.metric("process_open_fds").unwrap(),
                ]);
            }
        });
        let ended = rounds.join();
        stop.store(true, Ordering::Relaxed);
        ended.unwrap();
        clients.map(|client| client.join().unwrap())
    });

    let mut totals = BTreeMap::<_, u64>::new();
    outcomes
        .into_iter()
        .flatten()
        .for_each(|(outcome, count)| *totals.entry(outcome).or_default() += count);
    totals
        .iter()
        .for_each(|(outcome, count)| println!("{count:>9}  {outcome}"));
    println!("{:>9}  in all", totals.values().sum::<u64>());
    for (index, name) in ["resident MB", "descriptors"].into_iter().enumerate() {
        let peak =
            |third: &[[f64; 2]]| third.iter().map(|sample| sample[index]).fold(0.0, f64::max);
        let peaks: Vec<_> = samples.chunks(ROUNDS / 3).map(peak).collect();
        println!("{name}, highest in each third of the run: {peaks:.0?}");
        assert!(peaks[2] <= peaks[1] * 1.15 + 4.0, "{name} grew");
    }
}
