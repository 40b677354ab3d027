//! The updates that Aurora 0.27 really ran, each asked about on what Aurora served just before.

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
        ("cronjobs.json", api["getJobs"].to_string()),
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
