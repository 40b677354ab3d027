//! Aurora clusters in which tasks ask only for gpus.

use std::sync::Arc;

use super::{Fixture, HostSpec, JobLine};
use crate::aurora::job::Job;
use crate::aurora::snapshot::{
    Agents, Details, Entry, Offer, Poll, Reading, Snapshot, Source, TasksBuilder,
};
use crate::aurora::{Assumptions, Aurora, ResourceType};
use crate::model::{ConfigId, Moment, Thousandths, resource};

impl Fixture for Aurora {
    const RESOURCE: &'static str = resource::GPUS;

    fn cluster(hosts: &[HostSpec]) -> Self {
        let mut offers = Agents::default();
        let mut tasks = TasksBuilder::default();
        let mut config_ids = (0..).map(ConfigId::new);
        for host in hosts {
            let amount = Thousandths(1000 * host.free);
            let entries = [Entry {
                name: Self::RESOURCE,
                amount,
                revocable: false,
                reserved: false,
            }];
            let offer = Offer {
                id: host.name.into(),
                entries,
                unavailable_from: None,
            };
            offers.push(host.name, host.name, [("rack", host.rack)], offer);

            let configs: Vec<_> = config_ids.by_ref().take(host.running.len()).collect();
            for (&id, &line) in configs.iter().zip(&host.running) {
                tasks.set_config(id, Self::job(line));
            }
            tasks.push_agent(host.name, configs);
        }
        let now = Moment::now();
        let fresh = |source| {
            (
                source,
                Reading {
                    read_at: Some(now),
                    error: None,
                },
            )
        };
        let details = Details {
            tasks: Arc::new(tasks.finish().unwrap()),
            readings: Source::DETAILS
                .iter()
                .copied()
                .filter(|source| !source.is_optional())
                .map(fresh)
                .collect(),
            ..Details::default()
        };
        let snapshot = Snapshot::new(Poll {
            taken_at: now,
            saved: true,
            offers,
            skipped_offers: 0,
            maintenance: Default::default(),
            details,
            movement: Default::default(),
            policy: Default::default(),
        });
        Self::new(Arc::new(snapshot), Assumptions::at(now))
    }

    fn job((name, instances, size): JobLine) -> Job {
        let mut job = Job {
            key: super::key(name),
            instances: Some(instances),
            ..Job::default()
        };
        job.resources[ResourceType::Gpus] = size;
        job
    }
}
