//! Settings.

use crate::support::*;

#[test]
fn a_wrong_or_unknown_key_stops_the_start_and_is_named() {
    let watch = |rest: &str| format!("clusters.main.from = \".\"\n[watches.web]\n{rest}");
    for (toml, parts) in [
        (
            "lisen = \"127.0.0.1:0\"".into(),
            &["`lisen`", "`listen`"][..],
        ),
        ("listen = \"nowhere\"".into(), &["`listen`"]),
        ("listen = ".into(), &["line 1"]),
        ("[limits]\nbody = 1".into(), &["limits.body"]),
        (
            "[limits]\nbody_size = 4096".into(),
            &["limits.body_size", "unit"],
        ),
        (
            "[clusters.main]\nfrom = \".\"\nschedulers = [\"ops:1/hunter2@a\"]".into(),
            &["%2F"],
        ),
        ("[tls]\ncert_file = \"a\"".into(), &["key_file"]),
        (
            "[clusters.main]\npol_interval = \"5s\"".into(),
            &["clusters.main.pol_interval", "`poll_interval`"],
        ),
        (
            "[clusters.main]\npoll_interval = 5".into(),
            &["clusters.main.poll_interval", "unit"],
        ),
        (
            "[clusters.main]\ntimeout = \"0s\"".into(),
            &["clusters.main.timeout"],
        ),
        (
            "[clusters.main]\nschedulers = []".into(),
            &["clusters.main.schedulers"],
        ),
        (
            "[clusters.main]\nschedulers = [\"ftp://ops:hunter2@a\"]".into(),
            &["clusters.main.schedulers"],
        ),
        (
            "[clusters.main]\nschedulers = [\"http://ops:hunter2@a]".into(),
            &["line 2"],
        ),
        (
            "[clusters.main]\nfrom = \".\"\nzookeeper = \"a/b\"".into(),
            &["only one of"],
        ),
        (
            "[clusters.main]\nexecutors.X = { cpus = -1 }".into(),
            &["executors.X.cpus"],
        ),
        (
            "[clusters.main]\nauth.token_env = \"UNSET\"".into(),
            &["auth.token_env", "UNSET"],
        ),
        (
            "[clusters.main]\nauth.password = \"hunter2\"".into(),
            &["auth.password", "password_file"],
        ),
        ("auth.tokens_file = \"\"".into(), &["auth.tokens_file"]),
        ("auth.tokens_env = \" \"".into(), &["auth.tokens_env"]),
        (
            "auth.tokens_env = \"hunter2\"".into(),
            &["auth.tokens_env", "not the secret itself"],
        ),
        (
            "auth.tokens_file = \"hunter2\"".into(),
            &["auth.tokens_file", "not the secret itself"],
        ),
        (
            "tls = { cert_file = \"\", key_file = \"\" }".into(),
            &["tls.", "_file"],
        ),
        (
            "[clusters.main]\nfrom = \".\"\ntls.ca_file = \"\"".into(),
            &["clusters.main.tls.ca_file"],
        ),
        (
            "[clusters.main]\nfrom = \".\"\nauth.token_file = \"\"".into(),
            &["clusters.main.auth.token_file"],
        ),
        (
            "[clusters.main]\nfrom = \".\"\nexecutors.AuroraExecutor.cpus = \"\"".into(),
            &["AuroraExecutor.cpus"],
        ),
        (
            "[clusters.main]\nfrom = \".\"\nexecutors.AuroraExecuter.cpus = 1".into(),
            &["did you mean `AuroraExecutor`"],
        ),
        (watch("job = { cpu = 1 }"), &["watches.web", "bounds"]),
        (
            watch("fits = { poor = 1, perfect = 2 }"),
            &["watches.web", "`job`"],
        ),
        (
            watch("job = { cpu = 1 }\nfits = { poor = 2, perfect = 2 }"),
            &["watches.web.fits", "below"],
        ),
        (
            watch("job = { cpu = 1 }\nfits = { poor = 2 }"),
            &["watches.web.fits", "`perfect`"],
        ),
        (
            watch("job = { cpu = 1 }\ncpu_utilization = { poor = 0.5, perfect = 0.9 }"),
            &["cpu_utilization", "above"],
        ),
        (
            watch("job = { cpu = 1 }\ncpu_utilization = { poor = 90, perfect = 50 }"),
            &["cpu_utilization", "0.85"],
        ),
        (
            watch("job = { cpu = \"x\" }\nfits = { poor = 1, perfect = 2 }"),
            &["watches.web.job.cpu"],
        ),
        (
            watch("job = { cpu = 1, team = 1 }\nfits = { poor = 1, perfect = 2 }"),
            &["watches.web.job.team"],
        ),
        (
            watch("job = \"gone.yaml\"\nfits = { poor = 1, perfect = 2 }"),
            &["gone.yaml"],
        ),
        (
            watch("job = { cpu = 1 }\nfits = { poor = 1, perfect = 2 }\ncluster = \"x\""),
            &["watches.web.cluster"],
        ),
    ] {
        let folder = folder(&[("headroom.toml".into(), toml.clone())].into());
        let (code, _, error) = run(
            headroom()
                .args(["report", "--config", "headroom.toml"])
                .current_dir(folder.path()),
            "",
        );
        assert!(code == 2 && !error.contains("hunter2"), "{toml}: {error}");
        assert_mentions(&error, parts);
    }
}

#[test]
fn the_environment_overrides_the_file_and_flags_override_both() {
    let mut files = files(&[agent("a cpus=4 Rack.Id=1")]);
    let toml = "\u{feff}listen = \"127.0.0.1:1\"\r\n[clusters.\"Prod.East\"]\r\nfrom = \".\"\r\nexecutors.\"My.Exec\" = { cpus = 1 }\r\n\
        [clusters.West]\r\nfrom = \".\"\r\nexecutors.AuroraExecutor = { cpus = 3 }\r\n\
        [watches.Web]\r\njob = { cpu = 1, constraints = { \"Rack.Id\" = \"1\" } }\r\nfits = { poor = 0, perfect = 9 }";
    files.insert("headroom.toml".into(), toml.into());
    let [from_environment, from_flag] = [(); 2].map(|()| format!("127.0.0.1:{}", free_port()));
    let start = |flags: &[&str]| {
        let mut command = headroom();
        command
            .args(["serve", "--config", "headroom.toml"])
            .args(flags)
            .env("HEADROOM_LISTEN", &from_environment);
        command
            .env(
                "HEADROOM_CLUSTERS__WEST__EXECUTORS__AURORAEXECUTOR__CPUS",
                "1",
            )
            .env("HEADROOM_SERVICE_HOST", "not a setting");
        Service::spawn(&mut command, folder(&files))
    };
    assert_eq!(
        start(&["--listen", &from_flag]).url,
        format!("http://{from_flag}")
    );
    let service = start(&[]);
    assert_eq!(service.url, format!("http://{from_environment}"));
    assert_eq!(
        service
            .get("/v1/fit-tasks?cluster=Prod.East&cpu=1&executor=My.Exec")
            .json()["fits"],
        2
    );
    assert_has(
        &service.get("/v1/watches?cluster=Prod.East").json(),
        json!({"watches": [{"name": "Web", "fits": 3}]}),
    );
    assert_has(
        &service.get("/v1/watches?cluster=West").json(),
        json!({"watches": [{"fits": 2}]}),
    );
}

#[test]
fn clusters_json_is_read_as_a_list_or_a_map() {
    let [east, west] = ["a cpus=1", "a cpus=2"].map(|host| serving(&files(&[agent(host)])).1);
    let list = json!([{"name": "east", "scheduler_uri": east, "slave_root": "/var/lib/mesos"}, {"name": "west", "scheduler_uri": west}]);
    let map =
        json!({"east": {"scheduler_uri": east}, "west": {"name": "west", "scheduler_uri": west}});
    for file in [list, map] {
        let service = Service::start(
            &["--clusters", "clusters.json"],
            &[("clusters.json".into(), file.to_string())].into(),
        );
        for (name, fits) in [("east", 1), ("west", 2)] {
            eventually("it answers", || {
                service
                    .get(&format!("/v1/fit-tasks?cpu=0.75&cluster={name}"))
                    .json()["fits"]
                    == fits
            });
        }
    }
}

#[test]
fn the_example_config_is_valid_as_it_stands() {
    let (_simulator, url) = serving(&files(&[agent("a cpus=4")]));
    let example = repository().join("config/headroom.toml");
    let service = Service::start(
        &["--config", example.to_str().unwrap(), "--aurora", &url],
        &Files::new(),
    )
    .ready();
    assert_has(
        &service.get("/v1/watches").json(),
        json!({"watches": [{"name": "web", "fits": 1}]}),
    );
}

#[test]
fn the_environment_alone_can_change_one_amount_of_the_default_executor_and_a_slip_in_it_is_named() {
    let cluster = folder(&files(&[agent("a cpus=4")]));
    let ask = |name: &str| {
        run(
            headroom()
                .args(["fit", "--cpu", "1", "--from"])
                .arg(cluster.path())
                .env(name, "1"),
            "",
        )
    };
    assert_mentions(
        &ask("HEADROOM_CLUSTERS__MAIN__EXECUTORS__AURORAEXECUTOR__CPUS").1,
        &["2 cpus, 128 MB of ram"],
    );
    assert_mentions(
        &ask("HEADROOM_AUTH_TOKENS_FILE").2,
        &["HEADROOM_AUTH_TOKENS_FILE", "two underscores"],
    );
}

#[test]
fn an_empty_variable_does_not_switch_a_guard_off() {
    let cluster = folder(&files(&[]));
    for (name, key) in [
        ("HEADROOM_AUTH__TOKENS_FILE", "auth.tokens_file"),
        ("HEADROOM_TLS__CERT_FILE", "tls.cert_file"),
    ] {
        let (code, _, error) = run(
            headroom()
                .args(["report", "--from"])
                .arg(cluster.path())
                .env(name, ""),
            "",
        );
        assert!(code == 2 && error.contains(key), "{error}");
    }
}

#[test]
fn a_setting_whose_meaning_is_plain_is_applied_and_one_that_could_go_astray_is_named() {
    let (_simulator, url) = serving(&files(&[agent("a cpus=4")]));
    let clusters =
        json!([{"name": "east", "scheduler_uri": url}, {"name": "west", "scheduler_uri": url}]);
    let ask = |toml: &str| {
        let folder = folder(
            &[
                ("c.json".into(), clusters.to_string()),
                ("h.toml".into(), toml.into()),
            ]
            .into(),
        );
        let arguments =
            "fit --cpu 1 --json --cluster east --clusters c.json --config h.toml".split(' ');
        run(headroom().args(arguments).current_dir(folder.path()), "")
    };
    for table in [
        "main.executors.AuroraExecutor",
        "east.executors.aurora_executor",
        "East.executors.AuroraExecutor",
    ] {
        let (_, output, error) = ask(&format!("clusters.{table}.cpus = 1"));
        assert_eq!(
            serde_json::from_str::<Value>(&output).expect(&error)["fits"],
            2,
            "{table}"
        );
    }
    let (code, _, error) = ask("clusters.eats.executors.AuroraExecutor.cpus = 1");
    assert!(code == 2 && error.contains("`clusters.eats`"), "{error}");
    let (code, _, error) = ask("clusters.east.timeout = \"\"");
    assert!(
        code == 0 && error.contains("`clusters.east.timeout` is empty"),
        "{error}"
    );
}

#[test]
fn a_guard_table_with_no_keys_is_said_to_be_off() {
    let saved = folder(&files(&[]));
    let settings = format!("[auth]\n[tls]\n[clusters.main]\nfrom = {:?}", saved.path());
    let service = Service::configured(&settings, &[]);
    for table in ["auth", "tls"] {
        let note = format!("`{table}` has no keys, so it is off");
        eventually("the log says so", || service.log().contains(&note));
    }
}
