//! Where a cluster is, in the ways that Aurora's own tools take it.

use std::path::PathBuf;

use itertools::Itertools;
use reqwest::Url;

use super::Kubeconfig;

const SCHEDULER_PORT: u16 = 8081;
pub(super) const ZOOKEEPER_PORT: u32 = 2181;
/// What australis assumes.
const SERVERSET_PATH: &str = "aurora/scheduler";

#[derive(Clone, PartialEq)]
pub enum Location {
    /// They may have a user name and a password in them.
    Schedulers(Vec<Url>),
    ZooKeeper {
        servers: String,
        path: String,
    },
    Saved(PathBuf),
    /// With a context, if it is not the current one.
    Kubernetes(Kubeconfig, Option<String>),
}

/// No error repeats the text, which may hold a password.
type Result<T> = std::result::Result<T, String>;

impl Location {
    /// Scheduler addresses, or one `zk://` address that was split at its commas.
    pub fn of_addresses(addresses: &[String]) -> Result<Self> {
        let Some(first) = addresses.first() else {
            return Err("needs at least one URL".into());
        };
        if first.trim().starts_with("zk://") {
            return Self::of_zookeeper(&addresses.join(","));
        }
        let mut urls = Vec::new();
        for address in addresses {
            urls.extend(scheduler_urls(address)?);
        }
        Ok(Self::Schedulers(urls.into_iter().unique().collect()))
    }

    /// `host:port,host:port/path`, with or without `zk://`, the ports and the path.
    pub(super) fn of_zookeeper(address: &str) -> Result<Self> {
        let address = address.replace("zk://", "").replace(' ', "");
        let (servers, path) = address
            .split_once('/')
            .unwrap_or((&address, SERVERSET_PATH));
        if servers.split(',').any(str::is_empty) || address.contains('@') || path.contains(',') {
            return Err("expected host:port,host:port/path, with no credentials".into());
        }
        let servers = with_ports(servers, ZOOKEEPER_PORT);
        Ok(Self::ZooKeeper {
            servers,
            path: format!("/{}", path.trim_matches('/')),
        })
    }
}

/// Gives `port` to each of a list of servers that has none.
pub(super) fn with_ports(servers: &str, port: u32) -> String {
    let with_port = |server: &str| {
        if has_port(server) {
            server.to_owned()
        } else {
            format!("{server}:{port}")
        }
    };
    servers.split(',').map(str::trim).map(with_port).join(",")
}

fn has_port(authority: &str) -> bool {
    let after_login_and_ipv6 = authority.rsplit(['@', ']']).next().unwrap_or_default();
    after_login_and_ipv6.contains(':')
}

/// The base URLs that an address can stand for, the likeliest first.
///
/// Aurora's tools add port 8081 and the Thrift path `/api` to an address that lacks them. But a
/// proxy may serve the scheduler on port 80, or below `/api`, so the address is also tried just as
/// it is written.
fn scheduler_urls(address: &str) -> Result<Vec<Url>> {
    let as_written = parse_url(address)?;
    let mut urls = vec![as_written.clone()];
    let before_api = as_written.path().strip_suffix("/api/");
    if let Some(prefix) = before_api {
        let mut url = as_written.clone();
        url.set_path(&format!("{prefix}/"));
        urls.insert(0, url);
    }

    let after_scheme = address.split_once("://").map(|(_, rest)| rest);
    let without_scheme = after_scheme.unwrap_or(address);
    let authority = without_scheme.split('/').next().unwrap_or_default();
    let is_bare_host = after_scheme.is_none() && as_written.path() == "/";
    if !has_port(authority) && (is_bare_host || before_api.is_some()) {
        let mut url = urls[0].clone();
        url.set_port(Some(SCHEDULER_PORT))
            .map_err(|()| "not a URL with a host")?;
        urls.insert(0, url);
    }
    Ok(urls)
}

/// A base URL, ending in a slash.
pub fn parse_url(text: &str) -> Result<Url> {
    let text = text.trim().trim_end_matches('/');
    let with_scheme = if text.contains("://") {
        format!("{text}/")
    } else {
        format!("http://{text}/")
    };
    let url = Url::parse(&with_scheme).map_err(|problem| format!("not a URL: {problem}"))?;

    if !matches!(url.scheme(), "http" | "https") {
        return Err("a URL must start with http:// or https://".into());
    }
    if url.query().is_some() || url.fragment().is_some() {
        return Err("a base URL has no ? or # in it".into());
    }
    if url.path().contains('@') {
        return Err("write a / in a password as %2F".into());
    }
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(addresses: &str) -> String {
        let addresses: Vec<_> = addresses.split(',').map(str::to_owned).collect();
        match Location::of_addresses(&addresses).unwrap() {
            Location::Schedulers(urls) => urls.iter().join(" "),
            Location::ZooKeeper { servers, path } => format!("{servers} {path}"),
            _ => panic!("an address is always Aurora's"),
        }
    }

    #[test]
    fn addresses_are_read_as_auroras_tools_read_them_and_then_as_written() {
        assert_eq!(read("a"), "http://a:8081/ http://a/");
        assert_eq!(read("[::1]"), "http://[::1]:8081/ http://[::1]/");
        assert_eq!(read("a:80,https://b"), "http://a/ https://b/");
        assert_eq!(read("a:1/api"), "http://a:1/ http://a:1/api/");
        assert_eq!(
            read("https://u:p@a/api/"),
            "https://u:p@a:8081/ https://u:p@a/ https://u:p@a/api/"
        );
        assert_eq!(read("zk://a,b:1/x/y"), "a:2181,b:1 /x/y");
        assert_eq!(read("zk://a,zk://b"), "a:2181,b:2181 /aurora/scheduler");
    }
}
