//! Works out resilience in the background, for the gauges.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{ServedCluster, View};
use crate::model::{Deadline, Rigour, Verdict};

/// It rests so many times as long as it has worked, and so takes at most a tenth of a core.
const REST: u32 = 9;
const SHORTEST_REST: Duration = Duration::from_secs(1);
const WAIT_FOR_A_SNAPSHOT: Duration = Duration::from_millis(50);
const TIME_ALLOWED: Duration = Duration::from_secs(60);

pub(super) async fn keep_measuring(cluster: Arc<ServedCluster>) {
    let mut measured = None;
    let mut complained_of = HashSet::new();
    loop {
        let view = cluster.fresh(None).ok();
        let Some(view) = view.filter(|view| measured != Some(view.taken_at())) else {
            tokio::time::sleep(measured.map_or(WAIT_FOR_A_SNAPSHOT, |_| SHORTEST_REST)).await;
            continue;
        };
        // Holds can change without a poll, and their store may not have been read yet.
        measured = Some(view.taken_at()).filter(|_| !view.is_saved());

        let started = Instant::now();
        let measure_all = move || {
            for attribute in &view.cluster.settings.resilience_attributes {
                measure(&view, attribute, &mut complained_of);
            }
            complained_of
        };
        complained_of = tokio::task::spawn_blocking(measure_all)
            .await
            .unwrap_or_default();
        tokio::time::sleep(SHORTEST_REST.max(started.elapsed() * REST)).await;
    }
}

/// `complained_of` are the attributes whose failure has been logged.
fn measure(view: &View, attribute: &str, complained_of: &mut HashSet<String>) {
    let cluster = &view.cluster;
    let started = Instant::now();
    let outcome = view.lose_each(
        attribute,
        &cluster.settings.resilience_ignore,
        false,
        Rigour::default(),
        Deadline(&|| started.elapsed() > TIME_ALLOWED),
    );
    let failing = match outcome {
        Ok(outcome) => match outcome.decision.verdict {
            // The last count is a better guess than a gap that would reset an alert.
            Verdict::CannotTell(uncertainty) if uncertainty.is_routine() => return,
            Verdict::CannotTell(_) => None,
            Verdict::Yes | Verdict::No(_) => Some(
                outcome
                    .domains
                    .iter()
                    .filter(|domain| domain.stranded > 0)
                    .count(),
            ),
        },
        Err(error) => {
            if complained_of.insert(attribute.to_owned()) {
                tracing::warn!(cluster = cluster.name(), attribute, %error, "no resilience gauge");
            }
            None
        }
    };
    cluster.failing_domains.send_modify(|counts| match failing {
        Some(failing) => _ = counts.insert(attribute.to_owned(), failing),
        None => _ = counts.remove(attribute),
    });
}
