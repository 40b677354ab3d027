//! `headroom simulate`.

use std::fs::File;
use std::io::Write;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;

use super::{print, read_input, stop_signal};
use crate::aurora::simulator::Simulator;
use crate::config::parse_address;
use crate::kubernetes::simulator::KubernetesSimulator;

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
    /// For a file with `scheduler: kubernetes`, or a List: save a kubeconfig for it. The file must
    /// be new
    #[arg(long, value_name = "FILE", conflicts_with = "fail_over_every")]
    write_kubeconfig: Option<PathBuf>,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let Args {
        pools,
        listen,
        fail_over_every,
        write_kubeconfig,
    } = args;
    let stop = stop_signal()?;
    let file = read_input(&pools)?;
    if KubernetesSimulator::is_meant_by(&file) {
        let simulator = KubernetesSimulator::new(file)
            .with_context(|| format!("cannot use {}", pools.display()))?;
        serve_kubernetes(&simulator, &listen, write_kubeconfig).await?;
        stop.await;
        return Ok(());
    }
    anyhow::ensure!(
        write_kubeconfig.is_none(),
        "--write-kubeconfig is for a file with `scheduler: kubernetes`"
    );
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

async fn serve_kubernetes(
    simulator: &KubernetesSimulator,
    listen: &[SocketAddr],
    mut kubeconfig: Option<PathBuf>,
) -> anyhow::Result<()> {
    for &address in listen {
        let address = simulator
            .listen(address)
            .await
            .with_context(|| format!("cannot listen on {address}"))?;
        if let Some(path) = kubeconfig.take() {
            // It must never take the place of a real one.
            let written = File::create_new(&path).and_then(|mut file| {
                file.write_all(KubernetesSimulator::kubeconfig(address).as_bytes())
            });
            written.with_context(|| format!("cannot write {}", path.display()))?;
        }
        print(format!("Listening on http://{address}\n"))?;
    }
    Ok(())
}
