//! Reads the job of each watch in the settings.

use crate::aurora::job::{Job, Overrides};
use crate::aurora::snapshot::Policy;
use crate::config::{ClusterSettings, Feed, WatchSettings, WatchedJob};
use crate::document::{Error, Field, Result};
use crate::model::{Code, Watch};

pub(super) fn read_all(cluster: &ClusterSettings, cluster_count: usize) -> Result<Vec<Watch<Job>>> {
    let executors = Policy::default().overridden_by(&cluster.flags).executors;
    // A saved cluster may bring executors of its own.
    let is_unknown = |executor: &&String| {
        matches!(cluster.feed, Feed::Live(_)) && !executors.contains_key(*executor)
    };
    let mut watches = Vec::new();
    for settings in &cluster.watches {
        let mut job = read_job(settings)?;
        if let Some(executor) = job.executor.as_ref().filter(is_unknown) {
            let problem = format!(
                "the executor `{executor}` is not under `clusters.{}.executors`",
                cluster.name
            );
            return Err(Error::invalid(&settings.job_key, problem));
        }
        job.warn_if_asked_of(|own| cluster.name_if_other_than(own, cluster_count));
        watches.push(Watch {
            name: settings.name.clone(),
            job,
            bounds: settings.bounds.clone(),
        });
    }
    Ok(watches)
}

/// As in the rest of the settings, an unknown key is an error.
fn read_job(settings: &WatchSettings) -> Result<Job> {
    let invalid = |problem: String| Error::invalid(&settings.job_key, problem);
    let job = match &settings.job {
        WatchedJob::Inline(value) => Job::read(&Field::at(&settings.job_key, value))?,
        WatchedJob::File(path) => {
            let file = path.display();
            let bytes = std::fs::read(path)
                .map_err(|error| invalid(format!("cannot read {file}: {error}")))?;
            Job::parse(&bytes, &Overrides::default())
                .map_err(|error| invalid(format!("{file}: {error}")))?
        }
    };
    match job
        .warnings
        .iter()
        .find(|warning| warning.code == Code::UnknownKey)
    {
        Some(warning) => Err(invalid(warning.message.replace(", and was ignored.", ""))),
        None => Ok(job),
    }
}
