//! `/state`: the running tasks, as a map of task configs and, for each agent, the keys of its
//! tasks' configs.

mod read;
mod write;

pub use read::read;
pub use write::write;
