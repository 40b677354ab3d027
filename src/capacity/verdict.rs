//! Yes, no, or can't tell.

use serde::Serialize;
use utoipa::ToSchema;

use super::Size;
use super::placement::Demand;
use crate::clock::Moment;
use crate::cluster::{Free, Marks, Snapshot, Source, Trust};
use crate::warning::{Code, Warning};

/// The detail sources that every placement uses.
pub const PLACEMENT_SOURCES: [Source; 3] = [Source::State, Source::Agents, Source::Tiers];

/// Why the answer is not a yes. The last two go with `ok: null`, and the others with `ok: false`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Capacity,
    Stall,
    Quota,
    Rejected,
    MissingData,
    OffersInFlux,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Yes,
    No(Cause),
    /// A failing source could change the answer.
    Missing(Source),
    /// A yes would rest on carried offers.
    InFlux,
}

impl Verdict {
    pub fn ok(self) -> Option<bool> {
        match self {
            Self::Yes => Some(true),
            Self::No(_) => Some(false),
            Self::Missing(_) | Self::InFlux => None,
        }
    }

    pub fn cause(self) -> Option<Cause> {
        match self {
            Self::Yes => None,
            Self::No(cause) => Some(cause),
            Self::Missing(_) => Some(Cause::MissingData),
            Self::InFlux => Some(Cause::OffersInFlux),
        }
    }

    /// The verdict on two conditions that must both hold: a sure no outweighs a doubt, and a doubt a yes.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::No(_), _) | (_, Self::Yes) => self,
            (Self::Yes, _) | (_, Self::No(_)) => other,
            _ => self,
        }
    }

    /// The sentence for a verdict that is neither yes nor no.
    pub fn doubt(self) -> Option<String> {
        match self {
            Self::Yes | Self::No(_) => None,
            Self::Missing(source) => Some(format!(
                "Can't tell: the answer depends on /{}, of which there is no fresh reading.",
                source.name()
            )),
            Self::InFlux => Some(
                "Can't tell yet: it fits only if offers that have just vanished come back; ask again shortly.".into(),
            ),
        }
    }
}

/// What the state of the sources does to verdicts.
#[derive(Clone, Copy)]
pub struct Doubts<'a> {
    snapshot: &'a Snapshot,
    pub state: Trust,
    agents: Trust,
}

impl<'a> Doubts<'a> {
    pub fn new(snapshot: &'a Snapshot, now: Moment) -> Self {
        Self {
            snapshot,
            state: snapshot.trust(Source::State, now),
            agents: snapshot.trust(Source::Agents, now),
        }
    }

    /// The source without which neither a yes nor a no for this job can stand.
    pub fn about(&self, demand: &Demand<'_>) -> Option<Source> {
        if !demand.tier_is_known {
            return Some(Source::Tiers);
        }
        (self.state == Trust::Doubtful && demand.job.has_limits()).then_some(Source::State)
    }

    /// The source that could overturn the finding that a deploy `completes`, or does not.
    /// `occupied` are the agents of the job's running instances.
    pub fn about_deploy(
        &self,
        demand: &Demand<'_>,
        size: Size,
        completes: bool,
        occupied: impl Iterator<Item = usize>,
    ) -> Option<Source> {
        let (is_named, has_limits) = (demand.job.key.is_complete(), demand.job.has_limits());
        self.about(demand)
            .or_else(|| match (completes, self.state) {
                // Unseen instances could count against the job's limits.
                (true, Trust::Off) if is_named && has_limits => Some(Source::State),
                (true, _) => None,
                // Unseen instances could give their room back.
                (false, Trust::Doubtful) if is_named && size.replaces() => Some(Source::State),
                (false, _) => self
                    .undescribed(occupied)
                    .filter(|_| size.replaces() || has_limits),
            })
    }

    /// The source without which it is not known what runs where.
    pub fn about_moving_tasks(&self) -> Option<Source> {
        match self.state {
            Trust::Fresh if !self.snapshot.details.knows_tiers() => Some(Source::Tiers),
            Trust::Fresh => self.undescribed(0..self.snapshot.agents.len()),
            Trust::Off | Trust::Doubtful => Some(Source::State),
        }
    }

    /// `/agents`, if one of these agents runs tasks and has no known attributes.
    fn undescribed(&self, mut agents: impl Iterator<Item = usize>) -> Option<Source> {
        agents
            .any(|agent| {
                self.snapshot.agents.marks()[agent].contains(Marks::UNDESCRIBED | Marks::HAS_TASKS)
            })
            .then_some(Source::Agents)
    }

    /// Tries a yes again without the offers that cannot be relied on.
    pub fn confirm(&self, mut holds_with: impl FnMut(&Free) -> bool) -> Verdict {
        let (snapshot, marks) = (self.snapshot, self.snapshot.agents.marks());
        if self.agents == Trust::Doubtful {
            // Only `/agents` shows a draining host that has no tasks.
            let listed = |agent: usize| {
                snapshot.is_virtual(agent)
                    || (self.state == Trust::Fresh && marks[agent].contains(Marks::HAS_TASKS))
            };
            if !holds_with(&snapshot.free_without_carried().keeping(listed)) {
                return Verdict::Missing(Source::Agents);
            }
        } else if snapshot.carried_offers > 0 && !holds_with(snapshot.free_without_carried()) {
            return Verdict::InFlux;
        }
        Verdict::Yes
    }
}

/// The warnings of an answer that uses `sources`.
pub fn partial_data(snapshot: &Snapshot, sources: &[Source], now: Moment) -> Vec<Warning> {
    let doubtful = sources
        .iter()
        .filter(|&&source| snapshot.trust(source, now) == Trust::Doubtful);
    let warning = |source: &Source| {
        let error = snapshot
            .details
            .readings
            .get(source)
            .and_then(|reading| reading.error.as_ref());
        let trouble = error.map_or("is stale".into(), |error| format!("is failing: {error}"));
        Warning::new(Code::PartialData, format!("/{} {trouble}.", source.name()))
    };
    doubtful.map(warning).collect()
}
