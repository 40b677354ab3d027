//! The commands that ask a question and print its answer, and whose exit code is no verdict.

use super::answers::{Conclusion, Envelope};
use super::backend::{Backend, Reply, Target};
use super::{note, print, text};
use crate::api::{Format, ReportParams, ResilienceParams, RigourParams};

pub async fn resilience(
    params: ResilienceParams,
    rigour: RigourParams,
    target: Target,
) -> anyhow::Result<()> {
    let json = target.json;
    let backend = target.connect(None).await?;
    let call = backend.call("resilience", params, None)?.with(rigour)?;
    let reply = backend.send(&call).await?;
    if json {
        print(&reply.body)?;
    }
    let conclusion: Conclusion = reply.parse()?;
    if !json {
        print(text::answer(&reply, &conclusion, text::resilience))?;
    }
    Ok(())
}

pub async fn report(mut params: ReportParams, target: Target) -> anyhow::Result<()> {
    let default_format = if target.json {
        Format::Json
    } else {
        Format::Table
    };
    let format = params.format.unwrap_or(default_format);
    params.format = Some(format);

    let backend = target.connect(None).await?;
    let reply = ask_for_report(&backend, &params).await?;
    if reply.status.is_success() || format == Format::Json {
        print(&reply.body)?;
    }
    reply.succeeded()?;

    if format == Format::Csv {
        // A CSV has no place for warnings, so they come from a second request, for JSON.
        params.format = None;
        let reply = ask_for_report(&backend, &params).await?;
        let envelope: Envelope = reply.parse()?;
        for line in envelope.warning_lines().trim().lines() {
            note(line);
        }
    }
    Ok(())
}

async fn ask_for_report(backend: &Backend, params: &ReportParams) -> anyhow::Result<Reply> {
    let call = backend.call("available-offer-report", params, None)?;
    backend.send(&call).await
}
