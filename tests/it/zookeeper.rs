//! Finding the leader in a real ZooKeeper.

use zookeeper_client::{Acls, Client, CreateMode};

use crate::support::zookeeper::{connect, start_zookeeper};
use crate::support::*;

const PATH: &str = "/aurora/scheduler";

#[test]
#[ignore = "needs ZooKeeper (Debian's `zookeeper`)"]
fn the_leader_is_followed_through_a_failover_and_an_outage_of_zookeeper() {
    let (data, port) = (tempfile::tempdir().unwrap(), free_port());
    let zookeeper = start_zookeeper(data.path(), port);
    let options = CreateMode::Persistent.with_acls(Acls::anyone_all());
    let create = |client: &Client, name: &str, data: String| {
        RUNTIME
            .block_on(client.create(&format!("{PATH}/{name}"), data.as_bytes(), &options))
            .unwrap();
    };
    let delete = |client: &Client, name: &str| {
        RUNTIME
            .block_on(client.delete(&format!("{PATH}/{name}"), None))
            .unwrap()
    };
    // Two schedulers that both answer, so that only ZooKeeper can say which leads.
    let [first, second] = ["a cpus=1", "a cpus=2"].map(|host| {
        let port: u16 = serving(&files(&[agent(host)])).1.rsplit(':').next().unwrap().parse().unwrap();
        let endpoint = json!({"host": "127.0.0.1", "port": port});
        json!({"serviceEndpoint": endpoint, "additionalEndpoints": {"http": endpoint}, "status": "ALIVE"}).to_string()
    });

    let client = connect(port);
    RUNTIME.block_on(client.mkdir(PATH, &options)).unwrap();
    create(
        &client,
        "_c_1-lock-0000000000",
        "scheduler1.example.net".into(),
    );
    create(&client, "member_0000000001", first.clone());
    let toml = format!(
        "[clusters.main]\nzookeeper = \"127.0.0.1:{port}{PATH}\"\npoll_interval = \"50ms\"\nmax_age = \"1h\""
    );
    let service = Service::configured(&toml, &[]).ready();
    let await_fits = |fits: u64| {
        eventually("the leader answers", || {
            service.get("/v1/fit-tasks?cpu=0.75").json()["fits"] == fits
        })
    };
    let await_error = |words: &str| {
        eventually(words, || {
            service.status()["error"]
                .as_str()
                .is_some_and(|error| error.contains(words))
        })
    };
    await_fits(1);

    let clusters =
        json!([{"name": "east", "zk": "127.0.0.1", "zk_port": port, "scheduler_zk_path": PATH}]);
    std::fs::write(data.path().join("clusters.json"), clusters.to_string()).unwrap();
    assert_eq!(
        run(
            headroom()
                .args(["fit", "--cpu", "0.75", "--clusters"])
                .arg(data.path().join("clusters.json")),
            ""
        )
        .0,
        0
    );

    let hung = [(); 4].map(|()| std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let hung = hung
        .each_ref()
        .map(|listener| listener.local_addr().unwrap().to_string())
        .join(",");
    for _ in 0..5 {
        let address = format!("zk://{hung},127.0.0.1:{port}{PATH}");
        assert_eq!(
            run(
                headroom().args(["fit", "--cpu", "0.75", "--aurora", &address]),
                ""
            )
            .0,
            0
        );
    }

    create(&client, "member_0000000002", second);
    await_error("several members");
    delete(&client, "member_0000000001");
    await_fits(2);

    drop(zookeeper);
    (0..2).for_each(|_| service.await_poll());
    let _zookeeper = start_zookeeper(data.path(), port);
    let client = connect(port);
    delete(&client, "member_0000000002");
    await_error("no leader");
    create(&client, "member_0000000003", first);
    await_fits(1);
}
