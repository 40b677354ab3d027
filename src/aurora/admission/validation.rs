//! What Aurora refuses because of its flags, or of what runs (`ConfigurationManager`,
//! `SchedulerThriftInterface`).

use crate::aurora::Aurora;
use crate::aurora::job::{IdRange, Job, Rejection};
use crate::aurora::resources::ResourceType;
use crate::aurora::snapshot::{Flags, Source, Trust};
use crate::model::{Deploy, Size, Uncertainty, Verdict};

impl Aurora {
    /// In Aurora's own order.
    pub(super) fn rejections(&self, deploy: &Deploy<'_, Job>) -> Vec<Rejection> {
        let job = deploy.job;
        let flags = self.snapshot.policy.flags.as_deref();
        let size = match deploy.size {
            Size::Total(size) => size,
            Size::Add(more) => {
                more.saturating_add(self.snapshot.details.tasks.count_of(&job.key) as u32)
            }
        };

        let mut rejections = job.rejections.clone();
        rejections.extend(
            flags
                .into_iter()
                .flat_map(|flags| self.refused_by_flags(job, flags)),
        );
        if deploy.size.replaces() {
            rejections.extend(self.bad_sla(job, size, flags));
        }
        rejections.extend(self.taken_key(job));
        rejections.extend(self.canary_out_of_scope(deploy));

        // An update that changes nothing gets no further.
        let most = flags
            .map(|flags| flags.max_tasks_per_job)
            .filter(|&most| size > most);
        let is_locked =
            self.is_fresh(Source::Updates) && self.snapshot.details.updates.contains_key(&job.key);
        if (most.is_some() || is_locked) && !self.diff_of(deploy).is_empty() {
            rejections.extend(most.map(|most| Rejection::TooManyInstances { most }));
            rejections.extend(is_locked.then_some(Rejection::UpdateUnderWay));
        }
        rejections
    }

    /// A yes, unless a failing source could have shown a reason to refuse.
    pub(super) fn validity_unless_rejected(&self, deploy: &Deploy<'_, Job>) -> Verdict {
        let job = deploy.job;
        let tasks = &self.snapshot.details.tasks;
        let runs_as_service = || {
            tasks
                .configs_of_job(&job.key)
                .any(|config| tasks.configs()[config].is_service)
        };
        let is_doubtful = |source| job.key.is_complete() && self.trust(source) == Trust::Doubtful;
        let source = if is_doubtful(Source::Updates) {
            Source::Updates
        } else if is_doubtful(Source::CronJobs) && !runs_as_service() {
            Source::CronJobs
        } else if is_doubtful(Source::Instances) && !job.canary.is_empty() {
            Source::Instances
        } else {
            return Verdict::Yes;
        };
        Verdict::CannotTell(Uncertainty::Missing(source.path()))
    }

    fn is_fresh(&self, source: Source) -> bool {
        self.trust(source) == Trust::Fresh
    }

    fn refused_by_flags(&self, job: &Job, flags: &Flags) -> Vec<Rejection> {
        let mut rejections = Vec::new();
        // Aurora looks at the environment only when a job is created.
        let environment =
            Some(&job.key.environment).filter(|given| !given.is_empty() && !self.is_running(job));
        if let Some(pattern) = environment.and_then(|given| flags.environments.failed_by(given)) {
            rejections.push(Rejection::Environment {
                pattern: pattern.into(),
            });
        }

        let is_bare_docker = job.is_docker && job.executor.is_none();
        let checks = [
            (
                job.is_docker && !flags.allows_docker,
                "Docker",
                "allowed_container_types",
            ),
            (
                !job.is_docker && !flags.allows_mesos,
                "Mesos containers",
                "allowed_container_types",
            ),
            (
                is_bare_docker && flags.docker_needs_executor,
                "Docker without an executor",
                "require_docker_use_executor",
            ),
            (
                job.resources[ResourceType::Gpus] > 0 && !flags.allows_gpus,
                "gpus",
                "allow_gpu_resource",
            ),
        ];
        let failed = checks.into_iter().filter(|&(fails, ..)| fails);
        rejections.extend(failed.map(|(_, what, flag)| Rejection::NotAllowed { what, flag }));
        rejections
    }

    fn bad_sla(&self, job: &Job, size: u32, flags: Option<&Flags>) -> Vec<Rejection> {
        let Some(sla) = job.sla else {
            return Vec::new();
        };
        let mut rejections = Vec::new();
        if let Some(flags) = flags {
            let tier = self.snapshot.details.known_tier(job);
            if tier.is_some_and(|tier| tier.preemptible || tier.revocable)
                && !flags.sla_outside_production
            {
                rejections.push(Rejection::SlaOutsideProduction);
            }
            if sla.seconds().is_some() && size < flags.least_for_sla {
                rejections.push(Rejection::SlaForTooFew {
                    least: flags.least_for_sla,
                });
            }
            let most_seconds = flags.longest_sla.as_secs();
            if sla.seconds().is_some_and(|seconds| seconds > most_seconds) {
                rejections.push(Rejection::SlaTooLong { most_seconds });
            }
        }
        if !sla.leaves_a_stop(size) {
            rejections.push(Rejection::SlaLeavesNoStop);
        }
        rejections
    }

    fn taken_key(&self, job: &Job) -> Option<Rejection> {
        if !self.is_fresh(Source::CronJobs) {
            return None;
        }
        match (
            job.is_cron,
            self.snapshot.details.cron_jobs.contains_key(&job.key),
        ) {
            (false, true) => Some(Rejection::KeyOfCronJob),
            (true, false) if self.is_running(job) => Some(Rejection::KeyOfRunningJob),
            _ => None,
        }
    }

    /// An id that the job neither has nor is to have.
    fn canary_out_of_scope(&self, &Deploy { job, size }: &Deploy<'_, Job>) -> Option<Rejection> {
        let Size::Total(size) = size else {
            return None;
        };
        if job.canary.is_empty() {
            return None;
        }
        let instances = self.instances_of(job)?.instances;
        let is_missing = |id: &u32| {
            instances
                .binary_search_by_key(id, |instance| instance.id)
                .is_err()
        };
        let surplus = |range: &IdRange| range.first.max(size)..=range.last;
        let id = job.canary.iter().flat_map(surplus).find(is_missing)?;
        Some(Rejection::CanaryOutOfScope { id })
    }
}
