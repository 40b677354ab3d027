//! Finds the leader in Aurora's serverset.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwapOption;
use reqwest::Url;
use serde::Deserialize;
use tokio::sync::Mutex;
use zookeeper_client::{Client, Error};

use crate::aurora::Fault;
use crate::net::zookeeper;

/// Short, since every poll waits for it while the ensemble is down.
const TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Serverset {
    session: Mutex<Option<Client>>,
    last: ArcSwapOption<Url>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Member {
    service_endpoint: HostAndPort,
    #[serde(default)]
    additional_endpoints: BTreeMap<String, HostAndPort>,
}

#[derive(Deserialize)]
struct HostAndPort {
    host: String,
    port: u16,
}

impl Serverset {
    pub fn last(&self) -> Option<Url> {
        self.last.load().as_deref().cloned()
    }

    /// While ZooKeeper cannot be reached, the leader that it named last.
    pub async fn leader(&self, servers: &str, path: &str) -> Result<Url, Fault> {
        let mut session = self.session.lock().await;
        let members = read_members(&mut session, servers, path);
        let members = tokio::time::timeout(TIMEOUT, members).await;
        match members.unwrap_or(Err(Error::Timeout)) {
            Ok(members) => {
                let leader = only_member(&members)
                    .map_err(|problem| Fault::Other(format!("ZooKeeper {path} {problem}")))?;
                self.last.store(Some(Arc::new(leader.clone())));
                Ok(leader)
            }
            Err(Error::NoNode) => Err(Fault::Other(format!(
                "ZooKeeper has no leader at {path}: there is no such node"
            ))),
            Err(problem) => {
                *session = None;
                let message = format!("cannot reach ZooKeeper at {servers} ({problem})");
                self.last().ok_or(Fault::Other(message))
            }
        }
    }
}

async fn read_members(
    session: &mut Option<Client>,
    servers: &str,
    path: &str,
) -> Result<Vec<Vec<u8>>, Error> {
    let client = match session {
        Some(client) => client,
        None => session.insert(zookeeper::connect(servers).await?),
    };
    list_members(client, path).await
}

/// The data of at most two members, which is enough to tell one from several.
async fn list_members(client: &Client, path: &str) -> Result<Vec<Vec<u8>>, Error> {
    let children = client.list_children(path).await?;
    // The other children are the election's locks.
    let names = children.iter().filter(|child| child.starts_with("member_"));

    let mut members = Vec::new();
    for name in names.take(2) {
        let member_path = format!("{}/{name}", path.trim_end_matches('/'));
        let (data, _stat) = client.get_data(&member_path).await?;
        members.push(data);
    }
    Ok(members)
}

fn only_member(members: &[Vec<u8>]) -> Result<Url, &'static str> {
    let data = match members {
        [] => return Err("names no leader"),
        [only] => only,
        _ => return Err("has several members, so there is no leader"),
    };
    let member: Member =
        serde_json::from_slice(data).map_err(|_| "has a member that is not a serverset entry")?;
    let url = match member.additional_endpoints.get("https") {
        Some(endpoint) => endpoint.url("https"),
        None => member.service_endpoint.url("http"),
    };
    url.map_err(|_| "has a member whose host is not a host name")
}

impl HostAndPort {
    fn url(&self, scheme: &str) -> Result<Url, url::ParseError> {
        let Self { host, port } = self;
        let is_bare_ipv6 = host.contains(':') && !host.starts_with('[');
        // Parsed by itself first, so that it cannot bring a path or a user name into the URL.
        let host = if is_bare_ipv6 {
            url::Host::parse(&format!("[{host}]"))?
        } else {
            url::Host::parse(host)?
        };
        Url::parse(&format!("{scheme}://{host}:{port}/"))
    }
}
