//! How far a yes for several jobs can be trusted: `cargo bench --bench proof`.
//!
//! Each plan is grown until one more instance would make it a no, and is then placed in random
//! orders by a plain placer of its own.
#![allow(clippy::unwrap_used, clippy::panic)]

mod common;

use std::time::Instant;

use common::support::*;
use fastrand::Rng;
use headroom::harness::{Cluster, files_of};

const PLANS: u64 = 1_000;
const ORDERS: u64 = 1_000;
const HOSTS_IN_A_RACK: usize = 5;

/// Quarters of a cpu, and GB.
type Amounts = [u32; 2];

#[derive(Clone, Copy, Debug)]
struct Shape {
    needs: Amounts,
    instances: u32,
    per_host: u32,
    per_rack: u32,
}

fn random_shape(hosts: usize, random: &mut Rng) -> Shape {
    let mut limit = |one_in, most| {
        if random.u8(..one_in) == 0 {
            random.u32(1..=most)
        } else {
            u32::MAX
        }
    };
    Shape {
        per_host: limit(3, 2),
        per_rack: limit(4, hosts as u32 / 3),
        needs: [random.u32(1..=24), random.u32(1..=16)],
        instances: 1,
    }
}

fn line([quarters, gigabytes]: Amounts) -> String {
    format!(
        "cpus={} mem={}",
        f64::from(quarters) / 4.0,
        gigabytes * 1024
    )
}

fn ask(cluster: &Cluster, shapes: &[Shape]) -> Value {
    let file = |(number, shape): (usize, &Shape)| {
        let mut line = format!(
            "www/prod/job{number} instances={} {}",
            shape.instances,
            line(shape.needs)
        );
        for (name, most) in [("host", shape.per_host), ("rack", shape.per_rack)] {
            line.extend((most < u32::MAX).then(|| format!(" {name}=limit:{most}")));
        }
        job(&line).short_form()
    };
    let plan = json!({"jobs": shapes.iter().enumerate().map(file).collect::<Value>()});
    json!(cluster.plan(plan.to_string().as_bytes(), false).unwrap())
}

/// Grows random jobs, by ever smaller steps, for as long as the answer is a yes. Returns the last
/// yes.
fn grow_to_the_edge(cluster: &Cluster, shapes: &mut [Shape], random: &mut Rng) -> Option<Value> {
    let mut last_yes = Some(ask(cluster, shapes)).filter(|answer| answer["ok"] == true)?;
    let mut steps = vec![8; shapes.len()];
    while let Some(job) = random.choice(
        (0..shapes.len())
            .filter(|&job| steps[job] > 0)
            .collect::<Vec<_>>(),
    ) {
        shapes[job].instances += steps[job];
        let answer = ask(cluster, shapes);
        if answer["ok"] == true {
            last_yes = answer;
        } else {
            shapes[job].instances -= steps[job];
            steps[job] /= 2;
        }
    }
    Some(last_yes)
}

/// Tasks come mixed or job by job, and each takes a random host or the first of a random list.
fn completes_at_random(mut free: Vec<Amounts>, shapes: &[Shape], random: &mut Rng) -> bool {
    let mut jobs: Vec<_> = (0..shapes.len()).collect();
    random.shuffle(&mut jobs);
    let mut tasks: Vec<_> = jobs
        .iter()
        .flat_map(|&job| vec![job; shapes[job].instances as usize])
        .collect();
    if random.bool() {
        random.shuffle(&mut tasks);
    }
    let mut hosts: Vec<_> = (0..free.len()).collect();
    let packs = random.bool();
    random.shuffle(&mut hosts);

    let mut placed = vec![vec![0; free.len()]; shapes.len()];
    for job in tasks {
        let Shape {
            needs,
            per_host,
            per_rack,
            ..
        } = shapes[job];
        if !packs {
            random.shuffle(&mut hosts);
        }
        let takes = |&&host: &&usize| {
            let in_rack: u32 = placed[job]
                .chunks(HOSTS_IN_A_RACK)
                .nth(host / HOSTS_IN_A_RACK)
                .unwrap()
                .iter()
                .sum();
            free[host][0] >= needs[0]
                && free[host][1] >= needs[1]
                && placed[job][host] < per_host
                && in_rack < per_rack
        };
        let Some(&host) = hosts.iter().find(takes) else {
            return false;
        };
        free[host] = [0, 1].map(|resource| free[host][resource] - needs[resource]);
        placed[job][host] += 1;
    }
    true
}

fn at_the_edge() {
    let [mut yeses, mut proved, mut failed] = [0; 3];
    for seed in 0..PLANS {
        let mut random = Rng::with_seed(seed);
        let count = random.usize(10..=60);
        let free: Vec<_> = (0..count)
            .map(|_| [random.u32(4..=64), random.u32(4..=48)])
            .collect();
        let describe = |(host, &free)| {
            agent(&format!(
                "h{host} {} rack=r{}",
                line(free),
                host / HOSTS_IN_A_RACK
            ))
        };
        let cluster = Cluster::new(&files(
            &free.iter().enumerate().map(describe).collect::<Vec<_>>(),
        ))
        .unwrap();

        let mut shapes: Vec<_> = (0..random.usize(2..=4))
            .map(|_| random_shape(count, &mut random))
            .collect();
        let Some(answer) = grow_to_the_edge(&cluster, &mut shapes, &mut random) else {
            continue;
        };
        yeses += 1;
        proved += u32::from(answer["certainty"] == "proved");
        if !(0..ORDERS).all(|_| completes_at_random(free.clone(), &shapes, &mut random)) {
            println!("seed {seed}, {}: {shapes:?}", answer["certainty"]);
            failed += 1;
        }
    }
    println!(
        "At the edge, on 10 to 60 hosts: {yeses} yeses, of which {proved} are proved, and {failed} fail in one of {ORDERS} random orders (target: 0)."
    );
}

/// Twenty jobs of different sizes. Each asks for a fortieth of as many as would fit by themselves.
fn half_of_the_room() {
    let cluster = Cluster::new(&files_of(&common::simulator(10_000, ""))).unwrap();
    let file = |number: u32| {
        let cpus = 1.0 + f64::from(number % 7) * 0.5;
        let memory = (cpus * 4096.0 * [0.7, 1.0, 1.3][number as usize % 3]).round();
        let shape = format!("plan/prod/job{number} cpus={cpus} mem={memory} disk=1024 ports=1");
        let alone = json!(cluster.fit(&common::asks(&[job(&shape)])[0]).unwrap());
        let instances = alone["fits"].as_u64().unwrap() / 40;
        let constraint = ["", " host=limit:2", " rack=limit:60", " os=linux"][number as usize % 4];
        job(&format!("{shape} instances={instances}{constraint}")).short_form()
    };
    let plan = json!({"jobs": (0..20).map(file).collect::<Value>()}).to_string();

    let started = Instant::now();
    let answer = json!(cluster.plan(plan.as_bytes(), false).unwrap());
    println!(
        "Half of the room, at 10,000 hosts: {} in {:.1?} (target: proved). {}",
        answer["certainty"],
        started.elapsed(),
        answer["summary"]
    );
}

fn main() {
    half_of_the_room();
    at_the_edge();
}
