//! A `TaskConfig`, as `/state` and `/apibeta` print it.

mod read;
mod write;

pub use read::{Config, Key, SizedConfig};
pub use write::{Style, write, write_key, write_sized};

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
