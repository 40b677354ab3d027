//! The questions about losing hosts: resilience, and a drain in waves.

use super::{Result, View};
use crate::api::{Answer, Resilience, ResilienceParams, Waves, WavesParams, read_waves};
use crate::aurora::job::{Job, parse_document};
use crate::aurora::snapshot::{Mode, Source};
use crate::engine;
use crate::model::text::counted;
use crate::model::{Code, Deadline, Plan, Rigour, Warning, WaveRules};

impl View {
    pub fn resilience(
        &self,
        params: &ResilienceParams,
        rigour: Rigour,
        deadline: Deadline<'_>,
    ) -> Result<Answer<Resilience>> {
        let by = params.by.as_deref().unwrap_or("rack");
        let scheduler = self.scheduler(params.include_scheduled);
        let terms = self.terms(rigour, &[]);
        let ignored = params.ignored()?;
        let outcome = engine::resilience(&scheduler, by, &ignored, terms.get(), deadline)?;
        let warnings = [outcome.warnings.clone(), self.trouble_with_drains()].concat();
        Ok(self.answer(Resilience::new(by, outcome), warnings))
    }

    pub fn waves(
        &self,
        file: &[u8],
        params: WavesParams,
        rigour: Rigour,
        deadline: Deadline<'_>,
    ) -> Result<Answer<Waves>> {
        let (plan, rules) = parse_waves(file)?;
        let scheduler = self.scheduler(params.include_scheduled);
        let terms = self.terms(rigour, &[]);
        let outcome = engine::waves(&scheduler, &plan, &rules, terms.get(), deadline)?;
        let waves = Waves::new(outcome, &plan, &rules);
        let mut warnings = [plan.warnings.clone(), self.trouble_with_drains()].concat();
        warnings.extend(self.drained_already(&waves));
        Ok(self.answer(waves, warnings))
    }

    /// Whoever ends a wave would put such a host back in service, whyever it was taken out.
    fn drained_already(&self, waves: &Waves) -> Option<Warning> {
        let maintenance = &self.snapshot().maintenance.hosts;
        let is_drained = |hostname: &&String| {
            maintenance
                .get(*hostname)
                .is_some_and(|(mode, _)| *mode != Mode::Scheduled)
        };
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
        let mut warnings = self.partial_data(&Source::OF_PLACEMENT);
        warnings.extend(self.trouble_with_holds());
        warnings
    }
}

pub fn parse_waves(file: &[u8]) -> Result<(Plan<Job>, WaveRules)> {
    Ok(parse_document(file, read_waves)?)
}
