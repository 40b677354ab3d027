//! A snapshot, with everything that is computed from it only once.

use std::sync::{Arc, OnceLock};

use super::schedulers::{AnyCurrent, Current, Either, Inventory, Served};
use crate::api::{PrintableReport, Watches};
use crate::engine;
use crate::model::{HostId, Moment, Overview, Watch};

/// A report with a group for each host is as large as the snapshot, and is not kept.
const MOST_GROUPS_CACHED: usize = 5_000;

pub struct Published {
    pub current: AnyCurrent,
    pub overview: Overview,
    pub watches: Watches,
    /// Each is made on first use: one for each attribute, then the default grouping, and then that
    /// of an unknown attribute.
    reports: Vec<OnceLock<Arc<PrintableReport>>>,
    offers_by_hostname: OnceLock<Vec<HostId>>,
}

impl Published {
    pub fn new<S: Served>(
        snapshot: Arc<S::Snapshot>,
        watches: &[Watch<S::Job>],
        metric_attributes: &[String],
    ) -> Self {
        let now = Moment::now();
        let scheduler = S::new(&snapshot, now, false);
        // Worked out now, so that no request has to.
        scheduler.claims();
        Self {
            overview: snapshot.overview(metric_attributes, now),
            watches: watches
                .iter()
                .map(|watch| engine::watch(&scheduler, watch))
                .collect(),
            reports: vec![OnceLock::new(); snapshot.hosts().attribute_names().len() + 2],
            offers_by_hostname: OnceLock::new(),
            current: S::wrap(Current {
                snapshot,
                remainders: Default::default(),
            }),
        }
    }

    pub fn snapshot(&self) -> &dyn Inventory {
        match &self.current {
            Either::Aurora(current) => &*current.snapshot,
            Either::Kubernetes(current) => &*current.snapshot,
        }
    }

    /// The report, if it has been made already.
    pub fn cached_report(&self, by: Option<&str>) -> Option<&Arc<PrintableReport>> {
        self.report_slot(by).get()
    }

    pub fn report(&self, by: Option<&str>) -> Arc<PrintableReport> {
        let make = || Arc::new(PrintableReport::new(self.snapshot().report(by)));
        let attribute = by.and_then(|name| self.snapshot().hosts().attribute(name));
        if attribute.is_some_and(|attribute| attribute.values.len() > MOST_GROUPS_CACHED) {
            return make();
        }
        self.report_slot(by).get_or_init(make).clone()
    }

    fn report_slot(&self, by: Option<&str>) -> &OnceLock<Arc<PrintableReport>> {
        let names = self.snapshot().hosts().attribute_names();
        let slot = match by.filter(|&name| Some(name) != self.snapshot().default_grouping()) {
            None => names.len(),
            Some(name) => names
                .find(name)
                .map_or(names.len() + 1, |number| number as usize),
        };
        &self.reports[slot]
    }

    /// The agents that have an offer, in an order that holds from one snapshot to the next.
    pub fn offers_by_hostname(&self) -> &[HostId] {
        let hosts = self.snapshot().hosts();
        self.offers_by_hostname.get_or_init(|| {
            let mut offered: Vec<_> = hosts
                .all()
                .filter(|&agent| self.snapshot().has_offer(agent))
                .collect();
            offered.sort_by_cached_key(|&agent| (hosts.hostname(agent), hosts.id(agent)));
            offered
        })
    }
}
