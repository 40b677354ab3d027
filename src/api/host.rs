//! How one host fares with a job.

use serde::Serialize;
use utoipa::ToSchema;

use super::names::Reason;
use super::{Decimal, wording};
use crate::model::resource::exact;
use crate::model::{self, Term, Thousandths, resource};

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct HostChecks {
    pub hostname: String,
    /// How many more instances it takes now, beside all that runs.
    pub fits: u32,
    /// In the scheduler's order.
    pub checks: Vec<Check>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Check {
    /// Such as `maintenance`, `limit: rack` or `resource: cpus`.
    pub check: String,
    pub ok: bool,
    pub needs: Side,
    pub has: Side,
    /// Of a resource that is not simply counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<&'static str>,
}

/// A number for a resource, and text for all else.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(untagged)]
pub enum Side {
    #[schema(value_type = f64)]
    Amount(Decimal),
    Text(String),
}

impl From<model::HostChecks> for HostChecks {
    fn from(host: model::HostChecks) -> Self {
        Self {
            hostname: host.hostname,
            fits: host.fits,
            checks: host.checks.into_iter().map(Check::from).collect(),
        }
    }
}

impl From<model::Check> for Check {
    fn from(check: model::Check) -> Self {
        let name = check.name.as_deref();
        let resource = name.filter(|_| check.reason == model::Reason::Resource);
        let is_size = matches!(resource, Some(resource::MEMORY | resource::DISK))
            || resource.is_some_and(exact::is_bytes);
        let side = |term| match term {
            Term::Text(text) => Side::Text(text),
            Term::Amount(amount) if resource.is_some_and(resource::is_in_thousandths) => {
                Side::Amount(Decimal(Thousandths(amount)))
            }
            Term::Amount(bytes) if resource.is_some_and(exact::is_bytes) => Side::Amount(Decimal(
                Thousandths::nearest(bytes as f64 / exact::MB as f64),
            )),
            Term::Amount(amount) => Side::Amount(Decimal(Thousandths(amount.saturating_mul(1000)))),
        };
        Self {
            check: match check.reason {
                model::Reason::NoOffer => "offer".into(),
                reason => wording::blocked_label(&Reason::from(reason).to_string(), name),
            },
            ok: check.passes,
            unit: is_size.then_some("MB"),
            needs: side(check.needs),
            has: side(check.has),
        }
    }
}
