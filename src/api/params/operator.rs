//! The parameters of what operators ask: resilience, waves, why, and the listings.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::document::{Error, Result};
use crate::model::JobPattern;

#[derive(Clone, Default, Serialize, Deserialize, IntoParams, clap::Args)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct ResilienceParams {
    /// The attribute whose values are the failure domains. If left out, `rack`, or on Kubernetes the zone.
    #[arg(long, value_name = "ATTRIBUTE")]
    pub by: Option<String>,
    /// Count SCHEDULED hosts, as Aurora does, although they are about to drain.
    #[arg(long, alias = "include_scheduled")]
    pub include_scheduled: bool,
    /// Turn `ok: false` into a 409, and `ok: null` into a 503. The command then exits 1 or 2.
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub require: bool,
    /// A job whose tasks may be stranded, though they still take room. Any part may be `*`. Repeat it for more.
    #[arg(long, value_name = "ROLE/ENV/NAME")]
    pub ignore: Vec<String>,
}

impl ResilienceParams {
    pub fn ignored(&self) -> Result<Vec<JobPattern>> {
        if self.ignore.len() > JobPattern::MOST {
            return Err(Error::invalid(
                "ignore",
                format!("may be given at most {} times", JobPattern::MOST),
            ));
        }
        let read = |path: &String| {
            JobPattern::from_path(path)
                .ok_or_else(|| Error::invalid("ignore", JobPattern::EXPECTED))
        };
        self.ignore.iter().map(read).collect()
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, IntoParams, clap::Args)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct WavesParams {
    /// Count SCHEDULED hosts, as Aurora does, although they are about to drain.
    #[arg(long, alias = "include_scheduled")]
    pub include_scheduled: bool,
    /// Turn `ok: false` into a 409, and `ok: null` into a 503.
    #[arg(long)]
    pub require: bool,
}

#[derive(Clone, Default, Serialize, Deserialize, IntoParams, clap::Args)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct WhyParams {
    /// Ask about a job that runs or is pending, with the config that it has, in place of a file.
    #[arg(long, value_name = "ROLE/ENV/NAME")]
    pub job: Option<String>,
    /// Add every check on this host, with what it needs and has.
    #[arg(long, value_name = "HOSTNAME")]
    pub explain: Option<String>,
    /// Add the five hosts that come nearest to taking an instance, and do not.
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub misses: bool,
}

#[derive(Clone, Default, Serialize, Deserialize, IntoParams, clap::Args)]
#[into_params(parameter_in = Query)]
pub struct UsageParams {
    /// `role`, `job`, `tier` or an attribute. `role`, if left out.
    #[arg(long, value_name = "WHAT")]
    #[param(example = "role")]
    pub by: Option<String>,
    /// `table` is for people, and `csv` for spreadsheets.
    #[arg(long, conflicts_with = "json")]
    #[param(inline)]
    pub format: Option<Format>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Json,
    Table,
    Csv,
}

#[derive(Clone, Default, Serialize, Deserialize, IntoParams, clap::Args)]
#[into_params(parameter_in = Query)]
pub struct ReportParams {
    /// The attribute to group by, in place of `dedicated`.
    #[arg(long, alias = "group_by", value_name = "ATTRIBUTE")]
    pub group_by: Option<String>,
    /// `table` is a summary for people, and `csv` has every amount, for spreadsheets.
    #[arg(long, conflicts_with = "json")]
    #[param(inline)]
    pub format: Option<Format>,
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct OfferParams {
    /// Only hostnames that contain this.
    pub hostname: Option<String>,
    /// Only this group of the report.
    pub group: Option<String>,
    /// Only agents with this attribute value, as in `rack:r3`. Repeat it for more.
    pub attribute: Vec<String>,
    /// Only offers with at least this many cpus.
    pub min_cpus: Option<String>,
    /// Only offers with at least this much memory, in MB or with a unit.
    pub min_ram: Option<String>,
    /// The size of a page: 100, if left out.
    #[param(minimum = 1, maximum = 10_000)]
    pub limit: Option<u32>,
    /// How many offers to skip. They are in order of hostname.
    pub offset: u32,
}
