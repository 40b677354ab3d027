//! A real ZooKeeper, on loopback.

use std::process::{Command, Stdio};

use zookeeper_client::Client;

use super::{RUNTIME, Running, eventually};

pub fn start_zookeeper(folder: &std::path::Path, port: u16) -> Running {
    let config = format!(
        "dataDir={}\nclientPort={port}\nclientPortAddress=127.0.0.1\nadmin.enableServer=false\n",
        folder.display()
    );
    std::fs::write(folder.join("zoo.cfg"), config).unwrap();
    let classpath =
        std::env::var("ZOOKEEPER_CLASSPATH").unwrap_or("/usr/share/java/zookeeper.jar".into());
    let mut java = Command::new("java");
    java.args([
        "-cp",
        &classpath,
        "org.apache.zookeeper.server.ZooKeeperServerMain",
    ])
    .arg(folder.join("zoo.cfg"));
    Running(
        java.stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    )
}

pub fn connect(port: u16) -> Client {
    let mut client = None;
    eventually("ZooKeeper is up", || {
        client = RUNTIME
            .block_on(Client::connect(&format!("127.0.0.1:{port}")))
            .ok();
        client.is_some()
    });
    client.unwrap()
}
