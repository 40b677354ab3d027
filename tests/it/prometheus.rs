//! The metrics, the dashboard and the alerts, against a real Prometheus.

use std::process::{Command, Stdio};

use crate::support::*;

fn promtool(arguments: &[&str], input: &str) {
    let (code, output, error) = run(
        Command::new("promtool")
            .args(arguments)
            .current_dir(repository()),
        input,
    );
    assert_eq!(code, 0, "{output}{error}");
}

#[test]
#[ignore = "needs promtool (Debian's `prometheus`)"]
fn promtool_accepts_the_metrics_the_scrape_config_and_the_rules() {
    for service in [Service::demo(), crate::metrics::watched()] {
        let metrics = service.get("/metrics").text;
        // It would accept nothing at all, too.
        assert_mentions(&metrics, &["headroom_allocatable_cpu_cores{"]);
        promtool(&["check", "metrics"], &metrics);
    }
    promtool(&["check", "config", "config/prometheus/prometheus.yml"], "");
    promtool(&["check", "rules", "config/prometheus/alerts.yml"], "");
    promtool(&["test", "rules", "tests/alerts.yml"], "");
}

#[test]
#[ignore = "needs Prometheus (Debian's `prometheus`)"]
fn every_dashboard_query_returns_data_and_every_alert_evaluates() {
    let service = Service::demo();
    let read = |path: &str| std::fs::read_to_string(repository().join(path)).unwrap();
    let config = read("config/prometheus/prometheus.yml")
        .replace("127.0.0.1:8642", service.url.trim_start_matches("http://"));
    let data = folder(
        &[
            ("prometheus.yml".into(), config.replace("15s", "1s")),
            ("alerts.yml".into(), read("config/prometheus/alerts.yml")),
        ]
        .into(),
    );
    let address = format!("127.0.0.1:{}", free_port());
    let mut command = Command::new("prometheus");
    command.args([
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        &format!("--web.listen-address={address}"),
    ]);
    let _prometheus = Running(
        command
            .current_dir(data.path())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    let get = |path: &str, query: &[(&str, &str)]| {
        let reply = try_send(
            CLIENT.get(
                reqwest::Url::parse_with_params(&format!("http://{address}/api/v1/{path}"), query)
                    .unwrap(),
            ),
        );
        reply
            .ok()
            .and_then(|reply| serde_json::from_str::<Value>(&reply.text).ok())
            .unwrap_or_default()
    };
    let has_data = |query: &str| {
        let answer = get("query", &[("query", query)]);
        assert_ne!(answer["status"], "error", "{query}: {answer}");
        answer["data"]["result"]
            .as_array()
            .is_some_and(|series| !series.is_empty())
    };
    eventually("the demo is scraped", || {
        (
            service.get("/v1/fit-tasks?cpu=1"),
            has_data("headroom_aurora_up == 1"),
        )
            .1
    });

    let dashboard: Value = serde_json::from_str(&read("config/grafana/dashboard.json")).unwrap();
    let panels: Vec<_> = dashboard["panels"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|panel| panel["type"] != "row")
        .collect();
    assert!(panels.len() >= 10);
    for target in panels
        .iter()
        .flat_map(|panel| panel["targets"].as_array().unwrap())
    {
        let query = target["expr"]
            .as_str()
            .unwrap()
            .replace("$cluster", "main")
            .replace("$group", ".*")
            .replace("$__rate_interval", "1m");
        eventually(&query, || has_data(&query));
    }
    for variable in dashboard["templating"]["list"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|variable| variable["type"] == "query")
    {
        let query = variable["query"]
            .as_str()
            .unwrap()
            .replace("$cluster", "main");
        let (series, label) = query
            .strip_prefix("label_values(")
            .unwrap()
            .strip_suffix(')')
            .unwrap()
            .rsplit_once(", ")
            .unwrap();
        assert!(
            has_data(&format!(
                "count by ({label}) ({series}) unless count({series})"
            )),
            "{query}"
        );
    }

    let rules = || {
        get("rules", &[])["data"]["groups"][0]["rules"]
            .as_array()
            .cloned()
            .unwrap()
    };
    eventually("the alerts are evaluated", || {
        rules().iter().all(|rule| rule["health"] != "unknown")
    });
    assert!(
        rules().len() >= 3 && rules().iter().all(|rule| rule["health"] == "ok"),
        "{:?}",
        rules()
    );
}
