//! A fit's outcome in a sentence or two.

use crate::api::verdict::{Failure, Failures};
use crate::api::wording;
use crate::engine::FitOutcome;
use crate::model::text::counted;
use crate::model::{Cause, Verdict};

pub fn of(outcome: &FitOutcome) -> String {
    let FitOutcome {
        decision,
        admission,
        ..
    } = outcome;
    match (decision.verdict, &admission.rejection, &admission.quota) {
        (Verdict::Yes, ..) => success(outcome) + &wording::caveat(*decision),
        (Verdict::CannotTell(uncertainty), ..) => wording::cannot_tell(uncertainty),
        (Verdict::No(Cause::Rejected), Some(rejection), _) => {
            format!(
                "{rejection} As it stands, {} would fit.",
                outcome.room.fit.end.guaranteed
            )
        }
        (verdict @ Verdict::No(_), _, Some(quota))
            if verdict == admission.quota_verdict && verdict != outcome.room_verdict =>
        {
            wording::over_quota(quota, outcome.size.launches().into())
        }
        (Verdict::No(_), ..) => lack_of_room(outcome),
    }
}

pub fn failures(outcome: &FitOutcome) -> Vec<Failure> {
    let mut failures = Failures::default();
    let message = match outcome.room_verdict {
        Verdict::Yes => String::new(),
        Verdict::No(_) => lack_of_room(outcome),
        Verdict::CannotTell(uncertainty) => wording::cannot_tell(uncertainty),
    };
    failures.add(outcome.room_verdict, Some(&outcome.job), message);
    failures.add_admission(
        &outcome.admission,
        &outcome.job,
        outcome.size.launches().into(),
    );
    failures.sorted(outcome.decision.verdict)
}

/// What follows a count of the instances that the deploy starts, and what follows "fit".
fn qualifiers(outcome: &FitOutcome) -> (&'static str, &'static str) {
    let fit = &outcome.room.fit;
    let which = match (outcome.size.replaces(), outcome.diff.untouched) {
        (false, _) if fit.running > 0 => " more",
        (true, 1..) => " new",
        _ => "",
    };
    let preempts = fit
        .preemption
        .as_ref()
        .is_some_and(|preemption| preemption.is_needed);
    (which, if preempts { " with preemption" } else { "" })
}

fn success(outcome: &FitOutcome) -> String {
    let FitOutcome { diff, room, .. } = outcome;
    let wanted = u64::from(diff.starts());
    if diff.is_empty() {
        return "Nothing changes, so no update starts.".into();
    }
    if wanted == 0 {
        return format!(
            "It only removes {}, which takes no room.",
            counted(diff.old.len() as u64, "instance")
        );
    }

    let (which, how) = qualifiers(outcome);
    let all_fit = if wanted == 1 {
        format!("1{which} fits")
    } else {
        format!("All {wanted}{which} fit")
    };
    let replacing = match (diff.stops().count(), diff.untouched) {
        (0, 0) => String::new(),
        (stops, 0) => format!(" in place of the {stops} running"),
        (0, untouched) => format!(" beside the {untouched} that it leaves alone"),
        (stops, untouched) => {
            format!(" in place of {stops}, beside the {untouched} that it leaves alone")
        }
    };
    let by_room = room.fit.end.guaranteed.saturating_sub(wanted);
    let staying = if outcome.size.replaces() {
        diff.untouched
    } else {
        0
    };
    let quota = outcome.admission.quota.as_ref();
    let by_quota = quota.map(|quota| quota.allows.saturating_sub(wanted + u64::from(staying)));
    let beyond = match (by_room, by_quota.filter(|&by_quota| by_quota < by_room)) {
        (0, _) => "with no room to spare".into(),
        (spare, None) => format!("with room for another {spare}"),
        (_, Some(0)) => "and quota allows no more".into(),
        (_, Some(spare)) => format!("and quota allows another {spare}"),
    };
    format!("{all_fit}{how}{replacing}, {beyond}.")
}

fn lack_of_room(outcome: &FitOutcome) -> String {
    let FitOutcome { diff, room, .. } = outcome;
    let fit = &room.fit;
    let wanted = diff.starts();
    let (which, how) = qualifiers(outcome);

    if fit.shortfall > 0 {
        let sure = if fit.end.at_most > fit.end.guaranteed {
            "are sure to "
        } else {
            ""
        };
        let binds = wording::what_binds(&fit.end);
        let advice = match &fit.largest_instance {
            Some(largest) => format!("; the largest that would fit has {largest}"),
            None => String::new(),
        };
        return format!(
            "{} of {wanted}{which} {sure}fit{how}: {binds}{advice}.",
            fit.end.guaranteed
        );
    }
    if let Some(stall) = &fit.stall {
        return format!(
            "All {wanted}{which} fit in the end, but {}.",
            wording::stalling(stall)
        );
    }
    if room.spare_missing > 0 {
        let since = |obstruction| format!(", since {}", wording::obstructed(obstruction));
        let since = room.obstruction.as_ref().map(since).unwrap_or_default();
        return format!(
            "All {wanted}{which} fit{how}, but {}{since}.",
            wording::lacks_spare(room.spare_missing, outcome.spare)
        );
    }
    let trouble = match &room.obstruction {
        Some(obstruction) => wording::obstructed(obstruction),
        None if room.left_pending > 0 => wording::left_pending(room.left_pending),
        None if diff.old.iter().all(|old| old.task.is_some()) && !diff.old.is_empty() => {
            "in some orders the update stalls".into()
        }
        None => "the job's own pending instances can take the room first".into(),
    };
    match wanted {
        0 => format!("It starts no instance, but {trouble}."),
        _ => format!("There is room for {wanted}{which}{how}, but {trouble}."),
    }
}
