//! The parameters of questions. Each is a query parameter, and a flag of the same name.

mod operator;

use std::time::Duration;

pub use operator::{
    Format, OfferParams, ReportParams, ResilienceParams, UsageParams, WavesParams, WhyParams,
};
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use crate::document::{Error, Result, Value};
use crate::model::{FitOptions, MAX_INSTANCES, Rigour, Size};

#[derive(Clone, Default, Serialize, Deserialize, IntoParams, clap::Args)]
#[into_params(parameter_in = Query)]
pub struct ClusterParams {
    /// The cluster to ask about. Optional when there is only one.
    #[arg(long, value_name = "NAME")]
    pub cluster: Option<String>,
    /// The oldest snapshot to answer from, such as `30s`, in place of the configured `max_age`.
    #[arg(long, alias = "max_age", value_name = "TIME")]
    pub max_age: Option<String>,
}

/// [`ClusterParams`], once they have been read.
#[derive(Clone)]
pub struct ClusterChoice {
    pub name: Option<String>,
    pub max_age: Option<Duration>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, IntoParams, clap::Args)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct FitParams {
    /// The job's size after the deploy, in place of the file's.
    #[arg(long, value_name = "N", conflicts_with = "add")]
    #[param(minimum = 1, maximum = 1_000_000)]
    pub instances: Option<u32>,
    /// Ask for this many more beside the running instances. A question with no size is `add=1`.
    #[arg(long, value_name = "N")]
    #[param(minimum = 1, maximum = 1_000_000)]
    pub add: Option<u32>,
    /// Count SCHEDULED hosts, as Aurora does, although they are about to drain.
    #[arg(long, alias = "include_scheduled")]
    pub include_scheduled: bool,
    /// Count on the room of tasks that the job may evict.
    #[arg(long)]
    pub preemption: bool,
    /// Add one valid placement.
    #[arg(long)]
    pub placement: bool,
    /// Turn `ok: false` into a 409, and `ok: null` into a 503.
    #[arg(long)]
    pub require: bool,
    /// Refuse a file about which there is any doubt, such as an unknown key, in place of a warning.
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub strict: bool,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, IntoParams, clap::Args)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct RigourParams {
    /// With `false`, leave out pending tasks, drains and updates under way, which may take room
    /// first.
    #[arg(long, value_name = "BOOL")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claims: Option<bool>,
    /// Turn a yes that is not proved into `ok: null`.
    #[arg(long, alias = "require_proof")]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub require_proof: bool,
}

impl From<RigourParams> for Rigour {
    fn from(params: RigourParams) -> Self {
        Self {
            counts_claims: params.claims.unwrap_or(true),
            requires_proof: params.require_proof,
            spare: 0,
        }
    }
}

/// What a fit and a plan take alike.
#[derive(Clone, Default, Serialize, Deserialize, IntoParams, clap::Args)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct GateParams {
    /// On a yes, hold the room and the quota for at most this long, such as `10m`. Only a POST can.
    #[arg(long, value_name = "TIME")]
    pub hold: Option<String>,
    /// A label for the hold, such as the pipeline's name or address.
    #[arg(long, value_name = "TEXT", requires = "hold")]
    pub holder: Option<String>,
    /// Ask for room for this many more instances of each job, once it is deployed. They are not
    /// held.
    #[arg(long, value_name = "N")]
    #[param(maximum = 100_000)]
    pub spare: Option<u32>,
    /// On Kubernetes: the namespace of a manifest that names none, in place of `default`.
    #[arg(long, short = 'n', value_name = "NAME")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// On a no, add the smallest changes that make it a yes.
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub remedies: bool,
}

/// [`GateParams::hold`] and its holder, once they have been read.
#[derive(Clone)]
pub struct HoldRequest {
    pub duration: Duration,
    pub holder: Option<String>,
}

impl GateParams {
    const MOST_SPARE: u32 = 100_000;
    const LONGEST_HOLDER: usize = 200;

    pub fn rigour(&self, params: RigourParams) -> Result<Rigour> {
        let spare = self.spare.unwrap_or(0);
        if spare > Self::MOST_SPARE {
            return Err(Error::invalid(
                "spare",
                format!("may be at most {}", Self::MOST_SPARE),
            ));
        }
        Ok(Rigour {
            spare,
            ..params.into()
        })
    }

    pub fn hold_request(&self) -> Result<Option<HoldRequest>> {
        let holder = self.holder.clone();
        let Some(hold) = &self.hold else {
            return match holder {
                Some(_) => Err(Error::invalid(
                    "holder",
                    "goes with `hold`, without which nothing is held",
                )),
                None => Ok(None),
            };
        };
        if holder
            .as_ref()
            .is_some_and(|holder| holder.chars().count() > Self::LONGEST_HOLDER)
        {
            return Err(Error::invalid(
                "holder",
                format!("may have at most {} characters", Self::LONGEST_HOLDER),
            ));
        }
        // Whoever means minutes would lose the hold in the middle of the deploy.
        if hold.parse::<f64>().is_ok() {
            return Err(Error::Unreadable(format!(
                "`hold`: needs a unit, as in {hold}m"
            )));
        }
        Ok(Some(HoldRequest {
            duration: read_time("hold", hold)?,
            holder,
        }))
    }
}

/// A time with no unit is in seconds.
fn read_time(name: &str, text: &str) -> Result<Duration> {
    let seconds = text
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let time = seconds.or_else(|| humantime::parse_duration(text).ok());
    time.ok_or_else(|| {
        Error::Unreadable(format!(
            "`{name}`: expected a time such as 30s, not `{text}`"
        ))
    })
}

/// A short job or, beside a file, what to change in it.
#[derive(Clone, Default, Serialize, Deserialize, IntoParams, clap::Args)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct JobParams {
    /// Cpus for each instance, such as `0.5` or `500m`.
    #[serde(alias = "cpus")]
    #[arg(long, alias = "cpus")]
    #[param(example = "2")]
    cpu: Option<String>,
    /// Memory, in MB or with a unit.
    #[serde(alias = "mem", alias = "memory")]
    #[arg(long, aliases = ["mem", "memory"])]
    #[param(example = "4GB")]
    ram: Option<String>,
    /// Disk, in MB or with a unit.
    #[arg(long)]
    disk: Option<String>,
    /// How many ports.
    #[serde(alias = "port")]
    #[arg(long, alias = "port")]
    ports: Option<String>,
    /// How many gpus.
    #[serde(alias = "gpu")]
    #[arg(long, alias = "gpu")]
    gpus: Option<String>,
    /// How many IP addresses.
    #[arg(long)]
    ips: Option<String>,
    /// An attribute and one of Aurora's strings, as in `rack:limit:2` or `zone:!east`. Repeat it
    /// for more.
    #[serde(alias = "constraints")]
    #[arg(long, value_name = "NAME:VALUE")]
    constraint: Vec<String>,
    /// With `environment` and `name`, this finds the job's running instances.
    #[arg(long)]
    role: Option<String>,
    /// Part of the job's key.
    #[arg(long)]
    environment: Option<String>,
    /// Part of the job's key.
    #[arg(long)]
    name: Option<String>,
    /// The cluster's default, if left out.
    #[arg(long)]
    tier: Option<String>,
    /// Matters to preemption within a role.
    #[arg(long)]
    priority: Option<String>,
    /// `AuroraExecutor`, if left out.
    #[arg(long)]
    executor: Option<String>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, IntoParams, clap::Args)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct PlanParams {
    /// Count SCHEDULED hosts, as Aurora does, although they are about to drain.
    #[arg(long, alias = "include_scheduled")]
    pub include_scheduled: bool,
    /// Add where each instance went in the worst order.
    #[arg(long)]
    pub placement: bool,
    /// Turn `ok: false` into a 409, and `ok: null` into a 503.
    #[arg(long)]
    pub require: bool,
    /// Refuse a file about which there is any doubt, such as an unknown key, in place of a warning.
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub strict: bool,
}

impl ClusterParams {
    pub fn read(self) -> Result<ClusterChoice> {
        let max_age = self.max_age.map(|text| read_time("max_age", &text));
        Ok(ClusterChoice {
            name: self.cluster,
            max_age: max_age.transpose()?,
        })
    }
}

impl FitParams {
    pub fn has_size(&self) -> bool {
        self.instances.is_some() || self.add.is_some()
    }

    /// The size that is asked about, if the job's file says `in_file`.
    pub fn size(&self, in_file: Size) -> Result<Size> {
        let (name, size) = match (self.instances, self.add) {
            (Some(_), Some(_)) => {
                return Err(Error::invalid(
                    "add",
                    "cannot go with `instances`; keep one",
                ));
            }
            (None, Some(more)) => ("add", Size::Add(more)),
            (Some(instances), None) => ("instances", Size::Total(instances)),
            (None, None) => return Ok(in_file),
        };
        if !(1..=MAX_INSTANCES).contains(&size.launches()) {
            return Err(Error::invalid(
                name,
                format!("must be from 1 to {MAX_INSTANCES}"),
            ));
        }
        Ok(size)
    }

    pub fn options(&self) -> FitOptions {
        FitOptions {
            preemption: self.preemption,
            placement: self.placement,
            counts_only: false,
        }
    }
}

impl JobParams {
    /// Those that were given, as the keys of a short job.
    pub fn into_entries(self) -> Result<Vec<(String, Value)>> {
        let plain = [
            ("cpu", self.cpu),
            ("ram", self.ram),
            ("disk", self.disk),
            ("ports", self.ports),
            ("gpus", self.gpus),
            ("ips", self.ips),
            ("role", self.role),
            ("environment", self.environment),
            ("name", self.name),
            ("tier", self.tier),
            ("priority", self.priority),
            ("executor", self.executor),
        ];
        let mut entries = Vec::new();
        for (key, text) in plain {
            if let Some(text) = text.filter(|text| !text.is_empty()) {
                entries.push((key.to_owned(), Value::text(text)));
            }
        }
        let mut constraints = Vec::new();
        for text in &self.constraint {
            let Some((name, value)) = text.split_once([':', '=']) else {
                let problem = format!("expected NAME:VALUE, as in rack:limit:2, not `{text}`");
                return Err(Error::invalid("constraint", problem));
            };
            constraints.push(Value::map(vec![(name.to_owned(), Value::text(value))]));
        }
        if !constraints.is_empty() {
            entries.push(("constraints".into(), Value::list(constraints)));
        }
        Ok(entries)
    }
}
