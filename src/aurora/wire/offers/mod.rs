//! `/offers`: Mesos offers, as protobuf's JSON mapping prints them.

mod read;
mod write;

pub use read::{Offers, read};
pub use write::Writer;
