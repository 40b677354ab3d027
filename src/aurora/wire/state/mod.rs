//! `/state`: the running tasks, as a map of task configs and, for each agent, the keys of its tasks' configs.

mod config;
mod read;
mod write;

pub use read::read;
pub use write::write;

use crate::aurora::resources::ResourceType;

/// Each resource's name in Thrift's `Resource` union.
const RESOURCE_FIELDS: [(ResourceType, &str); 6] = [
    (ResourceType::Cpus, "NUM_CPUS"),
    (ResourceType::Ram, "RAM_MB"),
    (ResourceType::Disk, "DISK_MB"),
    (ResourceType::Ports, "NAMED_PORT"),
    (ResourceType::Gpus, "NUM_GPUS"),
    (ResourceType::Ips, "IP_ADDR"),
];
