//! SIGHUP, and `serve --check`.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::security::Certificates;
use crate::support::holding::{deploy, room_for_ten};
use crate::support::*;

const RELOAD_SUCCEEDED: &str = "headroom_config_last_reload_successful";

impl Service {
    pub fn rewrite(&self, file: &str, content: &str) {
        std::fs::write(self.folder.path().join(file), content).unwrap();
    }

    /// Returns the line that it logs at the end.
    pub fn reload(&self) -> String {
        let ends = || {
            let is_an_end = |line: &&str| {
                line.contains("reloaded the settings") || line.contains("reload failed")
            };
            self.log()
                .lines()
                .filter(is_an_end)
                .map(str::to_owned)
                .collect::<Vec<_>>()
        };
        let before = ends().len();
        self.signal("HUP");
        eventually("it has reloaded", || ends().len() > before);
        ends().pop().unwrap()
    }
}

fn cluster(name: &str, url: &str) -> String {
    format!(
        "[clusters.{name}]\nschedulers = [\"{url}\"]\npoll_interval = \"1h\"\nmax_age = \"2h\"\n"
    )
}

#[test]
fn a_reload_changes_clusters_and_watches_keeps_holds_and_drops_no_request() {
    let [main, other] =
        [room_for_ten(), files(&[agent("z cpus=3")])].map(|files| serving(&files).1);
    let service = Service::configured(&cluster("main", &main), &[]).ready();
    service.hold(&deploy("web", 4)).unwrap();
    let taken_at = || service.status()["snapshot"]["taken_at"].clone();
    let first_poll = taken_at();
    assert_mentions(&service.reload(), &["reloaded"]);
    assert_eq!(
        taken_at(),
        first_poll,
        "a cluster that has not changed is not read again"
    );

    let is_done = AtomicBool::new(false);
    // It keeps its connection.
    let client = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .build()
        .unwrap();
    let get = |path| send(client.get(format!("{}{path}", service.url)));
    std::thread::scope(|scope| {
        let asking = scope.spawn(|| {
            let mut statuses = vec![200];
            while !is_done.load(Ordering::Relaxed) && statuses.len() < 100_000 {
                statuses.push(get("/v1/fit-tasks?cpu=1&cluster=main").status);
            }
            statuses
        });
        for poor in 1..=5 {
            let watch = format!(
                "[watches.small]\njob = {{ cpu = 1 }}\nfits = {{ poor = {poor}, perfect = 9 }}\n"
            );
            service.rewrite(
                "headroom.toml",
                &[cluster("main", &main), cluster("other", &other), watch].concat(),
            );
            assert_mentions(&service.reload(), &["reloaded"]);
            assert_eq!(
                get("/v1/watches?cluster=other").json()["watches"][0]["indicators"][0]["poor"],
                f64::from(poor)
            );
        }
        is_done.store(true, Ordering::Relaxed);
        let statuses = asking.join().unwrap();
        assert!(statuses.len() > 1 && statuses.iter().all(|&status| status == 200));
    });
    assert_mentions(&service.get("/v1/holds").text, &["web"]);
}

#[test]
fn a_cluster_that_is_taken_out_is_no_longer_polled() {
    let url = serving(&room_for_ten()).1;
    let quick = |name| cluster(name, &url).replace("1h", "20ms");
    let service = Service::configured(&(quick("gone") + &quick("kept")), &[]).ready();
    service.rewrite("headroom.toml", &quick("kept"));
    service.reload();
    assert!(!service.get("/metrics").text.contains("gone"));

    // Its counts show again, and rise only if the first poller is still there.
    service.rewrite("headroom.toml", &(cluster("gone", &url) + &quick("kept")));
    service.reload();
    let polls = |name| {
        service
            .metric(&format!(
                "headroom_poll_duration_seconds_count{{cluster=\"{name}\",source=\"offers\"}}"
            ))
            .unwrap()
    };
    let (of_gone, of_kept) = (polls("gone"), polls("kept"));
    eventually("the other has been polled for a while", || {
        polls("kept") > of_kept + 10.0
    });
    assert!(polls("gone") <= of_gone + 1.0);
}

#[test]
fn wrong_settings_leave_the_old_ones_in_force() {
    let good = cluster("main", &serving(&room_for_ten()).1);
    let service = Service::configured(&good, &[]).ready();
    for (settings, cause) in [
        (format!("{good}pol_interval = \"1s\""), "pol_interval"),
        (
            format!(
                "{good}[watches.web]\njob = \"missing.yaml\"\nfits = {{ poor = 1, perfect = 2 }}"
            ),
            "missing.yaml",
        ),
        (format!("auth.tokens_file = \"tokens\"\n{good}"), "tokens"),
        (format!("holds.file = \"holds.json\"\n{good}"), "restart"),
        (
            cluster("main", &format!("http://127.0.0.1:{}", free_port())),
            "cannot connect",
        ),
        (
            cluster("renamed", &format!("http://127.0.0.1:{}", free_port())),
            "cannot connect",
        ),
        (String::new(), "there is none"),
    ] {
        service.rewrite("headroom.toml", &settings);
        assert_mentions(&service.reload(), &["old settings stay", cause]);
        assert_eq!(service.get("/v1/fit-tasks?cpu=1").json()["ok"], true);
        assert_eq!(service.metric(RELOAD_SUCCEEDED), Some(0.0));
    }
    assert_mentions(&service.get("/").text, &["The last reload failed"]);
    service.rewrite("headroom.toml", &good);
    service.reload();
    assert!(!service.get("/").text.contains("The last reload failed"));
    assert_eq!(service.metric(RELOAD_SUCCEEDED), Some(1.0));
}

#[test]
fn a_cluster_keeps_its_name_while_it_has_holds() {
    let url = serving(&room_for_ten()).1;
    let service = Service::configured(&cluster("east", &url), &[]).ready();
    let id = service.hold(&deploy("web", 8)).unwrap();
    service.rewrite("headroom.toml", &cluster("east1", &url));
    assert_mentions(
        &service.reload(),
        &["old settings stay", "east has open holds"],
    );
    assert_eq!(
        service.post("/v1/fit-tasks", deploy("api", 8)).json()["ok"],
        false
    );

    send(CLIENT.delete(format!("{}/v1/holds/{id}", service.url)));
    assert_mentions(&service.reload(), &["reloaded"]);
}

#[test]
fn tokens_and_certificates_rotate_together_or_not_at_all() {
    let [old, new] = [(); 2].map(|()| Certificates::new());
    let tls = "tls = { cert_file = \"cert.pem\", key_file = \"key.pem\" }\n".to_owned()
        + &cluster("main", &serving(&room_for_ten()).1);
    let settings = format!("auth.tokens_file = \"tokens\"\n{tls}");
    let service = Service::configured(
        &settings,
        &[
            ("tokens", "old"),
            ("cert.pem", &old.cert),
            ("key.pem", &old.key),
        ],
    );
    let status = |trusted: &Certificates, token| {
        let ca = reqwest::Certificate::from_pem(trusted.ca.as_bytes()).unwrap();
        let client = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([ca])
            .build()
            .unwrap();
        try_send(
            client
                .get(format!("{}/v1/clusters", service.url))
                .bearer_auth(token),
        )
        .ok()
        .map(|reply| reply.status)
    };
    let all = || {
        [
            status(&old, "old"),
            status(&old, "new"),
            status(&new, "old"),
            status(&new, "new"),
        ]
    };

    service.rewrite("tokens", "new");
    service.rewrite("cert.pem", &new.cert);
    assert_mentions(&service.reload(), &["old settings stay", "key_file"]);
    assert_eq!(all(), [Some(200), Some(401), None, None]);
    service.rewrite("key.pem", &new.key);
    service.reload();
    assert_eq!(all(), [None, None, Some(401), Some(200)]);

    service.rewrite("headroom.toml", &tls);
    assert_mentions(
        &service.reload(),
        &["`auth`: turning it off takes a restart"],
    );
}

#[test]
fn check_tries_each_source_and_its_exit_code_tells_what_is_wrong() {
    let (simulator, url) = serving(&room_for_ten());
    let check = |settings: &str| {
        let folder = folder(&Files::from([
            ("headroom.toml".into(), settings.into()),
            ("holds.json".into(), "{".into()),
        ]));
        let (code, output, error) = run(
            headroom()
                .args(["serve", "--check", "--config", "headroom.toml"])
                .current_dir(&folder),
            "",
        );
        (code, output + &error)
    };
    let good = cluster("main", &url);
    let dead = cluster("dead", &format!("http://127.0.0.1:{}", free_port()));
    for (settings, code, words) in [
        (good.clone(), 0, "every source can be read"),
        (
            format!("{good}resilience_attributes = [\"hots\"]"),
            0,
            "no agent has `hots`",
        ),
        (format!("{good}{dead}"), 1, "FAILS: "),
        (
            format!("holds.file = \"holds.json\"\n{good}"),
            1,
            "holds.json cannot be read",
        ),
        (format!("{good}max_aeg = 1"), 2, "max_aeg"),
        (
            format!("tls = {{ cert_file = \"a\", key_file = \"b\" }}\n{good}"),
            2,
            "cert_file",
        ),
    ] {
        let (actual, printed) = check(&settings);
        assert_eq!(actual, code, "{printed}");
        assert_mentions(&printed, &[words]);
    }
    simulator.misbehave("/tiers", failing());
    let (code, printed) = check(&good);
    assert!(
        code == 1
            && printed
                .lines()
                .any(|line| line.contains("tiers") && line.contains("FAILS")),
        "{printed}"
    );
    assert_eq!(
        run(
            headroom().args(["serve", "--check", "--demo=kubernetes"]),
            ""
        )
        .0,
        0
    );
}
