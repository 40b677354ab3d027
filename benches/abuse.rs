//! What a careless client costs the others: `cargo bench --bench abuse [NAME…]`. It needs Linux.
//!
//! Each abuse gets a service of its own on loopback, and ends by itself.

#![allow(clippy::unwrap_used, clippy::panic)]

mod common;

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::{Duration, Instant};

use common::support::*;
use headroom::harness::files_of;

const RUN: Duration = Duration::from_secs(10);
/// The clients start over this time. Hundreds of threads that fill their sockets in one instant
/// take both cores from the service and the probe alike, which says nothing of the service.
const RAMP: Duration = Duration::from_secs(2);
/// Well above the usual latency under load. Otherwise the probes would queue behind each other.
const PROBE_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq)]
enum Manner {
    ReadsReplies,
    NeverReads,
    StopsSending,
}

struct Load {
    name: &'static str,
    clients: usize,
    request: String,
    manner: Manner,
}

impl Load {
    fn get(name: &'static str, clients: usize, path: &str) -> Self {
        let request = format!("GET {path} HTTP/1.1\r\nhost: x\r\n\r\n");
        Self {
            name,
            clients,
            request,
            manner: Manner::ReadsReplies,
        }
    }

    fn post(name: &'static str, clients: usize, path: &str, body: &str) -> Self {
        let request = format!(
            "POST {path} HTTP/1.1\r\nhost: x\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        Self {
            name,
            clients,
            request,
            manner: Manner::ReadsReplies,
        }
    }

    fn with_header(self, line: &str) -> Self {
        Self {
            request: self
                .request
                .replacen("host: x", &format!("host: x\r\n{line}"), 1),
            ..self
        }
    }

    /// One client's requests, and the status of each reply that it read.
    fn run_client(&self, address: &str, until: Instant) -> Vec<String> {
        let mut statuses = Vec::new();
        let mut connection = None;
        while Instant::now() < until {
            let stream = connection.get_or_insert_with(|| connect(address));
            let sent = stream.get_mut().write_all(self.request.as_bytes());
            match self.manner {
                Manner::NeverReads => {
                    std::thread::sleep(RUN / 8);
                    continue;
                }
                Manner::StopsSending => stream.get_ref().shutdown(Shutdown::Write).unwrap(),
                Manner::ReadsReplies => {}
            }
            let status = sent.ok().and_then(|()| read_reply(stream));
            if self.manner == Manner::StopsSending || status.as_deref() != Some("200") {
                connection = None;
            }
            statuses.push(status.unwrap_or("closed".into()));
        }
        statuses
    }
}

fn connect(address: &str) -> BufReader<TcpStream> {
    let stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(4 * RUN)).unwrap();
    stream.set_write_timeout(Some(4 * RUN)).unwrap();
    BufReader::new(stream)
}

fn read_reply(stream: &mut BufReader<TcpStream>) -> Option<String> {
    let head: Vec<_> = stream
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let length = head
        .iter()
        .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())?;
    std::io::copy(&mut stream.take(length), &mut std::io::sink()).ok()?;
    Some(head[0].split(' ').nth(1)?.to_owned())
}

/// The p99 of `/healthz` in milliseconds. Each probe counts from when it was due, so a stall shows
/// in full.
fn probe_health(address: &str, until: Instant) -> f64 {
    let mut stream = connect(address);
    let mut latencies = Vec::new();
    let mut due = Instant::now();
    while due < until {
        std::thread::sleep(due.saturating_duration_since(Instant::now()));
        stream
            .get_mut()
            .write_all(b"GET /healthz HTTP/1.1\r\nhost: x\r\n\r\n")
            .unwrap();
        assert_eq!(read_reply(&mut stream).as_deref(), Some("200"));
        latencies.push(due.elapsed());
        due += PROBE_INTERVAL;
    }
    latencies.sort();
    latencies[latencies.len() * 99 / 100].as_secs_f64() * 1000.0
}

/// The p99 of `/healthz` under a load, and how many replies of each status the load got.
fn measure(service: &Service, load: &Load) -> (f64, BTreeMap<String, usize>) {
    let address = service.url.trim_start_matches("http://");
    let until = Instant::now() + RUN;
    std::thread::scope(|scope| {
        let start_client = |number: usize| {
            scope.spawn(move || {
                std::thread::sleep(RAMP * number as u32 / load.clients as u32);
                load.run_client(address, until)
            })
        };
        let clients: Vec<_> = (0..load.clients).map(start_client).collect();
        let p99 = probe_health(address, until);
        let mut counts = BTreeMap::new();
        for status in clients
            .into_iter()
            .flat_map(|client| client.join().unwrap())
        {
            *counts.entry(status).or_default() += 1;
        }
        (p99, counts)
    })
}

fn abuses() -> Vec<Load> {
    let large_body = json!({"cpu": 1, "labels": "x".repeat((4 << 20) - 100)}).to_string();
    let host_constraints: Vec<_> = (0..64)
        .map(|number| format!("{{host: '!x{number}'}}"))
        .collect();
    let aliased_plan = format!(
        "add: [{{count: 50000, cpus: 8}}]\njobs: [&j {{cpu: 1, constraints: [{}]}}, {}]",
        host_constraints.join(","),
        "*j,".repeat(199)
    );
    let near_misses: String = (0..5)
        .map(|number| format!("&constraint=host:a-10x{number}"))
        .collect();
    let crossing = "/v1/fit-tasks?cpu=1&preemption=true&placement=true&add=1000000&constraint=rack:limit:5&constraint=zone:limit:999";
    let small_plan = "jobs: [{cpu: 1, instances: 1000}]";
    vec![
        Load {
            manner: Manner::NeverReads,
            ..Load::get("unread-replies", 200, "/v1/offers?limit=10000")
        },
        Load::post("large-bodies", 200, "/v1/fit-tasks", &large_body),
        Load::post("aliased-plan", 8, "/v1/plan", &aliased_plan),
        Load::get(
            "table-by-host",
            8,
            "/v1/available-offer-report?format=table&group_by=host",
        ),
        Load::get(
            "did-you-mean",
            32,
            &format!("/v1/fit-tasks?cpu=1{near_misses}"),
        ),
        Load::get("heavy-fit", 32, crossing),
        Load::post("long-request-id", 32, "/v1/fit-tasks", "cpu: 1")
            .with_header(&format!("x-request-id: {}", "x".repeat(60_000))),
        Load::post("deep-nesting", 32, "/v1/fit-tasks", &"[".repeat(1 << 20)),
        Load {
            manner: Manner::StopsSending,
            ..Load::post("half-close", 32, "/v1/plan", small_plan)
        },
    ]
}

fn main() {
    let wanted: Vec<_> = std::env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with('-'))
        .collect();
    let [usual, large] =
        [10_000, 100_000].map(|hosts| folder(&files_of(&common::simulator(hosts, ""))));
    let plain = Load::get(
        "plain",
        32,
        "/v1/fit-tasks?cpu=1&constraint=host:limit:1&constraint=rack:limit:5",
    );
    println!(
        "Targets: under 300 MB above idle, and under 10 times the p99 of /healthz under plain fit load."
    );
    for abuse in abuses()
        .iter()
        .filter(|abuse| wanted.is_empty() || wanted.iter().any(|name| name == abuse.name))
    {
        let cluster = if abuse.name == "table-by-host" {
            &large
        } else {
            &usual
        };
        let service = Service::from_folder(cluster.path());
        let idle = service.memory_mb("VmRSS");
        let (plain_p99, _) = measure(&service, &plain);
        let (p99, statuses) = measure(&service, abuse);
        let above_idle = service.memory_mb("VmHWM") - idle;
        let ratio = p99 / plain_p99;
        println!(
            "{:<16} {above_idle:>5.0} MB  {p99:>7.2} / {plain_p99:>5.2} ms = {ratio:>5.2}  {statuses:?}",
            abuse.name
        );
    }
}
