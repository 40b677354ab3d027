//! Reads quota, which takes a request for each role.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use tokio::time::{Instant, sleep_until};

use super::DetailReader;
use crate::aurora::poll::client::Endpoint;
use crate::aurora::snapshot::{Details, Quota, Quotas, Source};
use crate::aurora::wire;
use crate::aurora::wire::quotas::ByRole;
use crate::model::Moment;

const MOST_QUOTA_REQUESTS_AT_ONCE: usize = 64;
/// So many are all asked about at once, and so can be read early.
const FEW_ROLES: usize = 8;

impl DetailReader<'_> {
    /// Lists the roles, and then asks what each uses. One role's failure leaves the others usable.
    pub(super) async fn refresh_quotas(&self, spread: Duration) {
        let asked_at = Moment::now();
        let limits = self
            .read(Endpoint::get(Source::Quotas), wire::quotas::read)
            .await;
        let outcome = match limits {
            Ok(limits) => {
                self.details
                    .send_modify(|details| set_limits(details, &limits));
                self.refresh_roles(limits.into_keys().collect(), spread)
                    .await
            }
            Err(error) => {
                self.details.send_modify(|details| details.quotas = None);
                Err(error.message)
            }
        };

        self.details.send_modify(|details| {
            let reading = details.readings.entry(Source::Quotas).or_default();
            if details.quotas.is_some() {
                reading.read_at = Some(asked_at);
            }
            reading.error = outcome.err();
        });
    }

    /// Asks about every role, evenly over `spread`, and then returns the first error.
    async fn refresh_roles(&self, roles: Vec<String>, spread: Duration) -> Result<(), String> {
        let start = Instant::now();
        let gap = if roles.len() <= FEW_ROLES {
            Duration::ZERO
        } else {
            spread / roles.len() as u32
        };
        let outcomes: Vec<_> = futures_util::stream::iter(roles)
            .enumerate()
            .map(|(turn, role)| self.refresh_role(role, start + gap * turn as u32))
            .buffered(MOST_QUOTA_REQUESTS_AT_ONCE)
            .collect()
            .await;
        outcomes.into_iter().collect()
    }

    async fn refresh_role(&self, role: String, due: Instant) -> Result<(), String> {
        sleep_until(due).await;
        let query = serde_json::json!({"ownerRole": role});
        let endpoint = Endpoint {
            path: wire::quotas::GET_QUOTA,
            ..Endpoint::post(Source::Quotas, &query)
        };
        let outcome = self.read(endpoint, wire::quotas::read_role).await;

        self.details.send_modify(|details| {
            if let Some(quotas) = &mut details.quotas
                && let Some(quota) = Arc::make_mut(quotas).get_mut(&role)
            {
                match &outcome {
                    Ok(fresh) => *quota = *fresh,
                    Err(_) => quota.used = None,
                }
            }
        });
        match outcome {
            Ok(_) => Ok(()),
            Err(error) => Err(format!("{}, for role {role}", error.message)),
        }
    }
}

/// Each role keeps its last known use until it is asked again.
fn set_limits(details: &mut Details, limits: &ByRole) {
    let mut quotas = Quotas::new();
    for (role, &limit) in limits {
        let previous = details.quotas.as_ref().and_then(|quotas| quotas.get(role));
        let unchanged = previous.filter(|quota| quota.limit == limit).copied();
        let changed = || Quota::new(limit, previous.and_then(|quota| quota.used));
        quotas.insert(role.clone(), unchanged.unwrap_or_else(changed));
    }
    details.quotas = Some(Arc::new(quotas));
}
