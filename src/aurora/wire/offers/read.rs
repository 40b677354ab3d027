//! Reads `/offers`. Strings are borrowed from the body wherever they have no escapes.

use std::borrow::Cow;
use std::fmt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::Deserialize;
use serde::de::{self, Deserializer, IgnoredAny, SeqAccess, Visitor};

use crate::aurora::job::DEDICATED;
use crate::aurora::resources::ResourceType;
use crate::aurora::snapshot::{AgentFlags, Agents, Entry, Offer};
use crate::aurora::wire::{Body, Fault, is_plausible, list};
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
        while let Some(range) = ranges.next_element::<Range>()? {
            let sum = range.size().and_then(|size| size.checked_add(self.0));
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

impl Range {
    /// Both ends count: 31000 to 31009 is 10 ports.
    fn size(&self) -> Option<u64> {
        self.end.checked_sub(self.begin)?.checked_add(1)
    }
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

/// An offer of Aurora 0.15 or older, whose ids are plain strings.
#[derive(Deserialize)]
struct OldOffer {
    #[serde(rename = "slave_id")]
    _slave_id: String,
}

/// Adds each offer to `agents` as it arrives, so that neither the body nor the decoded list is ever
/// held whole.
pub fn read(body: Body<'_>, agents: Agents) -> Result<Offers, Fault> {
    let mut offers = Offers { agents, skipped: 0 };
    let mut has_old_offers = false;
    list::for_each(body, |text| {
        if let Ok((offer, length)) = list::first(text) {
            offers.push(offer);
            return Ok(length);
        }
        // An item that is cut off, or is not JSON, fails here too. Any other is skipped.
        let (IgnoredAny, length) = list::first(text)?;
        offers.skipped += 1;
        has_old_offers |= list::first::<OldOffer>(text).is_ok();
        Ok(length)
    })?;

    match (offers.agents.len(), offers.skipped) {
        (0, 1..) if has_old_offers => Err(Fault::TooOld),
        (0, 1..) => Err(Fault::Shape("none of its items is an offer".into())),
        _ => Ok(offers),
    }
}

impl Offers {
    fn push(&mut self, mut wire: WireOffer<'_>) {
        for attribute in &mut wire.attributes {
            attribute.turn_scalar_into_text();
            if !attribute.has_value() {
                self.skipped += 1;
                return;
            }
        }

        let attributes = wire
            .attributes
            .iter()
            .filter_map(WireAttribute::name_and_text);
        let entries = wire
            .resources
            .iter()
            .map(|entry| entry.with_name(&*entry.name));
        let offer = Offer {
            id: wire.id.value,
            entries,
            unavailable_from: wire
                .unavailability
                .map(|window| window.start.to_system_time()),
        };
        let pushed = self
            .agents
            .push(&wire.agent_id.value, &wire.hostname, attributes, offer);
        let Some(agent) = pushed else {
            self.skipped += 1;
            return;
        };

        // The name alone makes an agent dedicated, even if its value was dropped.
        if wire.attributes.iter().any(|named| named.name == DEDICATED) {
            self.agents.flag(agent, AgentFlags::DEDICATED);
        }
    }
}

impl WireAttribute<'_> {
    fn turn_scalar_into_text(&mut self) {
        if let (None, Some(scalar)) = (&self.text, &self.scalar) {
            let value = as_java_prints(scalar.value).into();
            self.text = Some(Text { value });
        }
    }

    fn has_value(&self) -> bool {
        self.text.is_some() || self.ranges.is_some() || self.set.is_some()
    }

    /// `None` for RANGES and SET values, which Aurora drops.
    fn name_and_text(&self) -> Option<(&str, &str)> {
        let text = self.text.as_ref()?;
        Some((&self.name, &text.value))
    }
}

impl Time {
    fn to_system_time(&self) -> SystemTime {
        UNIX_EPOCH + Duration::from_nanos(self.nanoseconds.max(0) as u64)
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Entry<Cow<'a, str>> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let wire = WireResource::deserialize(deserializer)?;
        let Some(amount) = wire.amount() else {
            return Err(de::Error::custom("a resource has no amount"));
        };
        Ok(Entry {
            amount,
            name: wire.name,
            revocable: wire.revocable.is_some(),
            reserved: wire.role.is_some_and(|role| role.0 != "*"),
        })
    }
}

impl WireResource<'_> {
    /// `None` if the entry is malformed, or is one of Aurora's resources with the wrong type.
    fn amount(&self) -> Option<Thousandths> {
        let in_ranges = self.ranges.as_ref().map(|ranges| ranges.range.0 as f64);
        let scalar = self.scalar.as_ref().map(|scalar| scalar.value);
        let in_set = self.set.as_ref().map(|set| set.item.len() as f64);

        let resource = ResourceType::named(&self.name);
        let amount = match resource {
            Some(ResourceType::Ports) => in_ranges?,
            Some(_) => scalar?,
            None => in_ranges.or(scalar).or(in_set)?,
        };
        is_plausible(resource, amount).then(|| Thousandths::nearest(amount))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scalars_are_spelt_as_java_spells_them() {
        for (value, spelling) in [
            (1.0, "1.0"),
            (5.1, "5.1"),
            (0.0, "0.0"),
            (0.001, "0.001"),
            (9_999_999.0, "9999999.0"),
            (1e7, "1.0E7"),
            (12_345_678.0, "1.2345678E7"),
            (0.0001, "1.0E-4"),
            (-2.5e-5, "-2.5E-5"),
        ] {
            assert_eq!(as_java_prints(value), spelling);
        }
    }
}
