//! What each page says.

mod fit;
mod host;
mod listings;
mod map;
mod overview;
mod planning;
mod verdict;

use std::sync::Arc;

use super::blocks::{Block, Cell, Link};
use super::{Page, Question, Visit};
use crate::api::ClusterChoice;
use crate::model::resource::{CPUS, DISK, GPUS, MEMORY};
use crate::model::{HostNoun, JobKey};
use crate::service::{Error, Result, ServedCluster, View};

/// The resources that tables have a row or a column for, with their titles.
const RESOURCES: [(&str, &str); 4] = [
    ("Cpus", CPUS),
    ("Memory", MEMORY),
    ("Disk", DISK),
    ("GPUs", GPUS),
];

pub(super) fn blocks_of(visit: &Visit<'_>) -> Result<Vec<Block>> {
    visit.clusters_shown()?;
    match visit.page {
        Page::Overview => overview::page(visit),
        Page::Fit => fit::page(visit),
        Page::Map => map::page(visit),
        Page::Host => host::page(visit),
        Page::Pending => listings::pending(visit),
        Page::Holds => listings::holds(visit),
        Page::Usage => listings::usage(visit),
        Page::Resilience => planning::resilience(visit),
        Page::Plan => planning::plan(visit),
        Page::Waves => planning::waves(visit),
        Page::Status => Ok(Vec::new()),
    }
}

/// What a scheduler's users call things.
#[derive(Clone, Copy)]
pub(super) struct Words {
    pub host: &'static str,
    pub hosts_title: &'static str,
    pub host_title: &'static str,
    pub task: &'static str,
    pub tasks_title: &'static str,
    pub role: &'static str,
    pub attributes_title: &'static str,
}

impl Words {
    pub fn of(view: &View) -> Self {
        match view.hosts_are() {
            HostNoun::Agent => Self {
                host: "host",
                hosts_title: "Hosts",
                host_title: "Host",
                task: "task",
                tasks_title: "Tasks",
                role: "role",
                attributes_title: "Attributes",
            },
            HostNoun::Node => Self {
                host: "node",
                hosts_title: "Nodes",
                host_title: "Node",
                task: "pod",
                tasks_title: "Pods",
                role: "namespace",
                attributes_title: "Labels",
            },
        }
    }
}

impl Page {
    /// Whether it shows all clusters, unless one is named.
    pub(super) fn spans_clusters(self) -> bool {
        matches!(self, Self::Overview | Self::Holds)
    }
}

impl Visit<'_> {
    /// The one that is named, or else the first.
    pub(super) fn cluster(&self) -> Result<&Arc<ServedCluster>> {
        match &self.question.cluster {
            Some(name) => self.service.cluster(Some(name)),
            None => self
                .service
                .clusters
                .first()
                .ok_or_else(|| Error::NotFound("there is no cluster".into())),
        }
    }

    pub(super) fn clusters_shown(&self) -> Result<&[Arc<ServedCluster>]> {
        if self.question.cluster.is_none() && self.page.spans_clusters() {
            return Ok(&self.service.clusters);
        }
        Ok(std::slice::from_ref(self.cluster()?))
    }

    fn choice(&self) -> Result<ClusterChoice> {
        let name = Some(self.cluster()?.name().to_owned());
        Ok(ClusterChoice {
            name,
            ..self.question.choice()?
        })
    }

    fn view(&self) -> Result<View> {
        self.service.view(&self.choice()?)
    }

    /// To the verdict on one more instance of a job, if its name is a key.
    fn job_cell(&self, job: &str) -> Cell {
        if JobKey::from_path(job).is_none() {
            return Cell::text(job);
        }
        let question = Question {
            job: Some(job.into()),
            ..self.question.bare()
        };
        Cell::Link(Link::new(job, question.url_of(Page::Fit)))
    }

    /// To a place, with the job that is asked about. A page may have hundreds of these, so only a
    /// short job is written out in each.
    fn link_with_job(&self, text: &str, page: Page, place: Question) -> Link {
        const LONGEST_JOB: usize = 300;
        let asked = &self.question;
        if asked
            .job
            .as_ref()
            .is_some_and(|job| job.len() > LONGEST_JOB)
        {
            return Link::resending(text, page, &place);
        }
        let question = Question {
            job: asked.job.clone(),
            namespace: asked.namespace.clone(),
            include_scheduled: asked.include_scheduled,
            ..place
        };
        Link::to(text, page, &question)
    }

    fn host_link(&self, hostname: &str) -> Link {
        let place = Question {
            host: Some(hostname.into()),
            ..self.question.bare()
        };
        self.link_with_job(hostname, Page::Host, place)
    }
}
