//! Watches and `/metrics`.

use crate::support::*;

const WATCHES: &str = r#"
metric_attributes = ["zone"]
[watches.web]
job = "web.yaml"
fits = { poor = 2, perfect = 12 }
cpu_utilization = { poor = 0.9, perfect = 0.5 }
memory_utilization = { poor = 0.9, perfect = 0.5 }
pending_tasks = { poor = 10, perfect = 0 }
[watches.huge]
job = { cpu = 999 }
fits = { poor = 1, perfect = 2 }
"#;

fn agents() -> Vec<Agent> {
    vec![
        agent("a cpus=6 mem=4096 zone=east")
            .running(2, "www/prod/web cpus=0.75 mem=896 tier=preferred executor"),
        agent("b cpus=8 mem=100 gpus=2 zone=west"),
        agent("c dedicated=db/main zone=west").running(1, "db/prod/store cpus=8 mem=8192"),
        agent("d cpus=16 mem=1024 dedicated=db/logs DRAINED"),
    ]
}

pub fn watched() -> Service {
    let files = files(&agents());
    let files: Vec<_> = files
        .iter()
        .map(|(name, content)| (name.as_str(), content.as_str()))
        .chain([("web.yaml", "cpu: 0.75")])
        .collect();
    Service::configured(&format!("[clusters.main]\nfrom = \".\"{WATCHES}"), &files)
}

#[test]
fn a_watch_takes_its_worst_level_and_its_lowest_score() {
    let indicators = json!([
        {"name": "fits", "value": 6, "level": "good", "score": 40},
        {"name": "pending_tasks", "value": 0, "level": "good", "score": 100},
        {"name": "cpu_utilization", "value": 0.125, "level": "perfect", "score": 100},
        {"name": "memory_utilization", "value": 0.328, "level": "perfect", "score": 100},
    ]);
    let watches = json!([
        {"name": "huge", "level": "poor", "score": 0, "fits": 0},
        {"name": "web", "level": "good", "score": 40, "indicators": indicators},
    ]);
    assert_has(
        &watched().get("/v1/watches").json(),
        json!({"level": "poor", "score": 0, "watches": watches}),
    );
}

#[test]
fn one_unknown_makes_the_whole_unknown() {
    let (simulator, url) = serving(&files(&agents()));
    let service =
        Service::polling(&[&url], &WATCHES.replace("\"web.yaml\"", "{ cpu = 0.75 }")).ready();
    simulator.misbehave("/pendingtasks", failing());
    eventually("the failure shows", || {
        service.get("/v1/watches").json()["level"] == "unknown"
    });
    let watches = json!([{"level": "poor"}, {"level": "unknown", "score": null, "fits": 6}]);
    assert_has(
        &service.get("/v1/watches").json(),
        json!({"score": null, "watches": watches}),
    );
    assert_eq!(
        service.metric(r#"headroom_pending_tasks{cluster="main"}"#),
        None
    );
}

#[test]
fn the_series_are_pinned_by_a_golden_file() {
    let service = watched();
    service.get("/v1/offers");
    let metrics = service.get("/metrics").text;
    let changes = |line: &str| {
        !line.starts_with('#') && (line.contains("_seconds") || line.starts_with("process_"))
    };
    let lines = metrics
        .lines()
        .filter(|line| !line.contains(" process_") && !line.starts_with("process_"));
    let steady = lines.map(|line| {
        if changes(line) {
            format!("{} …\n", line.rsplit_once(' ').unwrap().0)
        } else {
            format!("{line}\n")
        }
    });
    assert_golden("tests/golden/metrics.txt", &steady.collect::<String>());

    let series: Vec<_> = metrics
        .lines()
        .filter(|line| !line.starts_with('#'))
        .map(|line| line.rsplit_once(' ').unwrap().0)
        .collect();
    assert_eq!(
        series.len(),
        series
            .iter()
            .collect::<std::collections::HashSet<_>>()
            .len(),
        "a series is there twice"
    );
    assert_eq!(
        service.metric(r#"headroom_watch_fits{cluster="main",watch="huge"}"#),
        Some(0.0)
    );
    for group in ["db/main", "db/logs"] {
        assert_eq!(
            service.metric(&format!(
                r#"headroom_allocatable_cpu_cores{{cluster="main",group="{group}"}}"#
            )),
            Some(0.0)
        );
    }
}

#[test]
fn a_label_value_that_is_gone_disappears_at_the_next_scrape() {
    let (simulator, url) = serving(&files(&agents()));
    let service = Service::polling(
        &[&url],
        "metric_attributes = [\"zone\"]\noffer_grace = \"0s\"",
    )
    .ready();
    assert_mentions(
        &service.get("/metrics").text,
        &["db/logs", "db/main", "west"],
    );
    serve_files(&simulator, &files(&agents()[..1]));
    eventually("they are gone", || {
        let metrics = service.get("/metrics").text;
        metrics.contains("east") && !metrics.contains("db/") && !metrics.contains("west")
    });
}

#[test]
fn a_watch_shows_what_is_doubtful_about_its_job() {
    let watch = |name, job| {
        format!(
            "[watches.{name}]\njob = {{ cpu = 1, {job} }}\nfits = {{ poor = 0, perfect = 1 }}\n"
        )
    };
    let watches = watch("a", "constraints = { zon = \"!east\" }") + &watch("b", "tier = \"gold\"");
    let service = Service::polling(&[&serving(&files(&agents())).1], &watches).ready();
    let expected = json!([
        {"level": "perfect", "warnings": [{"code": "unknown_attribute"}]},
        {"level": "unknown", "warnings": [{"code": "aurora_would_reject"}]},
    ]);
    assert_has(&service.get("/v1/watches").json()["watches"], expected);
}
