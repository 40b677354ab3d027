//! Many files in one command, and plans that deploy in sequence.

use crate::support::holding::*;
use crate::support::*;

/// Clusters `east` and `west`, with room for 10 and for 20 instances.
struct Site {
    service: Service,
    clusters: [tempfile::TempDir; 2],
}

impl Site {
    fn new(more_settings: &str) -> Self {
        let [east, west] =
            [room_for_ten(), files(&[agent("a cpus=20")])].map(|files| folder(&files));
        let settings = format!(
            "clusters.east.from = {:?}\nclusters.west.from = {:?}\n{more_settings}",
            east.path(),
            west.path()
        );
        Self {
            service: Service::configured(&settings, &[]),
            clusters: [east, west],
        }
    }

    /// Runs `headroom fit` in a folder of these files.
    fn fit(&self, files: &[(&str, String)], arguments: &str) -> (i32, String, String) {
        let folder = tempfile::tempdir().unwrap();
        for (name, content) in files {
            let path = folder.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, content).unwrap();
        }
        run(
            headroom()
                .current_dir(folder.path())
                .args(["fit", "--server", &self.service.url])
                .args(arguments.split(' ')),
            "",
        )
    }
}

fn file(cluster: &str, name: &str, instances: u64) -> String {
    let mut job = deploy(name, instances);
    job["cluster"] = cluster.into();
    job.to_string()
}

#[track_caller]
fn assert_verdicts(output: &str, expected: &[(&str, &str)]) {
    let rows = output.split("\n\n").nth(1).unwrap().lines().skip(1);
    let verdicts: Vec<_> = rows
        .map(|row| row.split_whitespace())
        .map(|mut cells| (cells.next().unwrap(), cells.next().unwrap()))
        .collect();
    assert_eq!(verdicts, expected, "{output}");
}

#[test]
fn files_and_folders_are_gated_as_one_plan_for_each_cluster() {
    let site = Site::new("");
    let files = [
        ("z.json", file("west", "z", 12)),
        (
            "jobs/b/deep.yml",
            "cluster: east\nname: deep\ninstances: 4\ncpu: 750m\n".into(),
        ),
        ("jobs/a.json", file("east", "a", 6)),
        ("jobs/README.md", "not a job".into()),
        ("more.json", file("east", "more", 1)),
        ("typo.yaml", "cluster: east\ncpu: 1\ninstnces: 2".into()),
        ("gold.yaml", "{cluster: west, cpu: 1, tier: gold}".into()),
        ("lost.json", deploy("lost", 1).to_string()),
        ("huge.json", file("west", "huge", 21)),
    ];
    let (code, output, _) = site.fit(&files, "z.json jobs z.json");
    assert_eq!(code, 0);
    assert_verdicts(
        &output,
        &[
            ("z.json", "yes"),
            ("jobs/a.json", "yes"),
            ("jobs/b/deep.yml", "yes"),
        ],
    );
    assert_eq!(site.fit(&files, "jobs more.json").0, 1);
    assert_eq!(
        site.fit(&files, "jobs more.json lost.json --cluster west")
            .0,
        0
    );

    let (code, output, _) = site.fit(&files, "z.json typo.yaml lost.json");
    assert_eq!(code, 2);
    assert_verdicts(
        &output,
        &[
            ("z.json", "yes"),
            ("typo.yaml", "unknown"),
            ("lost.json", "unknown"),
        ],
    );
    assert_mentions(&output, &["did you mean `instances`", "--cluster"]);

    let (code, output, _) = site.fit(&files, "z.json gold.yaml huge.json");
    assert_eq!(code, 1);
    assert_verdicts(
        &output,
        &[
            ("z.json", "yes"),
            ("gold.yaml", "unknown"),
            ("huge.json", "no"),
        ],
    );

    let (code, output, _) = site.fit(&files, "more.json typo.yaml huge.json");
    assert_eq!(code, 1);
    assert_verdicts(
        &output,
        &[
            ("more.json", "yes"),
            ("typo.yaml", "unknown"),
            ("huge.json", "no"),
        ],
    );
    assert_mentions(&output, &["remedy: Ask for 20 instances."]);
    let json = serde_json::from_str(&site.fit(&files, "more.json huge.json --json").1).unwrap();
    assert_has(
        &json,
        json!({"ok": false, "files": [{"ok": true}, {"file": "huge.json", "ok": false}], "clusters": {"east": {"ok": true}}}),
    );
}

#[test]
fn a_file_that_only_claims_stop_is_not_hidden_by_one_that_is_too_large() {
    let service = Service::saved(&files(&[
        agent("a cpus=2"),
        agent("b DRAINING").running(1, "db/prod/store cpus=1"),
    ]));
    let jobs = [
        ("huge.json", "www/prod/huge instances=1 cpus=9"),
        ("tight.json", "www/prod/tight instances=2 cpus=1"),
    ];
    let jobs = folder(
        &jobs
            .map(|(name, line)| (name.into(), job(line).short_form().to_string()))
            .into(),
    );
    let (_, output, _) = run(
        headroom().current_dir(jobs.path()).args([
            "fit",
            "huge.json",
            "tight.json",
            "--server",
            &service.url,
        ]),
        "",
    );
    assert_verdicts(&output, &[("huge.json", "no"), ("tight.json", "no")]);
}

#[test]
fn a_train_names_the_files_that_are_wrong() {
    let site = Site::new("");
    let files = [
        ("a.json", file("east", "web", 1)),
        ("b.json", file("east", "web", 2)),
        ("c.yaml", "{cluster: east, cpu: 1, tier: gold}".into()),
        ("empty/.hidden.json", "{}".into()),
    ];
    for (arguments, words) in [
        ("a.json b.json", "a.json and b.json"),
        ("a.json c.yaml", "`c.yaml`"),
        ("empty", "empty has no"),
        ("a.json c.yaml --instances 3", "one file"),
    ] {
        let (code, output, error) = site.fit(&files, arguments);
        assert_eq!(code, 2);
        assert_mentions(&(output + &error), &[words]);
    }
}

#[test]
fn a_train_holds_all_or_nothing_acrossclusters() {
    let site = Site::new("");
    let files = [
        ("a.json", file("east", "a", 6)),
        ("b.json", file("west", "b", 6)),
        ("huge.json", file("west", "huge", 21)),
        ("bad.json", "{".into()),
        ("keyless.yaml", "{cluster: west, cpu: 1}".into()),
    ];
    for (other, code) in [("huge.json", 1), ("bad.json", 2), ("keyless.yaml", 2)] {
        let (exit_code, output, _) = site.fit(&files, &format!("a.json {other} --hold 10m"));
        assert_eq!(
            (exit_code, site.service.holds()),
            (code, json!([])),
            "{output}"
        );
        assert!(!output.contains("hold: "), "{output}");
    }
    let (code, output, _) = site.fit(&files, "a.json b.json --hold 10m --holder train");
    assert_has(
        &site.service.holds(),
        json!([{"cluster": "east", "holder": "train"}, {"cluster": "west"}]),
    );
    assert_eq!((code, output.matches("hold: ").count()), (0, 2));
}

#[test]
fn a_train_releases_its_first_hold_if_the_store_refuses_its_second() {
    let store = folder(&Files::from([("holds.json".into(), ledger_of(999))]));
    let site = Site::new(&format!(
        "holds.file = {:?}",
        store.path().join("holds.json")
    ));
    let files = [
        ("a.json", file("east", "a", 6)),
        ("b.json", file("west", "b", 6)),
    ];
    let (code, output, _) = site.fit(&files, "a.json b.json --hold 10m --wait 80s");
    assert_eq!(
        (code, site.service.holds().as_array().unwrap().len()),
        (2, 999),
        "{output}"
    );
    assert_mentions(&output, &["full"]);
}

#[test]
fn a_train_that_has_waited_for_one_cluster_asks_the_others_again() {
    let site = Site::new("");
    let hold = |cluster: &str, size| {
        site.service.ask(
            &format!("cluster={cluster}&hold=1h"),
            &deploy("rival", size),
        )["hold"]["id"]
            .clone()
    };
    let in_the_west = hold("west", 20);
    let files = [
        ("a.json", file("east", "a", 6)),
        ("b.json", file("west", "b", 6)),
    ];
    let plans = || {
        site.service
            .metric(r#"headroom_http_requests_total{route="/v1/plan",status="200"}"#)
    };
    std::thread::scope(|scope| {
        let train = scope.spawn(|| site.fit(&files, "a.json b.json --wait 4s"));
        eventually("it waits for the west", || plans() >= Some(2.0));
        hold("east", 10);
        site.service.release(in_the_west.as_str().unwrap());
        assert_eq!(train.join().unwrap().0, 1);
    });
}

#[test]
fn markdown_keeps_what_a_file_says_as_text() {
    let files = [(
        "a|b.yaml",
        "{cluster: east, name: '<img src=x>@all', cpu: 99}".into(),
    )];
    let (code, output, _) = Site::new("").fit(&files, "a|b.yaml --format markdown");
    assert_eq!(code, 1);
    assert_mentions(
        &output,
        &[r"| a\|b.yaml | no | east | &lt;img src=x&gt;@&#8203;all |"],
    );
    assert!(!output.contains('<'), "{output}");
}

#[test]
fn any_cluster_names_those_where_it_fits_the_roomiest_first() {
    let site = Site::new("");
    let files = [("web.json", deploy("web", 1).to_string())];
    let any = |flags: &str| site.fit(&files, &format!("web.json --cluster any {flags}"));
    assert_verdicts(&any("--instances 5").1, &[("west", "yes"), ("east", "yes")]);
    assert_verdicts(&any("--instances 15").1, &[("west", "yes")]);
    assert_eq!(any("--instances 25").0, 1);
    assert_eq!(any("--hold 1m").0, 0);
    assert_has(&site.service.holds(), json!([{"cluster": "west"}]));
    site.service
        .ask("cluster=west&hold=1m", &deploy("rival", 15));
    assert_verdicts(&any("--instances 1").1, &[("east", "yes"), ("west", "yes")]);

    let named_so = Site::new(&format!(
        "clusters.any.from = {:?}",
        site.clusters[0].path()
    ));
    assert_eq!(
        named_so
            .fit(&files, "web.json --cluster any --instances 15")
            .0,
        1
    );
}

#[test]
fn in_a_sequence_each_job_has_the_room_and_the_quota_that_those_before_it_leave() {
    let host = agent("a cpus=0.5")
        .running(1, "www/prod/large cpus=8 tier=preferred")
        .running(1, "www/prod/other cpus=2 tier=preferred");
    let service = Service::saved(&files(&[host]));
    let [shrink, grow] = ["large instances=1 cpus=2", "new instances=6 cpus=1"]
        .map(|line| job(&format!("www/prod/{line} tier=preferred")).short_form());
    let ask = |sequence: bool, jobs: [&Value; 2]| {
        service
            .post(
                "/v1/plan?placement=true",
                json!({"sequence": sequence, "jobs": jobs}),
            )
            .json()
    };
    assert_eq!(ask(false, [&shrink, &grow])["ok"], false);
    assert_has(
        &ask(true, [&shrink, &grow]),
        json!({"ok": true, "jobs": [{"placed": 1}, {"placement": [{"instances": 6}]}]}),
    );
    assert_has(
        &ask(true, [&grow, &shrink]),
        json!({"ok": false, "jobs": [{"shortfall": 6}, {}]}),
    );

    let files = folder(&Files::from(
        [("1.json", &shrink), ("2.json", &grow)].map(|(name, job)| (name.into(), job.to_string())),
    ));
    let fit = |flags: &[&str]| {
        run(
            headroom()
                .args(["fit", "--server", &service.url])
                .arg(files.path())
                .args(flags),
            "",
        )
    };
    assert_eq!(fit(&["--sequence"]).0, 0);
    assert_mentions(
        &fit(&[]).1,
        &["remedy: Deploy one after another: www/prod/large, then www/prod/new."],
    );
}

#[test]
fn an_earlier_job_cannot_take_the_room_that_a_later_update_frees() {
    let agents = [
        agent("a").running(2, "www/prod/small cpus=1"),
        agent("b").running(1, "www/prod/large cpus=4"),
    ];
    let jobs = [
        "www/prod/small instances=2 cpus=1",
        "www/prod/large instances=1 cpus=4",
    ]
    .map(|line| job(line).short_form());
    assert_eq!(plan(&agents, json!({"jobs": jobs}))["ok"], false);
    assert_has(
        &plan(&agents, json!({"jobs": jobs, "sequence": true})),
        json!({"ok": true}),
    );
}
