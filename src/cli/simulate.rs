//! `headroom simulate`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;

use super::{print, read_input, stop_signal};
use crate::aurora::simulator::Simulator;
use crate::config::parse_address;

#[derive(clap::Args)]
pub struct Args {
    /// A file of pools, and of the jobs that run on them, or - for standard input
    pools: PathBuf,
    /// The address of each scheduler. The first leads, and the others redirect to it
    #[arg(long, value_name = "ADDR[,ADDR]", value_delimiter = ',', value_parser = parse_address, default_value = "127.0.0.1:8081")]
    listen: Vec<SocketAddr>,
    /// Hand the lead to the next scheduler this often, such as 2m
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    fail_over_every: Option<Duration>,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let Args {
        pools,
        listen,
        fail_over_every,
    } = args;
    let stop = stop_signal()?;
    let file = read_input(&pools)?;
    let simulator =
        Simulator::new(file).with_context(|| format!("cannot use {}", pools.display()))?;
    for &address in &listen {
        let address = simulator
            .listen(address)
            .await
            .with_context(|| format!("cannot listen on {address}"))?;
        print(format!("Listening on http://{address}\n"))?;
    }

    let fail_over = async {
        for leader in (0..listen.len()).cycle().skip(1) {
            tokio::time::sleep(fail_over_every.unwrap_or(Duration::MAX)).await;
            simulator.elect(Some(leader));
        }
    };
    tokio::select! {
        () = fail_over => {}
        _ = stop => {}
    }
    Ok(())
}
