//! `/vars.json`, for the scheduler's command line.
//!
//! The page has the scheduler's whole environment, and the command line can have passwords. Only
//! the flags that are named here are kept, and no message quotes anything of it.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use super::{Body, Fault};
use crate::aurora::snapshot::{Environments, Flags};

#[derive(Deserialize)]
struct Vars {
    #[serde(rename = "jvm_prop_sun.java.command")]
    command: Option<String>,
}

/// `None` if the page does not show all flags: it has no command line, or one that takes them from
/// a file.
pub fn read(body: Body<'_>) -> Result<Option<Flags>, Fault> {
    let Some(command) = super::json::<Vars>(body)?.command else {
        return Ok(None);
    };
    let mut flags = Flags::default();
    let mut holds_for_ever = false;
    let mut words = command.split_whitespace().peekable();
    while let Some(word) = words.next() {
        if word.starts_with('@') {
            return Ok(None);
        }
        let Some(flag) = word.strip_prefix('-') else {
            continue;
        };
        let (name, value) = flag.split_once('=').unwrap_or_else(|| {
            let value = words.next_if(|next| !next.starts_with(['-', '@']));
            (flag, value.unwrap_or("true"))
        });
        let outcome = match name {
            "hold_offers_forever" => switch(value).map(|value| holds_for_ever = value),
            _ => match set(&mut flags, name, value) {
                Known::No => continue,
                Known::Yes(outcome) => outcome,
            },
        };
        outcome.ok_or_else(|| Fault::Shape(format!("the value of `-{name}` cannot be read")))?;
        flags.arguments.push(format!("-{name}={value}"));
    }
    flags.offer_hold_time.take_if(|_| holds_for_ever);
    Ok(Some(flags))
}

enum Known {
    No,
    /// With `None` if its value makes no sense.
    Yes(Option<()>),
}

fn set(flags: &mut Flags, name: &str, value: &str) -> Known {
    fn assign<T>(field: &mut T, value: Option<T>) -> Known {
        Known::Yes(value.map(|value| *field = value))
    }
    match name {
        "thermos_executor_cpu" => {
            let cpus = value.parse().ok().filter(|cpus| (0.0..=1e6).contains(cpus));
            assign(&mut flags.executor_cpus, cpus)
        }
        "thermos_executor_ram" => assign(&mut flags.executor_ram_mb, megabytes(value)),
        "min_offer_hold_time" => assign(&mut flags.offer_hold_time, time(value).map(Some)),
        "unavailability_threshold" => assign(&mut flags.unavailability_threshold, time(value)),
        "enable_revocable_cpus" => assign(&mut flags.revocable.cpus, switch(value)),
        "enable_revocable_ram" => assign(&mut flags.revocable.ram, switch(value)),
        "enable_update_affinity" => assign(&mut flags.update_affinity, switch(value)),
        "max_tasks_per_job" => assign(&mut flags.max_tasks_per_job, value.parse().ok()),
        "allowed_job_environments" => {
            assign(&mut flags.environments, Some(Environments::matching(value)))
        }
        "allowed_container_types" => {
            let allows = |kind: &str| {
                value
                    .split(',')
                    .any(|listed| listed.eq_ignore_ascii_case(kind))
            };
            flags.allows_mesos = allows("MESOS");
            assign(&mut flags.allows_docker, Some(allows("DOCKER")))
        }
        "require_docker_use_executor" => assign(&mut flags.docker_needs_executor, switch(value)),
        "allow_gpu_resource" => assign(&mut flags.allows_gpus, switch(value)),
        "min_required_instances_for_sla_check" => {
            assign(&mut flags.least_for_sla, value.parse().ok())
        }
        "max_sla_duration_secs" => assign(&mut flags.longest_sla, time(value)),
        "sla_aware_kill_non_prod" => assign(&mut flags.sla_outside_production, switch(value)),
        _ => Known::No,
    }
}

fn switch(value: &str) -> Option<bool> {
    value.to_lowercase().parse().ok()
}

/// `5mins`, `30secs`, `2hrs`.
fn time(value: &str) -> Option<Duration> {
    humantime::parse_duration(value).ok()
}

/// `128MB`. With a small `b` it is in bits.
fn megabytes(value: &str) -> Option<u64> {
    let (number, unit) = value.split_at(value.find(|letter: char| !letter.is_ascii_digit())?);
    let bits_log2 = match unit {
        "BITS" => 0,
        "BYTES" => 3,
        "Kb" => 10,
        "KB" => 13,
        "Mb" => 20,
        "MB" => 23,
        "Gb" => 30,
        "GB" => 33,
        "TB" => 43,
        _ => return None,
    };
    let bits = number.parse::<u64>().ok()?.checked_mul(1 << bits_log2)?;
    Some(bits >> 23)
}

/// A page with nothing but a command line of these arguments.
pub fn write(arguments: &[String]) -> String {
    let command = format!(
        "org.apache.aurora.scheduler.app.SchedulerMain {}",
        arguments.join(" ")
    );
    json!({"jvm_prop_sun.java.command": command}).to_string()
}
