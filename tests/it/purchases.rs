//! `grow`, `survive`, `retire`, and a choice of hosts to buy.

use fastrand::Rng;

use crate::support::*;

fn host_type(name: &str, cpus: u32, price: u32) -> Value {
    json!({"name": name, "cpus": cpus, "ram": "1TB", "disk": "1TB", "price": price})
}

#[test]
fn running_jobs_grow_by_a_share_that_is_rounded_up_or_by_a_count() {
    let agents = [
        agent("a cpus=8")
            .running(10, "ads/prod/web cpus=1")
            .running(3, "ads/test/web cpus=1"),
        agent("b cpus=8").running(4, "db/prod/store cpus=1 tier=revocable"),
    ];
    let grown = |grow: Value| {
        let answer = plan(&agents, json!({"grow": grow}));
        let jobs = answer["jobs"].as_array().unwrap().iter();
        jobs.map(|job| (job["job"].as_str().unwrap(), job["instances"].clone()))
            .collect::<Value>()
    };
    assert_eq!(
        grown(json!({"role": "ads", "by": "30%"})),
        json!({"ads/prod/web": 3, "ads/test/web": 1})
    );
    assert_eq!(
        grown(json!({"tier": "revocable", "by": 2})),
        json!({"db/prod/store": 2})
    );
    let with_exception = json!([{"name": "web", "by": "100%"}, {"environment": "test", "by": 0}]);
    assert_eq!(grown(with_exception), json!({"ads/prod/web": 10}));
    assert_eq!(
        plan(&agents, json!({"grow": {"role": "ads", "by": 9}}))["cause"],
        "capacity"
    );

    for (grow, problem) in [
        (json!({"role": "adz", "by": 1}), "did you mean `ads`"),
        (json!({"by": 0.3}), "30%"),
        (json!({"role": "ads"}), "`by`"),
    ] {
        assert_mentions(
            &try_plan(&agents, json!({"grow": grow})).unwrap_err(),
            &[problem],
        );
    }
    let mut without_tasks = files(&agents);
    without_tasks.remove("state.json");
    assert_has(
        &Service::saved(&without_tasks)
            .post("/v1/plan", "grow: {by: 1}")
            .json(),
        json!({"ok": null}),
    );
}

#[test]
fn a_plan_that_has_to_survive_names_the_fatal_rack_and_buys_for_its_loss() {
    let agents = [
        agent("a cpus=4 rack=r1").running(4, "ads/prod/web cpus=1"),
        agent("b cpus=5 rack=r2"),
    ];
    let growing = |more: u32| json!({"grow": {"by": more}, "survive": "rack"});
    assert_has(
        &plan(&agents, growing(1)),
        json!({"ok": true, "survive": {"fails_without": null}}),
    );
    assert_has(
        &plan(&agents, growing(2)),
        json!({"ok": false, "survive": {"name": "rack", "fails_without": "r1"}}),
    );

    // The new rack can be lost too, so one is not enough for what the old ones cannot take.
    let mut buying = growing(10);
    buying["size_with"] = json!({"cpus": 16, "ram": "1TB", "disk": "1TB", "spread": {"rack": 1}});
    assert_eq!(plan(&agents, buying)["hosts_to_add"], 2);
    assert_mentions(
        &try_plan(&agents, json!({"survive": "rak"})).unwrap_err(),
        &["`survive`", "rack"],
    );
}

#[test]
fn two_types_are_bought_where_neither_would_do() {
    let mut gpu = host_type("gpu", 2, 10);
    gpu["gpus"] = json!(1);
    let jobs = [
        "ml/prod/train instances=2 cpus=1 gpus=1",
        "ads/prod/web instances=3 cpus=8",
    ]
    .map(|line| job(line).short_form());
    let answer = plan(
        &[agent("a")],
        json!({"jobs": jobs, "size_with": [gpu, host_type("plain", 8, 3)]}),
    );
    assert_has(
        &answer,
        json!({"hosts_to_add": 5, "purchase": {"hosts": {"gpu": 2, "plain": 3}, "price": 29, "cheapest": true}}),
    );
}

#[test]
fn no_mix_that_works_is_cheaper_than_the_purchase() {
    let mut mixed = 0;
    for seed in 0..24 {
        let mut random = Rng::with_seed(seed);
        let agents = [agent(&format!("a cpus={}", random.u32(1..4)))];
        let line = |name| {
            format!(
                "ads/prod/{name} instances={} cpus={}",
                random.u32(2..=5),
                random.u32(2..=3)
            )
        };
        let jobs = ["a", "b"].map(line).map(|line| job(&line).short_form());
        let prices = [random.u32(2..=3), random.u32(4..=6), random.u32(7..=9)];
        let types = [
            ("small", 3, prices[0]),
            ("medium", 7, prices[1]),
            ("large", 13, prices[2]),
        ];
        let for_sale = types.map(|(name, cpus, price)| host_type(name, cpus, price));
        let purchase =
            plan(&agents, json!({"jobs": jobs, "size_with": for_sale}))["purchase"].clone();
        let price = purchase["price"].as_u64().unwrap() as u32;

        let works = |counts: [u32; 3]| {
            let pool = |(&(name, cpus, _), count)| json!({"name": name, "cpus": cpus, "ram": "1TB", "disk": "1TB", "count": count});
            let add: Value = types
                .iter()
                .zip(counts)
                .filter(|&(_, count)| count > 0)
                .map(pool)
                .collect();
            plan(&agents, json!({"jobs": jobs, "add": add}))["ok"] == true
        };
        let bought = types.map(|(name, ..)| purchase["hosts"][name].as_u64().unwrap_or(0) as u32);
        assert!(works(bought), "seed {seed}: {purchase}");
        assert_eq!(
            bought
                .iter()
                .zip(prices)
                .map(|(count, price)| count * price)
                .sum::<u32>(),
            price
        );
        for (medium, large) in (0..=price / prices[1])
            .flat_map(|medium| (0..=price / prices[2]).map(move |large| (medium, large)))
        {
            if let Some(left) = price.checked_sub(medium * prices[1] + large * prices[2] + 1) {
                assert!(
                    !works([left / prices[0], medium, large]),
                    "seed {seed}: {purchase}, {medium} and {large}"
                );
            }
        }
        mixed += usize::from(bought.iter().filter(|&&count| count > 0).count() > 1);
    }
    assert!(mixed > 3, "{mixed}");
}

#[test]
fn the_hosts_to_retire_can_go_and_no_other_can_join_them() {
    let mut partial = 0;
    for (seed, (_, agents, _)) in random::cases(60).enumerate() {
        let survive = (seed % 3 == 0
            && agents.iter().any(|agent| !agent.values("rack").is_empty()))
        .then_some("rack");
        let answer = plan(&agents, json!({"retire": "all", "survive": survive}));
        let Some(retired) = answer["hosts_to_retire"]
            .as_array()
            .filter(|_| answer["ok"] == true)
        else {
            continue;
        };
        let can_go = |hosts: &[Value]| {
            plan(
                &agents,
                json!({"drain": {"hostname": hosts}, "survive": survive}),
            )["ok"]
                == true
        };
        assert!(
            retired.is_empty() || can_go(retired),
            "seed {seed}: {answer}"
        );
        // An agent with no offer and no task is not known to be there.
        let known = agents
            .iter()
            .filter(|agent| agent.free != [0; 5] || !agent.tasks.is_empty());
        for other in known
            .map(|agent| json!(agent.name))
            .filter(|name| !retired.contains(name))
        {
            assert!(
                !can_go(&[retired.clone(), vec![other.clone()]].concat()),
                "seed {seed}: {other} too: {answer}"
            );
        }
        partial += usize::from(!retired.is_empty() && retired.len() < agents.len());
    }
    assert!(partial > 10, "{partial}");
}

#[test]
fn small_hosts_are_retired_before_a_large_one_and_room_is_left_for_growth() {
    let mut agents: Vec<_> = (0..4)
        .map(|number| {
            agent(&format!("small{number} cpus=1 kind=old")).running(1, "ads/prod/web cpus=1")
        })
        .collect();
    agents.insert(0, agent("large cpus=4 kind=old"));
    let retired = |plan_file: Value| {
        plan(&agents, plan_file)["hosts_to_retire"]
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!(retired(json!({"retire": {"kind": "old"}})), 4);
    assert_eq!(
        retired(json!({"retire": {"kind": "old"}, "grow": {"by": "50%"}})),
        3
    );
    assert_eq!(
        retired(json!({"retire": {"kind": "old"}, "grow": {"by": 50}})),
        0
    );
}

#[test]
fn the_remedy_of_more_hosts_is_the_cheapest_order() {
    let service = Service::saved(&files(&[agent("a").running(1, "www/prod/web cpus=1")]));
    let file = json!({"grow": {"by": 20}, "size_with": [host_type("small", 4, 3), host_type("large", 16, 10)]});
    let answer = service.post("/v1/plan?remedies=true", file).json();
    assert_has(
        &answer["purchase"],
        json!({"hosts": {"small": 1, "large": 1}, "price": 13}),
    );
    let retry = &answer["remedies"].as_array().unwrap().last().unwrap()["retry"];
    assert_eq!(sum(&retry["add"], "count"), 2);
    assert_eq!(service.post("/v1/plan", retry).json()["ok"], true);
}
