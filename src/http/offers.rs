//! `/v1/offers`.

use std::collections::BTreeMap;

use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::answer::Answer;
use super::request::{ClusterParams, Query};
use super::{Problem, State};
use crate::capacity::{Grouping, Report, partial_data, unknown_attribute};
use crate::cluster::{Kind, Marks, Mode, Snapshot, Source};
use crate::document::{self, Error, Field, Unit, Value};
use crate::resources::{Resource, Resources, Thousandths};

const MAX_PAGE: u32 = 10_000;

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
struct OfferParams {
    /// Only hostnames that contain this.
    hostname: Option<String>,
    /// Only this group of the report.
    group: Option<String>,
    /// Only agents with this attribute value, as in `rack:r3`. Repeat it for more.
    attribute: Vec<String>,
    /// Only offers with at least this many cpus.
    min_cpus: Option<String>,
    /// Only offers with at least this much memory, in MB or with a unit.
    min_ram: Option<String>,
    /// The size of a page: 100, if left out.
    #[param(minimum = 1, maximum = 10_000)]
    limit: Option<u32>,
    /// How many offers to skip. They are in order of hostname.
    offset: u32,
}

#[derive(Serialize, ToSchema)]
struct Offers {
    /// How many offers match, on all pages.
    total: usize,
    /// The `offset` of the next page, if there is one.
    #[schema(required)]
    next_offset: Option<usize>,
    offers: Vec<CachedOffer>,
}

#[derive(Serialize, ToSchema)]
struct CachedOffer {
    id: String,
    agent_id: String,
    hostname: String,
    group: String,
    /// `none`, `scheduled`, `draining` or `drained`.
    maintenance: &'static str,
    /// It has vanished, and is expected back.
    carried: bool,
    /// When Mesos' own maintenance starts.
    #[serde(skip_serializing_if = "Option::is_none")]
    unavailable_from: Option<String>,
    /// Named and summed as in the report.
    #[schema(value_type = BTreeMap<String, f64>)]
    resources: BTreeMap<String, Thousandths>,
    /// As Aurora sees them.
    attributes: BTreeMap<String, Vec<String>>,
}

/// The cached offers, filtered and paged.
#[utoipa::path(
    get, path = "/v1/offers", tag = "capacity", params(OfferParams, ClusterParams),
    responses((status = OK, body = Answer<Offers>, description = "One page.")),
)]
pub async fn offers(app: State, mut query: Query) -> Result<Response, Problem> {
    let params: OfferParams = query.take()?;
    let view = query.view(&app)?;
    app.listings
        .reply(move |_| {
            let snapshot = &view.published.snapshot;
            let page = params.page(snapshot, view.published.offers_by_hostname())?;
            let mut warnings = partial_data(snapshot, &[Source::Agents], view.now);
            warnings.extend(
                params
                    .attribute
                    .iter()
                    .find_map(|pair| unknown_attribute(snapshot, pair.split([':', '=']).next()?)),
            );
            Ok(view.answer((page, warnings)).into_response())
        })
        .await
}

impl OfferParams {
    fn page(&self, snapshot: &Snapshot, offered: &[usize]) -> document::Result<Offers> {
        let (agents, grouping, least) = (
            &snapshot.agents,
            Grouping::new(snapshot, None),
            self.least()?,
        );
        let pair = |text| {
            str::split_once(text, [':', '='])
                .ok_or_else(|| Error::invalid("attribute", "expected NAME:VALUE"))
        };
        let wanted = self
            .attribute
            .iter()
            .map(|text| pair(text))
            .collect::<Result<foldhash::HashSet<_>, _>>()?;
        let limit = Some(self.limit.unwrap_or(100)).filter(|limit| (1..=MAX_PAGE).contains(limit));
        let limit = limit
            .ok_or_else(|| Error::invalid("limit", format!("must be from 1 to {MAX_PAGE}")))?
            as usize;

        let matches = |&agent: &usize| {
            self.hostname
                .as_ref()
                .is_none_or(|part| agents.hostname(agent).contains(part))
                && self
                    .group
                    .as_ref()
                    .is_none_or(|group| grouping.of(agent) == group)
                && wanted
                    .iter()
                    .all(|&pair| agents.attributes(agent).any(|other| other == pair))
                && least
                    .less(agents.free().get(agent).seen_by(Kind::Ordinary))
                    .is_zero()
        };
        let matching: Vec<_> = offered.iter().copied().filter(matches).collect();
        let describe = |&agent: &usize| {
            let (marks, mut attributes) = (agents.marks()[agent], BTreeMap::<_, Vec<_>>::new());
            agents.attributes(agent).for_each(|(name, value)| {
                attributes
                    .entry(name.to_owned())
                    .or_default()
                    .push(value.to_owned())
            });
            let resources = agents.offered(agent).into_iter();
            CachedOffer {
                id: agents.offer_id(agent).into(),
                agent_id: agents.id(agent).into(),
                hostname: agents.hostname(agent).into(),
                group: grouping.of(agent).into(),
                maintenance: Mode::ALL
                    .into_iter()
                    .find(|mode| marks.contains(mode.mark()))
                    .map_or("none", Mode::name),
                carried: marks.contains(Marks::CARRIED),
                unavailable_from: agents
                    .unavailability()
                    .get(&agent)
                    .map(|&start| humantime::format_rfc3339_seconds(start).to_string()),
                resources: resources
                    .map(|((name, revocable), amount)| {
                        (Report::resource_name(name, revocable), amount)
                    })
                    .collect(),
                attributes,
            }
        };
        let (total, offset) = (matching.len(), self.offset as usize);
        let offers = matching
            .iter()
            .skip(offset)
            .take(limit)
            .map(describe)
            .collect();
        Ok(Offers {
            total,
            next_offset: Some(offset.saturating_add(limit)).filter(|&next| next < total),
            offers,
        })
    }

    fn least(&self) -> document::Result<Resources> {
        let [cpus, ram] =
            [&self.min_cpus, &self.min_ram].map(|text| Value::text(text.as_deref().unwrap_or("0")));
        let (cpus, ram) = (
            Field::at("min_cpus", &cpus).cpus()?,
            Field::at("min_ram", &ram).megabytes(Unit::Megabytes)?,
        );
        Ok(Resources::default()
            .with(Resource::Cpus, Thousandths::nearest(cpus).0)
            .with(Resource::Ram, ram))
    }
}
