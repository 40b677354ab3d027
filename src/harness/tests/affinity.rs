//! What only the toy scheduler can show: a refusal is not final, and any doubt reaches every
//! verdict.

use super::toy::{Toy, ToyJob};
use super::*;
use crate::engine::{Level, Purchase};

fn beside(other: &'static str, line: JobLine) -> ToyJob {
    let mut job = Toy::job(line);
    job.beside = Some(other);
    job
}

#[test]
fn a_job_that_fits_nowhere_alone_fits_in_a_plan_with_the_one_that_it_follows() {
    let cluster = Toy::cluster(&[host("a", "1", 3), host("b", "1", 3)]);
    let cache = beside("web", ("cache", 2, 1));
    assert_eq!(fit(&cluster, &cache).decision.verdict, NO_ROOM);

    // Even in the orders in which it comes first.
    let outcome = plan(&cluster, &deploying([cache, Toy::job(("web", 1, 1))]));
    assert_eq!(
        (outcome.decision.verdict, outcome.orders_succeeded),
        (Verdict::Yes, outcome.orders_tried)
    );
    assert_eq!(
        outcome.jobs[0].placement[0].hostname,
        outcome.jobs[1].placement[0].hostname
    );
}

#[test]
fn a_displaced_task_follows_the_one_that_it_runs_beside() {
    let lose_rack_1 = |others: [u64; 2]| {
        let pair = host("a", "1", 0).running("cache", 1).running("web", 2);
        let hosts = [pair, host("b", "2", others[0]), host("c", "3", others[1])];
        let cluster = Toy::cluster(&hosts).tie("cache", "web");
        let resilience = engine::resilience(
            &cluster,
            "rack",
            &[],
            Rigour::default().without_holds(),
            Deadline::NONE,
        )
        .unwrap();
        [
            plan(&cluster, &draining("1")).decision.verdict,
            resilience.decision.verdict,
        ]
    };
    assert_eq!(lose_rack_1([3, 3]), [Verdict::Yes; 2]);
    // `web` may land on the host that has no seat left for `cache`.
    assert_eq!(lose_rack_1([3, 2]), [NO_ROOM; 2]);
}

#[test]
fn an_update_waits_for_another_to_open_its_host() {
    let hosts = [host("a", "1", 0).running("web", 2).running("cache", 1)];
    let cluster = Toy::cluster(&hosts).tie("cache", "web");
    let updates = [beside("web", ("cache", 1, 1)), Toy::job(("web", 1, 2))];
    assert_eq!(
        plan(&cluster, &deploying(updates)).decision.verdict,
        Verdict::Yes
    );
}

#[test]
fn a_host_is_worth_buying_although_it_refuses_a_job_while_it_is_empty() {
    let cluster = Toy::cluster(&[host("a", "1", 0)]);
    let jobs = [beside("web", ("cache", 2, 1)), Toy::job(("web", 2, 2))];
    let outcome = plan(
        &cluster,
        &Plan {
            size_with: vec![HostType {
                pool: pool::<Toy>(3),
                price: None,
            }],
            ..deploying(jobs)
        },
    );
    assert!(matches!(
        outcome.purchase,
        Some(Purchase::Hosts(order)) if order.count() == 2
    ));
}

#[test]
fn a_schedulers_own_doubt_reaches_every_question() {
    let mut cluster = Toy::cluster(&[host("a", "1", 2).running("old", 3), host("b", "2", 4)]);
    cluster.doubtful_host = Some(HostId::new(1));
    let cannot_tell = Verdict::CannotTell(Uncertainty::Missing("heartbeats"));
    for (instances, verdict) in [(2, Verdict::Yes), (3, cannot_tell), (7, NO_ROOM)] {
        let job = Toy::job(("web", instances, 1));
        assert_eq!(fit(&cluster, &job).decision.verdict, verdict);
        assert_eq!(plan(&cluster, &deploying([job])).decision.verdict, verdict);
    }
    assert_eq!(
        engine::resilience(
            &cluster,
            "rack",
            &[],
            Rigour::default().without_holds(),
            Deadline::NONE
        )
        .unwrap()
        .decision
        .verdict,
        cannot_tell
    );

    let bounds = vec![Bounds {
        indicator: Indicator::Fits,
        poor: 1.0,
        perfect: 4.0,
    }];
    let watch = Watch {
        name: "web".into(),
        job: Toy::job(("web", 1, 1)),
        bounds,
    };
    assert_eq!(engine::watch(&cluster, &watch).grade.level, Level::Unknown);
}
