//! Job files, as people really type and save them.

use crate::support::*;

fn cluster() -> Files {
    files(
        &[
            "a cpus=8 zone=no rack=1.10",
            "b cpus=8 zone=east rack=007",
            "c cpus=8 zone=west rack=2.0",
        ]
        .map(agent),
    )
}

fn read(file: &str) -> Value {
    try_fit(&cluster(), file).unwrap_or_else(|error| panic!("{file}: {error}"))
}

#[test]
fn every_spelling_of_one_job_gives_one_answer() {
    let thrift = json!({
        "job": {"role": "www", "environment": "prod", "name": "web"}, "tier": null, "owner": null, "metadata": null,
        "resources": [{"numCpus": 0.75, "ramMb": null}, {"numCpus": 0.75}, {"ramMb": 4096}, {"diskMb": 1024}, {"numGpus": 0}, {"namedPort": "http"}],
        "constraints": [
            {"name": "host", "constraint": {"limit": {"limit": 2}, "value": null}},
            {"name": "zone", "constraint": {"value": {"negated": true, "values": ["no"]}}},
        ],
        "executorConfig": {"name": "AuroraExecutor", "data": "{}"},
    });
    let inspect = json!({
        "instances": 5, "constraints": {"host": "limit:2", "zone": "!no"}, "announce": {},
        "task": {"resources": {"cpu": 0.75, "ram": 4_294_967_999_u64, "disk": 1 << 30}, "constraints": [{"order": ["a"]}]},
    });
    let australis = "cpu: 0.75\nram: 4096\ndisk: 1024\nport: 1\nlimitConstraints: [{name: host, limit: 2}]\n\
        valueConstraints: [{name: zone, values: [no], negated: true}]\nthermos: [{name: a, cmd: b}]\ncontainer: {docker: {name: x}}";
    let files = [
        "instances: 5\ncpus: 750m\nmemory: 4Gi\ndisk: 1g\nports: 1\nconstraints:\n  host: limit:2\n  zone: '!no'".into(),
        "\u{feff}# note\r\n---\r\nInstances: '5'\r\nCPU: \" 0.75 \"\r\nRAM: 4 GB\r\nDisk: 1024.0\r\nPorts: [http, http]\r\nTier:\r\n\
            Constraints: {host: 'Limit: 2', zone: [east, west]}\r\n".into(),
        "labels: &size {cpu: 0.75, mem: 4g}\n<<: *size\ninstances: 5\ndisk: 1024MiB\nport: 1\nconstraints: [{host: {limit: 2}}, {zone: 'east,west'}]".into(),
        format!("instances: 5\n{australis}\n---\n"),
        format!("jobConfig:\n  service: true\n  instances: 0\n  {}\nupdateSettings: {{instanceCount: 5}}", australis.replace('\n', "\n  ")),
        json!({"instanceCount": 5, "taskConfig": thrift}).to_string(),
        json!({"instances": 5, "taskConfig": thrift}).to_string(),
        inspect.to_string(),
    ];
    for file in files {
        let needs =
            json!({"cpus": 1, "ram_mb": 4224, "disk_mb": 1024, "ports": 1, "gpus": 0, "ips": 0});
        assert_has(
            &read(&file),
            json!({"needs": needs, "fits": 4, "instances": 5, "cause": "capacity"}),
        );
    }
}

#[test]
fn a_file_that_windows_saved_as_utf16_is_read() {
    let bytes: Vec<u8> = "\u{feff}cpu: 3.75"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let service = Service::saved(&cluster());
    assert_eq!(
        send(
            CLIENT
                .post(format!("{}/v1/fit-tasks", service.url))
                .body(bytes)
        )
        .json()["fits"],
        6
    );
}

#[test]
fn an_unquoted_value_keeps_its_spelling() {
    for constraint in [
        "zone: no",
        "rack: 1.10",
        "rack: 007",
        "rack: 2.0",
        "rack: [1.10]",
    ] {
        assert_eq!(
            read(&format!(
                "# é\ncpu: 7.75\nconstraints:\n  {constraint} # note"
            ))["fits"],
            1,
            "{constraint}"
        );
    }
    assert_eq!(
        read("labels: {a: &r 1.10}\ncpu: 7.75\nconstraints: {rack: *r}")["fits"],
        1
    );
    for rack in ["2.0", "1.10", "[ 1.10 ]"] {
        assert_eq!(
            read(&format!(
                r#"{{"cpu": 775e-2, "constraints": {{"rack": {rack}}}}}"#
            ))["fits"],
            1,
            "{rack}"
        );
    }
}

#[test]
fn an_inspected_job_needs_one_port_for_each_name_that_is_left_after_aliases() {
    let ports = |command: &str, announce: Value| {
        let task = json!({"resources": {"cpu": 1, "ram": 1 << 20, "disk": 1 << 20}, "processes": [{"cmdline": command}]});
        try_fit(&cluster(), json!({"task": task, "announce": announce}))
            .map(|answer| answer["needs"]["ports"].as_u64().unwrap())
    };
    let both = "{{thermos.ports[http]}} {{thermos.ports[admin]}} {{thermos.ports[http]}}";
    assert_eq!(ports("", json!(null)), Ok(0));
    assert_eq!(ports(both, json!(null)), Ok(2));
    assert_eq!(ports("{{thermos.ports[8080]}}", json!(null)), Ok(1));
    assert_eq!(ports(both, json!({"primary_port": "thrift"})), Ok(3));
    assert_eq!(
        ports(
            both,
            json!({"portmap": {"aurora": "{{primary_port}}", "admin": "aurora"}})
        ),
        Ok(1)
    );
    assert_eq!(
        ports(both, json!({"portmap": {"http": "80", "admin": "http"}})),
        Ok(0)
    );
    assert_mentions(
        &ports(both, json!({"portmap": {"http": "admin", "admin": "http"}})).unwrap_err(),
        &["portmap", "alias"],
    );
}

#[test]
fn an_inspected_jobs_update_config_sets_the_strategy() {
    let files = files(&[agent("a").running(4, "www/prod/web cpus=0.75 mem=128 executor")]);
    let completes = |config: Value| {
        let task = json!({"resources": {"cpu": 1.75, "ram": 1 << 20, "disk": 1 << 20}});
        let file = json!({"role": "www", "environment": "prod", "name": "web", "instances": 2, "task": task, "update_config": config});
        try_fit(&files, file).unwrap()["ok"] == true
    };
    assert!(completes(json!({"batch_size": 2})));
    assert!(!completes(
        json!({"batch_size": 2, "wait_for_batch_completion": true})
    ));
    assert!(completes(
        json!({"batch_size": 1, "update_strategy": {"batch_size": 2}})
    ));
    assert!(!completes(
        json!({"update_strategy": {"batch_size": 2, "autopause_after_batch": false}})
    ));
    assert!(completes(
        json!({"update_strategy": {"batch_sizes": [4], "autopause_after_batch": false}})
    ));
}

#[test]
fn what_is_wrong_or_ambiguous_is_refused_by_name() {
    let service = Service::saved(&cluster());
    for (file, status, parts) in [
        ("", 400, &["empty"][..]),
        ("{\"cpu\": 1", 400, &["line 1"]),
        ("cpu: 1\n---\ncpu: 2", 400, &["document"]),
        ("cpu: 1\ncpu: 2", 400, &["cpu"]),
        ("cpu: 1\nconstraints: {zone: !east }", 400, &["quotes"]),
        (
            "cpu: 1\nconstraints: {zone: ! east}",
            400,
            &["line 2", "quotes"],
        ),
        ("cpu: 1\nconstraints: {dedicated: */hpc}", 400, &["quotes"]),
        ("TaskConfig(job=None)", 400, &["--write-json"]),
        ("[1]", 422, &["map"]),
        ("{\"cpu\": 1, \"cpu\": 2}", 422, &["cpu", "keep one"]),
        ("cpu: 1\nram: 1\nMemory: 2", 422, &["`ram`", "`Memory`"]),
        ("cpu: 0,75", 422, &["`cpu`", "decimal point"]),
        ("{cpu: 1, instances: 5,000}", 422, &["`000`", "comma"]),
        (
            "cpu: 1\ndedicated: db/main",
            422,
            &["`dedicated`", "indent"],
        ),
        (
            "cpu: 1\n-dedicated: db/main",
            422,
            &["`-dedicated`", "indent"],
        ),
        ("drain: [{rack: 1}]", 422, &["a plan"]),
        ("cpu: 1ram: 2", 400, &["--data-binary"]),
        (
            "// note\n{\n\"cpu\": 1,\n\"ram\": 2}",
            400,
            &["line 1", "comments"],
        ),
        ("cpu:\u{a0}1\nram: 2", 400, &["line 1", "no-break space"]),
        (
            "task: {resources: {cpu: 1, ram: 2048}}",
            422,
            &["task.resources.ram", "bytes"],
        ),
        (
            "{taskConfig: {resources: [{numCpus: 1}]}, instanceCount: 1, settings: {instanceCount: 2}}",
            422,
            &["differ"],
        ),
        ("cpu: -1", 422, &["`cpu`", "negative"]),
        ("cpu: .nan", 422, &["`cpu`"]),
        ("cpu: 1e300", 422, &["`cpu`", "too large"]),
        ("ram: 0.5", 422, &["`ram`", "unit"]),
        ("ram: 4 gallons", 422, &["`ram`", "gallons"]),
        ("gpu: 0.5", 422, &["`gpu`", "whole"]),
        ("name: web", 422, &["asks for nothing"]),
        ("cpu: 1\ninstances: 0", 422, &["`instances`"]),
        (
            "cpu: 1\ninstances: 1000001",
            422,
            &["`instances`", "1000000"],
        ),
        ("cpu: 1\ntier: gold", 422, &["`tier`", "gold", "preferred"]),
        (
            "cpu: 1\nexecutor: {name: other}",
            422,
            &["`executor`", "other"],
        ),
        (
            "cpu: 1\nconstrains: {}",
            422,
            &["`constrains`", "`constraints`"],
        ),
        ("cpu: 1\nram_gb: 9", 422, &["`ram_gb`", "`ram`"]),
        ("cpu: 1\nram:", 422, &["`ram`"]),
        (
            "{taskConfig: {resources: [{numCpus: 1}]}, instanceCount: ''}",
            422,
            &["`instanceCount`"],
        ),
        (
            "{task: {resources: {cpu: 1}}, instances: ''}",
            422,
            &["`instances`"],
        ),
        ("cpu: 1\nreplicas: 9", 422, &["`replicas`", "`instances`"]),
        (
            "cpu: 1\nconstraints:\nrack: limit:2",
            422,
            &["`rack`", "indent"],
        ),
        (
            "cpu: 1\nconstraints:\nrack: {limit: 2}",
            422,
            &["`rack`", "indent"],
        ),
        ("examples/jobs/web.yaml", 422, &["name of a file"]),
        (
            "import os\n# note\njobs = [Service(\n  name='a: b')]",
            400,
            &["aurora job inspect"],
        ),
        (
            &format!("cpu: 1\nname: {}", "x".repeat(256)),
            422,
            &["`name`", "255"],
        ),
        (
            "cpu: 1\nconstraints: {rack: }",
            422,
            &["constraints.rack", "no value"],
        ),
        (
            "cpu: 1\nconstraints: {rack: 'limit:two'}",
            422,
            &["constraints.rack", "limit:two"],
        ),
        (
            "cpu: 1\nconstraints: {rack: ['!a', b]}",
            422,
            &["constraints.rack", "ambiguous"],
        ),
        (
            "cpu: 1\nvalueConstraints: [{name: zone, values: [a], negate: true}]",
            422,
            &["`negated`"],
        ),
        (
            "cpu: 1\nlimitConstraints: [{name: zone}]",
            422,
            &["`limit` is missing"],
        ),
        (
            "cpu: 1\nconstraints: {dedicated: 'limit:1'}",
            422,
            &["dedicated", "limit"],
        ),
        (
            "cpu: 1\nconstraints: {dedicated: 'a/b,a/c'}",
            422,
            &["dedicated", "exactly one"],
        ),
        (
            "cpu: 1\nrole: www\nconstraints: {dedicated: db/main}",
            422,
            &["dedicated", "`db`"],
        ),
        (
            "resources: [{numCpus: 1}, {numCpus: 2}]",
            422,
            &["resources[1].numCpus"],
        ),
        ("resources: {cpu: 1}", 422, &["`resources`", "at the top"]),
        (
            "jobConfig: {cpu: 1, instances: 3}\nupdateSettings: {}",
            422,
            &["`instanceCount` is missing"],
        ),
    ] {
        assert_problem(&service.post("/v1/fit-tasks", file), status, parts);
    }
}

#[test]
fn what_is_doubtful_is_answered_with_a_warning() {
    let service = Service::saved(&files(&[
        agent("a cpus=8 zone=east rack=1.0").running(1, "www/prod/web cpus=1")
    ]));
    for (file, code, part) in [
        ("cpu: 1\nteam: shop", "unknown_key", "`team`"),
        ("cpu: 1\nram: null", "empty_value", "`ram`"),
        (
            "cpu: 1\nlimitConstraints:",
            "empty_value",
            "`limitConstraints`",
        ),
        (
            "cpu: 1\nconstraints: {Zone: east}",
            "unknown_attribute",
            "`zone`",
        ),
        (
            "cpu: 1\nconstraints: {zone: 'east, east'}",
            "unknown_value",
            "`east`",
        ),
        (
            "cpu: 1\nconstraints: {rack: '!1'}",
            "scalar_spelling",
            "\"1.0\"",
        ),
        ("disk: 1073741824", "looks_like_bytes", "1024"),
        (
            "cpu: 1\nproduction: true",
            "production_without_tier",
            "preemptible",
        ),
        ("cpu: 1\ntier: preferred", "quota_not_checked", "`role`"),
        ("cpu: 1\nname: web", "partial_job_key", "www/prod/web"),
        (
            "{cpu: 1, role: www, environment: prod, name: wbe}",
            "similar_job",
            "www/prod/web",
        ),
        (
            "{cpu: 1, role: www, environment: production, name: web}",
            "similar_job",
            "www/prod/web",
        ),
        (
            "jobConfig: {cpu: 1}\nupdateSettings: {instanceCount: 2, instanceRanges: [{first: 0, last: 0}]}",
            "canary",
            "whole job",
        ),
    ] {
        assert_mentions(
            &warning(&service.post("/v1/fit-tasks", file).json(), code).expect(code),
            &[part],
        );
        if code != "canary" {
            assert_problem(
                &service.post("/v1/fit-tasks?strict=true", file),
                422,
                &[part],
            );
        }
    }
}

#[test]
fn a_partial_task_config_is_answered_but_not_ok_and_a_partial_short_form_is_just_a_question() {
    let service = Service::saved(&cluster());
    let partial = service
        .post(
            "/v1/fit-tasks",
            json!({"resources": [{"numCpus": 3.75}, {"ramMb": 0}]}),
        )
        .json();
    assert_has(
        &partial,
        json!({"fits": 6, "ok": false, "cause": "rejected", "warnings": [{"code": "aurora_would_reject"}]}),
    );
    assert_has(
        &service.post("/v1/fit-tasks", "cpu: 3.75").json(),
        json!({"fits": 6, "ok": true, "warnings": []}),
    );
}

#[test]
fn a_task_config_keeps_the_size_of_its_settings_and_pays_for_any_executor_config() {
    let task = json!({"resources": [{"numCpus": 1}, {"ramMb": 1}, {"diskMb": 1}], "isService": true, "container": {"docker": {"image": "x"}}});
    for key in ["settings", "updateSettings"] {
        let answer = read(&json!({"taskConfig": task, key: {"instanceCount": 50}}).to_string());
        assert_has(
            &answer,
            json!({"instances": 50, "cause": "capacity", "needs": {"cpus": 1}}),
        );
    }
    let mut unnamed = task;
    unnamed["executorConfig"] = json!({"data": "x"});
    assert_has(
        &read(&unnamed.to_string()),
        json!({"cause": "rejected", "needs": {"cpus": 1.25}}),
    );
}

#[test]
fn a_file_whose_lines_curl_has_joined_is_refused() {
    let service = Service::saved(&cluster());
    let post = |body: &'static str| {
        let request = CLIENT.post(format!("{}/v1/fit-tasks", service.url));
        send(
            request
                .header("content-type", "application/x-www-form-urlencoded")
                .body(body),
        )
    };
    assert_eq!(post("# note\rcpu: 2\r").status, 200);
    assert_problem(
        &post("cpu: 2  # per instanceinstances: 200"),
        400,
        &["--data-binary"],
    );
    assert_eq!(
        [
            post("cpu: 2 # note\n").status,
            post(r#"{"cpu": 2, "labels": {"a": "b #c"}}"#).status
        ],
        [200, 200]
    );
}

#[test]
fn parameters_take_the_place_of_what_the_file_says() {
    let service = Service::saved(&cluster());
    let file = "{cpu: 1, ram: 128, instances: '', constraints: {host: 'limit:1', zone: '!no'}}";
    let answer = service
        .post(
            "/v1/fit-tasks?cpu=3.75&instances=4&constraint=host:limit:9",
            file,
        )
        .json();
    assert_has(
        &answer,
        json!({"needs": {"cpus": 4, "ram_mb": 256}, "fits": 4, "ok": true}),
    );
    let (code, output, _) = run(
        headroom().args(["fit", "-", "--cpu", "9", "--server", &service.url]),
        "cpu: 1",
    );
    assert!(code == 1 && output.contains("9.25 cpus"), "{output}");
}

#[test]
fn what_aurora_refuses_from_the_file_alone_is_rejected() {
    let job = json!({"role": "www", "environment": "prod", "name": "web", "cpu": 1, "ram": 1, "disk": 1,
        "service": true, "tier": "preemptible", "thermos": [{"name": "a", "cmd": "b"}]});
    let update = |in_job: Value, in_settings: Value| {
        let mut file = json!({"jobConfig": job, "updateSettings": {"instanceCount": 2}});
        for (part, changes) in [("jobConfig", in_job), ("updateSettings", in_settings)] {
            file[part]
                .as_object_mut()
                .unwrap()
                .extend(changes.as_object().unwrap().clone());
        }
        read(&file.to_string())
    };
    assert_eq!(update(json!({}), json!({}))["ok"], true);
    for (in_job, in_settings, reason) in [
        (json!({"service": false}), json!({}), "service: true"),
        (
            json!({"cronSchedule": "* * * * *"}),
            json!({}),
            "cron schedule",
        ),
        (json!({"name": "my web"}), json!({}), "`name`"),
        (json!({"disk": 0}), json!({}), "no disk"),
        (json!({}), json!({"instanceCount": 0}), "instance count"),
        (
            json!({}),
            json!({"strategy": {"batch": {"groupSize": 0}}}),
            "group size",
        ),
        (json!({}), json!({"slaAware": true}), "SLA"),
    ] {
        let answer = update(in_job, in_settings);
        assert_eq!(answer["cause"], "rejected", "{reason}");
        assert_mentions(answer["summary"].as_str().unwrap(), &[reason]);
    }
    let task = json!({"resources": [{"numCpus": 1}, {"ramMb": 1}, {"diskMb": 1}], "executorConfig": {"name": "AuroraExecutor"}, "tier": ""});
    assert_mentions(
        read(&task.to_string())["summary"].as_str().unwrap(),
        &["`tier` is empty"],
    );

    let mut without_tier = job;
    without_tier["tier"] = Value::Null;
    without_tier["instances"] = json!(1);
    let answer = Service::saved(&cluster())
        .post("/v1/fit-tasks", without_tier)
        .json();
    assert_has(
        &answer,
        json!({"ok": true, "warnings": [{"code": "missing_tier"}]}),
    );
}

#[test]
fn a_cron_job_launches_afresh_and_cannot_stall() {
    let files = files(&[agent("a").running(1, "www/prod/web cpus=3.75 mem=128 disk=8 executor")]);
    let file = "role: www\nenvironment: prod\nname: web\ninstances: 2\ncpu: 1.75\n";
    assert_eq!(try_fit(&files, file).unwrap()["cause"], "stall");
    assert_eq!(
        try_fit(&files, format!("{file}cronSchedule: '0 * * * *'")).unwrap()["ok"],
        true
    );
}

#[test]
fn a_files_own_cluster_is_asked_unless_a_parameter_names_another() {
    let [east, west] = ["a cpus=1", "a cpus=2"].map(|host| folder(&files(&[agent(host)])));
    let service = Service::configured(
        &format!(
            "clusters.east.from = {:?}\nclusters.west.from = {:?}",
            east.path(),
            west.path()
        ),
        &[],
    );
    let job = "{cluster: west, cpu: 0.75}";
    for (route, file) in [
        ("/v1/fit-tasks", job.to_owned()),
        ("/v1/plan", format!("jobs: [{job}]")),
    ] {
        assert_has(
            &service.post(route, &file).json(),
            json!({"snapshot": {"cluster": "west"}, "warnings": []}),
        );
        let expected =
            json!({"snapshot": {"cluster": "east"}, "warnings": [{"code": "other_cluster"}]});
        assert_has(
            &service.post(&format!("{route}?cluster=east"), &file).json(),
            expected,
        );
        assert_problem(
            &service.post(&format!("{route}?cluster=east&strict=true"), &file),
            422,
            &["west"],
        );
        assert_problem(
            &service.post(route, file.replace("west", "north")),
            404,
            &["north"],
        );
    }
}
