//! Whether one job's deploy completes.

use super::decide::decide;
use crate::model::{
    Admission, Change, Deadline, Deploy, Fit, FitOptions, Result, Scheduler, Size, Verdict, Warning,
};

pub struct FitOutcome {
    pub verdict: Verdict,
    pub size: Size,
    pub fit: Fit,
    pub admission: Admission,
    pub warnings: Vec<Warning>,
}

pub fn fit<S: Scheduler>(
    scheduler: &S,
    deploy: &Deploy<'_, S::Job>,
    options: FitOptions,
    deadline: Deadline<'_>,
) -> Result<FitOutcome> {
    let mut warnings = scheduler.review_job(deploy.job)?;
    let change = Change {
        preempts: options.preemption,
        ..Change::deploying(std::slice::from_ref(deploy))
    };

    let fit = scheduler.fit(deploy, options, deadline);
    let succeeds_on = |cluster: &S| Ok(cluster.fit(deploy, options, deadline).failure().is_none());
    let room = decide(scheduler, &change, fit.failure(), succeeds_on)?;
    // A count that ran out of time errs low, and must not pass for an answer.
    deadline.check()?;

    let admission = scheduler
        .admit(&change)
        .pop()
        .unwrap_or(Admission::ACCEPTED);
    warnings.extend(admission.warning.clone());
    Ok(FitOutcome {
        verdict: room.and(admission.verdict),
        size: deploy.size,
        fit,
        admission,
        warnings,
    })
}
