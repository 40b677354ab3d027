//! The what-if question: a plan, or a queue.

use std::borrow::Cow;

use itertools::Itertools;

use super::gate::{Gate, check_can_hold, refuse_doubts_about_the_file, remedies};
use super::holds::Decided;
use super::schedulers::{Served, with_scheduler};
use super::{Result, Service, View};
use crate::api::{Answer, ClusterChoice, PlanAnswer, PlanParams, lost_warning, sla_warnings};
use crate::aurora::Aurora;
use crate::engine;
use crate::kubernetes::Kubernetes;
use crate::model::{Deadline, Plan};

impl Service {
    /// With a hold, it blocks.
    pub fn plan(
        &self,
        file: &[u8],
        params: PlanParams,
        gate: &Gate,
        choice: &ClusterChoice,
        deadline: Deadline<'_>,
    ) -> Result<Answer<PlanAnswer>> {
        let cluster = self.cluster_for(choice, || cluster_named_by_plan(file))?;
        with_scheduler!(cluster.flavour(), S => {
            let mut plan = S::read_plan(file, gate.namespace.as_deref())?;
            let first_view = self.view_for::<S>(cluster, &mut plan.jobs, choice)?;
            let decide = |view: &View| view.plan::<S>(&plan, params, gate, deadline);
            let Some(request) = &gate.hold else {
                return Ok(decide(&first_view)?.0);
            };
            check_can_hold(&plan)?;
            let view = || cluster.fresh(choice.max_age);
            let (mut answer, hold) = self.decide_and_hold(request, gate.rigour, view, decide, deadline)?;
            answer.body.extras.hold = hold;
            Ok(answer)
        })
    }
}

impl View {
    pub(super) fn plan<S: Served>(
        &self,
        plan: &Plan<S::Job>,
        params: PlanParams,
        gate: &Gate,
        deadline: Deadline<'_>,
    ) -> Result<Decided<PlanAnswer>> {
        let scheduler: S = self.scheduler(params.include_scheduled)?;
        let terms = self.terms::<S>(gate.rigour, &plan.jobs);
        let (mut body, outcome, jobs) = if plan.admit {
            let mut queue = engine::admit(&scheduler, plan, S::confine, terms.get(), deadline)?;
            let of_turns = queue
                .turns
                .iter()
                .flat_map(|turn| turn.outcome.warnings.clone());
            queue.outcome.warnings = of_turns
                .unique_by(|warning| warning.message.clone())
                .collect();
            (
                PlanAnswer::of_queue(&queue, params.placement),
                queue.outcome,
                Cow::Owned(queue.admitted),
            )
        } else {
            let outcome = engine::plan(&scheduler, plan, terms.get(), deadline)?;
            (
                PlanAnswer::new(&outcome, params.placement),
                outcome,
                Cow::Borrowed(&plan.jobs),
            )
        };
        if S::HAS_NODE_SELECTORS {
            body.add_node_selectors();
        }
        let mut warnings = outcome.warnings;
        warnings.extend(sla_warnings(&outcome.disruptions));
        warnings.extend(lost_warning(&outcome.lost));
        warnings.extend(self.trouble_with_holds());
        warnings.extend(scheduler.caveats(
            self,
            &plan.deploys(),
            outcome.claims.pending,
            gate.rigour,
        ));
        if params.strict {
            refuse_doubts_about_the_file(&warnings)?;
        }
        // A remedy is a plain plan, and a queue is not one.
        if gate.wants_remedies && body.ok == Some(false) && !plan.admit {
            body.extras.remedies = Some(remedies(
                &scheduler,
                plan,
                terms.get(),
                deadline,
                &mut warnings,
            ));
        }

        let hold = |job: &S::Job| {
            let mut job = job.clone();
            if let Some((attribute, Some(value))) = &outcome.together {
                S::confine(&mut job, attribute, value);
            }
            scheduler.hold(&job, false)
        };
        let to_hold =
            (body.ok == Some(true) && gate.hold.is_some()).then(|| jobs.iter().map(hold).collect());
        Ok((self.answer(body, warnings), to_hold))
    }
}

/// The cluster that a plan's jobs say they are for. `None` unless those that name one agree.
pub fn cluster_named_by_plan(file: &[u8]) -> Option<String> {
    fn read<S: Served>(file: &[u8]) -> Option<String> {
        let plan = S::read_plan(file, None).ok()?;
        plan.jobs
            .iter()
            .filter_map(S::cluster_of)
            .all_equal_value()
            .ok()
            .map(str::to_owned)
    }
    read::<Aurora>(file).or_else(|| read::<Kubernetes>(file))
}
