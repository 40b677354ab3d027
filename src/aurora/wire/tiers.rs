//! `/tiers`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Body, Fault, json};
use crate::aurora::snapshot::{Tier, Tiers};

#[derive(Serialize, Deserialize)]
struct Wire {
    default: String,
    tiers: BTreeMap<String, WireTier>,
}

#[derive(Serialize, Deserialize)]
struct WireTier {
    preemptible: bool,
    revocable: bool,
}

pub fn read(body: Body<'_>) -> Result<Tiers, Fault> {
    let Wire { default, tiers } = json(body)?;
    if !tiers.contains_key(&default) {
        return Err(Fault::Shape(
            "the default tier is not among the tiers".into(),
        ));
    }
    let tier = |(
        name,
        WireTier {
            preemptible,
            revocable,
        },
    )| {
        (
            name,
            Tier {
                preemptible,
                revocable,
            },
        )
    };
    Ok(Tiers {
        default,
        by_name: tiers.into_iter().map(tier).collect(),
    })
}

pub fn write(tiers: &Tiers) -> String {
    let tier = |(
        name,
        &Tier {
            preemptible,
            revocable,
        },
    ): (&String, _)| {
        (
            name.clone(),
            WireTier {
                preemptible,
                revocable,
            },
        )
    };
    serde_json::json!(Wire {
        default: tiers.default.clone(),
        tiers: tiers.by_name.iter().map(tier).collect()
    })
    .to_string()
}
