//! A stand-in for an API server: it lists and watches a made-up cluster, in which nothing moves by
//! itself.

mod server;
mod spec;
mod world;

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Context;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::watch;

use self::world::World;
use super::Kind;
use super::workload::is_manifest;
use crate::document::{self, Field};

#[derive(Clone)]
pub struct KubernetesSimulator {
    world: Arc<watch::Sender<World>>,
}

impl KubernetesSimulator {
    /// Whether a simulator's file is for this one, and not for the other scheduler's.
    pub fn is_meant_by(file: &[u8]) -> bool {
        let says_so = |file: &Field<'_>| is_manifest(file) || file.has("scheduler");
        document::parse(file).is_ok_and(|file| says_so(&Field::root(&file)))
    }

    /// From pools and workloads, or from a `List` of objects to serve as they are.
    pub fn new(file: impl AsRef<[u8]>) -> anyhow::Result<Self> {
        let file = document::parse(file.as_ref())?;
        Ok(Self {
            world: Arc::new(watch::Sender::new(spec::build(&Field::root(&file))?)),
        })
    }

    pub async fn listen(&self, address: SocketAddr) -> std::io::Result<SocketAddr> {
        let listener = TcpListener::bind(address).await?;
        let address = listener.local_addr()?;
        tokio::spawn(axum::serve(listener, server::router(self.world.clone())).into_future());
        Ok(address)
    }

    /// For a simulator at this address.
    pub fn kubeconfig(address: SocketAddr) -> String {
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "simulated",
            "clusters": [{"name": "simulated", "cluster": {"server": format!("http://{address}")}}],
            "users": [{"name": "simulated", "user": {}}],
            "contexts": [{"name": "simulated", "context": {"cluster": "simulated", "user": "simulated"}}],
        });
        format!("{config:#}\n")
    }

    /// Adds or replaces an object, and tells the watchers.
    pub fn put(&self, object: &Value) -> anyhow::Result<()> {
        let kind = kind_of(object)?;
        self.world.send_modify(|world| world.put(kind, object));
        Ok(())
    }

    pub fn delete(&self, object: &Value) -> anyhow::Result<()> {
        let kind = kind_of(object)?;
        self.world.send_modify(|world| world.delete(kind, object));
        Ok(())
    }

    /// From now on, requests for these resources get a 403, and no others do.
    pub fn forbid(&self, resources: &[&str]) {
        let kinds = Kind::all()
            .filter(|kind| resources.contains(&kind.resource()))
            .collect();
        self.world.send_modify(|world| world.forbidden = kinds);
    }

    /// While it is, watches stay open and say nothing.
    pub fn set_silent(&self, is_silent: bool) {
        self.world.send_modify(|world| world.is_silent = is_silent);
    }

    /// From now on each watch ends at once, with no event, as behind a bad proxy.
    pub fn cut_watches_short(&self) {
        self.world
            .send_modify(|world| world.cuts_watches_short = true);
    }

    /// Adds an object with no event, and makes every resource version so far too old to watch from.
    pub fn put_and_compact(&self, object: &Value) -> anyhow::Result<()> {
        let kind = kind_of(object)?;
        self.world.send_modify(|world| {
            world.put(kind, object);
            world.compact();
        });
        Ok(())
    }

    /// The pages of one resource's list, as they are served.
    pub fn pages(&self, resource: &str, limit: usize) -> impl Iterator<Item = String> {
        let kind = Kind::all().find(|kind| kind.resource() == resource);
        let mut after = Some(String::new());
        std::iter::from_fn(move || {
            let world = self.world.borrow();
            let page;
            (page, after) = world.page(kind?, after.as_ref()?, limit, world.version);
            Some(page)
        })
    }
}

fn kind_of(object: &Value) -> anyhow::Result<Kind> {
    object["kind"]
        .as_str()
        .and_then(Kind::named)
        .context("the object is of no `kind` that is served")
}
