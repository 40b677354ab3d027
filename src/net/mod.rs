//! What connections need: TLS, secrets and ZooKeeper sessions.

mod secret;
mod tls;
#[cfg(feature = "zookeeper")]
pub mod zookeeper;

pub use secret::Secret;
pub use tls::{ClientTls, KeyPair, http_client};
