//! A job's SLA policy: how many of its instances must stay up (`SlaManager`).

use serde_json::{Value, json};

use crate::document::same_key;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SlaPolicy {
    Count {
        count: u64,
        seconds: u64,
    },
    Percentage {
        percentage: f64,
        seconds: u64,
    },
    /// An outside service decides.
    Coordinator,
}

impl SlaPolicy {
    /// Reads Thrift's union in either spelling, or the bare fields that Aurora's client prints. One
    /// that cannot be read is taken to be a coordinator, of which nothing is known.
    pub fn read(policy: &Value) -> Self {
        let seconds = find(policy, "durationSecs").unwrap_or(0.0) as u64;
        match (find(policy, "count"), find(policy, "percentage")) {
            (Some(count), None) => Self::Count {
                count: count as u64,
                seconds,
            },
            (None, Some(percentage)) => Self::Percentage {
                percentage,
                seconds,
            },
            _ => Self::Coordinator,
        }
    }

    /// The name of its choice in Thrift's union, and its fields.
    pub fn to_thrift(self) -> (&'static str, Value) {
        match self {
            Self::Count { count, seconds } => (
                "COUNT_SLA_POLICY",
                json!({"count": count, "durationSecs": seconds}),
            ),
            Self::Percentage {
                percentage,
                seconds,
            } => (
                "PERCENTAGE_SLA_POLICY",
                json!({"percentage": percentage, "durationSecs": seconds}),
            ),
            Self::Coordinator => ("COORDINATOR_SLA_POLICY", json!({})),
        }
    }

    /// Whether an instance may stop, if `up` others stay up of `total` in all. A policy that allows
    /// no stop is eased to allow one, and a coordinator is taken to do the same.
    pub fn allows_stop(self, up: u32, total: u32) -> bool {
        let is_only_one = up + 1 >= total;
        match self {
            Self::Count { count, .. } => is_only_one || u64::from(up) >= count,
            // In doubles, as Aurora does it: 57 of 100 is 56.99999999999999%.
            Self::Percentage { percentage, .. } => {
                let is_eased = (1.0 - percentage / 100.0) * f64::from(total) < 1.0;
                if is_eased {
                    is_only_one
                } else {
                    f64::from(up) / f64::from(total) * 100.0 >= percentage
                }
            }
            Self::Coordinator => is_only_one,
        }
    }

    /// Whether Aurora accepts it for a job of this size, which takes room for one stop.
    pub fn leaves_a_stop(self, instances: u32) -> bool {
        let size = f64::from(instances);
        match self {
            Self::Count { count, .. } => count < instances.into(),
            Self::Percentage { percentage, .. } => size - size * (percentage / 100.0) >= 1.0,
            Self::Coordinator => true,
        }
    }

    /// How long an instance must have run to count as up. `None` for a coordinator.
    pub fn seconds(self) -> Option<u64> {
        match self {
            Self::Count { seconds, .. } | Self::Percentage { seconds, .. } => Some(seconds),
            Self::Coordinator => None,
        }
    }
}

/// The number under a key, at any depth.
fn find(value: &Value, name: &str) -> Option<f64> {
    value
        .as_object()?
        .iter()
        .find_map(|(key, value)| match value {
            Value::Object(_) => find(value, name),
            _ if !same_key(key, name) => None,
            Value::String(text) => text.parse().ok(),
            _ => value.as_f64(),
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentage_allows_as_many_stops_as_in_aurora() {
        for (percentage, total, expected) in [
            (95.0, 20, 1),
            (95.0, 39, 1),
            (95.0, 40, 2),
            (57.0, 100, 42),
            (99.0, 20, 1),
        ] {
            let policy = SlaPolicy::Percentage {
                percentage,
                seconds: 0,
            };
            let stops =
                (1..=total).take_while(|stopped| policy.allows_stop(total - stopped, total));
            assert_eq!(stops.count(), expected, "{percentage}% of {total}");
        }
    }
}
