//! Why agents take no more of a job, once a fill has placed all that it could.

use super::{Fill, Filter};
use crate::aurora::resources::ResourceType;
use crate::aurora::snapshot::FreeColumns;
use crate::model::{Blocked, Capacity, FullValues, HostId, Refusal};

/// A fill notes each agent's refusal in one byte, so that it can work on many agents at once.
/// [`Filter::refusal`] unpacks it.
pub(super) mod code {
    use crate::aurora::job::MAX_CONSTRAINTS;

    pub const NONE: u8 = 0;
    pub const DEDICATED: u8 = 1;
    pub const MAINTENANCE: u8 = 2;
    /// It has no offer, and its attributes are unknown.
    pub const UNDESCRIBED: u8 = 3;
    /// Plus the number of the check.
    pub const CHECK: u8 = 4;
    /// From here on the agent was admitted, and then filled.
    pub const NO_OFFER: u8 = CHECK + MAX_CONSTRAINTS as u8;
    /// Plus the number of the resource.
    pub const RESOURCE: u8 = NO_OFFER + 1;
    /// Plus the number of the limit.
    pub const LIMIT: u8 = RESOURCE + 8;

    /// A running job may have more constraints than there are codes. The last ones then share one.
    pub fn of_check(number: usize) -> u8 {
        CHECK + number.min(MAX_CONSTRAINTS - 1) as u8
    }
}

impl Filter<'_> {
    /// `free` is what was free before the fill, and `wanted` how many instances it was for.
    pub fn capacity(&self, fill: &Fill, free: &FreeColumns, wanted: u64) -> Capacity {
        let blocked = self.codes().filter_map(|code| {
            let hosts = occurrences(&fill.codes, code);
            if hosts == 0 {
                return None;
            }
            let first = fill.codes.iter().position(|&other| other == code)?;
            let needs_explaining = code >= code::LIMIT && fill.guaranteed < wanted;
            Some(Blocked {
                refusal: self.refusal(fill, free, HostId::new(first)),
                hosts,
                full_values: needs_explaining.then(|| self.full_values(fill, code)),
            })
        });
        Capacity {
            hosts_are: Default::default(),
            guaranteed: fill.guaranteed,
            at_most: fill.at_most,
            blocked: Blocked::merged(blocked),
        }
    }

    /// Why an agent takes no more than the fill put on it.
    pub fn refusal(&self, fill: &Fill, free: &FreeColumns, agent: HostId) -> Refusal {
        match fill.codes[agent] {
            code::DEDICATED => Refusal::Dedicated,
            code::MAINTENANCE => Refusal::Maintenance,
            code::NONE | code::UNDESCRIBED | code::NO_OFFER => Refusal::NoOffer,
            check @ code::CHECK..code::NO_OFFER => {
                self.vetoes.refusal_of_check((check - code::CHECK).into())
            }
            resource @ code::RESOURCE..code::LIMIT => {
                let scarcest = ResourceType::ALL.get(usize::from(resource - code::RESOURCE));
                let scarcest = scarcest.copied().unwrap_or(ResourceType::Cpus);
                let needed = self.request.needs[scarcest];
                let taken = needed.saturating_mul(fill.placed[agent].into());
                let before = free.get(agent).seen_by(self.request.kind)[scarcest];
                Refusal::Resource {
                    name: scarcest.name().into(),
                    needed,
                    free: before.saturating_sub(taken),
                }
            }
            limit @ code::LIMIT.. => {
                let limit = &self.limits[usize::from(limit - code::LIMIT)];
                Refusal::Limit {
                    attribute: limit.name.into(),
                    most: limit.most,
                }
            }
        }
    }

    /// Those that this job can meet.
    fn codes(&self) -> impl Iterator<Item = u8> {
        let fixed = [
            code::DEDICATED,
            code::MAINTENANCE,
            code::UNDESCRIBED,
            code::NO_OFFER,
        ];
        let checks = (code::CHECK..code::NO_OFFER).take(self.vetoes.check_count());
        let limits = (code::LIMIT..).take(self.limits.len());
        let resources = self
            .request
            .needs
            .present()
            .map(|(resource, _)| code::RESOURCE + resource as u8);
        fixed
            .into_iter()
            .chain(checks)
            .chain(limits)
            .chain(resources)
    }

    fn full_values(&self, fill: &Fill, limit_code: u8) -> FullValues {
        const ADMITTED: u8 = 1;
        const FULL: u8 = 2;
        let column = self.limits[usize::from(limit_code - code::LIMIT)].column;
        let mut states = vec![0; column.class_count()];
        for (&class, &code) in column.classes.iter().zip(fill.codes.iter()) {
            states[class as usize] |= ADMITTED * u8::from(code >= code::NO_OFFER);
            states[class as usize] |= FULL * u8::from(code == limit_code);
        }
        let full = occurrences(&states, ADMITTED | FULL);
        FullValues {
            full,
            all: full + occurrences(&states, ADMITTED),
        }
    }
}

/// Counts in bytes, a run at a time, which compiles to vector instructions.
fn occurrences(codes: &[u8], code: u8) -> u64 {
    let in_run = |run: &[u8]| {
        run.iter()
            .fold(0_u8, |count, &other| count + u8::from(other == code))
    };
    codes.chunks(224).map(|run| u64::from(in_run(run))).sum()
}
