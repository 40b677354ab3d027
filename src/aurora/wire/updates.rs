//! `/apibeta/getJobUpdateDetails`, for the updates that are under way.

use serde::Deserialize;
use serde_json::{Value, json};

use super::config::{self, Config, Key, Style};
use super::{Body, Fault, apibeta};
use crate::aurora::job::{IdRange, Strategy};
use crate::aurora::snapshot::{InstanceConfig, Update, UpdateStatus, Updates};
use crate::model::MAX_INSTANCES;

const STATUSES: [(&str, UpdateStatus); 6] = [
    ("ROLLING_FORWARD", UpdateStatus::RollingForward),
    ("ROLLING_BACK", UpdateStatus::RollingBack),
    ("ROLL_FORWARD_PAUSED", UpdateStatus::Paused),
    ("ROLL_BACK_PAUSED", UpdateStatus::Paused),
    ("ROLL_FORWARD_AWAITING_PULSE", UpdateStatus::RollingForward),
    ("ROLL_BACK_AWAITING_PULSE", UpdateStatus::RollingBack),
];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Union {
    get_job_update_details_result: DetailsList,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DetailsList {
    #[serde(default)]
    details_list: Vec<Details>,
}

#[derive(Deserialize)]
struct Details {
    update: JobUpdate,
}

#[derive(Deserialize)]
struct JobUpdate {
    summary: Summary,
    instructions: Instructions,
}

#[derive(Deserialize)]
struct Summary {
    key: UpdateKey,
    state: State,
}

#[derive(Deserialize)]
struct UpdateKey {
    job: Key,
}

#[derive(Deserialize)]
struct State {
    status: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Instructions {
    #[serde(default)]
    initial_state: Vec<InstanceTaskConfig>,
    desired_state: Option<InstanceTaskConfig>,
    #[serde(default)]
    settings: Value,
}

#[derive(Deserialize)]
struct InstanceTaskConfig {
    task: Config,
    instances: Vec<IdRange>,
}

pub fn query() -> Value {
    json!({"query": {"updateStatuses": STATUSES.map(|(name, _)| name)}})
}

pub fn read(body: Body<'_>) -> Result<Updates, Fault> {
    let list = apibeta::read::<Union>(body)?.get_job_update_details_result;
    let mut updates = Updates::new();
    for JobUpdate {
        summary,
        instructions,
    } in list.details_list.into_iter().map(|details| details.update)
    {
        let Some(&(_, status)) = STATUSES
            .iter()
            .find(|(name, _)| *name == summary.state.status)
        else {
            continue;
        };
        let mut desired = instructions.desired_state.map(read_config).transpose()?;
        if let Some(desired) = &mut desired {
            desired.config.strategy = read_strategy(&instructions.settings);
            desired.config.is_sla_aware = instructions.settings["slaAware"] == true;
        }
        let initial = instructions
            .initial_state
            .into_iter()
            .map(read_config)
            .collect::<Result<_, _>>()?;
        updates.insert(
            summary.key.job.into(),
            Update {
                status,
                initial,
                desired,
            },
        );
    }
    Ok(updates)
}

fn read_config(wire: InstanceTaskConfig) -> Result<InstanceConfig, Fault> {
    let size = |range: &IdRange| u64::from(range.last.saturating_sub(range.first)) + 1;
    if wire.instances.iter().map(size).sum::<u64>() > MAX_INSTANCES.into() {
        return Err(apibeta::shape(
            "an update has an absurd number of instances",
        ));
    }
    Ok(InstanceConfig {
        config: wire.task.into_job().map_err(apibeta::shape)?,
        ids: wire.instances,
    })
}

/// Older releases have only a group size, and whether to wait for each group.
fn read_strategy(settings: &Value) -> Strategy {
    let size = |size: &Value| {
        size.as_u64()
            .map(|size| size.clamp(1, u32::MAX.into()) as u32)
    };
    let chosen = &settings["updateStrategy"];
    let variable = chosen["varBatchStrategy"]["groupSizes"].as_array();
    let sizes: Vec<_> = variable.into_iter().flatten().filter_map(size).collect();
    if !sizes.is_empty() {
        return Strategy::Batches(sizes);
    }
    let queue = size(&chosen["queueStrategy"]["groupSize"]).map(Strategy::Queue);
    let batch =
        size(&chosen["batchStrategy"]["groupSize"]).map(|size| Strategy::Batches(vec![size]));
    queue.or(batch).unwrap_or_else(|| {
        let size = size(&settings["updateGroupSize"]).unwrap_or(1);
        Strategy::of_groups(size, settings["waitForBatchCompletion"] == true)
    })
}

pub fn write(updates: &Updates, executor_data: Option<&str>) -> String {
    let instance_config = |of: &InstanceConfig| json!({"task": config::write(&of.config, executor_data, Style::Api), "instances": of.ids});
    let mut list = Vec::new();
    for (key, update) in updates {
        let status = STATUSES.iter().find(|(_, status)| *status == update.status);
        let settings = update.desired.as_ref().map(|desired| {
            let strategy = match &desired.config.strategy {
                Strategy::Queue(size) => json!({"queueStrategy": {"groupSize": size}}),
                Strategy::Batches(sizes) => json!({"varBatchStrategy": {"groupSizes": sizes}}),
            };
            json!({"updateStrategy": strategy, "slaAware": desired.config.is_sla_aware})
        });
        list.push(json!({"update": {
            "summary": {"key": {"job": config::write_key(key)}, "state": {"status": status.map(|(name, _)| name)}},
            "instructions": {
                "initialState": update.initial.iter().map(instance_config).collect::<Value>(),
                "desiredState": update.desired.as_ref().map(instance_config),
                "settings": settings,
            },
        }}));
    }
    apibeta::write("getJobUpdateDetailsResult", json!({"detailsList": list}))
}
