//! A session with ZooKeeper.

use futures_util::future::select_ok;
use zookeeper_client::{Client, Error};

/// With the first of `host:port,host:port` to answer. In turn, two that hang would use up the time
/// before a good one is reached.
pub async fn connect(servers: &str) -> Result<Client, Error> {
    let attempt = |server| Box::pin(Client::connector().with_fail_eagerly().connect(server));
    let (client, _slower_attempts) = select_ok(servers.split(',').map(attempt)).await?;
    Ok(client)
}
