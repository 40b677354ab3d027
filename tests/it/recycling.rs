//! Offers that come and go.

use crate::support::*;

const CPUS: &str = r#"headroom_allocatable_cpu_cores{cluster="main",group="non-dedicated"}"#;
const ONE: &str = "/v1/fit-tasks?cpu=3.75";

fn one_host(timing: &str) -> Simulator {
    Simulator::new(format!(
        "{{pools: [{{count: 1, cpus: 4, ram: 8GB, disk: 8GB}}], {timing}}}"
    ))
    .unwrap()
}

fn set_offers(simulator: &Simulator, service: &Service, agents: &[Agent]) {
    serve_files(simulator, &files(agents));
    service.await_poll();
}

#[test]
fn the_gauge_of_a_one_host_pool_never_flaps_and_a_carried_offer_is_never_a_yes() {
    let (simulator, url) = serving(&files(&[agent("a cpus=4")]));
    let service = Service::polling(
        &[&url],
        "min_offer_hold_time = \"0s\"\noffer_grace = \"1h\"",
    )
    .ready();
    for _ in 0..3 {
        set_offers(&simulator, &service, &[]);
        let carried = json!({"fits": 1, "ok": null, "cause": "offers_in_flux", "snapshot": {"carried_offers": 1}});
        assert_has(&service.get(ONE).json(), carried);
        assert_eq!(service.metric(CPUS), Some(4.0));

        set_offers(&simulator, &service, &[agent("a cpus=4")]);
        assert_has(
            &service.get(ONE).json(),
            json!({"fits": 1, "ok": true, "snapshot": {"carried_offers": 0}}),
        );
        assert_eq!(service.metric(CPUS), Some(4.0));
    }
}

#[test]
fn the_simulator_gives_an_offer_back_and_makes_it_again() {
    let simulator = one_host("offer_hold_time: 300ms, offer_gap: 300ms");
    for is_offered in [true, false, true] {
        eventually("the offer comes or goes", || {
            simulator.reply("/offers", &[]).unwrap().contains("cpus") == is_offered
        });
    }
}

#[test]
fn a_failover_pages_nobody() {
    let simulator = one_host("offer_gap: 0s");
    let urls = [scheduler(&simulator), scheduler(&simulator)];
    let watch = "[watches.web]\njob = { cpu = 1 }\nfits = { poor = 1, perfect = 2 }";
    let service = Service::polling(&[&urls[0], &urls[1]], watch).ready();
    // A young offer, which would go at once if the leader had not changed.
    simulator.elect(Some(0));
    service.await_poll();

    simulator.elect(None);
    simulator.misbehave("/offers", Some(Misbehaviour::Reply(200, "[]".into())));
    simulator.elect(Some(1));
    let assert_steady = || {
        assert_eq!(service.metric(CPUS), Some(4.0));
        assert_ne!(
            service.metric(r#"headroom_watch_level{cluster="main",watch="web"}"#),
            Some(2.0)
        );
    };
    eventually("the offer is carried", || {
        (
            assert_steady(),
            service.get(ONE).json()["cause"] == "offers_in_flux",
        )
            .1
    });
    simulator.misbehave("/offers", None);
    eventually("the offer is back", || {
        (assert_steady(), service.get(ONE).json()["ok"] == true).1
    });
}

#[test]
fn a_launch_never_leads_to_a_false_yes() {
    let simulator = one_host("offer_gap: 500ms");
    let service = Service::polling(&[&scheduler(&simulator)], "").ready();
    assert_eq!(service.get(ONE).json()["ok"], true);
    assert_eq!(
        simulator
            .launch("{role: a, environment: b, name: c, cpu: 2}")
            .unwrap(),
        1
    );
    service.await_poll();
    eventually("the rest is offered", || {
        let answer = service.get(ONE).json();
        assert_ne!(answer["ok"], true, "{answer}");
        assert_ne!(
            service.post("/v1/plan", "jobs: [{cpu: 3.75}]").json()["ok"],
            true
        );
        answer["ok"] == false && service.metric(CPUS) == Some(1.75)
    });
}

#[test]
fn the_room_of_a_job_that_stopped_since_the_tasks_were_read_is_not_counted_twice() {
    let simulator =
        Simulator::new("{pools: [{count: 1, cpus: 8, ram: 8GB, disk: 8GB}], offer_gap: 0s}")
            .unwrap();
    assert_eq!(
        simulator
            .launch("{role: a, environment: b, name: c, cpu: 3.75}")
            .unwrap(),
        1
    );
    let service = Service::polling(&[&scheduler(&simulator)], "detail_interval = \"1h\"").ready();
    simulator.kill("a/b/c");
    eventually("its room is on offer", || service.metric(CPUS) == Some(8.0));
    let deploy = |size| {
        service
            .get(&format!(
                "{ONE}&role=a&environment=b&name=c&instances={size}"
            ))
            .json()
    };
    assert_has(&deploy(2), json!({"running": 1, "ok": true}));
    assert_has(
        &deploy(3),
        json!({"running": 1, "ok": false, "shortfall": 1}),
    );
}

#[test]
fn a_young_offer_goes_at_once_and_one_of_unknown_age_after_its_grace() {
    let (simulator, url) = serving(&files(&[agent("old cpus=1")]));
    let [service, hasty] = ["1h", "100ms"]
        .map(|grace| Service::polling(&[&url], &format!("offer_grace = {grace:?}")).ready());
    set_offers(
        &simulator,
        &service,
        &[agent("old cpus=1"), agent("young cpus=2")],
    );
    set_offers(&simulator, &service, &[agent("old cpus=1")]);
    assert_eq!(service.metric(CPUS), Some(1.0));
    set_offers(&simulator, &service, &[]);
    assert_has(
        &service.get("/v1/offers").json(),
        json!({"offers": [{"hostname": "old", "carried": true}]}),
    );
    eventually("the grace is over", || {
        hasty.get("/v1/offers").json()["total"] == 0
    });
}

#[test]
fn maintenance_applies_to_carried_offers_and_no_grace_carries_none() {
    let (simulator, url) = serving(&files(&[agent("a cpus=4")]));
    let (service, graceless) = (
        Service::polling(&[&url], "").ready(),
        Service::polling(&[&url], "offer_grace = \"0s\"").ready(),
    );
    set_offers(&simulator, &service, &[agent("a DRAINED")]);
    assert_has(
        &service.get(ONE).json(),
        json!({"fits": 0, "ok": false, "snapshot": {"carried_offers": 1}}),
    );
    graceless.await_poll();
    assert_eq!(graceless.get(ONE).json()["snapshot"]["carried_offers"], 0);
}

#[test]
fn the_command_line_asks_again_until_the_grace_is_over() {
    let (simulator, url) = serving(&files(&[agent("a cpus=4")]));
    let service = Service::polling(&[&url], "offer_grace = \"2s\"").ready();
    set_offers(&simulator, &service, &[]);
    let (code, output, _) = run(
        headroom().args(["fit", "--cpu", "1", "--server", &service.url]),
        "",
    );
    assert_eq!(code, 1, "{output}");
}
