//! The routes that show the cluster, the page, and the spec.

use crate::support::*;

fn service() -> Service {
    let agents = [
        agent("c cpus=10 mem=100 zone=east"),
        agent("a cpus=6.935 mem=100 zone=east"),
        agent("b cpus=10 mem=50 zone=west"),
        agent("d cpus=2 mem=1 dedicated=db/main dedicated=db/logs"),
        agent("e cpus=99 SCHEDULED"),
        agent("f cpus=99 DRAINING"),
    ];
    let mut files = files(&agents);
    let revocable = r#""resources":[{"name":"cpus","scalar":{"value":1},"revocable":{}},{"name":"tags","set":{"item":["x","y"]}},{"name":"cpus","scalar":{"value":0.5}},"#;
    files.insert(
        "offers.json".into(),
        files["offers.json"].replacen(r#""resources":["#, revocable, 1),
    );
    files.insert(
        "pendingtasks.json".into(),
        json!([{"name": "a/b/c", "taskIds": ["1", "2"], "reason": "[Insufficient: CPU]"}])
            .to_string(),
    );
    Service::saved(&files)
}

#[test]
fn the_report_counts_offers_by_group_resource_and_rising_amount() {
    let service = service();
    let reply = service.get("/v1/available-offer-report");
    assert_mentions(
        &reply.text,
        &[
            r#""cpus":{"6.935":1,"10":1,"10.5":1}"#,
            r#""mem":{"50":1,"100":2}"#,
        ],
    );
    let groups = json!({"non-dedicated": {"cpus_revocable": {"1": 1}, "tags": {"2": 1}}, "db/main": {"cpus": {"2": 1}}});
    assert_has(
        &reply.json(),
        json!({"groups": groups, "totals": {"non-dedicated": {"offers": 3, "cpus": 27.435, "mem": 250}}}),
    );

    let by_zone = service
        .get("/v1/available-offer-report?group_by=zone")
        .json();
    assert_has(
        &by_zone["totals"],
        json!({"east": {"offers": 2}, "west": {"offers": 1}, "(none)": {"offers": 1}}),
    );
    assert_mentions(
        &warning(
            &service
                .get("/v1/available-offer-report?group_by=zome")
                .json(),
            "unknown_attribute",
        )
        .unwrap(),
        &["`zone`"],
    );
    assert_mentions(
        &service.get("/v1/available-offer-report?format=csv").text,
        &[
            "group,resource,amount,offers\n",
            "non-dedicated,mem,100,2\n",
        ],
    );
    let table = service.get("/v1/available-offer-report?format=table").text;
    assert!(
        table.lines().any(|line| line.split_whitespace().eq([
            "non-dedicated",
            "cpus",
            "3",
            "27.435",
            "6.935",
            "10",
            "10.5"
        ])),
        "{table}"
    );
}

#[test]
fn offers_are_filtered_and_paged_in_order_of_hostname() {
    let service = service();
    let hosts = |query: &str| {
        let page = service.get(&format!("/v1/offers?{query}")).json();
        let names: String = page["offers"]
            .as_array()
            .unwrap()
            .iter()
            .map(|offer| offer["hostname"].as_str().unwrap())
            .collect();
        (names, page["next_offset"].as_u64())
    };
    assert_eq!(hosts("limit=4"), ("abcd".into(), Some(4)));
    assert_eq!(hosts("limit=4&offset=4"), ("ef".into(), None));
    assert_eq!(hosts("attribute=zone:east&min_cpus=7").0, "c");
    assert_eq!(
        [
            hosts("group=db/main").0,
            hosts("hostname=b").0,
            hosts("min_ram=1GB").0
        ],
        ["d", "b", "ef"]
    );
}

#[test]
fn maintenance_pending_and_clusters_show_what_is_cached() {
    let service = service();
    assert_has(
        &service.get("/v1/maintenance").json(),
        json!({"scheduled": ["e"], "draining": ["f"], "drained": []}),
    );
    assert_has(
        &service.get("/v1/pending").json(),
        json!({"tasks": 2, "jobs": [{"job": "a/b/c", "reason": "[Insufficient: CPU]"}]}),
    );
    assert_has(
        &service.status(),
        json!({"name": "main", "up": true, "fresh": true, "agents": 6}),
    );
    assert_mentions(
        &warning(&service.get("/v1/fit-tasks?cpu=1").json(), "pending_tasks").unwrap(),
        &["2 pending tasks"],
    );
}

#[test]
fn every_route_takes_cluster_and_max_age_and_nothing_unknown() {
    let service = service();
    for route in [
        "fit-tasks?cpu=1&",
        "available-offer-report?",
        "offers?",
        "maintenance?",
        "pending?",
        "clusters?",
        "resilience?by=zone&",
        "watches?",
    ] {
        let get = |query: &str| service.get(&format!("/v1/{route}{query}"));
        let answer = get("cluster=main&max_age=30s").json();
        assert!(
            answer["warnings"].is_array()
                && answer["snapshot"]["sources"]["state"]["age_seconds"].is_number(),
            "{answer}"
        );
        assert_problem(&get("cluster=other"), 404, &["other", "main"]);
        assert_problem(&get("max_age=soon"), 400, &["max_age"]);
        assert_problem(&get("clutser=main"), 400, &["`clutser`", "`cluster`"]);
    }
    assert_problem(
        &service.get("/v1/fit-tasks?cpu=1&preemption=maybe"),
        400,
        &["preemption"],
    );
    assert_problem(&service.get("/v1/fit-tasks?cpu=1&cpu=2"), 400, &["cpu"]);
    assert_problem(
        &service.get("/v1/fit-tasks?cpu=1&add=1&instances=1"),
        422,
        &["`add`", "`instances`"],
    );
    assert_problem(
        &service.get("/v1/fit-tasks?cpu=1&tier=&instances="),
        400,
        &["`instances` is empty"],
    );
    assert!(
        warning(
            &service.get("/v1/offers?attribute=zome:east").json(),
            "unknown_attribute"
        )
        .is_some()
    );
    assert_problem(&service.get("/v1/plan"), 405, &["GET"]);
    assert_problem(&service.get("/v2"), 404, &["/docs"]);
}

#[test]
fn a_short_job_can_be_given_as_parameters() {
    let answer = service()
        .get("/v1/fit-tasks?cpus=750m&constraint=zone:!west&constraint=host:limit:2&executor=AuroraExecutor&ram=0")
        .json();
    assert_has(
        &answer,
        json!({"needs": {"cpus": 1, "ram_mb": 128}, "fits": 0}),
    );
    let service = Service::saved(&files(
        &["a cpus=9 zone=east", "b cpus=9 zone=west"].map(agent),
    ));
    assert_eq!(
        service
            .get("/v1/fit-tasks?cpu=2&memory=4GB&constraint=zone:!west&constraint=host:limit:2")
            .json()["fits"],
        2
    );
}

#[test]
fn names_stay_text_in_the_page_the_csv_the_terminal_and_metric_labels() {
    let service = Service::saved(&files(&[agent(
        "a cpus=4 dedicated==cmd|<script>\"\\\x1b[2J\n",
    )]));
    let form = "job=cpu:+1%0A%3C/textarea%3E%3Cscript%3E:+1";
    for page in [service.get("/").text, service.post("/", form).text] {
        assert!(
            !page.contains("<script>") && page.contains("&#60;script&#62;"),
            "{page}"
        );
    }
    assert_mentions(
        &service.get("/v1/available-offer-report?format=csv").text,
        &["\n\"'=cmd|"],
    );
    assert_mentions(
        &service.get("/metrics").text,
        &["group=\"=cmd|<script>\\\"\\\\\x1b[2J\\n\"}"],
    );
    for command in [
        &["report"][..],
        &["resilience", "--by", "dedicated"],
        &["fit", "--cpu", "1", "--tier", "\x1b[2J"],
    ] {
        let (_, output, error) = run(
            headroom().args(command).args(["--server", &service.url]),
            "",
        );
        assert!(
            !(output.clone() + &error).contains('\x1b') && (output + &error).contains("\\u{1b}"),
            "{command:?}"
        );
    }
}

#[test]
fn the_committed_spec_is_the_one_that_the_handlers_generate() {
    let service = service();
    assert_golden(
        "openapi/openapi.json",
        &format!("{:#}\n", service.get("/openapi.json").json()),
    );
    assert_mentions(&service.get("/docs").text, &["swagger-ui"]);
    assert_mentions(
        &service.get("/docs/swagger-initializer.js").text,
        &["\"validatorUrl\": \"none\""],
    );
}
