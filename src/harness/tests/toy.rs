//! A second scheduler, which shows that the engine assumes nothing of Aurora.
//!
//! Its resource is `seats`, though it takes any other by name. A job may ask to run only `beside`
//! another, so placing one task can open a host for the next. An update stops all old tasks first.

use super::{Fixture, HostSpec, JobLine};
use crate::model::*;

pub const SEATS: &str = "seats";

#[derive(Clone)]
pub struct ToyJob {
    key: JobKey,
    size: Size,
    needs: Resources,
    /// The name of a job that must have a task on the same host.
    pub beside: Option<&'static str>,
}

impl JobSpec for ToyJob {
    fn key(&self) -> &JobKey {
        &self.key
    }

    fn size(&self) -> Size {
        self.size
    }

    fn adding(&self, instances: u32) -> Self {
        Self {
            size: Size::Add(instances),
            ..self.clone()
        }
    }
}

#[derive(Clone, Default)]
pub struct Toy {
    hosts: Hosts,
    free: PerHost<Resources>,
    configs: IdVec<ConfigId, ToyJob>,
    tasks: PerHost<Vec<ConfigId>>,
    /// A host that may be gone by now.
    pub doubtful_host: Option<HostId>,
    claims: std::rc::Rc<IdVec<ClaimId, Claim<ToyJob>>>,
}

impl Fixture for Toy {
    const RESOURCE: &'static str = SEATS;

    fn cluster(specs: &[HostSpec]) -> Self {
        let mut toy = Self::default();
        for spec in specs {
            toy.hosts.push(spec.name, spec.name, [("rack", spec.rack)]);
            toy.free.push(Resources::from_iter([(SEATS, spec.free)]));
            let tasks = spec
                .running
                .iter()
                .map(|&line| toy.configs.push(Self::job(line)))
                .collect();
            toy.tasks.push(tasks);
        }
        toy
    }

    fn job((name, instances, size): JobLine) -> ToyJob {
        ToyJob {
            key: super::key(name),
            size: Size::Total(instances),
            needs: Resources::from_iter([(SEATS, size)]),
            beside: None,
        }
    }
}

impl Scheduler for Toy {
    type Job = ToyJob;
    type Simulation<'a> = ToySimulation<'a>;

    fn hosts(&self) -> &Hosts {
        &self.hosts
    }

    fn configs(&self) -> &IdVec<ConfigId, ToyJob> {
        &self.configs
    }

    fn tasks_on(&self, host: HostId) -> &[ConfigId] {
        &self.tasks[host]
    }

    fn tasks_of(&self, job: &JobKey) -> Vec<Task> {
        let on = |host| {
            self.tasks[host]
                .iter()
                .map(move |&config| Task { host, config })
        };
        self.hosts
            .all()
            .flat_map(on)
            .filter(|task| self.configs[task.config].key == *job)
            .collect()
    }

    fn is_hurt_by_hosts(&self, _: &ToyJob) -> bool {
        true
    }

    fn are_related(&self, _: &ToyJob, _: &ToyJob) -> bool {
        true
    }

    fn diff(&self, deploy: &Deploy<'_, ToyJob>) -> Diff {
        match deploy.size {
            Size::Total(size) => Diff::replacing(&self.tasks_of(&deploy.job.key), size),
            Size::Add(more) => Diff::adding(more),
        }
    }

    fn next_step(&self, _: &ToyJob, progress: Progress) -> Option<Step> {
        progress.has_steps_left().then_some(Step {
            stop: progress.to_stop,
            start: progress.to_start,
        })
    }

    fn needs(&self, job: &ToyJob) -> Resources {
        job.needs.clone()
    }

    fn fit(&self, deploy: &Deploy<'_, ToyJob>, _: FitOptions, _: Deadline<'_>) -> Fit {
        ToySimulation::new(self, &[deploy.job]).fit(GroupId::new(0), &self.diff(deploy))
    }

    fn admit(&self, change: &Change<'_, ToyJob>) -> Vec<Admission> {
        vec![Admission::ACCEPTED; change.deploys.len()]
    }

    fn claims(&self) -> &IdVec<ClaimId, Claim<ToyJob>> {
        &self.claims
    }

    fn pending_tasks(&self) -> Option<u64> {
        Some(0)
    }

    fn usage(&self, _: &ToyJob) -> Option<Usage> {
        None
    }

    fn doubts(&self, _: &Change<'_, ToyJob>, succeeds: bool) -> Vec<Doubt<Self>> {
        let Some(host) = self.doubtful_host.filter(|_| succeeds) else {
            return Vec::new();
        };
        let mut without = self.clone();
        without.free[host] = Resources::default();
        vec![Doubt {
            uncertainty: Uncertainty::Missing("heartbeats"),
            if_true: Some(without),
            hosts_at_stake: None,
        }]
    }

    fn with_hosts(&self, pools: &[(&Pool, u32)]) -> Self {
        let mut toy = self.clone();
        for &(pool, count) in pools {
            for index in 0..count {
                let attributes = pool.attributes_of(index);
                let attributes = attributes
                    .iter()
                    .map(|(name, value)| (name.as_str(), value.as_str()));
                toy.hosts
                    .push(&pool.host(index), &pool.host(index), attributes);
                toy.free.push(pool.resources.clone());
                toy.tasks.push(Vec::new());
            }
        }
        toy
    }

    fn simulation<'a>(
        &'a self,
        groups: &[&'a ToyJob],
        _: Deadline<'a>,
    ) -> Result<ToySimulation<'a>> {
        Ok(ToySimulation::new(self, groups))
    }
}

/// It keeps only a log, and works everything else out from that.
#[derive(Clone)]
pub struct ToySimulation<'a> {
    toy: &'a Toy,
    /// The names of the resources that any group asks for.
    resources: IdVec<ResourceId, &'a str>,
    groups: IdVec<GroupId, Group<'a>>,
    log: Vec<Event>,
}

#[derive(Clone)]
struct Group<'a> {
    job: &'a ToyJob,
    request: Vec<(ResourceId, u64)>,
    within: Option<(&'a str, Option<String>)>,
}

#[derive(Clone, PartialEq)]
enum Event {
    Placed(GroupId, HostId),
    Removed(GroupId, HostId),
    Stopped(Task),
    Closed(HostId),
}

impl<'a> ToySimulation<'a> {
    fn new(toy: &'a Toy, jobs: &[&'a ToyJob]) -> Self {
        let mut resources = IdVec::<ResourceId, &str>::default();
        let mut groups = IdVec::default();
        for &job in jobs {
            let mut request = Vec::new();
            for (name, amount) in job.needs.iter() {
                let known = resources
                    .ids()
                    .find(|&resource| resources[resource] == name);
                request.push((known.unwrap_or_else(|| resources.push(name)), amount));
            }
            groups.push(Group {
                job,
                request,
                within: None,
            });
        }
        Self {
            toy,
            resources,
            groups,
            log: Vec::new(),
        }
    }

    /// The job of each task on a host.
    fn jobs_on(&self, host: HostId) -> Vec<&'a ToyJob> {
        let is_running =
            |&&config: &&ConfigId| !self.log.contains(&Event::Stopped(Task { host, config }));
        let running = self.toy.tasks[host].iter().filter(is_running);
        let mut jobs: Vec<_> = running.map(|&config| &self.toy.configs[config]).collect();
        for event in &self.log {
            match *event {
                Event::Placed(group, on) if on == host => jobs.push(self.groups[group].job),
                Event::Removed(group, on) if on == host => {
                    let is_its_own = |job: &&ToyJob| std::ptr::eq(*job, self.groups[group].job);
                    jobs.remove(jobs.iter().rposition(is_its_own).unwrap());
                }
                _ => {}
            }
        }
        jobs
    }

    /// Why the host itself, whatever runs there, takes none.
    fn veto(&self, group: GroupId, host: HostId) -> Option<Refusal> {
        if self.log.contains(&Event::Closed(host)) {
            return Some(Refusal::Maintenance);
        }
        if let Some((attribute, value)) = &self.groups[group].within {
            let mut attributes = self.toy.hosts.attributes(host);
            if !attributes.any(|(name, own)| name == *attribute && Some(own) == value.as_deref()) {
                return Some(Refusal::Constraint {
                    attribute: attribute.to_string(),
                });
            }
        }
        let mut request = self.request(group).iter();
        let &(resource, needed) =
            request.find(|&&(resource, needed)| self.free(host, resource) < needed)?;
        Some(Refusal::Resource {
            name: self.resources[resource].into(),
            needed,
            free: self.free(host, resource),
        })
    }

    fn capacity(mut self, group: GroupId) -> Capacity {
        let mut placed = 0;
        let mut blocked = Vec::new();
        for host in self.toy.hosts.all() {
            let room = self.room(group, host);
            self.place(group, host, room);
            placed += u64::from(room);
            let refusal = self.explain(group, host).unwrap();
            blocked.push(Blocked {
                refusal,
                hosts: 1,
                full_values: None,
            });
        }
        Capacity {
            hosts_are: Default::default(),
            guaranteed: placed,
            at_most: placed,
            blocked: Blocked::merged(blocked),
        }
    }
}

impl<'a> Simulation<'a> for ToySimulation<'a> {
    fn has_affinity(&self, _: GroupId) -> bool {
        true
    }

    fn room(&self, group: GroupId, host: HostId) -> u32 {
        if self.explain(group, host).is_some() {
            0
        } else {
            self.potential(group, host)
        }
    }

    fn explain(&self, group: GroupId, host: HostId) -> Option<Refusal> {
        let lacks = |name: &&str| self.jobs_on(host).iter().all(|job| job.key.name != *name);
        let missing = self.groups[group].job.beside.filter(lacks);
        self.veto(group, host)
            .or(missing.map(|name| Refusal::Constraint {
                attribute: format!("beside {name}"),
            }))
    }

    fn fit(&self, group: GroupId, diff: &Diff) -> Fit {
        let job = self.groups[group].job;
        let mut running = self.toy.tasks_of(&job.key);
        running.retain(|&task| !self.log.contains(&Event::Stopped(task)));
        let mut in_the_end = self.clone();
        in_the_end.log.extend(diff.stops().map(Event::Stopped));
        let end = in_the_end.capacity(group);
        Fit {
            running: running.len() as u64,
            needs: job.needs.clone(),
            now: self.clone().capacity(group),
            shortfall: u64::from(diff.starts()).saturating_sub(end.guaranteed),
            end,
            is_exact: true,
            ..Fit::default()
        }
    }

    fn place(&mut self, group: GroupId, host: HostId, count: u32) {
        self.log
            .extend(vec![Event::Placed(group, host); count as usize]);
    }

    fn remove(&mut self, group: GroupId, host: HostId) {
        self.log.push(Event::Removed(group, host));
    }

    fn stop(&mut self, task: Task) {
        assert!(
            !self.log.contains(&Event::Stopped(task)),
            "a task was stopped twice"
        );
        self.log.push(Event::Stopped(task));
    }

    fn close_host(&mut self, host: HostId) {
        self.log.push(Event::Closed(host));
    }

    fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.log.len())
    }

    fn rewind(&mut self, checkpoint: Checkpoint) {
        self.log.truncate(checkpoint.0);
    }

    fn confine(&mut self, group: GroupId, attribute: &'a str, value: Option<&str>) {
        self.groups[group].within = Some((attribute, value.map(str::to_owned)));
    }

    fn request(&self, group: GroupId) -> &[(ResourceId, u64)] {
        &self.groups[group].request
    }

    fn takes(&self, group: GroupId, resource: ResourceId) -> u64 {
        self.groups[group].job.needs.get(self.resources[resource])
    }

    fn admits(&self, group: GroupId, host: HostId) -> bool {
        matches!(
            self.veto(group, host),
            None | Some(Refusal::Resource { .. })
        )
    }

    fn job_of(&self, group: GroupId) -> JobId {
        JobId::new(group.index())
    }

    fn free(&self, host: HostId, resource: ResourceId) -> u64 {
        let Some(name) = self.resources.get(resource) else {
            return 0;
        };
        let at_first = self.toy.tasks[host]
            .iter()
            .map(|&config| &self.toy.configs[config]);
        let held_at_first: u64 = at_first.map(|job| job.needs.get(name)).sum();
        let held_now: u64 = self
            .jobs_on(host)
            .iter()
            .map(|job| job.needs.get(name))
            .sum();
        (self.toy.free[host].get(name) + held_at_first).saturating_sub(held_now)
    }

    fn potential(&self, group: GroupId, host: HostId) -> u32 {
        if self.veto(group, host).is_some() {
            return 0;
        }
        let places = self
            .request(group)
            .iter()
            .map(|&(resource, needed)| self.free(host, resource) / needed);
        places.min().unwrap() as u32
    }

    fn order_matters(&self, _: GroupId) -> bool {
        false
    }
}

impl Toy {
    /// Makes a running job one that runs only beside another.
    pub fn tie(mut self, job: &str, beside: &'static str) -> Self {
        for config in self
            .configs
            .iter_mut()
            .filter(|config| config.key.name == job)
        {
            config.beside = Some(beside);
        }
        self
    }
}
