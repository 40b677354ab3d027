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
    let mut by_name = BTreeMap::new();
    for (name, wire) in tiers {
        let tier = Tier {
            preemptible: wire.preemptible,
            revocable: wire.revocable,
        };
        by_name.insert(name, tier);
    }
    Ok(Tiers { default, by_name })
}

pub fn write(tiers: &Tiers) -> String {
    let mut wire = Wire {
        default: tiers.default.clone(),
        tiers: BTreeMap::new(),
    };
    for (name, tier) in &tiers.by_name {
        let tier = WireTier {
            preemptible: tier.preemptible,
            revocable: tier.revocable,
        };
        wire.tiers.insert(name.clone(), tier);
    }
    serde_json::json!(wire).to_string()
}
