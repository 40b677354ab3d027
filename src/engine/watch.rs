//! Watches: how much headroom a job has, as a level and a score.

use super::decide::{Finding, decide};
use crate::model::{
    Bounds, Cause, Change, Code, Deadline, Deploy, FitOptions, Indicator, Rigour, Scheduler, Size,
    Usage, Verdict, Warning, Watch, resource,
};

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Perfect,
    Good,
    Poor,
    Unknown,
}

#[derive(Clone, Copy)]
pub struct Grade {
    pub level: Level,
    /// From 0 at `poor` to 100 at `perfect`.
    pub score: Option<f64>,
}

#[derive(Clone)]
pub struct WatchOutcome {
    pub name: String,
    pub grade: Grade,
    pub fits: Option<u64>,
    /// For a job that needs quota.
    pub quota_allows: Option<u64>,
    pub indicators: Vec<IndicatorOutcome>,
    pub warnings: Vec<Warning>,
}

#[derive(Clone)]
pub struct IndicatorOutcome {
    pub bounds: Bounds,
    pub value: Option<f64>,
    pub grade: Grade,
}

/// `None` is not known.
#[derive(Default)]
struct Measures {
    fits: Option<u64>,
    quota: Quota,
    pending_tasks: Option<u64>,
    usage: Option<Usage>,
    warnings: Vec<Warning>,
}

#[derive(Clone, Copy, Default)]
enum Quota {
    #[default]
    Unknown,
    NotNeeded,
    Allows(u64),
}

/// A watch is about what is free now.
const WITHOUT_CLAIMS: Rigour = Rigour {
    counts_claims: false,
    requires_proof: false,
    spare: 0,
};

pub fn watch<S: Scheduler>(scheduler: &S, watch: &Watch<S::Job>) -> WatchOutcome {
    let wants_usage = watch
        .bounds
        .iter()
        .any(|bounds| bounds.indicator.is_utilization());
    let measures = match scheduler.review_job(&watch.job) {
        Ok(warnings) => Measures {
            fits: count_fits(scheduler, watch),
            quota: read_quota(scheduler, &watch.job),
            pending_tasks: scheduler.pending_tasks(),
            usage: wants_usage.then(|| scheduler.usage(&watch.job)).flatten(),
            warnings,
        },
        Err(error) => {
            let refusal = Warning::new(Code::AuroraWouldReject, error.to_string());
            Measures {
                warnings: vec![refusal],
                ..Measures::default()
            }
        }
    };
    grade(watch, measures)
}

/// A watch on a cluster of which there is no fresh snapshot.
pub fn unknown_watch<Job>(watch: &Watch<Job>) -> WatchOutcome {
    grade(watch, Measures::default())
}

fn read_quota<S: Scheduler>(scheduler: &S, job: &S::Job) -> Quota {
    let deploys = [Deploy {
        job,
        size: Size::Add(1),
    }];
    let admission = scheduler
        .admit(&Change::deploying(&deploys, WITHOUT_CLAIMS.without_holds()))
        .pop();
    match admission.map(|admission| (admission.quota_verdict, admission.quota)) {
        Some((Verdict::CannotTell(_), _)) => Quota::Unknown,
        Some((_, Some(quota))) => Quota::Allows(quota.allows),
        _ => Quota::NotNeeded,
    }
}

/// A level is a promise that so many more instances fit, so it is known only if that deploy's
/// verdict is.
fn count_fits<S: Scheduler>(scheduler: &S, watch: &Watch<S::Job>) -> Option<u64> {
    let count_on = |cluster: &S| {
        let deploy = Deploy {
            job: &watch.job,
            size: Size::Add(1),
        };
        cluster
            .fit(&deploy, FitOptions::default(), Deadline::NONE)
            .now
            .guaranteed
    };
    let fits = count_on(scheduler);
    let promised = instances_promised(watch, fits);
    let deploys = [Deploy {
        job: &watch.job,
        size: Size::Add(promised),
    }];
    let finding =
        |fits: u64| Finding::new((fits < promised.into()).then_some(Cause::Capacity), true);
    let ask = |cluster: &S| Ok(finding(count_on(cluster)));
    let change = Change::deploying(&deploys, WITHOUT_CLAIMS.without_holds());
    match decide(scheduler, &change, finding(fits), ask).ok()?.verdict {
        // Offers come and go all the time, and must not make a gauge flap.
        Verdict::CannotTell(uncertainty) if !uncertainty.is_routine() => return None,
        _ => {}
    }
    // Beyond what the level needs, count only the instances that no failing source leaves in doubt.
    let doubts = scheduler.doubts(&change, true).into_iter();
    let lasting = doubts.filter(|doubt| !doubt.uncertainty.is_routine());
    let counts = lasting.filter_map(|doubt| Some(count_on(&doubt.if_true?)));
    Some(counts.fold(fits, u64::min))
}

/// The count on which the level turns: the least above `perfect` if that many fit, or else `poor`.
fn instances_promised<Job>(watch: &Watch<Job>, fits: u64) -> u32 {
    let bounds = watch
        .bounds
        .iter()
        .find(|bounds| bounds.indicator == Indicator::Fits);
    let threshold = match bounds {
        Some(bounds) if fits as f64 > bounds.perfect => bounds.perfect.floor() + 1.0,
        Some(bounds) => bounds.poor.ceil(),
        None => 1.0,
    };
    (threshold as u32).max(1)
}

fn grade<Job>(watch: &Watch<Job>, measures: Measures) -> WatchOutcome {
    let grade_indicator = |&bounds: &Bounds| {
        let value = measures.value_of(bounds.indicator);
        let grade = value.map_or(Grade::UNKNOWN, |value| Grade::within(bounds, value));
        IndicatorOutcome {
            bounds,
            value,
            grade,
        }
    };
    let indicators: Vec<_> = watch.bounds.iter().map(grade_indicator).collect();
    WatchOutcome {
        name: watch.name.clone(),
        grade: Grade::worst(indicators.iter().map(|indicator| indicator.grade)),
        fits: measures.fits,
        quota_allows: match measures.quota {
            Quota::Allows(count) => Some(count),
            Quota::Unknown | Quota::NotNeeded => None,
        },
        indicators,
        warnings: measures.warnings,
    }
}

impl Measures {
    fn value_of(&self, indicator: Indicator) -> Option<f64> {
        let usage = self.usage.as_ref();
        match indicator {
            Indicator::Fits => match self.quota {
                Quota::Unknown => None,
                Quota::NotNeeded => self.fits.map(|count| count as f64),
                Quota::Allows(most) => self.fits.map(|count| count.min(most) as f64),
            },
            Indicator::PendingTasks => self.pending_tasks.map(|count| count as f64),
            Indicator::CpuUtilization => usage.map(|usage| utilization(usage, resource::CPUS)),
            Indicator::MemoryUtilization => usage.map(|usage| utilization(usage, resource::MEMORY)),
        }
    }
}

/// A share from 0 to 1, to four decimals.
fn utilization(usage: &Usage, resource: &str) -> f64 {
    let allocated = usage.allocated.get(resource) as f64;
    let total = allocated + usage.free.get(resource) as f64;
    if total == 0.0 {
        // With no host to use, nothing is left.
        return 1.0;
    }
    (allocated / total * 1e4).round() / 1e4
}

impl Grade {
    const UNKNOWN: Self = Self {
        level: Level::Unknown,
        score: None,
    };

    fn within(bounds: Bounds, value: f64) -> Self {
        // 0 at `poor` and 1 at `perfect`, whichever of the two is higher.
        let position = (value - bounds.poor) / (bounds.perfect - bounds.poor);
        let level = match position {
            ..0.0 => Level::Poor,
            0.0..=1.0 => Level::Good,
            _ => Level::Perfect,
        };
        // `abs` keeps a negative zero out of the answer.
        let share = position.clamp(0.0, 1.0).abs();
        Self {
            level,
            score: Some((share * 1e4).round() / 100.0),
        }
    }

    /// Unknown if any is, or if there is none.
    pub fn worst(grades: impl Iterator<Item = Self>) -> Self {
        let worse = |a: Self, b: Self| Self {
            level: a.level.max(b.level),
            score: a.score.zip(b.score).map(|(a, b)| a.min(b)),
        };
        grades.reduce(worse).unwrap_or(Self::UNKNOWN)
    }
}
