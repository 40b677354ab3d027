//! `serve --check`: all of a start but listening, and then a line for each source.

use std::process::ExitCode;
use std::sync::Arc;

use super::{Guards, warnings};
use crate::api::{ClusterChoice, table};
use crate::cli::{note, print};
use crate::config::Settings;
use crate::metrics::Instruments;
use crate::model::text::printable;
use crate::service::{Health, ServedCluster, Service};

/// A cluster, one of its sources, and what is wrong with that.
type Finding = (String, String, Option<String>);

pub async fn run(settings: Settings) -> anyhow::Result<ExitCode> {
    Guards::read(&settings, settings.listen)?;
    let mut warnings = warnings(&settings);
    let service = Service::start(
        settings.clusters,
        &settings.holds,
        Arc::new(Instruments::new()?),
    )?;

    let mut findings = Vec::new();
    for cluster in &service.clusters {
        cluster.tried().await;
        findings.extend(sources_of(cluster));
        let unknown = cluster
            .latest()
            .into_iter()
            .flat_map(|view| view.unknown_attributes());
        warnings
            .extend(unknown.map(|message| format!("in the cluster {}, {message}", cluster.name())));
        for watch in cluster.watches(None).watches {
            let about_its_job = watch.warnings.iter().map(|warning| &warning.message);
            warnings.extend(about_its_job.map(|message| {
                format!("the watch {} on {}: {message}", watch.name, cluster.name())
            }));
        }
    }
    service.tried_holds().await;
    let holds = service.holds(&ClusterChoice {
        name: None,
        max_age: None,
    });
    findings.push((
        String::new(),
        "holds".into(),
        holds.err().map(|error| error.to_string()),
    ));

    for warning in warnings {
        note(&format!("warning: {}", printable(&warning)));
    }
    let fails = findings.iter().any(|(.., error)| error.is_some());
    let row = |(cluster, source, error): Finding| {
        vec![
            cluster,
            source,
            error.map_or("ok".into(), |error| format!("FAILS: {error}")),
        ]
    };
    print(table(
        &["CLUSTER", "SOURCE", "RESULT"],
        findings.into_iter().map(row).collect::<Vec<_>>(),
    ))?;
    print(if fails {
        "\nThe settings are valid, but not every source can be read.\n"
    } else {
        "\nThe settings are valid, and every source can be read.\n"
    })?;
    Ok(ExitCode::from(u8::from(fails)))
}

fn sources_of(cluster: &Arc<ServedCluster>) -> Vec<Finding> {
    let name = || cluster.name().to_owned();
    if let Health::Down { error } = cluster.health() {
        return vec![(name(), "scheduler".into(), Some(error))];
    }
    let sources = cluster
        .latest()
        .into_iter()
        .flat_map(|view| view.info().sources);
    sources
        .map(|(source, reading)| (name(), source, reading.error))
        .collect()
}
