//! Whether Aurora would accept a job at all: validation, and then quota.

mod holds;
mod quota;
mod validation;

use super::Aurora;
use super::job::{Job, Rejection};
use crate::model::{Admission, Cause, Change, Code, Verdict, Warning};

impl Aurora {
    pub(super) fn admissions(&self, change: &Change<'_, Job>) -> Vec<Admission> {
        let mut admissions = Vec::new();
        for (deploy, (quota_verdict, quota)) in change.deploys.iter().zip(self.check_quotas(change))
        {
            let rejections = self.rejections(deploy);
            let rejection = Rejection::sentence(&rejections);
            let validity = match &rejection {
                Some(_) => Verdict::No(Cause::Rejected),
                None => self.validity_unless_rejected(deploy),
            };
            let is_unchecked = self.needs_quota(deploy.job) && !self.checks_quota_of(deploy.job);
            let message =
                "This tier needs quota, which was not checked because the job has no `role`.";
            admissions.push(Admission {
                verdict: quota_verdict.and(validity),
                rejection,
                is_rejection_temporary: rejections == [Rejection::UpdateUnderWay],
                quota_verdict,
                quota,
                warning: is_unchecked.then(|| Warning::new(Code::QuotaNotChecked, message)),
            });
        }
        admissions
    }
}
