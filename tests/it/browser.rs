//! The console, in headless Chromium.

use crate::support::browser::{Browser, behind_prefix};
use crate::support::holding::{deploy, room_for_ten};
use crate::support::*;

const JOB: &str = "instances: 6\ncpu: 1";

fn east_and_west() -> Service {
    let clusters =
        ["a cpus=8 rack=r1", "b cpus=4 rack=r1"].map(|line| serving(&files(&[agent(line)])).1);
    let [east, west] = clusters.map(|url| format!("schedulers = [\"{url}\"]"));
    let service = Service::configured(
        &format!("[clusters.east]\n{east}\n[clusters.west]\n{west}"),
        &[],
    );
    eventually("both are read", || {
        !service.get("/v1/clusters").text.contains("\"fresh\":false")
    });
    service
}

fn visiting(service: &Service, path: &str) -> Browser {
    let browser = Browser::start();
    browser.open(&format!("{}{path}", service.url));
    browser
}

#[test]
#[ignore = "needs Chromium (Debian's `chromium` and `chromium-driver`)"]
fn a_job_follows_a_switch_of_cluster_and_back_shows_the_last_verdict() {
    let service = east_and_west();
    let browser = visiting(&service, "/");
    let too_long_for_a_link = format!("{JOB}\n# {}", "-".repeat(9_000));
    for (job, has_script) in [(JOB, true), (&too_long_for_a_link, true), (JOB, false)] {
        browser.devtools(
            "Emulation.setScriptExecutionDisabled",
            json!({"value": !has_script}),
        );
        browser.open(&service.url);
        browser.ask(job);
        assert_mentions(&browser.text("#answer"), &["On east", "yes All 6 fit"]);
        browser.follow(".clusters > :nth-child(2)");
        assert_mentions(&browser.text("#answer"), &["On west", "no 3 of 6 fit"]);
        assert_eq!(
            browser.evaluate("document.querySelector('textarea').value"),
            job
        );
        browser.post("back", json!({}));
        assert_mentions(&browser.text("#answer"), &["On east", "yes All 6 fit"]);
    }
}

#[test]
#[ignore = "needs Chromium (Debian's `chromium` and `chromium-driver`)"]
fn a_long_file_goes_along_to_another_cluster_the_map_and_a_host() {
    let service = east_and_west();
    let browser = visiting(&service, "/fit");
    let job = format!("{JOB}\n# {}", "-".repeat(9_000));
    browser.evaluate(&format!(
        "document.querySelector('textarea').value = {}",
        json!(job)
    ));
    for (link, words) in [
        (".clusters > :nth-child(2)", "On west"),
        ("#answer p.links > *", "has room"),
        (".map button", "Free memory"),
        ("#answer tbody button", "Each check"),
    ] {
        browser.follow(link);
        assert_mentions(&browser.text("#answer"), &["no 3 of 6 fit", words]);
    }
}

#[test]
#[ignore = "needs Chromium (Debian's `chromium` and `chromium-driver`)"]
fn an_open_page_says_when_the_scheduler_stops_and_when_the_service_does() {
    let (simulator, url) = serving(&files(&[agent("a cpus=8")]));
    let settings =
        "max_age = \"8s\"\n[watches.small]\njob = { cpu = 1 }\nfits = { poor = 1, perfect = 2 }";
    let service = Service::polling(&[&url], settings).ready();
    let browser = visiting(&service, "/");
    assert_mentions(&browser.text("body"), &["live", "healthy", "perfect"]);

    simulator.misbehave("/offers", failing());
    eventually("it is stale", || {
        browser.text("#freshness").contains("stale")
    });
    let page = browser.text("body");
    assert!(
        page.contains("the last poll failed")
            && !page.contains("perfect")
            && !page.contains("healthy"),
        "{page}"
    );

    simulator.misbehave("/offers", None);
    eventually("it is live again", || {
        browser.text("#freshness").contains("live")
    });
    browser.ask("cpu: 1");
    drop(service);
    eventually("it misses the service", || {
        browser.text("body").contains("headroom has not answered")
    });
    let page = browser.text("body");
    assert!(page.contains("s ago") && !page.contains("live"), "{page}");
}

#[test]
#[ignore = "needs Chromium (Debian's `chromium` and `chromium-driver`)"]
fn a_verdict_has_quota_and_victims_and_is_on_the_files_own_cluster() {
    let demo = Service::demo();
    let browser = visiting(&demo, "/");
    browser.ask("{role: www, environment: prod, name: new, tier: preferred, instances: 40, cpu: 5, ram: 1GB}");
    assert_mentions(
        &browser.text("#answer"),
        &[
            "quota allows another 24",
            "64, by cpus",
            "The quota of role www",
        ],
    );

    browser.click("summary");
    browser.click("[name=preemption]");
    browser.ask("{role: www, environment: prod, name: new, tier: preferred, instances: 5, cpu: 60, ram: 1GB, gpus: 8}");
    assert_mentions(
        &browser.text("#answer"),
        &["With preemption", "May be preempted", "ml/prod/train"],
    );

    let two = east_and_west();
    browser.open(&format!("{}/?cluster=east", two.url));
    browser.ask(&format!("cluster: west\n{JOB}"));
    assert_mentions(&browser.text("#answer"), &["On west", "3 of 6 fit"]);
    browser.follow(".clusters > :nth-child(1)");
    assert_mentions(
        &browser.text("#answer"),
        &["On east", "The file is for the cluster west"],
    );
}

#[test]
#[ignore = "needs Chromium (Debian's `chromium` and `chromium-driver`)"]
fn the_overview_keeps_a_full_pool_in_view_and_tells_of_health_without_watches() {
    let mut full = agent("full");
    full.tasks.push(job("www/prod/web cpus=4 mem=1024"));
    let pool = |number| {
        agent(&format!(
            "h{number} cpus=7.75 mem=2047 disk=1536 gpus=1 dedicated=team/{number}"
        ))
    };
    let service = Service::saved(&files(&(0..20).map(pool).chain([full]).collect::<Vec<_>>()));
    let browser = visiting(&service, "/");
    assert_mentions(
        &browser.text("[aria-label='Free, by group'] tbody tr"),
        &["non-dedicated", "100%"],
    );
    assert_mentions(
        &browser.text("main"),
        &[
            "needs attention",
            "non-dedicated has 100% of its",
            "team/19",
            "7.75\t2 GB\t1.5 GB\t1",
        ],
    );
    assert_mentions(
        &browser.text("[aria-label='In all']"),
        &["Total", "155", "Disk", "GPUs"],
    );

    let idle = Service::saved(&files(&[agent("a cpus=8")]));
    browser.open(&idle.url);
    assert_mentions(&browser.text("main"), &["healthy"]);
}

#[test]
#[ignore = "needs Chromium (Debian's `chromium` and `chromium-driver`)"]
fn a_wrong_address_and_a_missing_login_get_pages_and_a_token_signs_in() {
    let service = east_and_west();
    let browser = Browser::start();
    for (path, words) in [
        ("/?utm_source=x", "Free, by group"),
        (
            "/?cluster=north",
            "There is no cluster north, only east, west.",
        ),
        ("/no/such/page", "There is no route /no/such/page"),
        ("/fit?instances=many", "Bad field: instances"),
    ] {
        browser.open(&format!("{}{path}", service.url));
        assert_eq!(browser.evaluate("document.contentType"), "text/html");
        assert_mentions(&browser.text("main"), &[words]);
        browser.follow(".name");
        assert_mentions(&browser.text("main"), &["Free, by group"]);
    }

    let mut command = headroom();
    command
        .args(["serve", "--demo", "--listen", "127.0.0.1:0"])
        .env("HEADROOM_AUTH__TOKENS_ENV", "TOKEN")
        .env("TOKEN", "sesame");
    let guarded = Service::spawn(&mut command, folder(&Files::new())).ready();
    // A browser shows this reply when its prompt is cancelled. Headless, it has no prompt to cancel.
    browser.open(&behind_prefix(&guarded.url, &["www-authenticate"]));
    assert_mentions(
        &browser.text("main"),
        &["Unauthorized", "a token as the password"],
    );

    browser.open(&guarded.url.replace("//", "//anyone:sesame@"));
    browser.ask("cpu: 1");
    assert_mentions(&browser.text("#answer"), &["yes", "Bearer $HEADROOM_TOKEN"]);
    eventually("the script has been let in", || {
        browser.text("main").contains("s ago")
    });
    assert_mentions(&browser.text("#freshness"), &["live"]);
}

#[test]
#[ignore = "needs Chromium (Debian's `chromium` and `chromium-driver`)"]
fn behind_a_prefix_every_link_and_each_example_of_the_docs_works_with_two_clusters() {
    let service = east_and_west();
    let base = behind_prefix(&service.url, &[]);
    let browser = Browser::start();
    browser.open(&base);
    browser.ask(JOB);
    assert_mentions(
        &browser.text(".curl"),
        &[&format!("'{base}v1/fit-tasks?cluster=east")],
    );
    for tab in 1..=9 {
        browser.follow(&format!(".pages a:nth-child({tab})"));
        assert_eq!(browser.text("h1"), browser.text(".pages [aria-current]"));
    }

    browser.resize(375, 700, "light");
    browser.open(&format!("{base}docs"));
    browser.element(".opblock");
    assert_eq!(
        browser.evaluate("document.documentElement.scrollWidth"),
        375
    );
    browser.resize(1300, 900, "light");
    let ids = browser.evaluate(
        "[...document.querySelectorAll('.opblock:not(.opblock-delete)')].map(block => block.id)",
    );
    assert!(ids.as_array().unwrap().len() > 15);
    for id in ids
        .as_array()
        .unwrap()
        .iter()
        .map(|id| id.as_str().unwrap())
    {
        for button in [".opblock-summary-control", ".try-out__btn", ".execute"] {
            browser.click(&format!("#{id} {button}"));
        }
        let status = browser.text(&format!(
            "#{id} .live-responses-table tbody .response-col_status"
        ));
        assert_eq!(
            status,
            "200",
            "{}",
            browser.text(&format!("#{id} .responses-inner"))
        );
        browser.click(&format!("#{id} .opblock-summary-control"));
    }
}

#[test]
#[ignore = "needs Chromium (Debian's `chromium` and `chromium-driver`)"]
fn on_a_phone_the_verdict_is_in_view_and_the_words_are_for_people() {
    let service = Service::demo();
    let browser = Browser::start();
    browser.resize(360, 640, "dark");
    browser.open(&service.url);
    let overview = browser.text("main");
    assert!(
        overview.contains("57.5%") && !overview.contains("0.57"),
        "{overview}"
    );
    assert_mentions(&overview, &["57.5%", "over 90%"]);
    assert_eq!(
        browser.evaluate("document.querySelectorAll('body [title]').length"),
        0
    );

    browser.ask("instances: 200\ncpu: 0.75\nram: 4GB\nconstraints: {rack: 'limit:5'}");
    let bottom =
        browser.evaluate("document.querySelector('#verdict').getBoundingClientRect().bottom");
    assert!((0.0..640.0).contains(&bottom.as_f64().unwrap()), "{bottom}");
    let page = browser.text("#answer");
    assert_mentions(&page, &["1 cpu,", "Raise the limit on rack"]);
    assert!(!page.contains('`') && !page.contains(" 1 cpus"), "{page}");

    browser.follow("#answer td a");
    assert_mentions(&browser.text("main"), &["Plan", "yes"]);
}

#[test]
#[ignore = "needs Chromium (Debian's `chromium` and `chromium-driver`)"]
fn a_hold_is_released_by_keyboard_while_the_page_renews_itself() {
    let service = Service::saved(&room_for_ten());
    service.hold(&deploy("first", 2)).unwrap();
    let browser = visiting(&service, "/holds");
    while browser.evaluate("document.activeElement.name") != "release" {
        browser.press('\u{e004}');
    }
    service.hold(&deploy("second", 2)).unwrap();
    eventually("the page has both", || {
        browser.text("main").contains("2 open holds")
    });
    browser.press('\u{e007}');
    eventually("the first is gone", || {
        !service.holds().to_string().contains("first")
    });
    assert_mentions(&service.holds().to_string(), &["second"]);
}

/// With `SCREENSHOTS=folder`, this also saves each page.
#[test]
#[ignore = "needs Chromium, and AXE set to the path of axe-core's `axe.min.js`"]
fn no_page_has_a_serious_accessibility_fault_scrolls_sideways_or_asks_anyone_else() {
    let axe = std::fs::read_to_string(std::env::var("AXE").unwrap()).unwrap();
    let browser = Browser::start();
    let aurora = Service::demo();
    aurora.hold(&deploy("held", 2)).unwrap();
    let kubernetes = Service::start(&["--demo=kubernetes"], &Files::new()).ready();
    let two = east_and_west();
    let of_aurora = [
        "",
        "fit",
        "fit?job=instances:+200%0Acpu:+2%0Aram:+4GB%0Aconstraints:%0A++rack:+limit:5",
        "map",
        "map?job=ml/prod/train",
        "map?only=east-rack7",
        "host?host=east-001.example.net&job=ml/prod/train",
        "pending",
        "holds",
        "usage",
        "resilience?by=zone",
        "plan?plan=drain:+[{rack:+db-rack1}]",
        "waves?plan=drain:+[{rack:+east-rack2}]",
        "nowhere",
        "docs",
    ];
    let of_kubernetes = [
        "",
        "fit?job=shop/Deployment/web",
        "map",
        "host?host=gpu-001",
        "pending",
    ];
    let mut urls = vec![two.url.clone(), format!("{}/fit?job=cpu:+x", two.url)];
    urls.extend(of_aurora.map(|path| format!("{}/{path}", aurora.url)));
    urls.extend(of_kubernetes.map(|path| format!("{}/{path}", kubernetes.url)));

    for (number, url) in urls.iter().enumerate() {
        browser.open(url);
        browser.element(".card, .opblock");
        browser.post("execute/sync", json!({"script": axe, "args": []}));
        for (width, scheme) in [(1250, "light"), (375, "dark")] {
            browser.resize(width, 800, scheme);
            let faults = browser.evaluate(
                "axe.run().then(report => report.violations.filter(fault => ['serious', 'critical'].includes(fault.impact))
                    .map(fault => [fault.id, fault.nodes[0].html]))",
            );
            assert_eq!(faults, json!([]), "{url}, {scheme}");
            assert_eq!(
                browser.evaluate("document.documentElement.scrollWidth"),
                width,
                "{url}"
            );
            if let Ok(folder) = std::env::var("SCREENSHOTS") {
                std::fs::write(
                    format!("{folder}/{number}-{scheme}.png"),
                    browser.screenshot(),
                )
                .unwrap();
            }
        }
        let elsewhere = "performance.getEntriesByType('resource').map(one => one.name).filter(url => !url.startsWith(location.origin))";
        assert_eq!(browser.evaluate(elsewhere), json!([]));
    }
}
