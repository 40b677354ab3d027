//! What a real kube-scheduler and controller manager did.

use super::objects::*;
use crate::support::*;

fn recorded(name: &str) -> Vec<Value> {
    let path = repository()
        .join("../shared/recorded/kubernetes")
        .join(name);
    let text = std::fs::read_to_string(path).unwrap();
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
#[ignore = "needs ../shared"]
fn every_recorded_count_lies_within_the_bounds() {
    let (mut cases, mut exact) = (0, 0);
    let mut wrong = Vec::new();
    for line in recorded("fits.jsonl") {
        let cluster = cluster_of(line["objects"]["items"].as_array().unwrap());
        for case in line["cases"].as_array().unwrap() {
            let answer = gate_with_preemption(&cluster, &case["manifest"]);
            let name = format!("{}/{}", line["name"], case["name"]);
            if case["kind"] == "unknowable" || answer["ok"].is_null() {
                if case["kind"] != "unknowable" || answer["cause"] != "unsupported" {
                    wrong.push(format!("{name}: {answer}"));
                }
                continue;
            }
            let replicas = number(&case["manifest"]["spec"]["replicas"]);
            let most = answer["quota"]["allows"]
                .as_u64()
                .unwrap_or(replicas)
                .min(replicas);
            let least = number(&answer["fits_with_preemption"]);
            let bounds = least.min(most)..=number(&answer["fits_at_most"]).max(least).min(most);
            for placed in case["placed"].as_array().unwrap().iter().map(number) {
                if !bounds.contains(&placed) || (answer["ok"] == true && placed < replicas) {
                    wrong.push(format!("{name}: {placed} placed, not {bounds:?}: {answer}"));
                }
            }
            cases += 1;
            exact += u32::from(answer["fits"] == answer["fits_at_most"]);
        }
    }
    println!("The bounds are equal in {exact} of {cases} cases.");
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(exact * 10 >= cases * 9);
}

#[test]
#[ignore = "needs ../shared"]
fn a_recorded_rollout_gets_a_yes_just_if_it_always_completed() {
    let mut wrong = Vec::new();
    for case in recorded("rollouts.jsonl") {
        let cluster = cluster_of(case["objects"]["items"].as_array().unwrap());
        for answer in [
            gate(&cluster, &case["manifest"]),
            what_if(&cluster, &case["manifest"]),
        ] {
            println!(
                "{}: {} {}",
                case["name"], answer["cause"], answer["summary"]
            );
            // Its twin shows the order in which it fails.
            let completes = case["completed"] == true && case["kind"] != "chance";
            if answer["ok"] != completes {
                wrong.push(format!("{}: {answer}", case["name"]));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
#[ignore = "needs ../shared"]
fn a_recorded_drain_has_the_verdict_and_the_first_pass_of_the_eviction_api() {
    for case in recorded("drains.jsonl") {
        let cluster = cluster_of(case["objects"]["items"].as_array().unwrap());
        let answer = what_if(&cluster, &json!({"drain": case["nodes"]}));
        let cause = match (number(&case["stranded"]), case["completed"] == true) {
            (1.., _) => json!("capacity"),
            (0, false) => json!("sla"),
            (0, true) => Value::Null,
        };
        let story = format!("{}: {answer}", case["name"]);
        assert_eq!(
            (&answer["ok"], &answer["cause"]),
            (&json!(cause.is_null()), &cause),
            "{story}"
        );
        // Only Pending pods were counted, and a StatefulSet or a budget lets there be just one.
        assert!(
            number(&answer["displaced"]["stranded"]) >= number(&case["stranded"]),
            "{story}"
        );

        let breaches = answer["sla"].as_array().unwrap();
        for breach in breaches {
            assert_eq!(
                breach["may_stop"],
                case["first_pass"][breach["job"].as_str().unwrap()],
                "{story}"
            );
        }
        let is_evicted = |object: &&Value| {
            let owner = &object["metadata"]["ownerReferences"][0]["kind"];
            case["nodes"]
                .as_array()
                .unwrap()
                .contains(&object["spec"]["nodeName"])
                && owner != "DaemonSet"
                && owner != "Node"
        };
        let pods = case["objects"]["items"]
            .as_array()
            .unwrap()
            .iter()
            .filter(is_evicted)
            .count() as u64;
        let refused = sum(&answer["sla"], "stops") - sum(&answer["sla"], "may_stop");
        assert_eq!(
            pods - refused,
            case["first_pass"]
                .as_object()
                .unwrap()
                .values()
                .map(number)
                .sum::<u64>(),
            "{story}"
        );
    }
}
