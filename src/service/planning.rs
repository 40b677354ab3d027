//! The questions about losing hosts: resilience, and a drain in waves.

use foldhash::HashSet;

use super::schedulers::{Topic, with_scheduler};
use super::{Result, View};
use crate::api::{
    Answer, Resilience, ResilienceParams, Waves, WavesParams, lost_warning, read_waves,
};
use crate::aurora::job::parse_document;
use crate::engine::{self, ResilienceOutcome};
use crate::model::text::counted;
use crate::model::{Code, Deadline, JobPattern, JobSpec, Plan, Rigour, Warning, WaveRules};

impl View {
    pub fn resilience(
        &self,
        params: &ResilienceParams,
        rigour: Rigour,
        deadline: Deadline<'_>,
    ) -> Result<Answer<Resilience>> {
        let by = params
            .by
            .as_deref()
            .unwrap_or(self.snapshot().failure_domain());
        let outcome = self.lose_each(
            by,
            &params.ignored()?,
            params.include_scheduled,
            rigour,
            deadline,
        )?;
        let warnings = [outcome.warnings.clone(), self.trouble_with_drains()].concat();
        Ok(self.answer(Resilience::new(by, outcome), warnings))
    }

    pub(super) fn lose_each(
        &self,
        by: &str,
        ignored: &[JobPattern],
        include_scheduled: bool,
        rigour: Rigour,
        deadline: Deadline<'_>,
    ) -> Result<ResilienceOutcome> {
        with_scheduler!(self.flavour(), S => {
            let scheduler: S = self.scheduler(include_scheduled)?;
            let terms = self.terms::<S>(rigour, &[]);
            Ok(engine::resilience(&scheduler, by, ignored, terms.get(), deadline)?)
        })
    }

    pub fn waves(
        &self,
        file: &[u8],
        params: WavesParams,
        rigour: Rigour,
        deadline: Deadline<'_>,
    ) -> Result<Answer<Waves>> {
        let (waves, of_file) = with_scheduler!(self.flavour(), S => {
            let (plan, rules) = parse_waves(file)?;
            let scheduler: S = self.scheduler(params.include_scheduled)?;
            let terms = self.terms::<S>(rigour, &[]);
            let outcome = engine::waves(&scheduler, &plan, &rules, terms.get(), deadline)?;
            let mut warnings = plan.warnings.clone();
            warnings.extend(lost_warning(&outcome.lost));
            (Waves::new(outcome, &plan, &rules), warnings)
        });
        let mut warnings = [of_file, self.trouble_with_drains()].concat();
        warnings.extend(self.drained_already(&waves));
        Ok(self.answer(waves, warnings))
    }

    /// Whoever ends a wave would put such a host back in service, whyever it was taken out.
    fn drained_already(&self, waves: &Waves) -> Option<Warning> {
        let maintenance = self.snapshot().maintenance();
        let out_of_service: HashSet<_> = maintenance
            .draining
            .iter()
            .chain(&maintenance.drained)
            .collect();
        let is_drained = |hostname: &&String| out_of_service.contains(hostname);
        let mut drained = waves
            .waves
            .iter()
            .flat_map(|wave| &wave.hosts)
            .filter(is_drained);
        let first = drained.next()?;
        let hosts = match drained.count() {
            0 => format!("{first} is"),
            others => format!("{first} and {} are", counted(others as u64, "other host")),
        };
        let message = format!(
            "{hosts} draining or drained already. Leave out any that must not be put back in service."
        );
        Some(Warning::new(Code::InMaintenance, message))
    }

    fn trouble_with_drains(&self) -> Vec<Warning> {
        let mut warnings = self.partial_data(Topic::Placement);
        warnings.extend(self.trouble_with_holds());
        warnings
    }
}

pub fn parse_waves<Job: JobSpec>(file: &[u8]) -> Result<(Plan<Job>, WaveRules)> {
    Ok(parse_document(file, read_waves)?)
}
