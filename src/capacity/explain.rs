//! The sentence that says what binds, and what to change.

use super::deploy::{Deploy, Size, Stall};
use super::placement::{Blocked, Demand, Fill, Placer, Reason};
use super::quota::QuotaAnswer;
use super::verdict::{Cause, Verdict};
use crate::job::{DEDICATED, Job, Test};
use crate::resources::{Resource, Resources, Thousandths};
use crate::words::{counted, plural};

pub struct Outcome<'a> {
    pub placer: &'a Placer<'a>,
    pub deploy: &'a Deploy,
    pub size: Size,
    pub running: u64,
    pub preempts: bool,
    pub quota: Option<&'a QuotaAnswer>,
    pub largest_instance: Option<Resources>,
}

impl Outcome<'_> {
    pub fn summary(&self, verdict: Verdict) -> String {
        let (job, wanted, room) = (
            self.placer.demand.job,
            self.size.launches(),
            self.deploy.end().guaranteed,
        );
        let more = if self.size.replaces() || self.running == 0 {
            ""
        } else {
            " more"
        };
        let how = if self.preempts {
            " with preemption"
        } else {
            ""
        };
        match (verdict, self.deploy.stall, self.quota) {
            (Verdict::Yes, ..) => {
                let fit = if wanted == 1 {
                    format!("1{more} fits")
                } else {
                    format!("All {wanted}{more} fit")
                };
                let replacing = match self.size {
                    Size::Total(_) if self.running > 0 => {
                        format!(" in place of the {} running", self.running)
                    }
                    _ => String::new(),
                };
                match room - wanted {
                    0 => format!("{fit}{how}{replacing}, with no room to spare."),
                    spare => format!("{fit}{how}{replacing}, with room for another {spare}."),
                }
            }
            (Verdict::No(Cause::Rejected), ..) => {
                format!("{} As it stands, {room} would fit.", rejection(job))
            }
            (Verdict::No(Cause::Quota), _, Some(quota)) => quota.refusal(wanted),
            (Verdict::No(Cause::Stall), Some(stall), _) => {
                format!("All {wanted} fit in the end, but {}.", stalling(job, stall))
            }
            (Verdict::No(_), ..) => {
                let sure = if self.deploy.end().at_most > room {
                    "are sure to "
                } else {
                    ""
                };
                let largest = self
                    .largest_instance
                    .map(|largest| format!("; the largest that would fit has {largest}"));
                let binds = what_binds(self.placer, self.deploy.end());
                format!(
                    "{room} of {wanted}{more} {sure}fit{how}: {binds}{}.",
                    largest.unwrap_or_default()
                )
            }
            (Verdict::Missing(_) | Verdict::InFlux, ..) => verdict.doubt().unwrap_or_default(),
        }
    }
}

pub fn rejection(job: &Job) -> String {
    format!(
        "Aurora would reject this task: {}.",
        itertools::join(&job.rejections, "; ")
    )
}

pub fn stalling(job: &Job, stall: Stall) -> String {
    let Stall {
        launched,
        stopped,
        placed,
        queue_that_completes,
    } = stall;
    format!(
        "with {} the update can stall, having room for {placed} of its first {} after stopping {stopped}; \
         a queue of {queue_that_completes} gets through",
        job.strategy.describe(),
        counted(launched, "new instance"),
    )
}

/// Names what stops the agents that the job could use or, if it could use none, what shuts it out of them.
pub fn what_binds(placer: &Placer<'_>, fill: &Fill) -> String {
    let mut blocked = placer.blocked_by(fill);
    // The further an agent gets through the checks, the nearer it is to taking the job.
    blocked.sort_by_key(|entry| match entry.reason {
        Reason::Limit | Reason::Resource => 0,
        Reason::NoOffer => 1,
        Reason::Constraint => 2,
        Reason::Maintenance => 3,
        Reason::Dedicated => 4,
    });
    let Some(first) = blocked.first() else {
        return "the cluster has no agents".into();
    };
    // Name a second reason only if it stops a fair share.
    let second = blocked.get(1).filter(|second| match first.reason {
        Reason::Limit | Reason::Resource => {
            second.reason >= Reason::Limit && second.agents * 4 >= first.agents
        }
        _ => true,
    });
    let clauses: Vec<_> = std::iter::once(first)
        .chain(second)
        .map(|entry| clause(placer, fill, entry))
        .collect();
    clauses.join(", and ")
}

fn clause(placer: &Placer<'_>, fill: &Fill, blocked: &Blocked) -> String {
    let (name, agents) = (
        blocked.name.as_deref().unwrap_or_default(),
        counted(blocked.agents, "agent"),
    );
    let verb = |one: &'static str, many: &'static str| if blocked.agents == 1 { one } else { many };
    match blocked.reason {
        Reason::Limit => {
            let number = placer
                .limits
                .iter()
                .position(|limit| limit.name == name)
                .unwrap_or(0);
            let values = match placer.values_at_limit(fill, number) {
                (1, 1) => format!("the only {name} reaches"),
                (2, 2) => format!("both {} reach", plural(name)),
                (full, all) if full == all => format!("all {} reach", counted(all, name)),
                (1, all) => format!("1 of {} reaches", counted(all, name)),
                (full, all) => format!("{full} of {} reach", counted(all, name)),
            };
            format!("{values} the limit of {}", placer.limits[number].most)
        }
        Reason::Resource if fill.at_most == 0 => {
            let need = Resource::named(name)
                .map(|resource| resource.describe(placer.demand.needs[resource]));
            format!(
                "{agents} {} the {} that one needs",
                verb("lacks", "lack"),
                need.unwrap_or_default()
            )
        }
        Reason::Resource => format!("{agents} {} out of {name}", verb("runs", "run")),
        Reason::NoOffer => format!("{agents} {} nothing on offer", verb("has", "have")),
        Reason::Constraint => {
            let constraints = &placer.demand.job.constraints;
            if constraints.iter().any(|constraint| {
                constraint.name == name && !matches!(constraint.test, Test::Limit(_))
            }) {
                format!(
                    "{agents} {} the constraint on `{name}`",
                    verb("fails", "fail")
                )
            } else {
                format!("{agents} {} no `{name}` to limit by", verb("has", "have"))
            }
        }
        Reason::Maintenance => format!("{agents} {} in maintenance", verb("is", "are")),
        Reason::Dedicated => format!(
            "{agents} {} a `{DEDICATED}` constraint",
            verb("needs", "need")
        ),
    }
}

/// If no instance fits, the least shrunken one that would, without its executor.
pub fn largest_instance(placer: &Placer<'_>, fill: &Fill) -> Option<Resources> {
    if fill.at_most > 0 {
        return None;
    }
    let (snapshot, demand) = (placer.snapshot, &placer.demand);
    let (wanted, overhead) = (
        demand.job.resources,
        demand.needs.less(demand.job.resources),
    );
    let candidates = (0..snapshot.agents.len())
        .filter(|&agent| fill.lacks_only_resources(agent))
        .filter_map(|agent| {
            let free = snapshot.agents.free().get(agent).seen_by(demand.kind());
            let shrunk = wanted.less(wanted.less(free.less(overhead)));
            let shares = wanted
                .present()
                .map(|(resource, amount)| shrunk[resource] as f64 / amount as f64);
            let likeness: f64 = shares.product();
            (likeness > 0.0 && overhead.less(free).is_zero())
                .then_some((likeness, agent, free, shrunk))
        });
    let (_, agent, free, mut shrunk) = candidates.max_by(|a, b| a.0.total_cmp(&b.0))?;

    let mut smaller = Job {
        resources: shrunk,
        ..demand.job.clone()
    };
    smaller.set_cpus(Thousandths(shrunk[Resource::Cpus]).to_f64());
    if Demand::of(snapshot, &smaller).room(agent, free).count() == 0 {
        // It missed by the last thousandth.
        shrunk[Resource::Cpus] = shrunk[Resource::Cpus].saturating_sub(1);
    }
    Some(shrunk)
}
