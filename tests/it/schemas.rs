//! The schemas against the readers, and the spec. `tests/client.py` validates the examples with them.

use crate::support::*;

fn schema(file: &str) -> Value {
    serde_json::from_str(&run(headroom().args(["schema", file]), "").1).unwrap()
}

fn keys(schema: &Value) -> Vec<String> {
    let keys: Vec<_> = schema["properties"]
        .as_object()
        .unwrap()
        .keys()
        .cloned()
        .collect();
    assert!(!keys.is_empty());
    keys
}

/// No reader takes a list of lists. So it says that the value is wrong, or that it does not know the key.
fn assert_are_read(keys: Vec<String>, complaint: impl Fn(&str) -> String) {
    let is_unknown = |text: &str| {
        text.contains("unknown") || text.contains("did you mean") || text.contains("known key")
    };
    assert!(is_unknown(&complaint("zzyzx")), "{}", complaint("zzyzx"));
    for key in keys {
        assert!(!is_unknown(&complaint(&key)), "{key}: {}", complaint(&key));
    }
}

#[test]
fn every_key_of_a_job_and_a_plan_is_one_that_is_read() {
    let service = Service::saved(&files(&[agent("a cpus=8")]));
    let post = |route: &str, file: Value| service.post(&format!("/v1/{route}"), file).text;
    let plan = schema("plan");
    let definitions = &plan["$defs"];
    let of_job = keys(&definitions["ShortJob"])
        .into_iter()
        .filter(|key| key != "namespace");
    assert_are_read(of_job.collect(), |key| {
        post("fit-tasks?gpus=1", json!({key: [[1]]}))
    });
    assert_are_read(keys(&plan), |key| post("plan", json!({key: [[1]]})));
    assert_are_read(keys(&schema("waves")), |key| {
        post("drain-waves", json!({key: [[1]]}))
    });
    assert_are_read(keys(&definitions["Pool"]), |key| {
        post("plan", json!({"size_with": {"disk_mb": 1, key: [[1]]}}))
    });
    assert_are_read(keys(&definitions["Growth"]), |key| {
        post("plan", json!({"grow": {key: [[1]]}}))
    });
    assert_are_read(keys(&definitions["Sla"]), |key| {
        post("plan", json!({"sla": {key: [[1]]}}))
    });
}

#[test]
fn the_schema_of_the_settings_has_the_keys_that_are_read_and_documented() {
    let settings = schema("config");
    let cluster = &settings["$defs"]["ClusterSettings"];
    let reference = std::fs::read_to_string(repository().join("docs/configuration.md")).unwrap();
    let mut tables = vec![
        (String::new(), &settings),
        ("clusters.main.".into(), cluster),
        ("watches.web.".into(), &settings["$defs"]["WatchSettings"]),
    ];
    tables.extend(
        ["auth", "tls", "limits", "holds"]
            .map(|name| (format!("{name}."), &settings["properties"][name])),
    );
    tables.extend(["auth", "tls"].map(|name| {
        (
            format!("clusters.main.{name}."),
            &cluster["properties"][name],
        )
    }));
    let mut all = vec!["NAME".to_owned()];
    for (prefix, table) in tables {
        all.extend(keys(table));
        // This one is read only beside `config_map`.
        let by_themselves = keys(table)
            .into_iter()
            .filter(|key| format!("{prefix}{key}") != "holds.cluster");
        assert_are_read(by_themselves.collect(), |key| {
            let text = format!("{prefix}{key} = [[1]]");
            let folder = folder(&Files::from([("headroom.toml".into(), text)]));
            run(
                headroom()
                    .args([
                        "serve",
                        "--check",
                        "--from",
                        "nowhere",
                        "--config",
                        "headroom.toml",
                    ])
                    .current_dir(&folder),
                "",
            )
            .2
        });
    }
    let first_cells = reference
        .lines()
        .filter_map(|line| line.strip_prefix("| `")?.split('|').next());
    for key in first_cells
        .flat_map(|cell| cell.split(['`', ',', '.', ' ']))
        .filter(|key| !key.is_empty())
    {
        assert!(
            all.iter().any(|known| known == key),
            "the schema lacks `{key}`"
        );
    }
}

#[test]
fn the_spec_uses_each_of_its_schemas_and_has_each_that_it_uses() {
    let text = std::fs::read_to_string(repository().join("openapi/openapi.json")).unwrap();
    let schemas = serde_json::from_str::<Value>(&text).unwrap()["components"]["schemas"].take();
    let targets = text
        .split("\"$ref\": \"")
        .skip(1)
        .map(|rest| rest.split('"').next().unwrap());
    let used: std::collections::BTreeSet<_> = targets
        .map(|target| target.strip_prefix("#/components/schemas/").unwrap())
        .collect();
    assert!(used.iter().all(|name| schemas[name].is_object()));
    assert_eq!(used.len(), schemas.as_object().unwrap().len());

    let documented = std::fs::read_to_string(repository().join("docs/warnings.md")).unwrap();
    for code in schemas["WarningCode"]["enum"].as_array().unwrap() {
        assert_mentions(&documented, &[&format!("`{}`", code.as_str().unwrap())]);
    }
}
