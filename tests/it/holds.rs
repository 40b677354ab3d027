//! Holds: what they keep from others, how they shrink and end, and who may take them.

use fastrand::Rng;

use crate::support::holding::*;
use crate::support::*;

#[test]
fn of_fifty_pipelines_as_many_get_a_yes_as_there_is_room_for() {
    let replicas = [Service::saved(&room_for_ten())];
    assert_eq!(stampede(&replicas), [10, 40]);
    assert_eq!(
        replicas[0].metric(r#"headroom_holds{cluster="main"}"#),
        Some(10.0)
    );
}

#[test]
fn a_hold_counts_against_other_jobs_until_it_is_replaced_released_or_expires() {
    let service = Service::saved(&room_for_ten());
    let first = service.ask("hold=10m&holder=release%0A42", &deploy("web", 8))["hold"].clone();
    let listed = json!({"id": first["id"], "holder": "release\n42", "jobs": ["www/prod/web"], "remaining": 8, "expires_at": first["expires_at"]});
    assert_has(&service.holds(), json!([listed]));
    assert_eq!(
        service.metric(r#"headroom_held_instances{cluster="main"}"#),
        Some(8.0)
    );

    let refused = service.ask("claims=false&hold=1m", &deploy("api", 3));
    assert_has(
        &refused,
        json!({"ok": false, "cause": "capacity", "fits": 10, "shortfall": 1, "claims": {"held": 8}}),
    );
    assert_mentions(
        refused["summary"].as_str().unwrap(),
        &["www/prod/web", "release"],
    );
    assert_eq!(service.ask("", &deploy("web", 10))["ok"], true);

    // A no leaves the job's hold as it was, and a yes replaces it.
    assert_eq!(service.hold(&deploy("web", 11)), None);
    assert!(service.has_room_for(2));
    let second = service.hold(&deploy("web", 6)).unwrap();
    assert!(service.has_room_for(4));
    assert_problem(
        &service.release(first["id"].as_str().unwrap()),
        404,
        &["no hold"],
    );
    assert_eq!(service.release(&second).status, 204);
    assert!(service.has_room_for(10));

    assert_eq!(service.ask("hold=200ms", &deploy("web", 10))["ok"], true);
    eventually("it has expired", || service.has_room_for(10));
    assert_eq!(service.holds(), json!([]));
    eventually("it is logged", || service.log().contains("hold released"));
    assert_mentions(&service.log(), &["hold granted", r#"holder="release\n42""#]);
}

#[test]
fn a_job_that_would_fit_must_not_take_the_only_host_of_a_hold() {
    let service = Service::saved(&files(&["a cpus=4 rack=1", "b cpus=1 rack=2"].map(agent)));
    service
        .hold(&job("www/prod/large instances=1 cpus=4").short_form())
        .unwrap();
    let answer = service.ask("", &deploy("small", 1));
    assert_has(&answer, json!({"ok": false, "cause": "capacity"}));
    assert_mentions(
        answer["summary"].as_str().unwrap(),
        &["held for www/prod/large"],
    );
    assert_eq!(
        service.ask("preemption=true", &deploy("small", 1))["ok"],
        false
    );
    assert_has(
        &service.ask("constraint=rack:2", &deploy("small", 1)),
        json!({"ok": true, "claims": {"held": 0}}),
    );

    for plan in [
        json!({"jobs": [deploy("small", 1)]}),
        json!({"drain": [{"rack": "1"}]}),
    ] {
        assert_has(
            &service.post("/v1/plan", plan).json(),
            json!({"ok": false, "failures": [{"cause": "capacity"}]}),
        );
    }
    assert_eq!(service.get("/v1/resilience").json()["ok"], false);
}

#[test]
fn nothing_counts_on_the_room_that_a_held_update_is_yet_to_free() {
    let service = Service::saved(&files(&[
        agent("a cpus=2").running(1, "www/prod/large cpus=4")
    ]));
    service.hold(&deploy("large", 1)).unwrap();
    service.hold(&deploy("web", 2)).unwrap();
    assert!(service.has_room_for(0));
}

#[test]
fn a_hold_that_needs_evictions_keeps_its_hosts() {
    let service = Service::saved(&files(&[
        agent("a cpus=2").running(1, "batch/prod/low cpus=2 tier=preemptible")
    ]));
    let preferred = |name: &str, cpus: u8| {
        job(&format!(
            "www/prod/{name} instances=1 cpus={cpus} tier=preferred"
        ))
        .short_form()
    };
    assert_eq!(
        service.ask("preemption=true&hold=1m", &preferred("first", 4))["ok"],
        true
    );
    assert_eq!(
        service.ask("preemption=true", &preferred("second", 4))["ok"],
        false
    );
    assert_eq!(service.ask("", &preferred("small", 1))["ok"], false);
}

#[test]
fn a_hold_says_when_it_cannot_tell_new_instances_from_old() {
    let service = Service::saved(&files(&[
        agent("a cpus=9").running(2, "www/prod/web cpus=1")
    ]));
    assert_mentions(
        &warning(&service.ask("hold=1m", &deploy("web", 5)), "same_shape").unwrap(),
        &["2 instances"],
    );
    assert_eq!(sum(&service.holds(), "remaining"), 3);
}

fn live(rest: &str) -> (Simulator, Service) {
    let simulator = Simulator::new(format!(
        "{{pools: [{{count: 2, cpus: 10.5, ram: 64GB, disk: 1TB}}], offer_gap: 0s, {rest}}}"
    ))
    .unwrap();
    let service = Service::polling(&[&scheduler(&simulator)], "").ready();
    (simulator, service)
}

fn await_remaining(service: &Service, instances: u64) {
    eventually("the hold has shrunk", || {
        sum(&service.holds(), "remaining") == instances
    });
}

#[test]
fn a_hold_shrinks_as_its_instances_appear_and_then_ends() {
    let (simulator, service) = live("");
    let id = service.hold(&deploy("web", 12)).unwrap();
    simulator.launch(&deploy("web", 5).to_string()).unwrap();
    await_remaining(&service, 7);
    eventually("nothing is counted twice", || service.has_room_for(8));

    simulator.launch(&deploy("web", 7).to_string()).unwrap();
    eventually("it has ended", || service.log().contains("hold fulfilled"));
    assert_eq!(
        (service.holds(), service.release(&id).status),
        (json!([]), 404)
    );
    assert!(service.has_room_for(8));
    simulator.kill("www/prod/web");
    eventually("it stays ended", || service.has_room_for(20));
}

#[test]
fn a_hold_on_an_update_or_on_more_instances_counts_only_what_it_adds() {
    let (simulator, service) = live(&format!(
        "jobs: [{}, {}]",
        deploy("web", 4),
        deploy("api", 2)
    ));
    let larger = job("www/prod/web instances=4 cpus=2").short_form();
    service.hold(&larger).unwrap();
    assert_eq!(service.ask("hold=10m&add=2", &deploy("api", 1))["ok"], true);
    assert_eq!(sum(&service.holds(), "remaining"), 6);
    // Of 14 free cpus, the holds take 4 and 2. One more can be lost between the hosts.
    assert!(service.has_room_for(7));

    simulator.launch(&deploy("api", 2).to_string()).unwrap();
    await_remaining(&service, 4);
    simulator.kill("www/prod/web");
    simulator.launch(&larger.to_string()).unwrap();
    eventually("both have ended", || service.holds() == json!([]));
}

#[test]
fn an_instance_that_is_pending_or_under_way_is_counted_once() {
    let on_its_way = format!("updates: [{}]", deploy("web", 12));
    let (before, service) = live("");
    service.hold(&deploy("web", 12)).unwrap();
    let path = "/apibeta/getJobUpdateDetails";
    let update = live(&on_its_way).0.reply(path, b"{}").unwrap();
    before.misbehave(path, Some(Misbehaviour::Reply(200, update.clone().into())));
    eventually("the update is seen", || {
        service.ask("", &deploy("web", 1))["cause"] == "rejected"
    });
    assert!(service.has_room_for(8));
    assert_has(
        &service.ask("", &deploy("api", 1))["claims"],
        json!({"held": 12, "updates": 0}),
    );

    before.misbehave(path, None);
    eventually("it can be held anew", || {
        service.ask("hold=1m&add=12", &deploy("web", 1))["ok"] == true
    });
    before.misbehave(path, Some(Misbehaviour::Reply(200, update.into())));
    eventually("the update is seen", || {
        service.ask("", &deploy("web", 1))["cause"] == "rejected"
    });
    assert!(service.has_room_for(8));
}

#[test]
fn a_hold_covers_quota_even_while_the_quota_that_was_read_lags() {
    let production = |name: &str, instances: u64| {
        job(&format!(
            "www/prod/{name} instances={instances} cpus=1 tier=preferred"
        ))
        .short_form()
    };
    let (simulator, service) = live("quotas: {www: {cpus: 10, ram: 1GB, disk: 1GB}}");
    let allows = || service.ask("", &production("api", 3))["quota"]["allows"].clone();
    service.hold(&production("web", 8)).unwrap();
    assert_has(
        &service.ask("", &production("api", 3)),
        json!({"cause": "quota", "quota": {"allows": 2}}),
    );

    let unused = simulator
        .reply("/apibeta/getQuota", br#"{"ownerRole": "www"}"#)
        .unwrap();
    simulator.misbehave(
        "/apibeta/getQuota",
        Some(Misbehaviour::Reply(200, unused.into())),
    );
    simulator.launch(&production("web", 5).to_string()).unwrap();
    await_remaining(&service, 3);
    assert_eq!(allows(), 2);
}

#[test]
fn a_plan_is_held_whole_and_only_if_it_is_about_the_real_cluster() {
    let service = Service::saved(&room_for_ten());
    let jobs = json!([deploy("web", 2), deploy("api", 1)]);
    let gang = service
        .post(
            "/v1/plan?hold=10m",
            json!({"jobs": jobs, "together": "rack"}),
        )
        .json();
    assert_has(&gang, json!({"ok": true, "together": {"value": "2"}}));
    assert_has(
        &service.holds(),
        json!([{"jobs": ["www/prod/web", "www/prod/api"], "remaining": 3}]),
    );
    assert_has(
        &service.ask("constraint=rack:1", &deploy("other", 7)),
        json!({"ok": true, "claims": {"held": 0}}),
    );

    assert_eq!(
        service.ask("hold=1h&constraint=rack:1", &deploy("web", 1))["ok"],
        true
    );
    assert_has(
        &service.holds(),
        json!([{"jobs": ["www/prod/api"]}, {"jobs": ["www/prod/web"]}]),
    );

    let plan = |plan: Value| service.post("/v1/plan?hold=10m", plan);
    assert_problem(
        &plan(json!({"jobs": jobs, "add": [{"count": 1, "cpus": 1}]})),
        422,
        &["hold", "add"],
    );
    assert_problem(
        &plan(json!({"jobs": [{"name": "web", "cpu": 1}]})),
        422,
        &["whole key"],
    );
    for (query, status, word) in [
        ("hold=3h", 422, "max_duration"),
        ("hold=0s", 422, "zero"),
        ("hold=soon", 400, "time"),
        ("hold=10", 400, "unit"),
        ("holder=x", 422, "hold"),
    ] {
        assert_problem(
            &service.post(&format!("/v1/fit-tasks?{query}"), deploy("new", 1)),
            status,
            &[word],
        );
    }
}

#[test]
fn only_a_post_from_our_own_site_holds() {
    let service = Service::saved(&room_for_ten());
    let url = format!(
        "{}/v1/fit-tasks?cpu=1&role=www&environment=prod&name=web&hold=1m",
        service.url
    );
    assert_problem(&send(CLIENT.get(&url)), 400, &["GET"]);
    let id = service.hold(&deploy("api", 1)).unwrap();

    let cross_site: [&[_]; 4] = [
        &[("origin", "http://elsewhere.test")],
        &[("origin", "null")],
        &[("sec-fetch-site", "same-site")],
        &[("origin", "http://rebound.test"), ("host", "rebound.test")],
    ];
    for headers in cross_site {
        let with_headers = |request| {
            headers.iter().fold(
                request,
                |request: reqwest::RequestBuilder, &(name, value)| request.header(name, value),
            )
        };
        assert_eq!(
            send(with_headers(CLIENT.post(&url))).status,
            403,
            "{headers:?}"
        );
        assert_eq!(
            send(with_headers(
                CLIENT.delete(format!("{}/v1/holds/{id}", service.url))
            ))
            .status,
            403
        );
    }
    assert_has(&service.holds(), json!([{"id": id}]));
    assert!(send(CLIENT.post(&url).header("origin", &service.url)).json()["hold"].is_object());
}

#[test]
fn beyond_loopback_holding_needs_a_token_or_consent() {
    for (settings, status) in [
        ("", 403),
        ("holds.anonymous = true", 200),
        ("auth.tokens_file = \"tokens\"", 200),
    ] {
        let mut files = room_for_ten();
        files.extend(
            [
                ("headroom.toml", settings),
                ("tokens", "a-long-enough-token"),
            ]
            .map(|(name, text)| (name.into(), text.into())),
        );
        let arguments = [
            "serve",
            "--from",
            ".",
            "--config",
            "headroom.toml",
            "--listen",
            "0.0.0.0:0",
        ];
        let service = Service::spawn(headroom().args(arguments), folder(&files));
        let url = format!(
            "{}/v1/fit-tasks?hold=1m",
            service.url.replace("0.0.0.0", "127.0.0.1")
        );
        let request = CLIENT
            .post(url)
            .bearer_auth("a-long-enough-token")
            .body(deploy("web", 1).to_string());
        assert_eq!(send(request).status, status, "{settings}");
    }
}

#[test]
fn the_commands_hold_list_and_release() {
    let service = Service::saved(&room_for_ten());
    let command = |line: &str| {
        run(
            headroom()
                .args(line.split(' '))
                .args(["--server", &service.url]),
            "",
        )
    };
    let (code, output, _) = command(
        "fit --cpu 1 --instances 2 --role www --environment prod --name web --hold 5m --holder ci",
    );
    let id = service.holds()[0]["id"].as_str().unwrap().to_owned();
    assert_eq!(code, 0);
    assert_mentions(&output, &[&format!("hold: {id} until")]);
    assert_mentions(&command("holds").1, &[&id, "ci", "www/prod/web"]);
    assert_eq!(
        [
            command(&format!("release {id}")).0,
            command(&format!("release {id}")).0
        ],
        [0, 2]
    );

    let (code, _, error) = run(
        headroom()
            .args(["fit", "-", "--hold", "5m", "--from"])
            .arg(service.folder.path()),
        &deploy("web", 1).to_string(),
    );
    assert_eq!(code, 2);
    assert_mentions(&error, &["--server"]);
}

/// A plain model: each pipeline has its instances held or launched, and together they must fit.
struct Pipeline {
    name: String,
    id: String,
    launched: u64,
    to_launch: u64,
}

/// Two replicas that share a store, and that each see the cluster only when they are let to poll.
struct Site {
    replicas: Vec<(Simulator, Service)>,
    pipelines: Vec<Pipeline>,
    _store: tempfile::TempDir,
}

impl Site {
    const ROOM: u64 = 12;

    fn new() -> Self {
        let store = tempfile::tempdir().unwrap();
        let settings = format!(
            "max_age = \"1h\"\n[holds]\nfile = {:?}",
            store.path().join("holds.json")
        );
        let replica = |_| {
            let (simulator, url) = serving(&Self::files(&[]));
            let service = Service::polling(&[&url], &settings).ready();
            simulator.misbehave("/offers", failing());
            (simulator, service)
        };
        Self {
            replicas: (0..2).map(replica).collect(),
            pipelines: Vec::new(),
            _store: store,
        }
    }

    fn files(pipelines: &[Pipeline]) -> Files {
        let launched: u64 = pipelines.iter().map(|pipeline| pipeline.launched).sum();
        let mut host = agent(&format!("a cpus={}.5", Self::ROOM - launched))
            .running(1, "db/prod/store cpus=1");
        for Pipeline { name, launched, .. } in pipelines {
            host = host.running(*launched as usize, &format!("www/prod/{name} cpus=1"));
        }
        files(&[host])
    }

    fn taken(&self) -> u64 {
        self.pipelines
            .iter()
            .map(|pipeline| pipeline.launched + pipeline.to_launch)
            .sum()
    }

    /// With one poll it sees the offers, and only with more is it sure to see the tasks.
    fn poll(&self, replica: usize, times: usize) {
        let (simulator, service) = &self.replicas[replica];
        serve_files(simulator, &Self::files(&self.pipelines));
        (0..times).for_each(|_| service.await_poll());
        simulator.misbehave("/offers", failing());
        eventually("it has stopped polling", || service.status()["up"] == false);
    }

    /// Returns whether it is granted.
    fn hold(&mut self, replica: usize, name: String, instances: u64, expires: bool) -> bool {
        let query = if expires { "hold=100ms" } else { "hold=1h" };
        let answer = self.replicas[replica]
            .1
            .ask(query, &deploy(&name, instances));
        let Some(id) = answer["hold"]["id"].as_str() else {
            return false;
        };
        assert!(
            self.taken() + instances <= Self::ROOM,
            "{name} got room that is taken"
        );
        if !expires {
            self.pipelines.push(Pipeline {
                name,
                id: id.into(),
                launched: 0,
                to_launch: instances,
            });
        }
        true
    }
}

#[test]
fn in_any_interleaving_no_room_is_granted_twice_and_none_is_lost() {
    let [mut granted, mut refused] = [0; 2];
    for seed in 0..4 {
        let mut random = Rng::with_seed(seed);
        let mut site = Site::new();
        for step in 0..70 {
            let replica = random.usize(..2);
            let chosen = random.usize(..site.pipelines.len().max(1));
            match (random.u8(..12), site.pipelines.get_mut(chosen)) {
                (0..=3, Some(pipeline)) => {
                    let instances = random.u64(1..=3).min(pipeline.to_launch);
                    pipeline.to_launch -= instances;
                    pipeline.launched += instances;
                }
                // A deploy that fails is rolled back, and a job that is done is killed.
                (4, Some(_)) => {
                    _ = site.replicas[replica]
                        .1
                        .release(&site.pipelines.remove(chosen).id)
                }
                (5 | 6, _) => site.poll(replica, random.usize(1..=5)),
                (kind, _) => {
                    let is_granted =
                        site.hold(replica, format!("job{step}"), random.u64(1..=4), kind == 7);
                    *(if is_granted {
                        &mut granted
                    } else {
                        &mut refused
                    }) += 1;
                }
            }
        }
        for (simulator, service) in &site.replicas {
            serve_files(simulator, &Site::files(&site.pipelines));
            eventually("the rest is free", || {
                service.has_room_for(Site::ROOM - site.taken())
            });
        }
    }
    assert!(
        granted > 25 && refused > 25,
        "{granted} granted, and {refused} refused"
    );
}

#[test]
fn a_hold_that_one_replica_sees_fulfilled_still_counts_for_one_whose_snapshot_is_older() {
    let mut site = Site::new();
    assert!(site.hold(0, "web".into(), 10, false));
    (site.pipelines[0].launched, site.pipelines[0].to_launch) = (10, 0);
    let [(simulator, fresh), (_, stale)] = &site.replicas[..] else {
        panic!()
    };
    serve_files(simulator, &Site::files(&site.pipelines));
    eventually("it is fulfilled", || fresh.log().contains("hold fulfilled"));
    assert_eq!(stale.hold(&deploy("api", 3)), None);
    assert_eq!(stale.holds(), json!([]));
    assert!(stale.has_room_for(2));
    assert_eq!(
        stale.ask("add=10&hold=1m", &deploy("web", 1))["cause"],
        "missing_data"
    );
}

#[test]
fn launched_instances_count_against_quota_until_it_has_been_read_again() {
    let production = |name: &str, instances: u64| {
        job(&format!(
            "www/prod/{name} instances={instances} cpus=1 tier=preferred"
        ))
        .short_form()
    };
    let simulator = Simulator::new("{pools: [{count: 1, cpus: 32, ram: 64GB, disk: 1TB}], offer_gap: 0s, quotas: {www: {cpus: 10, ram: 1GB, disk: 1GB}}}").unwrap();
    // As an idle cron job does, this takes quota and is not listed.
    simulator
        .launch(&production("unlisted", 4).to_string())
        .unwrap();
    let used = simulator
        .reply("/apibeta/getQuota", br#"{"ownerRole": "www"}"#)
        .unwrap();
    simulator.kill("www/prod/unlisted");
    simulator.misbehave(
        "/apibeta/getQuota",
        Some(Misbehaviour::Reply(200, used.into())),
    );
    let service = Service::polling(&[&scheduler(&simulator)], "timeout = \"1h\"").ready();
    service.hold(&production("web", 6)).unwrap();

    simulator.misbehave("/apibeta/getQuota", Some(Misbehaviour::Hang));
    service.await_poll();
    simulator.launch(&production("web", 5).to_string()).unwrap();
    await_remaining(&service, 1);
    assert_eq!(service.ask("", &production("api", 1))["cause"], "quota");
}
