//! `/apibeta/getTasksWithoutConfigs`, and `getTasksStatus`, whose reply differs only in having
//! executor data.

use std::fmt::{Arguments, Write};

use foldhash::HashMap;
use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::config::{self, Config, SizedConfig};
use super::{Body, Fault, apibeta};
use crate::aurora::resources::ResourceBag;
use crate::aurora::snapshot::{Place, RunningSince, Unsettled, Waiting};
use crate::model::JobKey;

/// It survives a task with no executor, which makes the cheap call throw.
pub const GET_TASKS_STATUS: &str = "apibeta/getTasksStatus";

/// The states of the tasks that `/state` lists.
pub const PLACED: [&str; 8] = [
    "ASSIGNED",
    "STARTING",
    "RUNNING",
    "PARTITIONED",
    "KILLING",
    "PREEMPTING",
    "RESTARTING",
    "DRAINING",
];
pub const UNSETTLED: [&str; 5] = [
    "PENDING",
    "THROTTLED",
    "PARTITIONED",
    "PREEMPTING",
    "RESTARTING",
];

/// For each job, the place, the id and the start of each task.
pub type Placed = HashMap<JobKey, Vec<(Place, u32, RunningSince)>>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Union<Config> {
    schedule_status_result: TaskList<Config>,
}

#[derive(Deserialize)]
struct TaskList<Config> {
    tasks: Vec<ScheduledTask<Config>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ScheduledTask<Config> {
    assigned_task: AssignedTask<Config>,
    status: String,
    #[serde(default, deserialize_with = "last_start")]
    task_events: Option<RunningSince>,
}

#[derive(Deserialize)]
struct TaskEvent {
    timestamp: u64,
    status: EventStatus,
}

#[derive(Deserialize, PartialEq)]
enum EventStatus {
    #[serde(rename = "RUNNING")]
    Running,
    #[serde(other)]
    Other,
}

fn last_start<'de, D: Deserializer<'de>>(events: D) -> Result<Option<RunningSince>, D::Error> {
    let events = Vec::<TaskEvent>::deserialize(events)?;
    let starts = events
        .iter()
        .filter(|event| event.status == EventStatus::Running);
    Ok(starts
        .map(|event| RunningSince::from_millis(event.timestamp))
        .max())
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AssignedTask<Config> {
    slave_id: Option<String>,
    instance_id: u32,
    task: Config,
}

/// A [`SizedConfig`] that is boiled down at once, since there is one for each task.
#[derive(Deserialize)]
#[serde(try_from = "SizedConfig")]
struct KeyAndSize(JobKey, ResourceBag);

impl TryFrom<SizedConfig> for KeyAndSize {
    type Error = &'static str;

    fn try_from(config: SizedConfig) -> Result<Self, Self::Error> {
        config
            .into_parts()
            .map(|(key, resources)| Self(key, resources))
    }
}

/// Without `jobs`, it asks about all.
pub fn query(statuses: &[&str], jobs: Option<&[JobKey]>) -> Value {
    let mut query = json!({"statuses": statuses});
    if let Some(jobs) = jobs {
        query["jobKeys"] = jobs.iter().map(config::write_key).collect();
    }
    json!({"query": query})
}

fn read_tasks<Config: DeserializeOwned>(
    body: Body<'_>,
) -> Result<Vec<ScheduledTask<Config>>, Fault> {
    Ok(apibeta::read::<Union<Config>>(body)?
        .schedule_status_result
        .tasks)
}

pub fn read_placed(body: Body<'_>) -> Result<Placed, Fault> {
    let mut placed = Placed::default();
    for ScheduledTask {
        assigned_task: task,
        status,
        task_events,
    } in read_tasks::<KeyAndSize>(body)?
    {
        if let Some(agent_id) = task.slave_id.filter(|_| PLACED.contains(&status.as_str())) {
            let KeyAndSize(key, resources) = task.task;
            let since = match status.as_str() {
                "RUNNING" => task_events.unwrap_or(RunningSince::LONG_AGO),
                _ => RunningSince::NEVER,
            };
            placed.entry(key).or_default().push((
                Place::new(&agent_id, resources),
                task.instance_id,
                since,
            ));
        }
    }
    Ok(placed)
}

pub fn read_unsettled(body: Body<'_>) -> Result<Unsettled, Fault> {
    let mut unsettled = Unsettled::default();
    let mut by_job = HashMap::<JobKey, Vec<Waiting>>::default();
    for ScheduledTask {
        assigned_task: task,
        status,
        ..
    } in read_tasks::<Box<Config>>(body)?
    {
        let is_pending = match status.as_str() {
            "PENDING" | "THROTTLED" => true,
            "PREEMPTING" | "RESTARTING" => false,
            "PARTITIONED" => {
                unsettled.partitioned_agents.extend(task.slave_id);
                continue;
            }
            _ => continue,
        };
        let config = task.task.into_job().map_err(apibeta::shape)?;
        let of_job = by_job.entry(config.key.clone()).or_default();
        let is_alike = |other: &Waiting| {
            other.config.is_placed_like(&config)
                && other.config.tier == config.tier
                && other.config.digest == config.digest
        };
        let position = of_job.iter().position(is_alike).unwrap_or(of_job.len());
        if position == of_job.len() {
            of_job.push(Waiting {
                config,
                pending: Vec::new(),
                restarting: 0,
            });
        }
        if is_pending {
            of_job[position].pending.push(task.instance_id);
        } else {
            of_job[position].restarting += 1;
        }
    }
    unsettled.waiting = by_job.into_values().flatten().collect();
    unsettled.sort();
    Ok(unsettled)
}

/// Writes a reply, a task at a time.
#[derive(Default)]
pub struct Writer {
    tasks: String,
}

impl Writer {
    /// `config` is its JSON.
    pub fn push(&mut self, config: &str, id: u32, agent_id: Option<&str>, status: &str) {
        self.push_with(config, id, agent_id, format_args!(r#""status":"{status}""#));
    }

    pub fn push_placed(&mut self, config: &str, id: u32, agent_id: &str, since: RunningSince) {
        if since == RunningSince::NEVER {
            return self.push(config, id, Some(agent_id), "STARTING");
        }
        let event = format_args!(
            r#"{{"timestamp":{},"status":"RUNNING"}}"#,
            since.to_millis()
        );
        let state = format_args!(r#""status":"RUNNING","taskEvents":[{event}]"#);
        self.push_with(config, id, Some(agent_id), state);
    }

    fn push_with(&mut self, config: &str, id: u32, agent_id: Option<&str>, state: Arguments<'_>) {
        let comma = if self.tasks.is_empty() { "" } else { "," };
        let agent = agent_id
            .iter()
            .format_with("", |id, f| f(&format_args!(r#""slaveId":{},"#, json!(id))));
        let _ = write!(
            self.tasks,
            r#"{comma}{{"assignedTask":{{{agent}"instanceId":{id},"task":{config}}},{state}}}"#
        );
    }

    pub fn finish(self) -> String {
        apibeta::write(
            "scheduleStatusResult",
            format_args!(r#"{{"tasks":[{}]}}"#, self.tasks),
        )
    }
}
