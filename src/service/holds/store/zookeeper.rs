//! Holds in one ZooKeeper node, for any number of replicas.

use std::time::Duration;

use arc_swap::ArcSwapOption;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use tokio::time::{sleep, timeout};
use zookeeper_client::{Acls, Client, CreateMode, Error};

use super::{Store, Stored};
use crate::net::zookeeper::connect;

const TIMEOUT: Duration = Duration::from_secs(3);
/// A watch stays silent when its server hangs, so the server is asked this often whether it is
/// there.
const HEARTBEAT: Duration = Duration::from_secs(1);

pub struct ZooKeeper {
    servers: String,
    path: String,
    session: ArcSwapOption<Client>,
}

impl ZooKeeper {
    pub fn new(servers: &str, path: &str) -> Self {
        Self {
            servers: servers.into(),
            path: path.into(),
            session: ArcSwapOption::empty(),
        }
    }

    /// After an error the session is given up, so that the next may be with another server.
    async fn with_session<T, Work>(&self, work: impl FnOnce(Client) -> Work) -> Result<T, Error>
    where
        Work: Future<Output = Result<T, Error>>,
    {
        let attempt = async {
            let client = match self.session.load_full() {
                Some(client) => client,
                None => connect(&self.servers).await?.into(),
            };
            self.session.store(Some(client.clone()));
            work(Client::clone(&client)).await
        };
        let outcome = timeout(TIMEOUT, attempt)
            .await
            .unwrap_or(Err(Error::Timeout));
        outcome.inspect_err(|_| self.session.store(None))
    }

    async fn create(&self, client: &Client, bytes: &[u8]) -> Result<(), Error> {
        let options = CreateMode::Persistent.with_acls(Acls::anyone_all());
        if let Some((parent, _)) = self
            .path
            .rsplit_once('/')
            .filter(|(parent, _)| !parent.is_empty())
        {
            client.mkdir(parent, &options).await?;
        }
        client.create(&self.path, bytes, &options).await.map(drop)
    }

    async fn watch(&self, known: &Stored) -> Result<(), Error> {
        let path = &self.path;
        let start = |client: Client| async move {
            Ok((
                client.state_watcher(),
                client.check_and_watch_stat(path).await?,
            ))
        };
        let (mut session, (stat, node)) = self.with_session(start).await?;
        if stat.map(|stat| stat.version) != known.revision {
            return Ok(());
        }
        let heartbeats = async {
            while self
                .with_session(|client| async move { client.check_stat(path).await })
                .await?
                .map(|stat| stat.version)
                == known.revision
            {
                sleep(HEARTBEAT).await;
            }
            Ok(())
        };
        tokio::select! {
            _ = node.changed() => Ok(()),
            _ = session.changed() => Ok(()),
            outcome = heartbeats => outcome,
        }
    }
}

impl Store for ZooKeeper {
    fn name(&self) -> String {
        format!("ZooKeeper {}{}", self.servers, self.path)
    }

    fn read(&self) -> BoxFuture<'_, anyhow::Result<Stored>> {
        let read = move |client: Client| async move {
            // The server that we talk to may lag. Should it still, a swap fails and is tried again.
            client.sync(&self.path).await?;
            match client.get_data(&self.path).await {
                Ok((bytes, stat)) => Ok(Stored {
                    bytes: bytes.into(),
                    revision: Some(stat.version),
                }),
                Err(Error::NoNode) => Ok(Stored::default()),
                Err(error) => Err(error),
            }
        };
        Box::pin(async move { Ok(self.with_session(read).await?) })
    }

    fn swap<'a>(
        &'a self,
        expected: &'a Stored,
        bytes: Bytes,
    ) -> BoxFuture<'a, anyhow::Result<bool>> {
        let swap = move |client: Client| async move {
            let outcome = match expected.revision {
                Some(version) => client
                    .set_data(&self.path, &bytes, Some(version))
                    .await
                    .map(drop),
                None => self.create(&client, &bytes).await,
            };
            match outcome {
                Ok(()) => Ok(true),
                Err(Error::BadVersion | Error::NodeExists | Error::NoNode) => Ok(false),
                Err(error) => Err(error),
            }
        };
        Box::pin(async move { Ok(self.with_session(swap).await?) })
    }

    /// An error is for the read that follows to report.
    fn changed<'a>(&'a self, known: &'a Stored) -> BoxFuture<'a, ()> {
        Box::pin(async { self.watch(known).await.unwrap_or_default() })
    }
}
