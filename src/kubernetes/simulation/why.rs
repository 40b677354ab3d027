//! Every filter that one node has to pass to take a pod, and not only the first that it fails.

use itertools::Itertools;

use super::ClusterSimulation;
use crate::kubernetes::filter::{Rule, Test};
use crate::model::{Check, GroupId, HostChecks, HostId, Reason, Refusal, Simulation, Term};

fn check(
    refusal: &Refusal,
    passes: bool,
    needs: impl Into<String>,
    has: impl Into<String>,
) -> Check {
    Check {
        reason: refusal.reason(),
        name: refusal.name().map(str::to_owned),
        passes,
        needs: Term::Text(needs.into()),
        has: Term::Text(has.into()),
    }
}

impl ClusterSimulation<'_> {
    pub fn checks(&self, id: GroupId, node: HostId) -> HostChecks {
        let books = self.books.borrow();
        let group = &self.groups[id];
        let nodes = &self.cluster.snapshot.nodes;
        let mut checks = Vec::new();
        if group.is_refused {
            checks.push(check(
                &Refusal::Inadmissible,
                false,
                "a pod that is admitted",
                "none",
            ));
        }
        let (conditions, taints): (Vec<_>, Vec<_>) = nodes
            .taints(node)
            .iter()
            .unique()
            .partition(|taint| taint.is_a_condition());
        for (taints, if_none) in [
            (conditions, Refusal::Maintenance),
            (taints, Refusal::Dedicated),
        ] {
            const NEEDS: &str = "no taint that it does not tolerate";
            checks.extend(
                taints
                    .is_empty()
                    .then(|| check(&if_none, true, NEEDS, "none")),
            );
            for taint in taints {
                checks.push(check(
                    &taint.into(),
                    taint.is_tolerated(&group.pod.spec.tolerations),
                    NEEDS,
                    taint.to_string(),
                ));
            }
        }

        // Of terms that are alternatives, a node that passes has met only one.
        let is_selected = group.filter.selection.failure(node).is_none();
        for requirement in group.filter.selection.requirements() {
            let name = (requirement.key == "metadata.name").then(|| nodes.hosts.hostname(node));
            let value = name.or(nodes.label(node, &requirement.key));
            let passes = requirement.matches(value);
            if passes || !is_selected {
                let refusal = Refusal::Constraint {
                    attribute: requirement.key.clone(),
                };
                checks.push(check(
                    &refusal,
                    passes,
                    requirement.to_string(),
                    value.unwrap_or("no value"),
                ));
            }
        }

        for (position, (name, &(_, need))) in
            group.resource_names.iter().zip(&group.request).enumerate()
        {
            let free = group.free(&books, position, node);
            checks.push(Check {
                reason: Reason::Resource,
                name: Some(name.clone()),
                passes: free >= need,
                needs: Term::Amount(need),
                has: Term::Amount(free),
            });
        }
        let out_of_reach = group
            .volumes
            .out_of_reach(node)
            .map(|claim| (claim, "no way to it"));
        let unattachable = group
            .unattachable(&books, node)
            .map(|claim| (claim, "no attachment left"));
        for (claim, has) in out_of_reach.into_iter().chain(unattachable) {
            checks.push(check(
                &Refusal::Volume {
                    claim: claim.into(),
                },
                false,
                "its volume",
                has,
            ));
        }
        for rule in group.rules_in(&books) {
            let (needs, has) = sides(rule, node);
            checks.push(check(
                &rule.refusal,
                rule.allows(node, group.is_first(&books)) > 0,
                needs,
                has,
            ));
        }
        HostChecks {
            hostname: nodes.hosts.hostname(node).into(),
            fits: self.room(id, node),
            checks,
        }
    }

    /// The nodes that come nearest to taking a pod, and do not.
    pub fn nearest_misses(&self, id: GroupId, most: usize) -> Vec<HostChecks> {
        let books = self.books.borrow();
        let group = &self.groups[id];
        let distance = |node| {
            let broken = group
                .rules_in(&books)
                .iter()
                .filter(|rule| rule.allows(node, group.is_first(&books)) == 0);
            let request = group.request.iter().enumerate();
            let lacking = request.map(|(position, &(_, need))| {
                u128::from(need.saturating_sub(group.free(&books, position, node))) * 1000
                    / u128::from(need)
            });
            (
                !group.admits(&books, node),
                broken.count(),
                lacking.sum::<u128>(),
                node,
            )
        };
        let misses = self
            .cluster
            .snapshot
            .nodes
            .hosts
            .all()
            .filter(|&node| self.room(id, node) == 0);
        misses
            .map(distance)
            .k_smallest(most)
            .map(|(.., node)| self.checks(id, node))
            .collect()
    }
}

/// What a rule needs of the pods in a node's domain, and how many there are.
fn sides(rule: &Rule<'_>, node: HostId) -> (String, String) {
    let needs = match &rule.test {
        Test::Apart { most: 1 } => "no such pod".into(),
        Test::Apart { most } => format!("fewer than {most} such pods"),
        Test::Near => "a matching pod".into(),
        Test::InPlace { .. } => "its predecessor's place".into(),
        Test::Spread { max_skew, .. } => {
            let most = rule.smallest().saturating_add(*max_skew)
                - u32::from(rule.counts_itself && *max_skew > 0);
            format!("at most {most} matching pods")
        }
    };
    (
        needs,
        rule.domain(node).map_or("no such label".into(), |domain| {
            rule.count(domain).to_string()
        }),
    )
}
