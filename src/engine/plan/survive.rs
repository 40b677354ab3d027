//! `survive`: a plan that has to hold with any one rack, or other domain, lost too.

use std::cmp::Reverse;

use itertools::Itertools;

use super::{Planner, select};
use crate::engine::evacuate::{Detail, Evacuation, evacuate};
use crate::engine::scenario::Scenario;
use crate::model::{Code, HostId, Pool, Result, Scheduler, Warning};

impl<S: Scheduler> Planner<'_, S> {
    /// The evacuation of `lost` or, if that succeeds, of the first domain that fails on top of it.
    /// Also returns the value of that domain.
    pub(super) fn withstand(
        &self,
        scenario: &mut Scenario<'_, S>,
        lost: &[HostId],
        detail: Detail,
    ) -> Result<(Evacuation, Option<String>)> {
        let mut evacuation = evacuate(scenario, lost, detail)?;
        if evacuation.failure().is_some() {
            return Ok((evacuation, None));
        }
        let mut domains = self.domains(scenario.scheduler);
        domains.sort_by_key(|(value, _)| !self.fatal_before.borrow().contains(*value));
        for (value, members) in domains {
            let lost = [lost, members].concat();
            let mut without = evacuate(scenario, &lost, Detail::Verdict)?;
            if without.failure().is_none() {
                evacuation.is_proved &= without.is_proved;
                continue;
            }
            if detail != Detail::Verdict {
                without = evacuate(scenario, &lost, detail)?;
            }
            self.fatal_before.borrow_mut().insert(value.to_owned());
            return Ok((without, Some(value.to_owned())));
        }
        Ok((evacuation, None))
    }

    /// The likeliest to fail come first: those with the most tasks, and then with the most hosts.
    pub(super) fn domains<'c>(&self, cluster: &'c S) -> Vec<(&'c str, &'c [HostId])> {
        let hosts = cluster.hosts();
        let Some(attribute) = self
            .plan
            .survive
            .as_ref()
            .and_then(|name| hosts.attribute(name))
        else {
            return Vec::new();
        };
        let members = (0..).map(|value| hosts.column(attribute).hosts_with(value));
        let domains = attribute.values.iter().zip(members);
        domains
            .sorted_by_cached_key(|(_, members)| {
                Reverse((tasks_on(cluster, members), members.len()))
            })
            .collect()
    }

    /// Refuses an attribute that no host has, and warns of new hosts that could never be lost.
    pub(super) fn review_survival(&self, cluster: &S) -> Result<Vec<Warning>> {
        let Some(name) = &self.plan.survive else {
            return Ok(Vec::new());
        };
        let has_it = |pool: &&Pool| pool.attributes_of(0).iter().any(|(other, _)| other == name);
        let for_sale = self.plan.size_with.iter().map(|kind| &kind.pool);
        let (with, without): (Vec<_>, Vec<_>) =
            self.plan.add.iter().chain(for_sale).partition(has_it);
        if with.is_empty() {
            select::attribute(cluster.hosts(), "survive", name)?;
        }
        let warning = |pool: &Pool| {
            let message = format!(
                "The hosts of {} have no `{name}`, so they are never lost; give them one under `spread` or `attributes`.",
                pool.name
            );
            Warning::new(Code::UnknownAttribute, message)
        };
        Ok(without.into_iter().map(warning).collect())
    }
}

pub(super) fn tasks_on(cluster: &impl Scheduler, hosts: &[HostId]) -> usize {
    hosts.iter().map(|&host| cluster.tasks_on(host).len()).sum()
}
