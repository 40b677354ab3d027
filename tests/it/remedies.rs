//! What turns a no into a yes, and room to spare.

use crate::support::holding::*;
use crate::support::random::*;
use crate::support::*;

/// Each remedy's message, by kind. Each `retry` is asked, and must get a yes.
#[track_caller]
fn checked_remedies(service: &Service, route: &str, query: &str, file: &Value) -> Value {
    let answer = service
        .post(&format!("/v1/{route}?remedies=true&{query}"), file)
        .json();
    assert_eq!(
        answer["ok"] == false,
        answer["remedies"].is_array(),
        "{answer}"
    );
    let mut messages = json!({});
    for remedy in answer["remedies"].as_array().into_iter().flatten() {
        if !remedy["retry"].is_null() {
            let retried = service
                .post(&format!("/v1/plan?{query}"), &remedy["retry"])
                .json();
            assert_eq!(retried["ok"], true, "{file}\n{remedy}\n{retried}");
        }
        messages[remedy["kind"].as_str().unwrap()] = remedy["message"].clone();
    }
    messages
}

fn remedies(agents: &[Agent], line: &str) -> Value {
    checked_remedies(
        &Service::saved(&files(agents)),
        "fit-tasks",
        "",
        &job(line).short_form(),
    )
}

#[test]
fn every_retry_gives_a_yes() {
    let mut kinds = std::collections::BTreeSet::new();
    let mut remedied = 0;
    for (seed, (mut random, agents, job)) in cases(40).enumerate() {
        let service = Service::saved(&files(&agents));
        service.hold(&deploy("held", 1));
        let job = job.short_form();
        let other = Job {
            instances: Some(2),
            ..random_job(&mut random, "www/prod/api")
        }
        .short_form();
        let found = match seed % 5 {
            0 => checked_remedies(&service, "plan", "", &json!({"jobs": [job, other]})),
            1 => checked_remedies(
                &service,
                "plan",
                "claims=false",
                &json!({"jobs": [other], "drain": [{"hostname": "h1"}]}),
            ),
            2 => checked_remedies(&service, "fit-tasks", "spare=1", &job),
            _ => checked_remedies(&service, "fit-tasks", "", &job),
        };
        kinds.extend(found.as_object().unwrap().keys().cloned());
        remedied += usize::from(found != json!({}));
    }
    assert!(
        remedied > 15 && kinds.len() >= 6,
        "{remedied} noes had remedies, of the kinds {kinds:?}"
    );
}

#[test]
fn each_remedy_is_the_smallest_of_its_kind_and_the_least_comes_first() {
    let agents = ["a cpus=4 rack=1", "b cpus=4 rack=1", "c cpus=4 rack=2"].map(agent);
    assert_has(
        &remedies(&agents, "instances=7 cpus=2"),
        json!({"fewer_instances": "Ask for 6 instances.", "smaller_instance": "Give each instance 1.33 cpus."}),
    );
    assert_has(
        &remedies(&agents, "instances=7 cpus=1 rack=limit:2"),
        json!({"relax_constraint": "Raise the limit on `rack` to 4."}),
    );
    assert_has(
        &remedies(&agents, "instances=5 cpus=1 rack=2"),
        json!({"relax_constraint": "Drop the constraint on `rack`."}),
    );

    let service = Service::saved(&files(&agents));
    let answer = service.ask("remedies=true&add=20", &job("cpus=2").short_form());
    let expected = json!([
        {"kind": "fewer_instances", "retry": {"jobs": [{"as_asked": {"add": 6}}]}},
        {"kind": "smaller_instance"},
        {"kind": "add_hosts", "retry": {"add": [{"count": 7, "cpus": 4}]}},
    ]);
    assert_has(&answer["remedies"], expected);
    let (_, output, _) = run(
        headroom().args(["fit", "--cpu", "9", "--server", &service.url]),
        "",
    );
    assert_mentions(&output, &["remedy: Give each instance 3.75 cpus."]);
}

#[test]
fn an_update_that_stalls_is_given_the_queue_that_gets_through() {
    let full = [agent("a").running(4, "www/prod/web cpus=1")];
    assert_has(
        &remedies(&full, "www/prod/web instances=2 cpus=2"),
        json!({"update_strategy": "Update with a queue of 2."}),
    );
}

#[test]
fn what_is_outside_a_plan_has_no_retry() {
    let busy = [agent("a cpus=1").running(4, "batch/prod/low cpus=4 tier=preemptible")];
    assert!(remedies(&busy, "instances=1 cpus=4 tier=preferred")["preemption"].is_string());
    assert_has(
        &remedies(&[agent("a cpus=64")], "instances=6 cpus=2 tier=preferred"),
        json!({"quota": "Raise the quota of role www by 2 cpus.", "fewer_instances": "Ask for 5 instances."}),
    );
    assert!(
        remedies(
            &["a cpus=1", "b cpus=4 DRAINED"].map(agent),
            "instances=5 cpus=1"
        )["wait_for_drain"]
            .is_string()
    );
    let draining = [
        agent("a cpus=2"),
        agent("b DRAINING").running(1, "db/prod/store cpus=1"),
    ];
    assert!(remedies(&draining, "instances=2 cpus=1")["wait_for_claims"].is_string());

    let service = Service::saved(&room_for_ten());
    let [small, large] =
        [("small", 1), ("large", 6)].map(|(name, size)| service.hold(&deploy(name, size)).unwrap());
    let found = checked_remedies(&service, "fit-tasks", "", &deploy("web", 8));
    let message = found["wait_for_hold"].as_str().unwrap();
    assert!(
        message.contains(&large) && !message.contains(&small),
        "{message}"
    );
}

#[test]
fn spare_is_room_that_is_left_once_the_deploy_is_done() {
    let agents = [
        agent("a cpus=2").running(2, "www/prod/web cpus=4"),
        agent("b DRAINING").running(1, "db/prod/store cpus=1"),
    ];
    let service = Service::saved(&files(&agents));
    for (claims, most) in [("false", 8), ("true", 7)] {
        for (spare, ok) in [(most, true), (most + 1, false)] {
            let query = format!("claims={claims}&spare={spare}");
            assert_has(
                &service.ask(&query, &deploy("web", 2)),
                json!({"ok": ok, "shortfall": u8::from(!ok), "instances": 2}),
            );
            let plan = service
                .post(
                    &format!("/v1/plan?{query}"),
                    json!({"jobs": [deploy("web", 2)]}),
                )
                .json();
            assert_has(
                &plan,
                json!({"ok": ok, "cause": (!ok).then_some("capacity"), "jobs": [{"placed": 2}]}),
            );
        }
    }
    assert_mentions(
        service.ask("spare=9", &deploy("web", 2))["summary"]
            .as_str()
            .unwrap(),
        &["only 8 of the 9 spare"],
    );
}
