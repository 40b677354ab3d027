//! Writes a plan as a file that can be sent back.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::document::write_pool;
use crate::model::{LeastUp, Plan, Selector, Sla};

/// What [`super::read_plan`] reads, but for `size_with`, `retire` and `grow`.
pub fn write_plan<Job>(plan: &Plan<Job>, write_job: impl Fn(&Job) -> Value) -> Value {
    let lists = [
        ("add", plan.add.iter().map(write_pool).collect_vec()),
        ("drain", plan.drain.iter().map(write_selector).collect()),
        (
            "stop",
            plan.stop.iter().map(|job| job.to_string().into()).collect(),
        ),
        (
            "ignore",
            plan.ignore
                .iter()
                .map(|jobs| jobs.to_string().into())
                .collect(),
        ),
        ("jobs", plan.jobs.iter().map(write_job).collect()),
    ];
    let mut file: Value = lists
        .into_iter()
        .filter(|(_, items)| !items.is_empty())
        .collect();
    for (key, is_set) in [("sequence", plan.sequence), ("at_once", plan.at_once)] {
        if is_set {
            file[key] = json!(true);
        }
    }
    for (key, attribute) in [("together", &plan.together), ("survive", &plan.survive)] {
        if let Some(attribute) = attribute {
            file[key] = json!(attribute);
        }
    }
    if let Some(sla) = plan.sla {
        file["sla"] = write_sla(sla);
    }
    file
}

fn write_selector(selector: &Selector) -> Value {
    if selector.terms.is_empty() {
        return json!(Selector::ALL);
    }
    selector.terms.iter().cloned().collect()
}

fn write_sla(sla: Sla) -> Value {
    let duration = humantime::format_duration(sla.duration).to_string();
    match sla.least_up {
        LeastUp::Count(count) => json!({"count": count, "duration": duration}),
        LeastUp::Percentage(percentage) => json!({"percentage": percentage, "duration": duration}),
    }
}
