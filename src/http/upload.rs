//! A request's body, whatever its `Content-Type`, within the limits on size, time and memory.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::http::{StatusCode, header};
use http_body_util::BodyExt;

use super::budget::Share;
use super::{App, Problem};

/// For all the larger bodies that are arriving or waiting their turn.
pub const BODIES_MB: u64 = 32;
const LARGEST_UNCOUNTED: usize = 16 * 1024;
const LONGEST_DRAIN: Duration = Duration::from_secs(1);

pub struct Upload {
    pub bytes: Bytes,
    is_form: bool,
}

impl FromRequest<Arc<App>> for Upload {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, Problem> {
        let (head, mut body) = request.into_parts();
        // A client that waits to be told to go on can be refused before it sends anything.
        if head.headers.contains_key(header::EXPECT) && body.size_hint().lower() > size_limit(app) {
            return Err(too_large(app));
        }
        let is_form = head
            .headers
            .get(header::CONTENT_TYPE)
            .is_some_and(|kind| kind == "application/x-www-form-urlencoded");
        let Ok(outcome) = tokio::time::timeout(app.limits.read_timeout, read(&mut body, app)).await
        else {
            let timeout = humantime::format_duration(app.limits.read_timeout);
            return Err(Problem::new(
                StatusCode::REQUEST_TIMEOUT,
                format!("the body did not arrive within {timeout}"),
            ));
        };
        if outcome.is_err() {
            // Closing on a client that is still sending would reset the connection before it reads
            // why.
            let drain = async { while let Some(Ok(_)) = body.frame().await {} };
            let _ = tokio::time::timeout(LONGEST_DRAIN, drain).await;
        }
        Ok(Self {
            bytes: outcome?,
            is_form,
        })
    }
}

impl Upload {
    /// The bytes of a job or a plan. This reads them all, so it belongs with the work of parsing
    /// them.
    pub fn file(&self) -> Result<&[u8], Problem> {
        if self.is_form && is_joined_at_a_comment(&self.bytes) {
            return Err(Problem::bad_request(
                "the body is one line with a # comment, which hides the rest; curl's -d joins the lines of a file, so use --data-binary",
            ));
        }
        Ok(&self.bytes)
    }
}

async fn read(body: &mut Body, app: &App) -> Result<Bytes, Problem> {
    let largest = body
        .size_hint()
        .exact()
        .unwrap_or(u64::MAX)
        .min(size_limit(app));
    let mut bytes = Vec::new();
    let mut share = None;
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|_| Problem::bad_request("the body was cut short"))?;
        let Some(data) = frame.data_ref() else {
            continue;
        };
        let length = bytes.len() + data.len();
        if length as u64 + body.size_hint().lower() > size_limit(app) {
            return Err(too_large(app));
        }
        if length > LARGEST_UNCOUNTED && share.is_none() {
            share = Some(wait_for_memory(app, largest).await?);
        }
        bytes.extend_from_slice(data);
        // A fast sender must not keep this thread from other connections.
        if share.is_some() {
            tokio::task::yield_now().await;
        }
    }
    Ok(match share {
        Some(share) => share.attach_to(bytes.into()),
        None => bytes.into(),
    })
}

async fn wait_for_memory(app: &App, bytes: u64) -> Result<Share, Problem> {
    // The other half of the time is for the body to arrive in.
    let share = app.bodies.reserve(bytes, app.limits.read_timeout / 2).await;
    share.ok_or_else(|| {
        Problem::unavailable(format!(
            "{BODIES_MB} MB of other bodies are being read; try again shortly"
        ))
    })
}

fn size_limit(app: &App) -> u64 {
    app.limits.body_mb.saturating_mul(1 << 20)
}

fn too_large(app: &App) -> Problem {
    let detail = format!(
        "the body is larger than the limit of {} MB",
        app.limits.body_mb
    );
    Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail)
}

fn is_joined_at_a_comment(body: &[u8]) -> bool {
    let has_comment = || body.starts_with(b"#") || body.windows(2).any(|pair| pair == b" #");
    !body.iter().any(|byte| matches!(byte, b'\n' | b'\r'))
        && has_comment()
        && serde_json::from_slice::<serde::de::IgnoredAny>(body).is_err()
}
