//! `/apibeta/getJobs`, of which only the cron jobs are kept.

use serde::Deserialize;
use serde_json::{Value, json};

use super::config::{self, Config, Style};
use super::{Body, Fault, apibeta};
use crate::aurora::job::Job;
use crate::aurora::snapshot::CronJobs;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Union {
    get_jobs_result: JobList,
}

#[derive(Deserialize)]
struct JobList {
    configs: Vec<IfCron>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JobConfiguration {
    cron_schedule: Option<String>,
    task_config: Config,
    instance_count: u32,
}

/// Any other job is dropped as soon as it has been read.
#[derive(Deserialize)]
#[serde(try_from = "JobConfiguration")]
struct IfCron(Option<Box<Job>>);

impl TryFrom<JobConfiguration> for IfCron {
    type Error = &'static str;

    fn try_from(wire: JobConfiguration) -> Result<Self, Self::Error> {
        if wire
            .cron_schedule
            .is_none_or(|schedule| schedule.is_empty())
        {
            return Ok(Self(None));
        }
        let job = Job {
            instances: Some(wire.instance_count),
            is_cron: true,
            ..wire.task_config.into_job()?
        };
        Ok(Self(Some(job.into())))
    }
}

pub fn read(body: Body<'_>) -> Result<CronJobs, Fault> {
    let list = apibeta::read::<Union>(body)?.get_jobs_result;
    let jobs = list.configs.into_iter().filter_map(|IfCron(job)| job);
    Ok(jobs.map(|job| (job.key.clone(), *job)).collect())
}

/// Schedules are not kept, so each is written as the same one.
pub fn write<'a>(jobs: impl Iterator<Item = &'a Job>, executor_data: Option<&str>) -> String {
    let configuration = |job: &Job| {
        json!({
            "key": config::write_key(&job.key),
            "cronSchedule": job.is_cron.then_some("0 0 * * *"),
            "taskConfig": config::write(job, executor_data, Style::Api),
            "instanceCount": job.instances.unwrap_or(1),
        })
    };
    let configs: Value = jobs.map(configuration).collect();
    apibeta::write("getJobsResult", json!({"configs": configs}))
}
