//! The console's pages, as HTML. `browser.rs` has what takes a browser.

use std::process::Command;

use crate::support::*;

fn link(page: &str, fields: &[(&str, &str)]) -> String {
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(fields)
        .finish();
    format!("/{page}?{query}")
}

/// What a reader sees, with a space for each tag.
fn text_of(html: &str) -> String {
    let body = html.split_once("<body").unwrap().1;
    let words = body
        .split('<')
        .filter_map(|piece| Some(piece.split_once('>')?.1))
        .flat_map(str::split_whitespace);
    words.collect::<Vec<_>>().join(" ")
}

fn curl_of(html: &str) -> String {
    let block = html
        .split("<pre><code>")
        .nth(1)
        .unwrap()
        .split("</code>")
        .next()
        .unwrap();
    let markup = [
        ("<span class=\"base-url\">", ""),
        ("</span>", ""),
        ("&#39;", "'"),
        ("&#34;", "\""),
        ("&#60;", "<"),
        ("&#62;", ">"),
        ("&#38;", "&"),
    ];
    markup
        .iter()
        .fold(block.to_owned(), |text, (from, to)| text.replace(from, to))
}

#[test]
fn a_users_text_stays_text_on_every_page() {
    const NASTY: &str = "</textarea><script>\"'";
    let mut host = agent(&format!("{NASTY} cpus=4 rack={NASTY} dedicated={NASTY}"));
    host.tasks.push(job("www/prod/web cpus=1"));
    let service = Service::saved(&files(&[host]));
    let file = format!("cpu: 1\n# {NASTY}");
    let all = [
        "by",
        "only",
        "host",
        "ignore",
        "namespace",
        "cluster",
        "job",
        "plan",
    ]
    .map(|name| (name, NASTY));
    for page in [
        "",
        "fit",
        "map",
        "host",
        "pending",
        "holds",
        "usage",
        "resilience",
        "plan",
        "waves",
    ] {
        for fields in [
            &[][..],
            &all,
            &all[..5],
            &[
                ("job", &file),
                ("host", NASTY),
                ("only", NASTY),
                ("plan", "drain: all"),
            ],
        ] {
            let reply = service.get(&link(page, fields));
            assert!(
                reply.status == 200 || reply.status == 404,
                "{page}: {}",
                reply.text
            );
            assert!(
                !reply.text.contains("<script>") && !reply.text.contains("\"'"),
                "{}",
                reply.text
            );
        }
    }
    assert_mentions(
        &service.get("/map").text,
        &["&#60;/textarea&#62;&#60;script&#62;"],
    );
}

#[test]
fn the_curl_command_gives_the_api_the_pages_question_whatever_the_file_has_in_it() {
    let service = Service::saved(&files(&[agent("a cpus=9")]));
    let file =
        "instances: 4\ncpu: 1\n# it's $(exit 1) `false` \\ !!\nconstraints: {host: 'limit:2'}";
    let command = curl_of(
        &service
            .get(&link(
                "fit",
                &[("job", file), ("claims", "false"), ("spare", "1")],
            ))
            .text,
    );
    let (code, output, _) = run(
        Command::new("sh").args([
            "-c",
            &format!("curl() {{ printf '%s\\0' \"$@\"; }}; {command}"),
        ]),
        "",
    );
    let arguments: Vec<_> = output.split('\0').collect();
    assert_eq!((code, &arguments[1..]), (0, &["--data-raw", file, ""][..]));
    assert_mentions(arguments[0], &["claims=false", "spare=1"]);
    let answer = send(CLIENT.post(arguments[0]).body(file)).json();
    assert_has(&answer, json!({"ok": false, "fits": 2}));
}

#[test]
fn the_map_colours_each_host_as_its_own_page_checks_it() {
    let mut taken = agent("b cpus=8 rack=r1");
    taken.tasks.push(job("www/prod/web cpus=1 host=limit:1"));
    let hosts = [
        "a cpus=8 rack=r1",
        "c cpus=0.5 rack=r2",
        "d cpus=8 rack=r10 DRAINING",
    ]
    .map(agent);
    let service = Service::saved(&files(&[&hosts[..], &[taken]].concat()));
    let map = text_of(&service.get("/map?job=www/prod/web").text);
    assert_mentions(
        &map,
        &[
            "r1 room on 1 of 2 hosts r2 no room on 1 host; resource: cpus r10 no room on 1 host; maintenance",
        ],
    );
    assert_mentions(
        &text_of(&service.get("/map?job=www/prod/web&only=r1").text),
        &["a has room 8", "b limit: host 8"],
    );
    let host = text_of(&service.get("/host?job=www/prod/web&host=b").text);
    assert_mentions(
        &host,
        &[
            "room for 0 more",
            "limit: host fails",
            "What runs here",
            "www/prod/web 1",
        ],
    );
    assert_eq!(service.get("/host?host=z").status, 404);
}

#[test]
fn pages_stay_light_however_many_hosts_and_groups_there_are() {
    let host = |n: u32| {
        agent(&format!(
            "h{n} cpus={} rack=r{} dedicated=g/{}",
            n % 61 + 1,
            n / 4,
            n % 500
        ))
    };
    let service = Service::saved(&files(&(0..13_000).map(host).collect::<Vec<_>>()));
    for (path, words) in [
        ("/", "And 300 more."),
        ("/map", "1 to 300 of 3250."),
        ("/map?by=host&offset=12900", "12901 to 13000 of 13000."),
        ("/map?by=zone", "Each square is 2 hosts."),
        ("/map?by=zone&only=(none)", "1 to 200 of 13000."),
    ] {
        let page = service.get(path).text;
        assert!(page.len() < 250_000, "{path}: {} bytes", page.len());
        assert_mentions(&page, &[words]);
    }
}

#[test]
fn on_kubernetes_the_pages_answer_in_its_words() {
    let service = Service::start(&["--demo=kubernetes"], &Files::new()).ready();
    for (path, words) in [
        ("/".into(), &["Nodes 59", "In use, by namespace"][..]),
        (
            "/pending".into(),
            &[
                "2 pods of 1 job",
                "research/Deployment/trainer",
                "nvidia.com/gpu",
            ],
        ),
        (
            "/host?host=gpu-001".into(),
            &["Labels", "research/Deployment/trainer 1"],
        ),
        (
            "/resilience".into(),
            &["Can any one topology.kubernetes.io/zone be lost?"],
        ),
        (
            link("fit", &[("job", &manifest("gateway.yaml"))]),
            &["Cause: stall", "Try it"],
        ),
        (
            link("plan", &[("plan", &manifest("plans/queue.yaml"))]),
            &["The queue", "research/Job/turbine"],
        ),
        (
            link("waves", &[("plan", &manifest("plans/upgrade.yaml"))]),
            &["The waves", "12 hosts can be drained"],
        ),
    ] {
        assert_mentions(&text_of(&service.get(&path).text), words);
    }
}

#[test]
fn another_site_cannot_release_a_hold_through_the_console() {
    let service = Service::saved(&holding::room_for_ten());
    let id = service.hold(&holding::deploy("web", 2)).unwrap();
    let release = |site| {
        send(
            CLIENT
                .post(format!("{}/holds", service.url))
                .header("sec-fetch-site", site)
                .body(format!("release={id}")),
        )
    };
    assert_eq!(release("cross-site").status, 403);
    assert_mentions(
        &service.get(&format!("/holds?release={id}")).text,
        &["1 open hold"],
    );
    assert_mentions(&release("same-origin").text, &["No hold is open"]);
    assert_mentions(&release("same-origin").text, &["There is no hold"]);
}

#[test]
fn a_file_with_a_secret_is_answered_and_is_in_no_address() {
    let service = Service::start(&["--demo=kubernetes"], &Files::new()).ready();
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: a}]}}";
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {key: hunter2}}";
    let form = link("", &[("job", &format!("{pod}\n---\n{secret}"))]);
    for page in ["fit", "map"] {
        let reply = send(
            CLIENT
                .post(format!("{}/{page}", service.url))
                .body(form[2..].to_owned()),
        );
        assert_mentions(&reply.text, &["hunter2", "<pre><code>"]);
        let mut links = reply
            .text
            .split("href=\"")
            .map(|rest| rest.split('"').next().unwrap());
        assert!(links.all(|link| !link.contains("hunter2")), "{page}");
    }
}

fn manifest(name: &str) -> String {
    std::fs::read_to_string(repository().join("examples/kubernetes").join(name)).unwrap()
}

#[test]
fn the_map_blames_no_limit_that_has_yet_to_be_reached() {
    let service = Service::saved(&files(
        &["a cpus=8 rack=r1", "b cpus=0.5 rack=r1"].map(agent),
    ));
    let job = "{instances: 5, cpu: 1, constraints: {rack: 'limit:2'}}";
    let map = text_of(
        &service
            .get(&link("map", &[("job", job), ("only", "r1")]))
            .text,
    );
    assert_mentions(&map, &["no 2 of 5 fit", "a has room", "b resource: cpus"]);
}

#[test]
fn each_page_about_a_file_has_its_verdict_and_names_the_workload_that_it_shows() {
    let service = Service::start(&["--demo=kubernetes"], &Files::new()).ready();
    let both = manifest("web.yaml") + "---\n" + &manifest("gateway.yaml");
    let elsewhere = manifest("web.yaml").replace(
        "      containers:",
        "      schedulerName: other\n      containers:",
    );
    for page in ["fit", "map", "host"] {
        let text = |file| {
            text_of(
                &service
                    .get(&link(page, &[("job", file), ("host", "a-013")]))
                    .text,
            )
        };
        assert_mentions(
            &text(&both),
            &["Cause: stall", "about shop/Deployment/gateway alone"],
        );
        assert_mentions(&text(&elsewhere), &["Cause: unsupported"]);
    }
    let unnamed = manifest("gateway.yaml").replace("namespace: shop", "");
    assert_mentions(
        &service.get(&link("fit", &[("job", &unnamed)])).text,
        &["default/Deployment/gateway"],
    );
    assert_mentions(
        &service.get("/fit?job=gateway").text,
        &["NAMESPACE/KIND/NAME"],
    );
}

#[test]
fn without_its_tasks_a_cluster_is_not_called_healthy_and_has_no_waves() {
    let mut offers_alone = holding::room_for_ten();
    offers_alone.retain(|name, _| ["offers.json", "maintenance.json"].contains(&name.as_str()));
    let settings = format!(
        "[clusters.main]\nschedulers = [\"{}\"]\ndetail_interval = \"off\"",
        serving(&offers_alone).1
    );
    let service = Service::configured(&settings, &[]).ready();
    assert_mentions(&service.get("/").text, &["health not known"]);
    let waves = text_of(&service.get("/waves?plan=drain: all").text);
    assert!(
        waves.contains("Cause: missing data") && !waves.contains("The waves"),
        "{waves}"
    );
}

#[test]
fn a_field_that_links_repeat_is_short_and_stays_what_was_typed() {
    let service = Service::saved(&holding::room_for_ten());
    for field in ["show", "namespace", "max_age", "by"] {
        let reply = service.get(&link("map", &[(field, &"x".repeat(400))]));
        assert_problem(&reply, 400, &[field, "longer"]);
    }
    assert_mentions(
        &curl_of(&service.get("/map?by=false").text),
        &["group_by=false"],
    );
}
