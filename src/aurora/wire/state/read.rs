//! Reads `/state` as it streams past, so that the body is never held whole.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::aurora::snapshot::{Tasks, TasksBuilder};
use crate::aurora::wire::config::Config;
use crate::aurora::wire::{Body, Fault, stream};
use crate::model::ConfigId;
use crate::model::storage::Names;

pub fn read(body: Body<'_>, tasks: TasksBuilder) -> Result<Tasks, Fault> {
    let mut decoded = Decoded {
        keys: Names::default(),
        tasks,
    };
    stream(body, State(&mut decoded))?;
    decoded
        .tasks
        .finish()
        .ok_or(Fault::Shape("a task has no config".into()))
}

/// What has been read so far.
struct Decoded {
    /// Config keys repeat once for each task, so they are numbered as they stream past rather than
    /// kept as strings.
    keys: Names,
    tasks: TasksBuilder,
}

// One serde seed for each level of the document.

/// `{"taskConfigs": …, "agents": …}`
struct State<'a>(&'a mut Decoded);
/// `{config key: config, …}`
struct Configs<'a>(&'a mut Decoded);
/// `{agent id: […], …}`
struct TasksByAgent<'a>(&'a mut Decoded);
/// `[config key, …]`, one for each task.
struct ConfigKeys<'a>(&'a mut Names);
struct ConfigKey<'a>(&'a mut Names);

/// Makes `$seed` its own visitor, with one `visit_` method.
macro_rules! seed {
    ($seed:ident, $deserialize:ident, $value:ty, $visit:item) => {
        impl<'de> DeserializeSeed<'de> for $seed<'_> {
            type Value = $value;

            fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
                deserializer.$deserialize(self)
            }
        }

        impl<'de> Visitor<'de> for $seed<'_> {
            type Value = $value;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(stringify!($seed))
            }

            $visit
        }
    };
}

seed!(
    State,
    deserialize_map,
    (),
    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let mut has_configs = false;
        let mut has_agents = false;
        while let Some(field) = map.next_key::<String>()? {
            match field.as_str() {
                "taskConfigs" => {
                    map.next_value_seed(Configs(self.0))?;
                    has_configs = true;
                }
                "agents" => {
                    map.next_value_seed(TasksByAgent(self.0))?;
                    has_agents = true;
                }
                _ => {
                    map.next_value::<IgnoredAny>()?;
                }
            }
        }
        if !has_configs {
            return Err(de::Error::missing_field("taskConfigs"));
        }
        if !has_agents {
            return Err(de::Error::missing_field("agents"));
        }
        Ok(())
    }
);

seed!(
    Configs,
    deserialize_map,
    (),
    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key_seed(ConfigKey(&mut self.0.keys))? {
            let config: Config = map.next_value()?;
            let job = config.into_job().map_err(de::Error::custom)?;
            self.0.tasks.set_config(key, job);
        }
        Ok(())
    }
);

seed!(
    TasksByAgent,
    deserialize_map,
    (),
    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(agent_id) = map.next_key::<String>()? {
            let configs = map.next_value_seed(ConfigKeys(&mut self.0.keys))?;
            self.0.tasks.push_agent(&agent_id, configs);
        }
        Ok(())
    }
);

seed!(
    ConfigKeys,
    deserialize_seq,
    Vec<ConfigId>,
    fn visit_seq<A: SeqAccess<'de>>(self, mut keys: A) -> Result<Self::Value, A::Error> {
        let mut configs = Vec::new();
        while let Some(config) = keys.next_element_seed(ConfigKey(self.0))? {
            configs.push(config);
        }
        Ok(configs)
    }
);

seed!(
    ConfigKey,
    deserialize_str,
    ConfigId,
    fn visit_str<E: de::Error>(self, key: &str) -> Result<ConfigId, E> {
        Ok(ConfigId::new(self.0.intern(key) as usize))
    }
);
