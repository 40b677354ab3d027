//! The curve of an update whose order of stops is known, where limits nest.
//!
//! Limits that nest make a tree: a rack has the room of its hosts, up to what its limit leaves. A
//! stop changes one path through that tree, so the whole curve costs one pass over the agents.

use foldhash::HashMap;

use super::curves::{Curve, Update};
use crate::aurora::filter::{Fill, Room};
use crate::aurora::resources::ResourceBag;
use crate::model::{HostId, Limit, PerHost};

/// The values of one limit.
struct Level<'a> {
    limit: Limit<'a>,
    values: Vec<Value>,
}

#[derive(Clone, Copy, Default)]
struct Value {
    instances: u32,
    /// The room of the agents, or of the finer values, within it.
    room_within: u64,
    /// One of those agents, which tells the coarser values that it lies in.
    member: Option<HostId>,
}

impl Value {
    fn room(self, limit: &Limit<'_>) -> u64 {
        self.room_within
            .min(limit.most.saturating_sub(self.instances).into())
    }
}

struct Tree<'a> {
    /// The finest first.
    levels: Vec<Level<'a>>,
    room: u64,
}

impl Tree<'_> {
    /// Adds room within the value that an agent has at one level, and passes on what its limit lets
    /// through.
    fn add_room(&mut self, from_level: usize, agent: HostId, mut gain: u64) {
        for Level { limit, values } in &mut self.levels[from_level..] {
            let value = &mut values[limit.column.classes[agent] as usize];
            let before = value.room(limit);
            value.room_within += gain;
            value.member = Some(agent);
            gain = value.room(limit) - before;
        }
        self.room += gain;
    }

    fn remove_instance(&mut self, agent: HostId) {
        for number in 0..self.levels.len() {
            let limit = self.levels[number].limit;
            for &value in limit.column.values_of(agent) {
                let value = &mut self.levels[number].values[value as usize];
                let before = value.room(&limit);
                value.instances -= 1;
                let gain = value.room(&limit) - before;
                if let Some(member) = value.member.filter(|_| gain > 0) {
                    self.add_room(number + 1, member, gain);
                }
            }
        }
    }
}

impl Update<'_> {
    /// `rooms` are those of the end state.
    pub fn ordered_curve(&self, limits: &[Limit<'_>], rooms: &PerHost<Room>, now: &Fill) -> Curve {
        let level = |limit: &Limit<'_>| {
            let mut values = vec![Value::default(); limit.column.class_count()];
            let instances = self
                .leaving
                .iter()
                .map(|task| &task.host)
                .chain(self.staying);
            for &value in instances.flat_map(|&agent| limit.column.values_of(agent)) {
                values[value as usize].instances += 1;
            }
            values
        };
        let levels = limits.iter().map(|&limit| Level {
            values: level(&limit),
            limit,
        });
        let mut tree = Tree {
            levels: levels.collect(),
            room: 0,
        };

        let kind = self.filter.request.kind;
        let room_after = |agent, freed: ResourceBag| {
            let free = self.supply.free.get(agent).seen_by(kind) + freed.less(self.debt(agent));
            let room = self.filter.room_on(agent, free).min(rooms[agent].count());
            if now.is_admitted(agent) {
                u64::from(room)
            } else {
                0
            }
        };
        let mut freed: HashMap<_, _> = self
            .leaving
            .iter()
            .map(|task| (task.host, ResourceBag::default()))
            .collect();
        for (agent, room) in rooms
            .with_ids()
            .filter(|&(agent, _)| now.is_admitted(agent))
        {
            let room = match freed.get(&agent) {
                Some(&nothing) => room_after(agent, nothing),
                None => room.count().into(),
            };
            if room > 0 {
                tree.add_room(0, agent, room);
            }
        }

        let mut curve = vec![tree.room];
        for old in &self.diff.old {
            if let Some(task) = old.task {
                let freed = freed.entry(task.host).or_default();
                let before = room_after(task.host, *freed);
                *freed = *freed + self.held(&task);
                let gain = room_after(task.host, *freed).saturating_sub(before);
                if gain > 0 {
                    tree.add_room(0, task.host, gain);
                }
                tree.remove_instance(task.host);
            }
            curve.push(tree.room);
        }
        curve
    }
}
