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
        let mut domains = self.domains(scenario.scheduler);
        // A search asks many times, and mostly gets a no for the same reason as before.
        let last_fatal = self.last_fatal.take().filter(|_| detail == Detail::Verdict);
        domains.sort_by_key(|(value, _)| last_fatal.as_deref() != Some(*value));
        let (suspects, others) =
            domains.split_at(usize::from(last_fatal.is_some()).min(domains.len()));
        let losses = suspects
            .iter()
            .map(Some)
            .chain([None])
            .chain(others.iter().map(Some));

        let mut as_given = Evacuation::default();
        let mut is_proved = true;
        for domain in losses {
            let (lost, wanted) = match domain {
                Some(&(_, members)) => ([lost, members].concat(), Detail::Verdict),
                None => (lost.to_vec(), detail),
            };
            let mut evacuation = evacuate(scenario, &lost, wanted)?;
            if evacuation.failure().is_some() {
                if wanted != detail {
                    evacuation = evacuate(scenario, &lost, detail)?;
                }
                let value = domain.map(|&(value, _)| value.to_owned());
                self.last_fatal.set(value.clone());
                return Ok((evacuation, value));
            }
            is_proved &= evacuation.is_proved;
            if domain.is_none() {
                as_given = evacuation;
            }
        }
        self.last_fatal.set(last_fatal);
        Ok((
            Evacuation {
                is_proved,
                ..as_given
            },
            None,
        ))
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
        let has_it = |pool: &&Pool| {
            let is_copied = pool.node.like.is_some() && cluster.hosts().attribute(name).is_some();
            is_copied || pool.attributes_of(0).iter().any(|(other, _)| other == name)
        };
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
