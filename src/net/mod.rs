//! What every connection needs: TLS and secrets.

mod secret;
mod tls;

pub use secret::Secret;
pub use tls::{ClientTls, KeyPair, http_client};
