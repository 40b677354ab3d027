//! Random small clusters, against a scheduler that tries every order. `KUBERNETES_WORLDS` makes it
//! go further.

use fastrand::Rng;
use serde_json::{Value, json};

use super::naive::{Pods, Rollout, World, random_nodes, random_spec};
use super::objects::*;

fn worlds(usual: u64) -> u64 {
    std::env::var("KUBERNETES_WORLDS").map_or(usual, |worlds| worlds.parse().unwrap())
}

fn apps() -> Vec<String> {
    ["a", "b", "c"].map(String::from).into()
}

/// Specs 0 to 2 are those of the apps. Each has a few pods, placed as the rules allow.
fn random_world(random: &mut Rng) -> (World, Pods) {
    let size = random.usize(3..=6);
    let world = World {
        nodes: random_nodes(random, "n", size),
        specs: apps()
            .iter()
            .map(|app| random_spec(random, app, &apps()))
            .collect(),
    };
    let mut pods = Pods::new();
    for spec in 0..3 {
        for _ in 0..random.usize(..=3) {
            let open: Vec<_> = (0..size)
                .filter(|&node| world.takes(&pods, spec, node))
                .collect();
            pods.extend(random.choice(open).map(|node| (spec, Some(node))));
        }
    }
    (world, pods)
}

fn objects(world: &World, pods: &Pods) -> Vec<Value> {
    let mut objects: Vec<_> = world.nodes.iter().map(|node| node.to_json()).collect();
    for (number, spec) in world.specs.iter().enumerate().take(3) {
        let own = pods.iter().filter(|pod| pod.0 == number);
        let nodes: Vec<_> = own
            .map(|pod| pod.1.map_or("", |node| &world.nodes[node].name))
            .collect();
        for mut object in running(&spec.deployment(nodes.len() as u64), &nodes) {
            // As the API server does when it creates a pod.
            let spreads = object["spec"]
                .get_mut("topologySpreadConstraints")
                .and_then(Value::as_array_mut);
            for spread in spreads
                .into_iter()
                .flatten()
                .filter(|spread| spread["matchLabelKeys"].is_array())
            {
                spread["labelSelector"]["matchLabels"]["pod-template-hash"] = "abc".into();
            }
            objects.push(object);
        }
    }
    objects
}

#[test]
fn the_bounds_are_the_fewest_and_the_most_of_all_orders() {
    let mut varying = 0;
    for seed in 0..worlds(800) {
        let mut random = Rng::with_seed(seed);
        let (mut world, pods) = random_world(&mut random);
        world.specs.push(random_spec(&mut random, "new", &apps()));
        let answer = gate(
            &cluster_of(&objects(&world, &pods)),
            &world.specs[3].deployment(1),
        );
        let (least, most) = world.extremes(&pods, 3);
        assert_eq!(
            (number(&answer["fits"]), number(&answer["fits_at_most"])),
            (least, most),
            "seed {seed}: {world:?} {pods:?}"
        );
        let blocked = answer["blocked_by"].as_array().unwrap().iter();
        assert_eq!(
            blocked.map(|entry| number(&entry["agents"])).sum::<u64>(),
            world.nodes.len() as u64
        );
        varying += u32::from(least < most);
    }
    assert!(varying >= 10, "order mattered in only {varying}");
}

fn random_rollout(random: &mut Rng, world: &mut World, old: usize) -> (Rollout, Value) {
    let new = world.specs[old].revised(random, &apps());
    let surge = random.usize(..=2);
    let rollout = Rollout {
        old,
        new: world.specs.len(),
        replicas: random.usize(1..=4),
        surge,
        unavailable: random.usize(usize::from(surge == 0)..=1),
    };
    let manifest = rolling(
        new.deployment(rollout.replicas as u64),
        surge as u64,
        rollout.unavailable as u64,
    );
    world.specs.push(new);
    (rollout, manifest)
}

/// `deploys` rollouts side by side, sometimes beside a Pending pod of the last app.
fn check_rollouts(deploys: usize, worlds: u64, least_share_of_yeses: u32) {
    let (mut completing, mut yeses) = (0, 0);
    for seed in 0..worlds {
        let mut random = Rng::with_seed(seed);
        let (mut world, mut pods) = random_world(&mut random);
        if random.u8(..3) == 0 {
            pods.push((2, None));
        }
        let cluster = cluster_of(&objects(&world, &pods));
        let (rollouts, manifests): (Vec<_>, Vec<_>) = (0..deploys)
            .map(|old| random_rollout(&mut random, &mut world, old))
            .unzip();
        let mut answers = vec![what_if(&cluster, &json!({"jobs": manifests}))];
        answers.extend((deploys == 1).then(|| gate(&cluster, &manifests[0])));
        if answers.iter().all(|answer| answer["ok"] == false) && deploys > 1 {
            continue;
        }

        let completes = world.always_completes(&pods, &rollouts);
        for answer in answers {
            assert!(
                completes || answer["ok"] == false,
                "seed {seed}: {answer}\n{world:?}\n{pods:?}\n{rollouts:?}"
            );
            completing += u32::from(completes);
            yeses += u32::from(answer["ok"] == true);
        }
    }
    println!("{yeses} of {completing} that always complete get a yes.");
    assert!(yeses >= 10 && yeses * 100 >= completing * least_share_of_yeses);
}

#[test]
fn a_rollout_gets_a_yes_only_if_every_order_completes() {
    check_rollouts(1, worlds(400), 95);
}

#[test]
fn and_so_do_two_side_by_side() {
    check_rollouts(2, worlds(100), 100);
}
