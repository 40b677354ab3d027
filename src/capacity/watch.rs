//! Watches: a job, and bounds that turn its headroom into a level.

use serde::Serialize;
use utoipa::ToSchema;

use super::census::allocated;
use super::hints;
use super::placement::{Assumptions, Demand, Placer};
use super::verdict::Doubts;
use crate::clock::Moment;
use crate::cluster::{Kind, Snapshot, Source, Trust};
use crate::document::Error;
use crate::job::Job;
use crate::resources::{Resource, Resources};
use crate::warning::{Code, Warning};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Indicator {
    Fits,
    PendingTasks,
    CpuUtilization,
    MemoryUtilization,
}

impl Indicator {
    pub const ALL: [Self; 4] = [
        Self::Fits,
        Self::PendingTasks,
        Self::CpuUtilization,
        Self::MemoryUtilization,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Fits => "fits",
            Self::PendingTasks => "pending_tasks",
            Self::CpuUtilization => "cpu_utilization",
            Self::MemoryUtilization => "memory_utilization",
        }
    }
}

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Perfect,
    Good,
    Poor,
    Unknown,
}

impl Level {
    pub fn name(self) -> &'static str {
        match self {
            Self::Perfect => "perfect",
            Self::Good => "good",
            Self::Poor => "poor",
            Self::Unknown => "unknown",
        }
    }
}

#[derive(Clone)]
pub struct Watch {
    name: String,
    job: Job,
    /// Each indicator with its `poor` and `perfect` bounds.
    bounds: Vec<(Indicator, f64, f64)>,
}

#[derive(Clone, Serialize, ToSchema)]
pub struct Watches {
    /// The worst of the watches'. `unknown` if there are none.
    pub level: Level,
    #[schema(required)]
    pub score: Option<f64>,
    pub watches: Vec<WatchReading>,
}

#[derive(Clone, Serialize, ToSchema)]
pub struct WatchReading {
    pub name: String,
    pub level: Level,
    #[schema(required)]
    pub score: Option<f64>,
    /// How many more instances of the watch's job fit.
    #[schema(required)]
    pub fits: Option<u64>,
    pub indicators: Vec<IndicatorReading>,
    /// What is doubtful about the job, or why the cluster refuses it.
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Serialize, ToSchema)]
pub struct IndicatorReading {
    pub name: Indicator,
    #[schema(required)]
    pub value: Option<f64>,
    pub level: Level,
    /// From 0 at `poor` to 100 at `perfect`.
    #[schema(required)]
    pub score: Option<f64>,
    pub poor: f64,
    pub perfect: f64,
}

#[derive(Default)]
struct Measures {
    fits: Option<u64>,
    pending_tasks: Option<u64>,
    /// Allocated and free, on the hosts that the job may use.
    usage: Option<(Resources, Resources)>,
    warnings: Vec<Warning>,
}

impl Watch {
    pub fn new(name: &str, job: Job, bounds: Vec<(Indicator, f64, f64)>) -> Result<Self, Error> {
        if bounds.is_empty() {
            let advice =
                "give bounds on `fits`, `pending_tasks`, `cpu_utilization` or `memory_utilization`";
            return Err(Error::invalid(&format!("watches.{name}"), advice));
        }
        for &(indicator, poor, perfect) in &bounds {
            let is_share = matches!(
                indicator,
                Indicator::CpuUtilization | Indicator::MemoryUtilization
            );
            let problem = match indicator {
                _ if ![poor, perfect]
                    .iter()
                    .all(|bound| (0.0..f64::INFINITY).contains(bound)) =>
                {
                    "bounds must be zero or more"
                }
                _ if is_share && poor.max(perfect) > 1.0 => {
                    "bounds are shares from 0 to 1, so 85% is 0.85"
                }
                Indicator::Fits if poor >= perfect => "`poor` must be below `perfect`",
                Indicator::Fits => continue,
                _ if poor <= perfect => "`poor` must be above `perfect`",
                _ => continue,
            };
            return Err(Error::invalid(
                &format!("watches.{name}.{}", indicator.name()),
                problem,
            ));
        }
        Ok(Self {
            name: name.to_owned(),
            job,
            bounds,
        })
    }

    fn measure(&self, snapshot: &Snapshot, now: Moment) -> Result<Measures, Error> {
        let demand = Demand::of_question(snapshot, &self.job)?;
        let placer = Placer::new(
            snapshot,
            demand,
            Assumptions {
                now,
                include_scheduled: false,
            },
        );
        let fill = placer.fill(
            &placer.demand.rooms(snapshot.agents.free()),
            &snapshot.instances_of(&self.job.key),
        );
        let is_fresh = |source| snapshot.trust(source, now) == Trust::Fresh;
        let wants_usage = self
            .bounds
            .iter()
            .any(|(indicator, ..)| !matches!(indicator, Indicator::Fits | Indicator::PendingTasks));
        let usage =
            (wants_usage && is_fresh(Source::State) && is_fresh(Source::Agents)).then(|| {
                let admitted = (0..snapshot.agents.len()).filter(|&agent| fill.is_admitted(agent));
                let free = |agent| snapshot.agents.free().get(agent).seen_by(Kind::Ordinary);
                (
                    admitted.clone().map(allocated(snapshot)).sum(),
                    admitted.map(free).sum(),
                )
            });
        Ok(Measures {
            fits: Doubts::new(snapshot, now)
                .about(&placer.demand)
                .is_none()
                .then_some(fill.guaranteed),
            pending_tasks: is_fresh(Source::PendingTasks).then(|| snapshot.details.pending_tasks()),
            usage,
            warnings: hints::about(snapshot, &placer.demand),
        })
    }

    fn read(&self, snapshot: Option<&Snapshot>, now: Moment) -> WatchReading {
        let refused = |error: Error| Measures {
            warnings: vec![Warning::new(Code::AuroraWouldReject, error.to_string())],
            ..Measures::default()
        };
        let measures = snapshot
            .map(|snapshot| self.measure(snapshot, now).unwrap_or_else(refused))
            .unwrap_or_default();
        let utilization = |resource: Resource| {
            measures.usage.map(
                |(allocated, free)| match allocated[resource] + free[resource] {
                    // With no host to use, nothing is left.
                    0 => 1.0,
                    total => (allocated[resource] as f64 / total as f64 * 1e4).round() / 1e4,
                },
            )
        };
        let reading = |&(name, poor, perfect): &(Indicator, f64, f64)| {
            let value = match name {
                Indicator::Fits => measures.fits.map(|count| count as f64),
                Indicator::PendingTasks => measures.pending_tasks.map(|count| count as f64),
                Indicator::CpuUtilization => utilization(Resource::Cpus),
                Indicator::MemoryUtilization => utilization(Resource::Ram),
            };
            let along = value.map(|value| (value - poor) / (perfect - poor));
            let level = match along {
                None => Level::Unknown,
                Some(along) if along < 0.0 => Level::Poor,
                Some(along) if along > 1.0 => Level::Perfect,
                Some(_) => Level::Good,
            };
            let score = along.map(|along| (along.clamp(0.0, 1.0).abs() * 1e4).round() / 100.0);
            IndicatorReading {
                name,
                value,
                level,
                score,
                poor,
                perfect,
            }
        };
        let indicators: Vec<_> = self.bounds.iter().map(reading).collect();
        let (level, score) = worst(
            indicators
                .iter()
                .map(|indicator| (indicator.level, indicator.score)),
        );
        WatchReading {
            name: self.name.clone(),
            level,
            score,
            fits: measures.fits,
            indicators,
            warnings: measures.warnings,
        }
    }
}

impl Watches {
    /// Without a snapshot, everything is unknown.
    pub fn read(watches: &[Watch], snapshot: Option<&Snapshot>, now: Moment) -> Self {
        let watches: Vec<_> = watches
            .iter()
            .map(|watch| watch.read(snapshot, now))
            .collect();
        let (level, score) = worst(watches.iter().map(|watch| (watch.level, watch.score)));
        Self {
            level,
            score,
            watches,
        }
    }
}

fn worst(readings: impl Iterator<Item = (Level, Option<f64>)>) -> (Level, Option<f64>) {
    let worse = |a: (Level, Option<f64>), b: (Level, Option<f64>)| {
        (a.0.max(b.0), a.1.zip(b.1).map(|(a, b)| a.min(b)))
    };
    readings.reduce(worse).unwrap_or((Level::Unknown, None))
}
