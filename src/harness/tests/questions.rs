//! What must hold under any scheduler.

use super::*;
use crate::engine::{Level, Purchase};

macro_rules! on_each_scheduler {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            fn aurora() {
                super::$test::<crate::aurora::Aurora>();
            }

            #[test]
            fn toy() {
                super::$test::<crate::harness::tests::toy::Toy>();
            }
        }
    )*};
}

on_each_scheduler! {
    fit_counts_host_by_host_and_says_what_was_needed_and_free,
    an_update_has_the_room_of_the_tasks_that_it_replaces,
    a_plan_that_needs_a_clever_packing_fails_and_gets_a_launch_order,
    a_stop_or_an_added_host_makes_room,
    updates_side_by_side_share_the_room_that_each_gives_back,
    a_drain_strands_what_has_no_other_place,
    a_gang_gets_the_tightest_rack_that_holds_it,
    a_purchase_is_the_fewest_hosts_or_says_why_none_help,
    resilience_finds_the_rack_that_cannot_be_lost,
    waves_take_as_many_hosts_as_the_others_have_room_for,
    retirement_leaves_room_for_what_runs,
    a_watch_grades_how_many_more_fit,
    a_rewind_undoes_places_stops_and_closes,
    a_question_ends_when_its_time_is_up,
}

fn fit_counts_host_by_host_and_says_what_was_needed_and_free<S: Fixture>() {
    let cluster = S::cluster(&[host("a", "1", 7), host("b", "1", 4)]);
    assert_eq!(
        fit(&cluster, &S::job(("web", 3, 3))).decision.verdict,
        Verdict::Yes
    );

    let outcome = fit(&cluster, &S::job(("web", 4, 3)));
    assert_eq!(
        (outcome.decision.verdict, outcome.room.fit.shortfall),
        (NO_ROOM, 1)
    );
    let [blocked] = &outcome.room.fit.end.blocked[..] else {
        panic!("there is one reason")
    };
    assert_eq!(blocked.hosts, 2);
    assert_eq!(
        blocked.refusal,
        Refusal::Resource {
            name: S::RESOURCE.into(),
            needed: 3,
            free: 1
        }
    );
}

fn an_update_has_the_room_of_the_tasks_that_it_replaces<S: Fixture>() {
    let cluster = S::cluster(&[host("a", "1", 0).running("web", 4)]);
    for (size, verdict) in [(4, Verdict::Yes), (5, NO_ROOM)] {
        assert_eq!(
            fit(&cluster, &S::job(("web", 1, size))).decision.verdict,
            verdict
        );
        assert_eq!(
            plan(&cluster, &deploying([S::job(("web", 1, size))]))
                .decision
                .verdict,
            verdict
        );
    }
}

fn a_plan_that_needs_a_clever_packing_fails_and_gets_a_launch_order<S: Fixture>() {
    let cluster = S::cluster(&[host("a", "1", 4), host("b", "1", 4), host("c", "1", 4)]);
    let outcome = plan(
        &cluster,
        &deploying([("small", 3, 1), ("large", 2, 4)].map(S::job)),
    );
    assert_eq!(
        (outcome.decision.verdict, outcome.jobs[1].shortfall),
        (NO_ROOM, 2)
    );
    assert_eq!(
        outcome.launch_order.unwrap(),
        ["www/prod/large", "www/prod/small"]
    );
    assert_eq!(
        plan(
            &cluster,
            &deploying([("small", 1, 1), ("large", 2, 4)].map(S::job))
        )
        .decision
        .verdict,
        Verdict::Yes
    );
}

fn a_stop_or_an_added_host_makes_room<S: Fixture>() {
    let cluster = S::cluster(&[host("a", "1", 1).running("old", 3)]);
    let new = || deploying([S::job(("new", 1, 4))]);
    assert_eq!(plan(&cluster, &new()).decision.verdict, NO_ROOM);
    assert_eq!(
        plan(
            &cluster,
            &Plan {
                stop: vec![key("old")],
                ..new()
            }
        )
        .decision
        .verdict,
        Verdict::Yes
    );
    assert_eq!(
        plan(
            &cluster,
            &Plan {
                add: vec![pool::<S>(4)],
                ..new()
            }
        )
        .decision
        .verdict,
        Verdict::Yes
    );
}

fn updates_side_by_side_share_the_room_that_each_gives_back<S: Fixture>() {
    let cluster = S::cluster(&[host("a", "1", 0).running("web", 4).running("api", 2)]);
    let resized = |web, api| {
        plan(
            &cluster,
            &deploying([("web", 1, web), ("api", 1, api)].map(S::job)),
        )
        .decision
        .verdict
    };
    assert_eq!(resized(2, 4), Verdict::Yes);
    assert_eq!(resized(3, 4), NO_ROOM);
}

fn a_drain_strands_what_has_no_other_place<S: Fixture>() {
    let full = host("a", "1", 9).running("web", 2).running("db", 5);
    let cluster = S::cluster(&[full, host("b", "2", 4)]);
    let outcome = plan(&cluster, &draining("1"));
    let stranded: Vec<_> = outcome
        .displaced
        .iter()
        .map(|job| (job.name.as_str(), job.shortfall))
        .collect();
    assert_eq!(
        (outcome.decision.verdict, stranded),
        (NO_ROOM, vec![("www/prod/web", 0), ("www/prod/db", 1)])
    );
    assert_eq!(outcome.displaced[0].placement[0].hostname, "b");
    assert_eq!(
        plan(
            &cluster,
            &Plan {
                stop: vec![key("db")],
                ..draining("1")
            }
        )
        .decision
        .verdict,
        Verdict::Yes
    );
}

fn a_gang_gets_the_tightest_rack_that_holds_it<S: Fixture>() {
    let cluster = S::cluster(&[
        host("a", "small", 3),
        host("b", "snug", 5),
        host("c", "roomy", 9),
    ]);
    let gang = |workers| {
        let jobs = [("launcher", 1, 1), ("workers", workers, 2)].map(S::job);
        let outcome = plan(
            &cluster,
            &Plan {
                together: Some("rack".into()),
                ..deploying(jobs)
            },
        );
        (outcome.decision.verdict, outcome.together.unwrap().1)
    };
    assert_eq!(gang(2), (Verdict::Yes, Some("snug".into())));
    assert_eq!(gang(5), (NO_ROOM, None));
}

fn a_purchase_is_the_fewest_hosts_or_says_why_none_help<S: Fixture>() {
    let cluster = S::cluster(&[host("a", "1", 4)]);
    let buying = |each| {
        let question = Plan {
            size_with: vec![HostType {
                pool: pool::<S>(each),
                price: None,
            }],
            ..deploying([S::job(("web", 12, 4))])
        };
        plan(&cluster, &question).purchase.unwrap()
    };
    assert!(matches!(buying(9), Purchase::Hosts(order) if order.count() == 6));
    let too_small = Refusal::Resource {
        name: S::RESOURCE.into(),
        needed: 4,
        free: 3,
    };
    assert!(matches!(buying(3), Purchase::Useless { refusal, .. } if refusal == too_small));
}

fn resilience_finds_the_rack_that_cannot_be_lost<S: Fixture>() {
    let lose_each = |spare| {
        let hosts = [
            host("a", "1", 2).running("db", 5),
            host("b", "2", spare).running("web", 2),
        ];
        let outcome = engine::resilience(
            &S::cluster(&hosts),
            "rack",
            &[],
            Rigour::default().without_holds(),
            Deadline::NONE,
        )
        .unwrap();
        (
            outcome.decision.verdict,
            outcome.domains[0].value.clone(),
            outcome.domains[0].stranded,
        )
    };
    assert_eq!(lose_each(4), (NO_ROOM, "1".into(), 1));
    assert_eq!(lose_each(5), (Verdict::Yes, "1".into(), 0));
}

fn a_watch_grades_how_many_more_fit<S: Fixture>() {
    let bounds = vec![Bounds {
        indicator: Indicator::Fits,
        poor: 2.0,
        perfect: 6.0,
    }];
    let watch = Watch {
        name: "web".into(),
        job: S::job(("web", 1, 2)),
        bounds,
    };
    let outcome = engine::watch(&S::cluster(&[host("a", "1", 7)]), &watch);
    assert_eq!(
        (outcome.fits, outcome.grade.level, outcome.grade.score),
        (Some(3), Level::Good, Some(25.0))
    );
}

fn a_rewind_undoes_places_stops_and_closes<S: Fixture>() {
    let cluster = S::cluster(&[host("a", "1", 2).running("old", 4), host("b", "1", 3)]);
    let job = S::job(("web", 1, 1));
    let mut simulation = cluster.simulation(&[&job], Deadline::NONE).unwrap();
    let group = GroupId::new(0);
    let [a, b] = [0, 1].map(HostId::new);
    let start = simulation.checkpoint();

    // One more than is free, which the stop then makes up for.
    simulation.place(group, a, 3);
    simulation.stop(cluster.tasks_of(&key("old"))[0]);
    simulation.close_host(b);
    assert_eq!([a, b].map(|host| simulation.room(group, host)), [3, 0]);
    assert_eq!(
        [a, b].map(|host| simulation.explain(group, host)),
        [None, Some(Refusal::Maintenance)]
    );

    simulation.rewind(start);
    assert_eq!([a, b].map(|host| simulation.room(group, host)), [2, 3]);
    simulation.stop(cluster.tasks_of(&key("old"))[0]);
    assert_eq!(simulation.room(group, a), 6);
}

/// Rack 1 is full, and rack 2 has room for the tasks of two of its hosts.
fn three_full_hosts_and_a_spare<S: Fixture>() -> S {
    S::cluster(&[
        host("a", "1", 0).running("web", 4),
        host("b", "1", 0).running("api", 4),
        host("c", "1", 0).running("db", 4),
        host("d", "2", 8),
    ])
}

fn waves_take_as_many_hosts_as_the_others_have_room_for<S: Fixture>() {
    let cluster = three_full_hosts_and_a_spare::<S>();
    for (hosts_return, sizes, blocked) in [(true, &[2, 1][..], 0), (false, &[2], 1)] {
        let rules = WaveRules {
            max_hosts: None,
            within: None,
            hosts_return,
        };
        let terms = Rigour::default().without_holds();
        let outcome =
            engine::waves(&cluster, &draining("1"), &rules, terms, Deadline::NONE).unwrap();
        let found: Vec<_> = outcome
            .waves
            .iter()
            .map(|wave| wave.hostnames.len())
            .collect();
        assert_eq!((&found[..], outcome.blocked.len()), (sizes, blocked));
    }
}

fn retirement_leaves_room_for_what_runs<S: Fixture>() {
    let retiring = Plan {
        retire: draining::<S::Job>("1").drain,
        ..deploying([])
    };
    let retirement = plan(&three_full_hosts_and_a_spare::<S>(), &retiring)
        .retirement
        .unwrap();
    assert_eq!(
        (retirement.hostnames.len(), retirement.is_complete),
        (2, true)
    );
}

fn a_question_ends_when_its_time_is_up<S: Fixture>() {
    let cluster = S::cluster(&[host("a", "1", 2).running("web", 1), host("b", "2", 2)]);
    let passed = Deadline(&|| true);
    assert!(matches!(
        engine::plan(
            &cluster,
            &draining("1"),
            Rigour::default().without_holds(),
            passed
        ),
        Err(Error::OutOfTime)
    ));
    assert!(matches!(
        engine::resilience(
            &cluster,
            "rack",
            &[],
            Rigour::default().without_holds(),
            passed
        ),
        Err(Error::OutOfTime)
    ));
}
