//! Where holds are kept: a file, or ZooKeeper.

use std::path::Path;

use crate::support::holding::*;
use crate::support::*;

/// Dropping it is a `kill -9`.
fn replica(cluster: &Path, store: &str) -> Service {
    Service::configured(
        &format!("clusters.main.from = {cluster:?}\n[holds]\n{store}"),
        &[],
    )
}

#[track_caller]
fn assert_out_of_service(service: &Service, words: &[&str]) {
    eventually("the store is missed", || {
        service.get("/v1/holds").status == 503
    });
    let answer = service.ask("", &deploy("api", 1));
    assert_has(&answer, json!({"ok": null, "cause": "missing_data"}));
    assert_mentions(&warning(&answer, "holds_unreadable").unwrap(), words);
    assert_eq!(service.ask("", &deploy("api", 11))["ok"], false);
    assert_problem(
        &service.post("/v1/fit-tasks?hold=1m", deploy("api", 1)),
        503,
        words,
    );
    assert_problem(&service.release("0123456789abcdef"), 503, words);
    assert_eq!(
        service.metric(r#"headroom_holds_store_up{cluster="main"}"#),
        Some(0.0)
    );
}

#[test]
fn holds_in_a_file_survive_a_kill_and_are_shared_by_processes() {
    let cluster = folder(&room_for_ten());
    let store = format!("file = {:?}", cluster.path().join("holds.json"));
    let replicas = [(); 2].map(|()| replica(cluster.path(), &store));
    assert_eq!(stampede(&replicas), [10, 40]);
    drop(replicas);

    let restarted = replica(cluster.path(), &store);
    assert_eq!(sum(&restarted.holds(), "remaining"), 10);
    assert!(restarted.has_room_for(0));
    std::fs::write(cluster.path().join("holds.json"), "").unwrap();
    assert_out_of_service(&restarted, &["emptied"]);
}

#[test]
fn a_store_that_is_damaged_or_too_new_stops_holds_and_is_left_as_it_is() {
    let cluster = folder(&room_for_ten());
    let file = cluster.path().join("holds.json");
    for (content, word) in [
        (r#"{"version": 1, "holds": [{"id": "#, "damaged"),
        (r#"{"version": 1, "holds": [{"id": "a"}]}"#, "damaged"),
        (r#"{"version": 2, "ledger": {}}"#, "version 2"),
    ] {
        std::fs::write(&file, content).unwrap();
        let service = replica(cluster.path(), &format!("file = {file:?}"));
        assert_out_of_service(&service, &["holds.json", word]);
        assert_eq!(std::fs::read_to_string(&file).unwrap(), content);

        std::fs::remove_file(&file).unwrap();
        eventually("it has recovered", || service.has_room_for(10));
    }
}

/// Never regenerate that file: it is what a release has stored.
#[test]
fn a_store_of_version_1_opens_whole() {
    let host = agent("a cpus=10 rack=1")
        .running(2, "www/prod/api cpus=1")
        .running(1, "www/prod/moved cpus=1");
    let cluster = folder(&files(&[host]));
    let file = cluster.path().join("holds.json");
    std::fs::copy(repository().join("tests/holds/version-1.json"), &file).unwrap();
    let service = replica(cluster.path(), &format!("file = {file:?}"));
    let expected = json!([
        {"holder": "release 42", "jobs": ["www/prod/web", "www/prod/moved"], "remaining": 4},
        {"holder": null, "jobs": ["www/prod/api"], "remaining": 2},
    ]);
    assert_has(&service.holds(), expected);
    assert!(service.has_room_for(5));
}

#[test]
fn a_full_store_refuses_a_hold_and_still_releases_one() {
    let cluster = folder(&room_for_ten());
    let file = cluster.path().join("holds.json");
    std::fs::write(&file, ledger_of(1_000)).unwrap();
    let service = replica(cluster.path(), &format!("file = {file:?}"));
    assert_problem(
        &service.post("/v1/fit-tasks?hold=1m", deploy("web", 1)),
        503,
        &["full", "1000"],
    );
    assert_eq!(service.release("7").status, 204);
    assert!(service.hold(&deploy("web", 1)).is_some());
}

#[test]
fn a_store_is_named_once_and_in_full() {
    for (store, word) in [
        ("file = \"\"", "empty"),
        ("zookeeper = \"zk1:2181\"", "path"),
        ("file = \"a\"\nzookeeper = \"zk1/b\"", "keep one"),
    ] {
        let settings = folder(&Files::from([(
            "headroom.toml".into(),
            format!("[holds]\n{store}"),
        )]));
        let (code, _, error) = run(
            headroom()
                .args(["holds", "--demo", "--config"])
                .arg(settings.path().join("headroom.toml")),
            "",
        );
        assert_eq!(code, 2);
        assert_mentions(&error, &["holds.", word]);
    }
}

#[cfg(feature = "zookeeper")]
#[test]
#[ignore = "needs ZooKeeper (Debian's `zookeeper`)"]
fn three_replicas_share_their_holds_through_zookeeper_and_its_outage() {
    use crate::support::zookeeper::start_zookeeper;

    let (cluster, data, port) = (
        folder(&room_for_ten()),
        tempfile::tempdir().unwrap(),
        free_port(),
    );
    let zookeeper = start_zookeeper(data.path(), port);
    let start_replicas = || {
        let replicas = [(); 3].map(|()| {
            replica(
                cluster.path(),
                &format!("zookeeper = \"127.0.0.1:{port}/headroom/holds\""),
            )
        });
        eventually("all read the holds", || {
            replicas.iter().all(|replica| replica.holds().is_array())
        });
        replicas
    };
    assert_eq!(stampede(&start_replicas()), [10, 40]);

    let replicas = start_replicas();
    let all_have_room_for = |instances| {
        eventually("all agree", || {
            replicas
                .iter()
                .all(|replica| replica.has_room_for(instances))
        })
    };
    all_have_room_for(0);
    assert_eq!(
        replicas[0]
            .release(replicas[1].holds()[0]["id"].as_str().unwrap())
            .status,
        204
    );
    all_have_room_for(1);

    drop(zookeeper);
    assert_out_of_service(&replicas[2], &["ZooKeeper"]);
    let _zookeeper = start_zookeeper(data.path(), port);
    all_have_room_for(1);
    assert!(replicas[2].hold(&deploy("last", 1)).is_some());
    all_have_room_for(0);
}
