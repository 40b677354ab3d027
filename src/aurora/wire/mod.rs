//! Aurora's formats. Each module reads one endpoint, and writes it for the simulator and for saved
//! clusters.

pub mod agents;
mod apibeta;
mod clip;
pub mod config;
pub mod cron_jobs;
pub mod instances;
mod list;
pub mod maintenance;
pub mod offers;
pub mod pending;
pub mod quotas;
pub mod state;
pub mod tiers;
pub mod updates;
pub mod vars;

use std::io::{BufRead, BufReader, Read};

use serde::de::DeserializeSeed;

use super::fault::Fault;
use crate::aurora::resources::ResourceType;

/// How much is taken from a body at a time. Decoding can give way to requests only in between.
const SLICE: usize = 16 * 1024;

pub type Body<'a> = &'a mut dyn Read;

/// A reader that can be sent to a blocking thread.
pub trait Decode<T>: FnOnce(Body<'_>) -> Result<T, Fault> + Send + 'static {}

impl<T, F: FnOnce(Body<'_>) -> Result<T, Fault> + Send + 'static> Decode<T> for F {}

/// Decodes as the body arrives, so that what is skipped is never held.
fn stream<'de, Seed: DeserializeSeed<'de>>(
    body: Body<'_>,
    seed: Seed,
) -> Result<Seed::Value, Fault> {
    let mut body = BufReader::with_capacity(SLICE, clip::Clipped::new(body));
    refuse_html(body.fill_buf()?)?;
    let mut deserializer = serde_json::Deserializer::from_reader(body);
    let value = seed.deserialize(&mut deserializer)?;
    deserializer.end()?;
    Ok(value)
}

fn json<T: serde::de::DeserializeOwned>(body: Body<'_>) -> Result<T, Fault> {
    stream(body, std::marker::PhantomData)
}

fn refuse_html(start: &[u8]) -> Result<(), Fault> {
    if start.trim_ascii_start().starts_with(b"<") {
        Err(Fault::Html)
    } else {
        Ok(())
    }
}

/// Whether one host could have this much. An absurd amount is a fault somewhere, and must not count
/// as room.
fn is_plausible(resource: Option<ResourceType>, amount: f64) -> bool {
    let most = match resource {
        Some(ResourceType::Cpus | ResourceType::Gpus) => 1e6,
        Some(ResourceType::Ram | ResourceType::Ports | ResourceType::Ips) => 1e10,
        Some(ResourceType::Disk) => 1e12,
        None => 1e15,
    };
    (0.0..=most).contains(&amount)
}
