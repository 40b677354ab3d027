//! Who uses the cluster: as JSON, as a table for people, and as CSV.

use serde::Serialize;
use utoipa::ToSchema;

use super::rendered::{Rendered, as_text_cell};
use super::{Amounts, Answer, Format, table};
use crate::model::text::printable;
use crate::model::{Consumption, RoleQuota};

#[derive(Serialize, ToSchema)]
pub struct Usage {
    pub by: String,
    /// The most cpus first.
    pub usage: Vec<UsageRow>,
}

/// The amounts include executors, and revocable cpus.
#[derive(Serialize, ToSchema)]
pub struct UsageRow {
    pub key: String,
    pub tasks: u64,
    #[serde(flatten)]
    pub amounts: Amounts,
    /// For a role that has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quota: Option<Amounts>,
    /// What the scheduler charges to it: production tasks without their executors, updates and cron jobs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quota_used: Option<Amounts>,
}

/// Each column after the key: its name in a CSV, and in a table.
const COLUMNS: [(&str, &str); 5] = [
    ("tasks", "TASKS"),
    ("cpus", "CPUS"),
    ("ram_mb", "RAM (MB)"),
    ("disk_mb", "DISK (MB)"),
    ("gpus", "GPUS"),
];
const QUOTA_COLUMNS: [(&str, &str); 6] = [
    ("quota_cpus", "QUOTA CPUS"),
    ("quota_ram_mb", "QUOTA RAM (MB)"),
    ("quota_disk_mb", "QUOTA DISK (MB)"),
    ("quota_used_cpus", "CHARGED CPUS"),
    ("quota_used_ram_mb", "CHARGED RAM (MB)"),
    ("quota_used_disk_mb", "CHARGED DISK (MB)"),
];

impl Usage {
    pub const BY_ROLE: &str = "role";

    /// `quotas` are in order of role.
    pub fn new(by: &str, consumption: Vec<Consumption>, quotas: &[RoleQuota]) -> Self {
        let row = |used: Consumption| {
            let position = quotas.binary_search_by(|quota| quota.role.cmp(&used.key));
            let quota = position
                .ok()
                .filter(|_| by == Self::BY_ROLE)
                .map(|position| &quotas[position]);
            UsageRow {
                tasks: used.tasks,
                amounts: Amounts::from(&used.held),
                quota: quota.map(|quota| Amounts::from(&quota.limit)),
                quota_used: quota
                    .and_then(|quota| quota.used.as_ref())
                    .map(Amounts::from),
                key: used.key,
            }
        };
        Self {
            by: by.into(),
            usage: consumption.into_iter().map(row).collect(),
        }
    }

    fn columns(&self) -> impl Iterator<Item = (&str, &str)> {
        COLUMNS.into_iter().chain(
            QUOTA_COLUMNS
                .into_iter()
                .filter(|_| self.by == Self::BY_ROLE),
        )
    }

    fn rows(&self, key: fn(&str) -> String) -> impl Iterator<Item = Vec<String>> {
        let main = |amounts: Amounts| {
            [
                amounts.cpus.to_string(),
                amounts.ram_mb.to_string(),
                amounts.disk_mb.to_string(),
            ]
        };
        self.usage.iter().map(move |row| {
            let mut cells = vec![key(&row.key), row.tasks.to_string()];
            cells.extend(main(row.amounts));
            cells.push(row.amounts.gpus.to_string());
            if self.by == Self::BY_ROLE {
                cells.extend(row.quota.map(main).unwrap_or_default());
                cells.extend(row.quota_used.map(main).unwrap_or_default());
            }
            cells
        })
    }
}

impl Answer<Usage> {
    pub fn render(&self, format: Format) -> std::io::Result<Rendered> {
        let usage = &self.body;
        Ok(match format {
            Format::Json => Rendered::Json(serde_json::to_vec(self)?),
            Format::Table => {
                let by = printable(&usage.by).to_uppercase();
                let header: Vec<_> = [by.as_str()]
                    .into_iter()
                    .chain(usage.columns().map(|(_, title)| title))
                    .collect();
                Rendered::table(table(&header, usage.rows(str::to_owned)), &self.envelope)
            }
            Format::Csv => {
                let header = ["key"]
                    .into_iter()
                    .chain(usage.columns().map(|(name, _)| name));
                Rendered::csv(header, usage.rows(as_text_cell), &self.envelope)?
            }
        })
    }
}
