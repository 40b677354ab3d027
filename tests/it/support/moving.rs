//! A small cluster on the move, and every way that it can go on, tried in the plainest manner.
//!
//! Only cpus are scarce. Nothing here is shared with the engine, or takes a short cut.

use std::collections::BTreeSet;

use fastrand::Rng;
use foldhash::HashSet;
use serde_json::{Value, json};

use super::{Agent, Files, Job, agent, files, job};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Config {
    pub job: usize,
    pub cpus: u64,
    pub per_host: Option<usize>,
    pub per_rack: Option<usize>,
    /// Zones cross racks.
    pub per_zone: Option<usize>,
    pub only_rack: Option<usize>,
    pub version: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Instance {
    pub config: Config,
    pub id: usize,
    pub host: Option<usize>,
    /// Whether the question fails if it never finds a place.
    pub is_ours: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Host {
    pub cpus: u64,
    pub rack: usize,
    pub zone: usize,
    pub is_draining: bool,
    /// By the question.
    pub is_drained: bool,
}

#[derive(Clone, Debug)]
pub struct Update {
    pub config: Config,
    pub size: usize,
    pub group_size: usize,
    pub is_batch: bool,
    pub canary: Option<(usize, usize)>,
    /// Otherwise it is under way already.
    pub is_ours: bool,
}

#[derive(Clone, Debug, Default)]
pub struct World {
    pub hosts: Vec<Host>,
    pub instances: Vec<Instance>,
    pub updates: Vec<Update>,
    /// Whether each update of ours waits for those before it.
    pub is_sequence: bool,
}

impl Config {
    pub fn random(job: usize, version: u8, random: &mut Rng) -> Self {
        let mut sometimes =
            |one_in: u8, most: usize| (random.u8(..one_in) == 0).then(|| random.usize(1..=most));
        Self {
            per_host: sometimes(3, 2),
            per_rack: sometimes(4, 3),
            per_zone: sometimes(10, 3),
            only_rack: sometimes(8, 2).map(|rack| rack - 1),
            cpus: random.u64(1..=3),
            job,
            version,
        }
    }

    fn as_job(self) -> Job {
        let mut line = format!("www/prod/j{} cpus={}", self.job, self.cpus);
        for (name, most) in [
            ("host", self.per_host),
            ("rack", self.per_rack),
            ("zone", self.per_zone),
        ] {
            line.extend(most.map(|most| format!(" {name}=limit:{most}")));
        }
        line.extend(self.only_rack.map(|rack| format!(" rack=r{rack}")));
        job(&line)
    }

    /// A `TaskConfig` without an executor, so that the numbers stay round. Its version is its
    /// owner.
    fn thrift(self) -> Value {
        let mut config = self.as_job().as_in_state();
        config["owner"] = json!({"user": format!("v{}", self.version)});
        config["isService"] = true.into();
        config["container"] = json!({"docker": {"image": "image"}});
        config
    }
}

impl Update {
    pub fn request(&self) -> Value {
        let strategy = if self.is_batch {
            "batchStrategy"
        } else {
            "queueStrategy"
        };
        let canary: Value = self
            .canary
            .iter()
            .map(|(first, last)| json!({"first": first, "last": last}))
            .collect();
        json!({
            "taskConfig": self.config.thrift(),
            "instanceCount": self.size,
            "settings": {"updateStrategy": {strategy: {"groupSize": self.group_size}}, "updateOnlyTheseInstances": canary},
        })
    }

    /// The ids that it creates, then those that it replaces, and then those that it removes.
    fn moves(&self, instances: &[Instance]) -> Vec<usize> {
        let of_id = |id: usize| {
            instances
                .iter()
                .find(|old| (old.config.job, old.id) == (self.config.job, id))
        };
        let created = (0..self.size).filter(|&id| of_id(id).is_none());
        let replaced =
            (0..self.size).filter(|&id| of_id(id).is_some_and(|old| old.config != self.config));
        let removed = (self.size..100).filter(|&id| of_id(id).is_some());
        let is_in_scope = |id: &usize| {
            self.canary
                .is_none_or(|(first, last)| (first..=last).contains(id))
        };
        created
            .chain(replaced)
            .chain(removed)
            .filter(is_in_scope)
            .collect()
    }
}

impl World {
    /// Whether a host takes one more task of a config, beside `instances`.
    pub fn takes(&self, instances: &[Instance], host: usize, config: Config) -> bool {
        let here = self.hosts[host];
        let placed = instances
            .iter()
            .filter_map(|instance| Some((instance.config, instance.host?)));
        let used: u64 = placed
            .clone()
            .filter(|&(_, on)| on == host)
            .map(|(config, _)| config.cpus)
            .sum();
        let allows = |most: Option<usize>, is_near: &dyn Fn(usize) -> bool| {
            let near = placed
                .clone()
                .filter(|&(other, on)| other.job == config.job && is_near(on));
            most.is_none_or(|most| near.count() < most)
        };
        used + config.cpus <= here.cpus
            && config.only_rack.is_none_or(|rack| rack == here.rack)
            && allows(config.per_host, &|on| on == host)
            && allows(config.per_rack, &|on| self.hosts[on].rack == here.rack)
            && allows(config.per_zone, &|on| self.hosts[on].zone == here.zone)
    }

    pub fn files(&self) -> Files {
        let on = |host| {
            self.instances
                .iter()
                .filter(move |instance| instance.host == Some(host))
        };
        let describe = |(number, host): (usize, &Host)| -> Agent {
            let free = host.cpus - on(number).map(|instance| instance.config.cpus).sum::<u64>();
            let mode = if host.is_draining { " DRAINING" } else { "" };
            let mut agent = agent(&format!(
                "h{number} cpus={free} rack=r{} zone=z{}{mode}",
                host.rack, host.zone
            ));
            agent.tasks = on(number)
                .map(|instance| instance.config.as_job())
                .collect();
            agent
        };
        let mut files = files(
            &self
                .hosts
                .iter()
                .enumerate()
                .map(describe)
                .collect::<Vec<_>>(),
        );

        let name = |instance: &Instance| format!("{:?}", instance.config);
        let configs: Value = self
            .instances
            .iter()
            .map(|instance| (name(instance), instance.config.thrift()))
            .collect();
        let agents: Value = (0..self.hosts.len())
            .map(|host| (format!("id-h{host}"), on(host).map(name).collect::<Value>()))
            .collect();
        let task = |instance: &Instance| {
            let agent = instance.host.map(|host| format!("id-h{host}"));
            let status = if agent.is_some() {
                "RUNNING"
            } else {
                "PENDING"
            };
            json!({"status": status, "assignedTask": {"instanceId": instance.id, "slaveId": agent, "task": instance.config.thrift()}})
        };
        let tasks: Value = self.instances.iter().map(task).collect();
        let under_way = self.updates.iter().filter(|update| !update.is_ours);
        let updates: Value = under_way.map(|update| self.details_of(update)).collect();
        let reply = |result: Value| json!({"responseCode": "OK", "result": result});
        let flags = "-allowed_container_types=DOCKER -require_docker_use_executor=false -allow_gpu_resource=true";
        for (file, content) in [
            (
                "state.json",
                json!({"taskConfigs": configs, "agents": agents}),
            ),
            (
                "instances.json",
                reply(json!({"scheduleStatusResult": {"tasks": tasks}})),
            ),
            (
                "updates.json",
                reply(json!({"getJobUpdateDetailsResult": {"detailsList": updates}})),
            ),
            ("vars.json", json!({"jvm_prop_sun.java.command": flags})),
        ] {
            files.insert(file.into(), content.to_string());
        }
        files
    }

    fn details_of(&self, update: &Update) -> Value {
        let moves = update.moves(&self.instances);
        let range = |id: usize| json!({"first": id, "last": id});
        let is_touched =
            |old: &&Instance| old.config.job == update.config.job && moves.contains(&old.id);
        let initial = self
            .instances
            .iter()
            .filter(is_touched)
            .map(|old| json!({"task": old.config.thrift(), "instances": [range(old.id)]}));
        let desired: Value = moves
            .iter()
            .filter(|&&id| id < update.size)
            .map(|&id| range(id))
            .collect();
        json!({"update": {
            "summary": {"key": {"job": update.config.thrift()["job"]}, "state": {"status": "ROLLING_FORWARD"}},
            "instructions": {
                "initialState": initial.collect::<Value>(),
                "desiredState": {"task": update.config.thrift(), "instances": desired},
                "settings": update.request()["settings"],
            },
        }})
    }

    pub fn plan(&self) -> Value {
        let jobs: Value = self
            .updates
            .iter()
            .filter(|update| update.is_ours)
            .map(Update::request)
            .collect();
        let drained = (0..self.hosts.len()).filter(|&host| self.hosts[host].is_drained);
        let drain: Value = drained
            .map(|host| json!({"hostname": format!("h{host}")}))
            .collect();
        json!({"jobs": jobs, "drain": drain, "sequence": self.is_sequence})
    }

    /// Whether some order leaves a task of ours without a place for good. Without `claims`, nothing
    /// moves but what is ours.
    ///
    /// `None` if that takes more than so many states to tell.
    pub fn can_fail(&self, claims: bool, most_states: usize) -> Option<bool> {
        let updates: Vec<_> = self
            .updates
            .iter()
            .filter(|update| update.is_ours || claims)
            .collect();
        let moves: Vec<_> = updates
            .iter()
            .map(|update| update.moves(&self.instances))
            .collect();
        let mut start = State {
            instances: Vec::new(),
            moves_made: vec![0; updates.len()],
        };
        for mut instance in self.instances.iter().copied() {
            let update = updates
                .iter()
                .position(|update| update.is_ours && update.config.job == instance.config.job);
            let is_touched = update.is_some_and(|update| moves[update].contains(&instance.id));
            let is_drained = instance
                .host
                .is_some_and(|host| self.hosts[host].is_drained);
            instance.is_ours =
                !is_touched && (is_drained || (instance.host.is_none() && update.is_some()));
            instance
                .host
                .take_if(|&mut host| is_drained || (claims && self.hosts[host].is_draining));
            start.instances.push(instance);
        }

        let game = Game {
            world: self,
            updates,
            moves,
            claims,
        };
        let mut seen = HashSet::default();
        let mut unexplored = vec![start];
        while let Some(state) = unexplored.pop() {
            let next = game.next_states(&state);
            if next.is_empty() && game.is_unfinished(&state) {
                return Some(true);
            }
            if seen.len() > most_states {
                return None;
            }
            unexplored.extend(
                next.into_iter()
                    .filter(|state| seen.insert(game.key(state))),
            );
        }
        Some(false)
    }
}

#[derive(Clone)]
struct State {
    instances: Vec<Instance>,
    moves_made: Vec<usize>,
}

struct Game<'a> {
    world: &'a World,
    updates: Vec<&'a Update>,
    moves: Vec<Vec<usize>>,
    claims: bool,
}

impl Game<'_> {
    fn is_unfinished(&self, state: &State) -> bool {
        let has_moves_left = |update: usize| {
            self.updates[update].is_ours && state.moves_made[update] < self.moves[update].len()
        };
        (0..self.updates.len()).any(has_moves_left)
            || state
                .instances
                .iter()
                .any(|instance| instance.is_ours && instance.host.is_none())
    }

    /// Ids matter only while an update has yet to come to them.
    fn key(&self, state: &State) -> (Vec<Instance>, Vec<usize>) {
        let mut instances = state.instances.clone();
        for instance in &mut instances {
            let is_awaited = |(update, made): (usize, &usize)| {
                let is_its_job = self.updates[update].config.job == instance.config.job;
                is_its_job
                    && (instance.host.is_none()
                        || self.moves[update][*made..].contains(&instance.id))
            };
            if !state.moves_made.iter().enumerate().any(is_awaited) {
                instance.id = 0;
            }
        }
        instances.sort();
        (instances, state.moves_made.clone())
    }

    fn next_states(&self, state: &State) -> Vec<State> {
        let mut next = Vec::new();
        let hosts = &self.world.hosts;
        for (number, instance) in state.instances.iter().enumerate() {
            if instance.host.is_some() || !(instance.is_ours || self.claims) {
                continue;
            }
            for host in
                (0..hosts.len()).filter(|&host| !hosts[host].is_drained && !hosts[host].is_draining)
            {
                if self.world.takes(&state.instances, host, instance.config) {
                    next.push(state.clone());
                    next.last_mut().unwrap().instances[number].host = Some(host);
                }
            }
        }
        next.extend((0..self.updates.len()).filter_map(|update| self.after_move(state, update)));
        next
    }

    fn after_move(&self, state: &State, number: usize) -> Option<State> {
        let update = self.updates[number];
        let (made, to_make) = self.moves[number].split_at(state.moves_made[number]);
        let &id = to_make.first()?;
        let is_done = |earlier: usize| {
            let is_waiting = |instance: &Instance| {
                instance.config == self.updates[earlier].config && instance.host.is_none()
            };
            state.moves_made[earlier] == self.moves[earlier].len()
                && !state.instances.iter().any(is_waiting)
        };
        let mut earlier = (0..number).filter(|&earlier| self.updates[earlier].is_ours);
        if self.world.is_sequence && update.is_ours && !earlier.all(is_done) {
            return None;
        }
        let is_under_way = |instance: &&Instance| {
            instance.config == update.config
                && instance.host.is_none()
                && made.contains(&instance.id)
        };
        let under_way: BTreeSet<_> = state
            .instances
            .iter()
            .filter(is_under_way)
            .map(|instance| instance.id)
            .collect();
        let may_move = if update.is_batch {
            under_way.is_empty() || !made.len().is_multiple_of(update.group_size)
        } else {
            under_way.len() < update.group_size
        };

        let mut next = may_move.then(|| state.clone())?;
        next.moves_made[number] += 1;
        next.instances
            .retain(|old| (old.config.job, old.id) != (update.config.job, id));
        if id < update.size {
            next.instances.push(Instance {
                config: update.config,
                id,
                host: None,
                is_ours: update.is_ours,
            });
        }
        Some(next)
    }
}
