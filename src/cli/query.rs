//! The commands that print a listing, and whose exit code is no verdict.

use std::path::PathBuf;

use serde::Serialize;

use super::answers::Envelope;
use super::backend::Target;
use super::{note, print};
use crate::api::{Format, ReportParams, UsageParams};
use crate::service;

#[derive(clap::Args)]
pub struct DiffArgs {
    /// A folder that `capture` has saved
    old: PathBuf,
    /// A later one
    new: PathBuf,
    /// The attribute to group what is free by, in place of `dedicated`
    #[arg(long, alias = "group_by", value_name = "ATTRIBUTE")]
    group_by: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn diff(args: &DiffArgs) -> anyhow::Result<()> {
    let diff = service::diff(&args.old, &args.new, args.group_by.as_deref())?;
    if args.json {
        print(serde_json::to_vec(&diff)?)
    } else {
        print(diff.to_text())
    }
}

pub async fn report(params: ReportParams, target: Target) -> anyhow::Result<()> {
    let in_format = |format| ReportParams {
        format,
        ..params.clone()
    };
    listing("available-offer-report", params.format, in_format, target).await
}

pub async fn usage(params: UsageParams, target: Target) -> anyhow::Result<()> {
    let in_format = |format| UsageParams {
        format,
        ..params.clone()
    };
    listing("usage", params.format, in_format, target).await
}

async fn listing<Params: Serialize>(
    route: &str,
    format: Option<Format>,
    in_format: impl Fn(Option<Format>) -> Params,
    target: Target,
) -> anyhow::Result<()> {
    let format = format.unwrap_or(if target.json {
        Format::Json
    } else {
        Format::Table
    });
    let backend = target.connect(None).await?;
    let reply = backend
        .send(&backend.call(route, in_format(Some(format)), None)?)
        .await?;
    if reply.status.is_success() || format == Format::Json {
        print(&reply.body)?;
    }
    reply.succeeded()?;

    if format == Format::Csv {
        // A CSV has no place for warnings, so they come from a second request, for JSON.
        let reply = backend
            .send(&backend.call(route, in_format(None), None)?)
            .await?;
        let envelope: Envelope = reply.parse()?;
        for line in envelope.warning_lines().trim().lines() {
            note(line);
        }
    }
    Ok(())
}
