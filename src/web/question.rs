//! The pages, and what is asked of them: the fields of a form, or of a link.

use serde::{Deserialize, Serialize};

use crate::api::{
    ClusterChoice, ClusterParams, FitParams, GateParams, PlanParams, RigourParams, WhyParams,
};
use crate::service::{self, FitRequest, Gate, Service, cluster_named_by_plan};

/// Proxies commonly refuse a request line of 8 kB.
const LONGEST_LINK: usize = 6_000;
/// Of those that a page may repeat in hundreds of links.
const LONGEST_FIELD: usize = 320;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Page {
    Overview,
    Fit,
    Map,
    Host,
    Pending,
    Holds,
    Usage,
    Resilience,
    Plan,
    Waves,
    /// Only the header, which the script fetches.
    Status,
}

/// Each page, in the order of [`Page`], with its path after the first slash and its title.
const PAGES: [(Page, &str, &str); 11] = [
    (Page::Overview, "", "Overview"),
    (Page::Fit, "fit", "Will it fit?"),
    (Page::Map, "map", "Map"),
    (Page::Host, "host", "Host"),
    (Page::Pending, "pending", "Pending"),
    (Page::Holds, "holds", "Holds"),
    (Page::Usage, "usage", "Usage"),
    (Page::Resilience, "resilience", "Resilience"),
    (Page::Plan, "plan", "Plan"),
    (Page::Waves, "waves", "Waves"),
    (Page::Status, "status", "Status"),
];

impl Page {
    pub fn all() -> impl Iterator<Item = Self> {
        PAGES.into_iter().map(|(page, ..)| page)
    }

    pub fn at(path: &str) -> Option<Self> {
        Self::all().find(|page| Some(page.path()) == path.strip_prefix('/'))
    }

    pub fn path(self) -> &'static str {
        PAGES[self as usize].1
    }

    /// Where its form is answered. The overview has no answer of its own.
    pub fn answered_at(self) -> Self {
        if self == Self::Overview {
            Self::Fit
        } else {
            self
        }
    }

    /// The page whose tab it is under.
    pub(super) fn tab(self) -> Self {
        if self == Self::Host { Self::Map } else { self }
    }

    pub(super) fn title(self) -> &'static str {
        PAGES[self as usize].2
    }
}

/// An empty field is one that was not given. Unknown ones are passed over, since links collect them.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Question {
    pub(super) cluster: Option<String>,
    pub(super) max_age: Option<String>,
    /// A job's file, or the key of one that the scheduler has.
    pub(super) job: Option<String>,
    /// The file of a plan, or of waves.
    pub(super) plan: Option<String>,
    pub(super) namespace: Option<String>,
    pub(super) instances: Option<u32>,
    pub(super) spare: Option<u32>,
    pub(super) preemption: Option<bool>,
    pub(super) require_proof: Option<bool>,
    pub(super) claims: Option<bool>,
    pub(super) include_scheduled: Option<bool>,
    /// An attribute.
    pub(super) by: Option<String>,
    /// One of its values.
    pub(super) only: Option<String>,
    /// Jobs that resilience may strand, with spaces or commas between them.
    pub(super) ignore: Option<String>,
    /// `ram`, for a map of that in place of cpus.
    pub(super) show: Option<String>,
    pub(super) host: Option<String>,
    /// How many rows of a long list to skip.
    pub(super) offset: Option<usize>,
    /// The cluster to ask, whatever the file says. A link has no need of it.
    #[serde(skip_serializing)]
    pub(super) switch: Option<String>,
    /// The id of a hold.
    #[serde(skip_serializing)]
    pub release: Option<String>,
}

impl Question {
    pub fn read(encoded: &[u8]) -> Result<Self, String> {
        let pairs = form_urlencoded::parse(encoded).filter(|(_, value)| !value.trim().is_empty());
        // A browser sends each line break of a form as CRLF.
        let pairs = pairs.map(|(name, value)| (name, value.replace("\r\n", "\n")));
        let given = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(pairs)
            .finish();
        let fields = serde_html_form::Deserializer::from_bytes(given.as_bytes());
        let question: Self = serde_path_to_error::deserialize(fields)
            .map_err(|error| format!("bad field: {error}"))?;
        question.check_lengths()?;
        Ok(question)
    }

    fn check_lengths(&self) -> Result<(), String> {
        let repeated = [
            ("max_age", &self.max_age),
            ("namespace", &self.namespace),
            ("by", &self.by),
            ("show", &self.show),
        ];
        for (name, value) in repeated {
            if value
                .as_ref()
                .is_some_and(|value| value.len() > LONGEST_FIELD)
            {
                return Err(format!(
                    "bad field: {name}: is longer than {LONGEST_FIELD} bytes"
                ));
            }
        }
        Ok(())
    }

    /// Adds to a form what its address says. A file that names its cluster is asked of that one,
    /// unless the visitor is switching.
    pub fn sent_to(&mut self, service: &Service, url_query: Self) {
        let own = || self.cluster_of_file(service);
        self.cluster = self
            .switch
            .clone()
            .or_else(own)
            .or(self.cluster.take())
            .or(url_query.cluster);
        self.max_age = self.max_age.take().or(url_query.max_age);
        self.by = self.by.take().or(url_query.by);
        self.only = self.only.take().or(url_query.only);
        self.host = self.host.take().or(url_query.host);
        self.offset = self.offset.or(url_query.offset);
    }

    /// Names the cluster of a page that is about one, if there are several and the question has not.
    pub fn complete(&mut self, service: &Service, page: Page) {
        if self.cluster.is_none() && service.clusters.len() > 1 && !page.spans_clusters() {
            let first = service
                .clusters
                .first()
                .map(|cluster| cluster.name().to_owned());
            self.cluster = self.cluster_of_file(service).or(first);
        }
    }

    /// If the service has it.
    fn cluster_of_file(&self, service: &Service) -> Option<String> {
        let name = match &self.plan {
            Some(plan) => cluster_named_by_plan(plan.as_bytes())?,
            None => self.fit_request().ok()??.own_cluster_and_key()?.0?,
        };
        service.cluster(Some(&name)).is_ok().then_some(name)
    }

    /// `None` if it is too long for one, or is not to be shared.
    pub fn link_to(&self, page: Page) -> Option<String> {
        Some(self.url_of(page)).filter(|url| url.len() <= LONGEST_LINK && !self.has_a_secret())
    }

    /// A chart's output has its Secrets in it, and an address ends up in histories and logs.
    fn has_a_secret(&self) -> bool {
        let mut files = [&self.job, &self.plan].into_iter().flatten();
        files.any(|file| {
            file.split(|letter: char| !letter.is_alphanumeric())
                .any(|word| word == "Secret")
        })
    }

    pub(super) fn url_of(&self, page: Page) -> String {
        let query = serde_html_form::to_string(self).unwrap_or_default();
        let separator = if query.is_empty() { "" } else { "?" };
        format!("./{}{separator}{query}", page.path())
    }

    /// Only what every page takes.
    pub(super) fn bare(&self) -> Self {
        Self {
            cluster: self.cluster.clone(),
            max_age: self.max_age.clone(),
            ..Self::default()
        }
    }

    /// What a page is about, which asking about another file does not change.
    pub(super) fn place(&self) -> Self {
        Self {
            by: self.by.clone(),
            only: self.only.clone(),
            host: self.host.clone(),
            offset: self.offset,
            ..self.bare()
        }
    }

    pub fn has_a_file(&self) -> bool {
        self.job.is_some() || self.plan.is_some()
    }

    /// The same of another cluster, which has other hosts.
    pub(super) fn moved_to(&self, cluster: &str) -> Self {
        Self {
            cluster: Some(cluster.into()),
            by: None,
            only: None,
            host: None,
            offset: None,
            ..self.clone()
        }
    }

    pub(super) fn choice(&self) -> service::Result<ClusterChoice> {
        let params = ClusterParams {
            cluster: self.cluster.clone(),
            max_age: self.max_age.clone(),
        };
        Ok(params.read()?)
    }

    /// The job, if it is one word, which no file is.
    pub(super) fn job_key(&self) -> Option<&str> {
        let word = self.job.as_deref()?.trim();
        let is_a_word =
            !word.contains(|letter: char| letter.is_whitespace() || ":{".contains(letter));
        is_a_word.then_some(word)
    }

    pub(super) fn job_file(&self) -> Option<&str> {
        self.job.as_deref().filter(|_| self.job_key().is_none())
    }

    /// For a count, with nothing added to it. `None` if there is no job.
    pub(super) fn fit_request(&self) -> service::Result<Option<FitRequest<'_>>> {
        let request = FitRequest {
            file: self.job_file().map(str::as_bytes),
            params: FitParams {
                instances: self.instances,
                preemption: self.preemption == Some(true),
                include_scheduled: self.include_scheduled == Some(true),
                ..FitParams::default()
            },
            gate: Gate::new(&self.gate_params(), self.rigour_params())?,
            why: WhyParams {
                job: self.job_key().map(str::to_owned),
                ..WhyParams::default()
            },
            ..FitRequest::default()
        };
        Ok(self.job.is_some().then_some(request))
    }

    pub(super) fn plan_params(&self) -> PlanParams {
        PlanParams {
            include_scheduled: self.include_scheduled == Some(true),
            ..PlanParams::default()
        }
    }

    pub(super) fn gate_params(&self) -> GateParams {
        GateParams {
            spare: self.spare,
            namespace: self.namespace.as_deref().map(|name| name.trim().to_owned()),
            ..GateParams::default()
        }
    }

    pub(super) fn rigour_params(&self) -> RigourParams {
        RigourParams {
            claims: self.claims,
            require_proof: self.require_proof == Some(true),
        }
    }
}
