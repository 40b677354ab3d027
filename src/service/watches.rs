//! Reads the job of each watch in the settings.

use itertools::Itertools;

use super::gate::warn_if_misdirected;
use super::schedulers::{Beside, Either, Flavour, Served};
use crate::aurora::Aurora;
use crate::aurora::job::Job;
use crate::aurora::snapshot::Policy;
use crate::config::{ClusterSettings, Feed, WatchSettings, WatchedJob};
use crate::document::{Error, Field, Result};
use crate::kubernetes::Kubernetes;
use crate::kubernetes::workload::Workload;
use crate::model::{Code, Watch};

pub(super) type AnyWatches = Either<Vec<Watch<Job>>, Vec<Watch<Workload>>>;

pub(super) fn read_all(
    cluster: &ClusterSettings,
    flavour: Flavour,
    cluster_count: usize,
) -> Result<AnyWatches> {
    if let Either::Kubernetes(()) = flavour {
        return read::<Kubernetes>(cluster, cluster_count).map(Either::Kubernetes);
    }
    let watches = read::<Aurora>(cluster, cluster_count)?;
    let executors = Policy::default().overridden_by(&cluster.flags).executors;
    // A saved cluster may bring executors of its own.
    let is_unknown = |executor: &&String| {
        matches!(cluster.feed, Feed::Live(_)) && !executors.contains_key(*executor)
    };
    for (watch, settings) in watches.iter().zip(&cluster.watches) {
        if let Some(executor) = watch.job.executor.as_ref().filter(is_unknown) {
            let problem = format!(
                "the executor `{executor}` is not under `clusters.{}.executors`",
                cluster.name
            );
            return Err(Error::invalid(&settings.job_key, problem));
        }
    }
    Ok(Either::Aurora(watches))
}

fn read<S: Served>(cluster: &ClusterSettings, cluster_count: usize) -> Result<Vec<Watch<S::Job>>> {
    let read_one = |settings: &WatchSettings| {
        let mut job = read_job::<S>(settings)?;
        warn_if_misdirected::<S>(&mut job, cluster, cluster_count);
        Ok(Watch {
            name: settings.name.clone(),
            job,
            bounds: settings.bounds.clone(),
        })
    };
    cluster.watches.iter().map(read_one).collect()
}

/// As in the rest of the settings, an unknown key is an error.
fn read_job<S: Served>(settings: &WatchSettings) -> Result<S::Job> {
    let invalid = |problem: String| Error::invalid(&settings.job_key, problem);
    let job = match &settings.job {
        WatchedJob::Inline(value) => S::read_job(&Field::at(&settings.job_key, value))?,
        WatchedJob::File(path) => {
            let file = path.display();
            let bytes = std::fs::read(path)
                .map_err(|error| invalid(format!("cannot read {file}: {error}")))?;
            let jobs = S::read_jobs(Some(&bytes), Beside::default())
                .map_err(|error| invalid(format!("{file}: {error}")))?;
            jobs.into_iter().exactly_one().map_err(|_| {
                invalid(format!(
                    "{file} has several workloads, and a watch is of one"
                ))
            })?
        }
    };
    match S::warnings_of(&job)
        .iter()
        .find(|warning| warning.code == Code::UnknownKey)
    {
        Some(warning) => Err(invalid(warning.message.replace(", and was ignored.", ""))),
        None => Ok(job),
    }
}
