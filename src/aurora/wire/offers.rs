//! `/offers`: Mesos offers, as protobuf's JSON mapping prints them.

use std::borrow::Cow;
use std::fmt::{self, Write};
use std::time::{Duration, UNIX_EPOCH};

use serde::Deserialize;
use serde::de::{self, Deserializer, IgnoredAny, SeqAccess, Visitor};
use serde_json::json;

use super::{Body, Fault, list};
use crate::aurora::job::DEDICATED;
use crate::aurora::resources::{ResourceType, as_mesos_prints};
use crate::aurora::snapshot::{AgentFlags, Agents, Entry, Offer};
use crate::model::Thousandths;

pub struct Offers {
    pub agents: Agents,
    /// Malformed offers, and second offers of one agent.
    pub skipped: u64,
}

#[derive(Deserialize)]
struct WireOffer<'a> {
    #[serde(borrow)]
    id: Text<'a>,
    #[serde(borrow, alias = "slave_id")]
    agent_id: Text<'a>,
    #[serde(borrow)]
    hostname: Cow<'a, str>,
    #[serde(borrow, default)]
    resources: Vec<Entry<Cow<'a, str>>>,
    #[serde(borrow, default)]
    attributes: Vec<WireAttribute<'a>>,
    unavailability: Option<Unavailability>,
}

#[derive(Deserialize)]
struct WireResource<'a> {
    #[serde(borrow)]
    name: Cow<'a, str>,
    scalar: Option<Scalar>,
    ranges: Option<Ranges>,
    set: Option<Set>,
    #[serde(borrow)]
    role: Option<Role<'a>>,
    revocable: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct WireAttribute<'a> {
    #[serde(borrow)]
    name: Cow<'a, str>,
    #[serde(borrow)]
    text: Option<Text<'a>>,
    scalar: Option<Scalar>,
    ranges: Option<IgnoredAny>,
    set: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Text<'a> {
    #[serde(borrow)]
    value: Cow<'a, str>,
}

#[derive(Deserialize)]
struct Role<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Deserialize)]
struct Scalar {
    value: f64,
}

#[derive(Deserialize)]
struct Ranges {
    #[serde(default, deserialize_with = "count_values")]
    range: Count,
}

/// How many values some ranges hold.
#[derive(Default)]
struct Count(u64);

fn count_values<'de, D: Deserializer<'de>>(ranges: D) -> Result<Count, D::Error> {
    ranges.deserialize_seq(Count(0))
}

impl<'de> Visitor<'de> for Count {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of ranges")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut ranges: A) -> Result<Self, A::Error> {
        while let Some(Range { begin, end }) = ranges.next_element()? {
            let sum = end
                .checked_sub(begin)
                .and_then(|width| width.checked_add(1)?.checked_add(self.0));
            self.0 = sum.ok_or_else(|| de::Error::custom("a range is backwards, or too large"))?;
        }
        Ok(self)
    }
}

#[derive(Deserialize)]
struct Range {
    begin: u64,
    end: u64,
}

#[derive(Deserialize)]
struct Set {
    #[serde(default)]
    item: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
struct Unavailability {
    start: Time,
}

#[derive(Deserialize)]
struct Time {
    nanoseconds: i64,
}

/// Adds each offer to `agents` as it arrives, so that neither the body nor the decoded list is ever held whole.
pub fn read(body: Body<'_>, agents: Agents) -> Result<Offers, Fault> {
    #[derive(Deserialize)]
    struct Flat {
        #[serde(rename = "slave_id")]
        _slave_id: String,
    }
    let (mut offers, mut flat) = (Offers { agents, skipped: 0 }, false);
    list::for_each(body, |text| {
        if let Ok((offer, length)) = list::first(text) {
            offers.push(offer);
            return Ok(length);
        }
        let (IgnoredAny, length) = list::first(text)?;
        offers.skipped += 1;
        flat |= list::first::<Flat>(text).is_ok();
        Ok(length)
    })?;
    match (offers.agents.len(), offers.skipped) {
        (0, 1..) if flat => Err(Fault::TooOld),
        (0, 1..) => Err(Fault::Shape("none of its items is an offer".into())),
        _ => Ok(offers),
    }
}

impl Offers {
    fn push(&mut self, mut wire: WireOffer<'_>) {
        let mut valid = true;
        for attribute in &mut wire.attributes {
            if let (None, Some(Scalar { value })) = (&attribute.text, &attribute.scalar) {
                attribute.text = Some(Text {
                    value: as_java_prints(*value).into(),
                });
            }
            valid &=
                attribute.text.is_some() || attribute.ranges.is_some() || attribute.set.is_some();
        }
        // Aurora drops RANGES and SET values.
        let attributes = wire
            .attributes
            .iter()
            .filter_map(|named| Some((&*named.name, &*named.text.as_ref()?.value)));
        let entries = wire
            .resources
            .iter()
            .map(|entry| entry.with_name(&*entry.name));
        let start = |window: Unavailability| {
            UNIX_EPOCH + Duration::from_nanos(window.start.nanoseconds.max(0) as u64)
        };
        let offer = Offer {
            id: &wire.id.value,
            entries,
            unavailable_from: wire.unavailability.map(start),
        };
        match valid
            .then(|| {
                self.agents
                    .push(&wire.agent_id.value, &wire.hostname, attributes, offer)
            })
            .flatten()
        {
            None => self.skipped += 1,
            // The name alone makes an agent dedicated, even if its value was dropped.
            Some(agent) if wire.attributes.iter().any(|named| named.name == DEDICATED) => {
                self.agents.flag(agent, AgentFlags::DEDICATED)
            }
            Some(_) => {}
        }
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Entry<Cow<'a, str>> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let wire = WireResource::deserialize(deserializer)?;
        Ok(Entry {
            amount: wire
                .amount()
                .ok_or_else(|| de::Error::custom("a resource has no amount"))?,
            name: wire.name,
            revocable: wire.revocable.is_some(),
            reserved: wire.role.is_some_and(|role| role.0 != "*"),
        })
    }
}

impl WireResource<'_> {
    /// `None` if the entry is malformed, which one of Aurora's resources with the wrong type is too.
    fn amount(&self) -> Option<Thousandths> {
        let resource = ResourceType::named(&self.name);
        let amount = match (resource, &self.scalar, &self.ranges, &self.set) {
            (Some(ResourceType::Ports) | None, _, Some(Ranges { range }), _) => range.0 as f64,
            (Some(ResourceType::Ports), ..) => return None,
            (_, Some(Scalar { value }), ..) => *value,
            (None, _, _, Some(Set { item })) => item.len() as f64,
            _ => return None,
        };
        super::is_plausible(resource, amount).then(|| Thousandths::nearest(amount))
    }
}

/// Java's `Double.toString`, which is how Aurora turns a scalar attribute into text.
fn as_java_prints(value: f64) -> String {
    if value == 0.0 || (1e-3..1e7).contains(&value.abs()) {
        return format!("{value:?}");
    }
    let scientific = format!("{value:E}");
    if scientific.contains('.') {
        scientific
    } else {
        scientific.replace('E', ".0E")
    }
}

/// Builds an `/offers` body.
pub struct Writer(String);

impl Writer {
    pub fn new() -> Self {
        Self("[".into())
    }

    pub fn push<'a, 'b>(
        &mut self,
        agent_id: &str,
        hostname: &str,
        attributes: impl Iterator<Item = (&'a str, &'a str)>,
        offer: Offer<'_, impl Iterator<Item = Entry<&'b str>>>,
    ) {
        let framework = json!(format!(
            "{}-0000",
            agent_id.rsplit_once('-').map_or("", |(master, _)| master)
        ));
        let (id, agent_id, hostname) = (json!(offer.id), json!(agent_id), json!(hostname));
        let out = &mut self.0;
        let _ = write!(
            out,
            concat!(
                r#"{{"id":{{"value":{id}}},"framework_id":{{"value":{framework}}},"agent_id":{{"value":{agent_id}}},"#,
                r#""hostname":{hostname},"url":{{"scheme":"http","address":{{"hostname":{hostname},"ip":"192.0.2.1","#,
                r#""port":5051}},"path":"/slave(1)","query":[]}},"resources":["#,
            ),
            id = id,
            framework = framework,
            agent_id = agent_id,
            hostname = hostname,
        );
        for Entry {
            name,
            amount,
            revocable,
            reserved,
        } in offer.entries
        {
            let _ = write!(out, r#"{{"name":{},"#, json!(name));
            let _ = match (name == ResourceType::Ports.name(), amount.0 / 1000) {
                (false, _) => write!(
                    out,
                    r#""type":"SCALAR","scalar":{{"value":{:?}}}"#,
                    as_mesos_prints(amount)
                ),
                (true, 0) => write!(out, r#""type":"RANGES","ranges":{{"range":[]}}"#),
                (true, ports) => {
                    write!(
                        out,
                        r#""type":"RANGES","ranges":{{"range":[{{"begin":31000,"end":{}}}]}}"#,
                        30_999 + ports
                    )
                }
            };
            let (role, revocable) = (
                if reserved { "aurora" } else { "*" },
                if revocable { r#","revocable":{}"# } else { "" },
            );
            let _ = write!(out, r#","role":"{role}","reservations":[]{revocable}}},"#);
        }
        close_list(out);
        out.push_str(r#","attributes":["#);
        for (name, value) in attributes {
            let _ = match value {
                // As in `/agents`, an empty value stands for one that Aurora drops.
                "" => write!(
                    out,
                    r#"{{"name":{},"type":"SET","set":{{"item":[]}}}},"#,
                    json!(name)
                ),
                _ => write!(
                    out,
                    r#"{{"name":{},"type":"TEXT","text":{{"value":{}}}}},"#,
                    json!(name),
                    json!(value)
                ),
            };
        }
        close_list(out);
        if let Some(start) = offer.unavailable_from {
            let nanoseconds = start
                .duration_since(UNIX_EPOCH)
                .unwrap_or_default()
                .as_nanos();
            let _ = write!(
                out,
                r#","unavailability":{{"start":{{"nanoseconds":{nanoseconds}}}}}"#
            );
        }
        out.push_str(r#","executor_ids":[]},"#);
    }

    pub fn finish(mut self) -> String {
        close_list(&mut self.0);
        self.0
    }
}

fn close_list(out: &mut String) {
    if out.ends_with(',') {
        out.pop();
    }
    out.push(']');
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scalars_are_spelt_as_java_spells_them() {
        let spelt = [
            1.0,
            5.1,
            0.0,
            0.001,
            9_999_999.0,
            1e7,
            12_345_678.0,
            0.0001,
            -2.5e-5,
        ]
        .map(as_java_prints);
        assert_eq!(
            spelt,
            [
                "1.0",
                "5.1",
                "0.0",
                "0.001",
                "9999999.0",
                "1.0E7",
                "1.2345678E7",
                "1.0E-4",
                "-2.5E-5"
            ]
        );
    }
}
