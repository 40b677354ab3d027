//! The updates and drains that Aurora 0.27 really ran, each asked about on what Aurora served just before.

use crate::support::*;

/// The files of a saved cluster.
fn files_of(case: &Value) -> Files {
    let (pages, api) = (&case["pages"], &case["api"]);
    let flags = case["flags"]
        .as_array()
        .unwrap()
        .iter()
        .map(|flag| flag.as_str().unwrap());
    let command = format!("SchedulerMain {}", flags.collect::<Vec<_>>().join(" "));

    let used = api["getQuota"].as_object().unwrap().iter().map(|(role, reply)| {
        let used = &reply["result"]["getQuotaResult"]["prodSharedConsumption"]["resources"];
        let amount = |name: &str| used.as_array().unwrap().iter().find_map(|entry| entry.get(name));
        (role, json!({"cpu_cores": amount("numCpus"), "ram_mb": amount("ramMb"), "disk_mb": amount("diskMb")}))
    });
    let mut files: Files = [
        ("instances.json", api["getTasksWithoutConfigs"].to_string()),
        ("updates.json", api["getJobUpdateDetails"].to_string()),
        ("quota-use.json", used.collect::<Value>().to_string()),
        (
            "vars.json",
            json!({"jvm_prop_sun.java.command": command}).to_string(),
        ),
        (
            "agents.html",
            format!(
                "<th>Maintenance mode<tbody>\n{}</tbody>",
                pages["agents_rows"].as_str().unwrap()
            ),
        ),
    ]
    .map(|(name, content)| (name.to_owned(), content))
    .into();
    files.extend(
        api.get("getJobs")
            .map(|jobs| ("cronjobs.json".into(), jobs.to_string())),
    );
    for page in [
        "offers",
        "maintenance",
        "state",
        "tiers",
        "pendingtasks",
        "quotas",
    ] {
        files.insert(format!("{page}.json"), pages[page].to_string());
    }
    files
}

fn always_completes(runs: &Value) -> bool {
    runs["completed"] == runs["runs"]
}

#[test]
#[ignore = "needs ../shared"]
fn no_recorded_update_gets_a_false_yes_and_nearly_all_that_complete_get_a_yes() {
    let lines = std::fs::read_to_string(shared("recorded/aurora").join("updates.jsonl")).unwrap();
    let mut completing = 0;
    let mut missed = Vec::new();
    for line in lines.lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let name = case["name"].as_str().unwrap();
        let files = files_of(&case);
        let answer = try_fit(&files, &case["job"]).unwrap();

        let plan = json!({"jobs": [case["job"]]}).to_string();
        let plan = json!(
            headroom::harness::Cluster::new(&files)
                .unwrap()
                .plan(plan.as_bytes(), false)
                .unwrap()
        );
        assert_eq!(plan["ok"], answer["ok"], "{name}: {plan}\n{answer}");

        if let Some(error) = case["refused"].as_str() {
            let cause = if error.contains("quota") {
                "quota"
            } else {
                "rejected"
            };
            let failures = answer["failures"].as_array().unwrap();
            assert!(
                failures.iter().any(|failure| failure["cause"] == cause),
                "{name}: {answer}"
            );
        }
        if !(always_completes(&case) && always_completes(&case["if_rivals_go_first"])) {
            assert_eq!(answer["ok"], false, "{name}: {answer}");
            continue;
        }
        completing += 1;
        if answer["ok"] != true {
            missed.push(format!("{name}: {}", answer["summary"]));
        }
    }
    println!("{} of {completing} get no yes: {missed:#?}", missed.len());
    assert!(
        completing > 50 && missed.len() * 20 <= completing,
        "{missed:#?}"
    );
}

/// Moves every timestamp on, so that `then` is now.
fn bring_up_to_date(value: &mut Value, then: u64) {
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
    match value {
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| bring_up_to_date(item, then)),
        Value::Object(fields) => {
            if let Some(timestamp) = fields.get_mut("timestamp") {
                *timestamp = json!(timestamp.as_u64().unwrap() + now - then);
            }
            fields
                .values_mut()
                .for_each(|field| bring_up_to_date(field, then));
        }
        _ => {}
    }
}

#[test]
#[ignore = "needs ../shared"]
fn each_recorded_drain_stops_what_we_say_it_may_and_none_that_strands_gets_a_yes() {
    let lines = std::fs::read_to_string(shared("recorded/aurora").join("drains.jsonl")).unwrap();
    let (mut limited, mut stranding) = (0, 0);
    for line in lines.lines() {
        let mut case: Value = serde_json::from_str(line).unwrap();
        let then = case["now_ms"].as_u64().unwrap();
        bring_up_to_date(&mut case["api"], then);
        let name = &case["name"];
        let policy = case["default_policy"]
            .as_object()
            .unwrap()
            .values()
            .next()
            .unwrap();
        let sla = json!({"count": policy["count"], "percentage": policy["percentage"], "duration": format!("{}s", policy["durationSecs"])});
        let plan = json!({"drain": {"hostname": case["hosts"]}, "sla": sla}).to_string();
        let cluster = headroom::harness::Cluster::new(&files_of(&case)).unwrap();
        let answer = json!(cluster.plan(plan.as_bytes(), false).unwrap());

        if case["stranded"]["max"] != 0 {
            assert_eq!(answer["ok"], false, "{name}: {answer}");
            stranding += 1;
        }
        // With no time to wait, Aurora checks no SLA.
        if case["timeout_secs"] == 0 {
            continue;
        }
        let breaches = answer["sla"].as_array().unwrap();
        for breach in breaches {
            assert_eq!(
                breach["may_stop"],
                case["first_pass"][breach["job"].as_str().unwrap()],
                "{name}: {answer}"
            );
        }
        let killed: u64 = case["first_pass"]
            .as_object()
            .unwrap()
            .values()
            .map(|kills| kills.as_u64().unwrap())
            .sum();
        let held_back = sum(&answer["sla"], "stops") - sum(&answer["sla"], "may_stop");
        assert_eq!(
            answer["displaced"]["tasks"],
            killed + held_back,
            "{name}: {answer}"
        );
        limited += breaches.len();
    }
    println!("{limited} jobs are held back, and {stranding} drains strand a task");
    assert!(limited > 20 && stranding > 3);
}
