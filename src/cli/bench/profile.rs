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
    /// How often the service polls, if it is started for the run because there is no `--server`.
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
        let request_fields = fields.items(&["requests"])?;
        let rate = fields.read(&["rate"], read_rate)?;
        let total = fields.read(&["total"], |total| total.count_within(1..=i32::MAX as u32))?;
        let duration = fields.read(&["duration"], Field::positive_duration)?;
        let connections = fields.read(&["connections"], |count| {
            count.count_within(1..=MAX_CONNECTIONS)
        })?;
        let mut requests = Vec::new();
        for request in &request_fields {
            requests.push(Request::read(request, folder)?);
        }
        let poll_interval = fields.read(&["poll_interval"], Field::positive_duration)?;
        let cluster = fields.get(&["cluster", "pools"])?;
        fields.finish_strictly()?;

        if total.is_none() && duration.is_none() {
            return Err(file.invalid("give a `duration` or a `total`, so that the run ends"));
        }
        if requests.is_empty() {
            return Err(file.invalid("`requests` is missing"));
        }
        Ok(Self {
            rate,
            total,
            duration,
            connections: connections.unwrap_or(8),
            requests,
            poll_interval,
            cluster: cluster.map(|cluster| cluster.to_json()),
        })
    }

    /// The `total`, or as many as the `rate` fits into the `duration` if that is fewer.
    pub fn most_requests(&self) -> u64 {
        let total = self.total.map_or(u64::MAX, u64::from);
        let (Some(rate), Some(duration)) = (self.rate, self.duration) else {
            return total;
        };
        let within_duration = (rate * duration.as_secs_f64()).round().max(1.0);
        total.min(within_duration as u64)
    }
}

fn read_rate(field: &Field<'_>) -> Result<f64> {
    match field.number() {
        Ok(rate) if rate >= 0.001 => Ok(rate),
        _ => {
            Err(field
                .invalid("expected requests a second, from 0.001; leave it out to send flat out"))
        }
    }
}

/// A map is sent as JSON, and a string as it is.
fn read_inline_body(field: &Field<'_>) -> Result<String> {
    if field.is_map() {
        return Ok(field.to_json().to_string());
    }
    field.verbatim().map(str::to_owned)
}

fn read_body_file(field: &Field<'_>, folder: &Path) -> Result<String> {
    let file = folder.join(field.text()?);
    let bytes =
        std::fs::read(file).map_err(|error| field.invalid(format!("cannot read it: {error}")))?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    Ok(text.into_owned())
}

impl Request {
    fn read(request: &Field<'_>, folder: &Path) -> Result<Self> {
        let mut fields = request.fields()?;
        let field = fields.require("path")?;
        let path = field.text()?;
        if !path.starts_with('/') {
            return Err(field.invalid("must start with /"));
        }

        let inline = fields.read(&["body"], read_inline_body)?;
        let from_file = fields.read(&["file"], |file| read_body_file(file, folder))?;
        if inline.is_some() && from_file.is_some() {
            return Err(request.invalid("has both a `body` and a `file`; keep one"));
        }

        let weight = fields.read(&["weight"], |weight| weight.count_within(1..=1_000_000))?;
        let name = fields.string(&["name"])?;
        fields.finish_strictly()?;
        Ok(Self {
            name: name.unwrap_or(path.into()),
            weight: weight.unwrap_or(1),
            path: path.into(),
            body: inline.or(from_file),
        })
    }

    /// A POST if there is a body.
    pub fn call(&self) -> Call {
        let method = if self.body.is_some() {
            Method::POST
        } else {
            Method::GET
        };
        // The dot makes the path relative, so that even `//host/` stays on the server that was
        // named.
        Call {
            method,
            path: format!(".{}", self.path),
            body: self.body.clone().unwrap_or_default().into(),
        }
    }
}
