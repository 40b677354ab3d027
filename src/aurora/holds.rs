//! How much of a held deploy is still to come, going by the tasks that a snapshot lists.

use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::deploy::{DeployCheck, Instances, Supply};
use super::job::{Digest, Job, Overrides};
use super::snapshot::{AgentFlags, Source};
use super::{Aurora, claims};
use crate::model::{
    Claim, ClaimId, ClaimKind, Deadline, Deploy, Diff, HeldDeploy, HoldLabel, HostSet, JobSpec,
    Moment, Scheduler, Size,
};

/// A deploy, and what tells its instances from those that were there when it was held.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "StoredJob", into = "StoredJob")]
pub struct HeldJob {
    pub job: Job,
    /// For one that adds instances: how many the job had, with a place or without.
    existing: u32,
    /// The fingerprints of the configs that it replaces, and that are of its own size.
    outdated: Vec<Digest>,
    /// Whether it was told yes with `preemption`.
    pub may_evict: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredJob {
    job: serde_json::Value,
    existing: u32,
    outdated: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    may_evict: bool,
}

impl From<HeldJob> for StoredJob {
    fn from(held: HeldJob) -> Self {
        Self {
            job: held.job.to_short_form(),
            existing: held.existing,
            may_evict: held.may_evict,
            outdated: held.outdated.iter().map(Digest::to_string).collect(),
        }
    }
}

impl TryFrom<StoredJob> for HeldJob {
    type Error = String;

    fn try_from(stored: StoredJob) -> Result<Self, String> {
        let job = Job::parse(stored.job.to_string().as_bytes(), &Overrides::default());
        let outdated: Option<_> = stored
            .outdated
            .iter()
            .map(|hex| Digest::parse(hex))
            .collect();
        Ok(Self {
            job: job.map_err(|error| error.to_string())?,
            existing: stored.existing,
            may_evict: stored.may_evict,
            outdated: outdated.ok_or("a fingerprint is not hexadecimal")?,
        })
    }
}

impl HeldJob {
    /// Whether an instance with this config is one that the deploy was to bring.
    fn is_fulfilled_by(&self, config: &Job) -> bool {
        let is_outdated =
            || !self.outdated.is_empty() && self.outdated.contains(&fingerprint(config));
        config.has_amounts_of(&self.job) && !is_outdated()
    }
}

fn fingerprint(config: &Job) -> Digest {
    Digest::of_text(&config.to_short_form().to_string())
}

impl Aurora {
    /// The same job, with no doubt left about its tier.
    pub fn with_tier_named(&self, job: &Job) -> Job {
        let tier = job
            .production_chooses_tier
            .then(|| self.snapshot.details.tiers.name_of(job).to_owned());
        Job {
            tier: tier.or(job.tier.clone()),
            ..job.clone()
        }
    }

    pub fn hold(&self, job: &Job) -> HeldJob {
        let details = &self.snapshot.details;
        let waiting = details
            .instances
            .unsettled
            .of_job(&job.key)
            .map(|(_, waiting)| waiting)
            .collect_vec();
        let pending: usize = waiting.iter().map(|waiting| waiting.pending.len()).sum();

        // Where the file does not show a change, nothing would tell when it has been made.
        let is_known_to_differ = |config: &&Job| {
            let has_other_digest = config
                .digest
                .zip(job.digest)
                .is_some_and(|(old, new)| old != new);
            has_other_digest
                || !config.is_placed_like(job)
                || details.tiers.name_of(config) != details.tiers.name_of(job)
        };
        let running = details
            .tasks
            .configs_of_job(&job.key)
            .map(|config| &self.configs()[config]);
        let configs = running.chain(waiting.iter().map(|waiting| &waiting.config));
        let outdated = configs
            .filter(|config| config.has_amounts_of(job))
            .filter(is_known_to_differ);
        HeldJob {
            job: self.with_tier_named(job),
            may_evict: false,
            existing: (details.tasks.count_of(&job.key) + pending) as u32,
            outdated: outdated.map(fingerprint).collect(),
        }
    }

    pub fn remainder(
        &self,
        held: &HeldJob,
        hold: Arc<HoldLabel>,
        counts_claims: bool,
    ) -> HeldDeploy<Job> {
        let key = &held.job.key;
        let mut diff = self.diff_of_held(held);
        let is_part_of_it = |claim: &Claim<Job>| match (claim.kind, held.job.size()) {
            _ if claim.job.key != *key => false,
            (ClaimKind::Pending | ClaimKind::Update, Size::Add(_)) => {
                let is_within = claim.diff.old.is_empty() && claim.diff.starts() <= diff.starts();
                is_within && claim.job.has_amounts_of(&held.job)
            }
            (ClaimKind::Pending | ClaimKind::Update, Size::Total(_)) => {
                held.is_fulfilled_by(&claim.job)
            }
            (ClaimKind::Draining | ClaimKind::Held, _) => false,
        };
        let covered = self
            .claims()
            .with_ids()
            .filter(|(_, claim)| is_part_of_it(claim));
        let covers: Vec<ClaimId> = covered.map(|(id, _)| id).collect();

        // No task may be stopped twice, nor one that may be long gone.
        let stops_its_tasks = |(id, claim): (_, &Claim<Job>)| {
            claim.job.key == *key && !claim.diff.old.is_empty() && !covers.contains(&id)
        };
        if !self.knows_tasks() || self.claims().with_ids().any(stops_its_tasks) {
            diff = Diff::adding(diff.starts());
        }
        for old in &mut diff.old {
            old.task.take_if(|task| {
                self.snapshot.agents.flags()[task.host].contains(AgentFlags::DRAINING)
            });
        }

        let mut claim = claims::claim(ClaimKind::Held, &held.job, diff);
        let spare_hosts = self.spare_hosts_of(&claim);
        let needs_evictions = held.may_evict && spare_hosts.is_none();
        claim.hosts = if needs_evictions {
            let vetoes = self.filter(&claim.job, Deadline::NONE).vetoes;
            HostSet::with_any(
                &self
                    .hosts()
                    .all()
                    .map(|agent| vetoes.allow(agent).into())
                    .collect_vec(),
            )
        } else {
            claims::hosts_beside(&self.snapshot, &claim, self.claims())
        };
        HeldDeploy {
            spare_hosts: spare_hosts.unwrap_or(0),
            needs_evictions,
            hold,
            claim,
            covers,
            counts_claims,
        }
    }

    /// How many of the instances that a deploy starts its hold cannot tell from those that they
    /// replace.
    pub fn instances_not_held(&self, held: &HeldJob) -> u32 {
        let deploy = Deploy {
            job: &held.job,
            size: held.job.size(),
        };
        self.diff_of(&deploy)
            .starts()
            .saturating_sub(self.diff_of_held(held).starts())
    }

    /// An instance that is pending has yet to take its room, and so has yet to be created.
    fn diff_of_held(&self, held: &HeldJob) -> Diff {
        let job = &held.job;
        let running = self.snapshot.tasks_of(&job.key);
        let size = match job.size() {
            Size::Total(size) => size,
            Size::Add(more) => {
                let to_come = held
                    .existing
                    .saturating_add(more)
                    .saturating_sub(running.len() as u32);
                let waiting = self.snapshot.details.instances.unsettled.of_job(&job.key);
                let pending = waiting
                    .map(|(_, waiting)| waiting.pending.len() as u32)
                    .sum();
                // Instances that have been killed since are not for this deploy to bring back.
                return Diff::adding(to_come.min(more.max(pending)));
            }
        };

        let configs = self.snapshot.details.tasks.configs_of_job(&job.key);
        let new_configs = configs
            .filter(|&config| held.is_fulfilled_by(&self.configs()[config]))
            .collect_vec();
        let Some(known) = self.instances_of(job) else {
            let (new, old): (Vec<_>, Vec<_>) = running
                .into_iter()
                .partition(|task| new_configs.contains(&task.config));
            let untouched = new.len() as u32;
            return Diff {
                untouched,
                ..Diff::replacing(&old, size.saturating_sub(untouched))
            };
        };
        let mut instances = known.instances;
        instances
            .retain(|instance| instance.task.is_some() || !held.is_fulfilled_by(instance.config));
        for instance in &mut instances {
            instance.is_up_to_date = instance
                .task
                .is_some_and(|task| new_configs.contains(&task.config));
        }
        Diff {
            left_pending: Vec::new(),
            ..self.snapshot.diff_to_size(job, size, &instances)
        }
    }

    /// `None` if it does not complete even by itself.
    fn spare_hosts_of(&self, claim: &Claim<Job>) -> Option<u64> {
        let supply = Supply {
            free: self.snapshot.free_without_carried(),
            debt: &|agent| self.debt(agent),
            closed: &[],
        };
        let instances = Instances {
            running: &self.snapshot.tasks_of(&claim.job.key),
            placed: &[],
        };
        let check = DeployCheck::new(
            &self.filter(&claim.job, Deadline::NONE),
            supply,
            instances,
            &claim.diff,
        );
        check.completes().then_some(check.spare_hosts)
    }

    /// When the read of the running tasks began, if it can be trusted.
    pub fn tasks_read_at(&self) -> Option<Moment> {
        self.snapshot
            .details
            .read_at(Source::State)
            .filter(|_| self.knows_tasks())
    }

    /// Whether all that shows an instance's room and quota was read after `moment`.
    pub fn is_read_after(&self, moment: Moment) -> bool {
        let details =
            [Source::State, Source::Quotas].map(|source| self.snapshot.details.read_at(source));
        let mut readings = details
            .into_iter()
            .flatten()
            .chain([self.snapshot.taken_at]);
        readings.all(|read_at| moment.is_before(read_at))
    }
}
