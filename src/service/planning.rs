//! The questions about losing hosts: resilience, and a drain in waves.

use super::{Result, View};
use crate::api::{Answer, Resilience, ResilienceParams, Waves, WavesParams, read_waves};
use crate::aurora::job::{Job, parse_document};
use crate::aurora::snapshot::Source;
use crate::engine;
use crate::model::{Deadline, Plan, Rigour, Warning, WaveRules};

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
        let outcome =
            engine::resilience(&scheduler, by, &params.ignored()?, terms.get(), deadline)?;
        Ok(self.answer(Resilience::new(by, outcome), self.trouble_with_drains()))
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
        let warnings = [plan.warnings.clone(), self.trouble_with_drains()].concat();
        Ok(self.answer(Waves::new(outcome, &plan, &rules), warnings))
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
