//! Asks again for as long as waiting could change the answer.

use std::time::{Duration, Instant};

use crate::cli::answers::{Conclusion, Envelope};
use crate::cli::backend::{Backend, Call, Reply};
use crate::cli::{TICK, spinner};
use crate::model::text::printable;

/// Between two tries of a question.
pub const PAUSE: Duration = Duration::from_secs(1);
/// How long a request gets to be answered, even when `--wait` is over sooner.
const SHORTEST_TIMEOUT: Duration = Duration::from_secs(10);
/// How long to wait, beyond the grace of carried offers, for a newer snapshot. Without a limit,
/// failing polls would make the wait endless.
const LONGEST_PAST_GRACE: Duration = Duration::from_secs(60);

/// Whether to ask a question again.
enum Retry {
    /// Waiting cannot improve the answer.
    Never,
    /// As long as `--wait` lasts.
    WhileWaiting,
    /// Even without `--wait`: offers are in flux, and will settle within their grace.
    Soon,
}

/// Asks again while waiting could change the answer: for `wait`, and in any case until carried
/// offers have had their grace.
pub async fn ask_until_settled(
    backend: &Backend,
    call: &Call,
    wait: Option<Duration>,
) -> anyhow::Result<Reply> {
    let started = Instant::now();
    let time_left = || wait.unwrap_or_default().saturating_sub(started.elapsed());
    let spinner = spinner()?;
    loop {
        let timeout = match wait {
            Some(_) => time_left().max(SHORTEST_TIMEOUT),
            None => Duration::MAX,
        };
        let reply = send_within(timeout, backend, call).await;
        let (retry, status) = match &reply {
            Ok(reply) => assess(reply, started.elapsed()),
            // The service may be restarting.
            Err(error) => (Retry::WhileWaiting, format!("{error:#}")),
        };
        let pause = match retry {
            Retry::Never => return reply,
            Retry::WhileWaiting if time_left().is_zero() => return reply,
            Retry::WhileWaiting => PAUSE.min(time_left()),
            Retry::Soon => PAUSE / 2,
        };

        spinner.set_message(printable(&status).into_owned());
        spinner.enable_steady_tick(TICK);
        tokio::time::sleep(pause).await;
    }
}

async fn send_within(timeout: Duration, backend: &Backend, call: &Call) -> anyhow::Result<Reply> {
    match tokio::time::timeout(timeout, backend.send_patiently(call, "Working it out")).await {
        Ok(reply) => reply,
        Err(_) => anyhow::bail!("the server did not answer before the wait was over"),
    }
}

/// Whether to ask again after `reply`, and the status to show meanwhile.
fn assess(reply: &Reply, asking_for: Duration) -> (Retry, String) {
    let conclusion: Conclusion = match reply.parse() {
        Ok(conclusion) => conclusion,
        Err(problem) if reply.status.is_server_error() => {
            return (Retry::WhileWaiting, problem.to_string());
        }
        Err(problem) => return (Retry::Never, problem.to_string()),
    };
    let cause = conclusion.cause.as_deref();
    let retry = if conclusion.ok == Some(true) || conclusion.is_rejected_for_good() {
        Retry::Never
    } else if cause == Some("offers_in_flux") && within_grace(reply, asking_for) {
        Retry::Soon
    } else {
        Retry::WhileWaiting
    };
    (retry, conclusion.summary)
}

/// Whether the snapshot was taken within one grace of our first asking.
fn within_grace(reply: &Reply, asking_for: Duration) -> bool {
    let envelope: Envelope = reply.parse().unwrap_or_default();
    let Some(snapshot) = envelope.snapshot else {
        return false;
    };
    let past_grace = asking_for.as_secs_f64() - snapshot.offer_grace_seconds;
    past_grace <= snapshot.age_seconds.min(LONGEST_PAST_GRACE.as_secs_f64())
}
