//! A load profile.

use std::path::Path;
use std::time::Duration;

use axum::http::Method;
use serde::Serialize;

use crate::cli::backend::Call;
use crate::document::{Field, Result};

const MAX_CONNECTIONS: u32 = 10_000;

#[derive(Serialize)]
pub struct Profile {
    /// Requests a second. Without one, each connection sends as soon as it has its reply.
    pub rate: Option<f64>,
    pub total: Option<u32>,
    #[serde(with = "humantime_serde")]
    pub duration: Option<Duration>,
    pub connections: u32,
    pub requests: Vec<Request>,
    /// Of the service that is started when there is no `--server`.
    #[serde(with = "humantime_serde")]
    pub poll_interval: Option<Duration>,
    /// The simulator's file for that service.
    pub cluster: Option<serde_json::Value>,
}

#[derive(Serialize)]
pub struct Request {
    pub name: String,
    pub weight: u32,
    pub path: String,
    body: Option<String>,
}

impl Profile {
    /// Paths are relative to `folder`.
    pub fn read(file: &Field<'_>, folder: &Path) -> Result<Self> {
        let mut fields = file.fields()?;
        let rate = |field: &Field<'_>| {
            let advice = || {
                field.invalid(
                    "expected requests a second, from 0.001; leave it out to send flat out",
                )
            };
            field
                .number()
                .ok()
                .filter(|&rate| rate >= 0.001)
                .ok_or_else(advice)
        };
        let requests = fields.items(&["requests"])?;
        let profile = Self {
            rate: fields.read(&["rate"], rate)?,
            total: fields.read(&["total"], |total| total.count_within(1..=i32::MAX as u32))?,
            duration: fields.read(&["duration"], Field::positive_duration)?,
            connections: fields
                .read(&["connections"], |count| {
                    count.count_within(1..=MAX_CONNECTIONS)
                })?
                .unwrap_or(8),
            requests: requests
                .iter()
                .map(|request| Request::read(request, folder))
                .collect::<Result<_>>()?,
            poll_interval: fields.read(&["poll_interval"], Field::positive_duration)?,
            cluster: fields
                .get(&["cluster", "pools"])?
                .map(|cluster| cluster.to_json()),
        };
        fields.finish_strictly()?;
        if profile.total.is_none() && profile.duration.is_none() {
            return Err(file.invalid("give a `duration` or a `total`, so that the run ends"));
        }
        if profile.requests.is_empty() {
            Err(file.invalid("`requests` is missing"))
        } else {
            Ok(profile)
        }
    }

    /// The `total`, or as many as the `rate` fits into the `duration` if that is fewer.
    pub fn most_requests(&self) -> u64 {
        let in_time = self
            .rate
            .zip(self.duration)
            .map(|(rate, time)| (rate * time.as_secs_f64()).round().max(1.0) as u64);
        in_time
            .into_iter()
            .chain(self.total.map(u64::from))
            .min()
            .unwrap_or(u64::MAX)
    }
}

impl Request {
    fn read(request: &Field<'_>, folder: &Path) -> Result<Self> {
        let mut fields = request.fields()?;
        let field = fields.require("path")?;
        let path = field.text()?;
        if !path.starts_with('/') {
            return Err(field.invalid("must start with /"));
        }
        let read_file = |field: &Field<'_>| {
            let bytes = std::fs::read(folder.join(field.text()?))
                .map_err(|error| field.invalid(format!("cannot read it: {error}")))?;
            Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
        };
        let inline = fields.read(&["body"], |body| {
            if body.is_map() {
                Ok(body.to_json().to_string())
            } else {
                body.verbatim().map(str::to_owned)
            }
        })?;
        let body = match (inline, fields.read(&["file"], read_file)?) {
            (Some(_), Some(_)) => {
                return Err(request.invalid("has both a `body` and a `file`; keep one"));
            }
            (inline, from_file) => inline.or(from_file),
        };
        let weight = fields
            .read(&["weight"], |weight| weight.count_within(1..=1_000_000))?
            .unwrap_or(1);
        let name = fields.string(&["name"])?.unwrap_or(path.into());
        fields.finish_strictly().map(|()| Self {
            name,
            weight,
            path: path.into(),
            body,
        })
    }

    /// A POST if there is a body.
    pub fn call(&self) -> Call {
        let method = if self.body.is_some() {
            Method::POST
        } else {
            Method::GET
        };
        // The dot keeps any path on the server that was named.
        Call {
            method,
            path: format!(".{}", self.path),
            body: self.body.clone().unwrap_or_default().into(),
        }
    }
}
