//! Writes a job in the short form, so that reading it back gives the same answers.
//!
//! A remedy's `retry` and a stored hold are written so. What the short form has no key for goes
//! under [`AS_ASKED`].

use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::draft::read_sla;
use super::{Constraint, DEFAULT_EXECUTOR, Digest, Job, MAX_INSTANCES, Strategy, Test};
use crate::aurora::resources::ResourceType;
use crate::document::{Field, Result};
use crate::model::JobKey;

pub(super) const AS_ASKED: &str = "as_asked";

impl Job {
    /// A tier that `production` chooses must have been named first.
    pub fn to_short_form(&self) -> Value {
        let mut file = Map::new();
        for (name, part) in JobKey::PART_NAMES.into_iter().zip(self.key.parts()) {
            set(&mut file, name, Some(part).filter(|part| !part.is_empty()));
        }
        set(&mut file, "instances", self.instances);
        for (resource, amount) in self.resources.present() {
            let (name, amount) = match resource {
                ResourceType::Cpus => ("cpu", json!(self.exact_cpus)),
                ResourceType::Ram => ("ram", json!(amount)),
                _ => (resource.name(), json!(amount)),
            };
            file.insert(name.into(), amount);
        }
        write_constraints(&self.constraints, &mut file);

        set(&mut file, "tier", self.tier.as_deref());
        set(
            &mut file,
            "priority",
            Some(self.priority).filter(|&priority| priority != 0),
        );
        set(&mut file, "service", self.is_service.then_some(true));
        match self.executor.as_deref() {
            None => set(&mut file, "container", Some(json!({"docker": {}}))),
            name => set(
                &mut file,
                "executor",
                name.filter(|&name| name != DEFAULT_EXECUTOR),
            ),
        }
        set(
            &mut file,
            "updateSettings",
            unless_empty(self.update_settings()),
        );
        set(&mut file, AS_ASKED, unless_empty(self.as_asked()));
        file.into()
    }

    fn update_settings(&self) -> Map<String, Value> {
        let strategy = match &self.strategy {
            Strategy::Queue(1) => None,
            _ if self.is_cron => None,
            Strategy::Queue(size) => Some(json!({"queue": {"groupSize": size}})),
            Strategy::Batches(sizes) => Some(json!({"variableBatch": {"groupSizes": sizes}})),
        };
        let mut settings = Map::new();
        set(&mut settings, "strategy", strategy);
        set(&mut settings, "slaAware", self.is_sla_aware.then_some(true));
        set(
            &mut settings,
            "instanceRanges",
            (!self.canary.is_empty()).then(|| json!(self.canary)),
        );
        settings
    }

    fn as_asked(&self) -> Map<String, Value> {
        let mut block = Map::new();
        set(&mut block, "add", self.added);
        set(&mut block, "cron", self.is_cron.then_some(true));
        set(
            &mut block,
            "docker",
            (self.is_docker && self.executor.is_some()).then_some(true),
        );
        set(
            &mut block,
            "sla",
            self.sla.map(|policy| policy.to_thrift().1),
        );
        set(
            &mut block,
            "digest",
            self.digest.map(|digest| digest.to_string()),
        );
        block
    }
}

pub(super) fn read_as_asked(block: &Field<'_>, job: &mut Job) -> Result<()> {
    let mut fields = block.fields()?;
    job.added = fields.read(&["add"], |more| more.count_within(1..=MAX_INSTANCES))?;
    job.is_cron |= fields.flag(&["cron"])?;
    job.is_docker |= fields.flag(&["docker"])?;
    job.sla = fields.read(&["sla"], read_sla)?;
    job.digest = fields.read(&["digest"], |digest| {
        Digest::parse(digest.text()?)
            .ok_or_else(|| digest.invalid("is not one that headroom wrote"))
    })?;
    fields.finish_strictly()
}

fn set(map: &mut Map<String, Value>, key: &str, value: Option<impl Into<Value>>) {
    map.extend(value.map(|value| (key.to_owned(), value.into())));
}

fn unless_empty(map: Map<String, Value>) -> Option<Value> {
    (!map.is_empty()).then(|| map.into())
}

/// As a map of Aurora's strings, as far as those can say it. The rest go in australis' lists.
fn write_constraints(constraints: &[Constraint], file: &mut Map<String, Value>) {
    let mut by_name = Map::new();
    let mut limits = Vec::new();
    let mut value_lists = Vec::new();
    for Constraint { name, test } in constraints {
        match (
            as_string(test).filter(|_| !by_name.contains_key(name)),
            test,
        ) {
            (Some(text), _) => set(&mut by_name, name, Some(text)),
            (None, Test::Limit(limit)) => limits.push(json!({"name": name, "limit": limit})),
            (None, Test::Values { values, negated }) => {
                value_lists.push(json!({"name": name, "values": values, "negated": negated}));
            }
        }
    }
    file.insert("constraints".into(), by_name.into());
    set(
        file,
        "limitConstraints",
        Some(limits).filter(|list| !list.is_empty()),
    );
    set(
        file,
        "valueConstraints",
        Some(value_lists).filter(|list| !list.is_empty()),
    );
}

fn as_string(test: &Test) -> Option<String> {
    match test {
        Test::Limit(limit) => Some(format!("limit:{limit}")),
        Test::Values { values, negated } => {
            let is_plain =
                !values.is_empty() && !values.iter().any(|value| value.contains([',', '!', ':']));
            let sign = if *negated { "!" } else { "" };
            is_plain.then(|| format!("{sign}{}", values.iter().join(",")))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::aurora::job::Overrides;

    fn read(file: &str) -> Job {
        let job = Job::parse(file.as_bytes(), &Overrides::default()).unwrap();
        Job {
            warnings: Vec::new(),
            ..job
        }
    }

    #[test]
    fn what_is_written_reads_back_as_the_same_job() {
        for file in [
            "{cpu: 0.1234}",
            "{role: '1', environment: 'no', name: '1.10', instances: 3, ram: 1GB, gpus: 1, ports: 2, ips: 1, priority: -1, tier: x}",
            "{cpu: 1, disk: 9, container: {docker: {name: x}}, cronSchedule: '0 3 * * *', as_asked: {add: 4}}",
            "{cpu: 1, constraints: [{a: '!x,y'}, {b: 'limit:2'}, {b: 'limit:3'}, {a: {values: ['!', 'p,q']}}]}",
            "{instanceCount: 30, settings: {slaAware: true, updateGroupSize: 3, waitForBatchCompletion: true, updateOnlyTheseInstances: [{first: 1, last: 2}]},
              taskConfig: {job: {role: a, environment: b, name: c}, isService: true, tier: t, resources: [{numCpus: 1}, {ramMb: 1}, {diskMb: 1}],
                executorConfig: {name: own, data: secret}, container: {docker: {image: x}}, slaPolicy: {countSlaPolicy: {count: 2, durationSecs: 60}}}}",
        ] {
            let job = read(file);
            let written = job.to_short_form().to_string();
            let mut again = read(&written);
            again.constraints.sort_by_key(|own| job.constraints.iter().position(|other| other == own));
            assert_eq!(format!("{again:?}"), format!("{job:?}"), "{written}");
            assert!(!written.contains("secret"));
        }
    }
}
