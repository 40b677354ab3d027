//! Quantities: `500m`, `1.5Gi`, `1G`, `1e3`.

use std::fmt;
use std::str::FromStr;

use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Map;
use crate::model::resource::exact;

/// In thousandths, rounded up, as the API server stores it. It stops at about 16 PiB.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity(pub u64);

pub type Quantities = Map<Quantity>;

/// Each with its powers of ten and of two.
const SUFFIXES: [(&str, i32, u32); 16] = [
    ("n", -9, 0),
    ("u", -6, 0),
    ("m", -3, 0),
    ("", 0, 0),
    ("k", 3, 0),
    ("M", 6, 0),
    ("G", 9, 0),
    ("T", 12, 0),
    ("P", 15, 0),
    ("E", 18, 0),
    ("Ki", 0, 10),
    ("Mi", 0, 20),
    ("Gi", 0, 30),
    ("Ti", 0, 40),
    ("Pi", 0, 50),
    ("Ei", 0, 60),
];

impl Quantity {
    /// As the scheduler counts it: thousandths of a cpu, and whole units of anything else.
    pub fn amount(self, resource: &str) -> u64 {
        if exact::is_cpu(resource) {
            self.0
        } else {
            self.0.div_ceil(1000)
        }
    }

    pub fn of_amount(resource: &str, amount: u64) -> Self {
        if exact::is_cpu(resource) {
            Self(amount)
        } else {
            Self(amount.saturating_mul(1000))
        }
    }
}

impl FromStr for Quantity {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text.starts_with('-') {
            return Err(format!("`{text}` must not be negative"));
        }
        parse(text.strip_prefix('+').unwrap_or(text)).ok_or_else(|| {
            format!("`{text}` is not a quantity; write it as in 500m, 2, 512Mi or 1G")
        })
    }
}

/// 1.5Gi is the digits 15, times 10^-1 for the point, times 2^30, times 10^3 for thousandths.
fn parse(text: &str) -> Option<Quantity> {
    let number_end = text.find(|letter: char| !letter.is_ascii_digit() && letter != '.');
    let (number, suffix) = text.split_at(number_end.unwrap_or(text.len()));
    let (tens, twos) = match SUFFIXES.iter().find(|(name, ..)| *name == suffix) {
        Some(&(_, tens, twos)) => (tens, twos),
        None => (
            suffix.strip_prefix(['e', 'E'])?.parse::<i16>().ok()?.into(),
            0,
        ),
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;

    let scaled = digits.saturating_mul(1 << twos);
    let tens = tens + 3 - i32::try_from(fraction.len()).ok()?;
    let power = 10_u128.saturating_pow(tens.unsigned_abs());
    let thousandths = if tens < 0 {
        scaled.div_ceil(power)
    } else {
        scaled.saturating_mul(power)
    };
    Some(Quantity(thousandths.try_into().unwrap_or(u64::MAX)))
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 % 1000 {
            0 => f.write_str(&exact::bytes(self.0 / 1000)),
            _ => write!(f, "{}m", self.0),
        }
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(QuantityVisitor)
    }
}

struct QuantityVisitor;

impl Visitor<'_> for QuantityVisitor {
    type Value = Quantity;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a quantity, such as 500m or 1Gi")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Quantity, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }
}

impl Quantities {
    /// As the scheduler counts it. Zero if it is not listed.
    pub fn amount(&self, resource: &str) -> u64 {
        self.get(resource)
            .map_or(0, |quantity| quantity.amount(resource))
    }

    /// Those above zero.
    pub fn amounts(&self) -> impl Iterator<Item = (&str, u64)> + Clone {
        let amounts = self
            .iter()
            .map(|(name, quantity)| (name, quantity.amount(name)));
        amounts.filter(|&(_, amount)| amount > 0)
    }

    pub fn add(&mut self, other: &Self) {
        self.merge(other, u64::saturating_add);
    }

    pub fn raise_to(&mut self, other: &Self) {
        self.merge(other, u64::max);
    }

    fn merge(&mut self, other: &Self, combine: fn(u64, u64) -> u64) {
        for (name, quantity) in other.iter() {
            let own = self.get(name).map_or(0, |own| own.0);
            self.set(name, Quantity(combine(own, quantity.0)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_are_read_to_the_thousandth_and_rounded_up() {
        for (text, thousandths) in [
            ("1G", 1_000_000_000_000),
            ("1Gi", 1_073_741_824_000),
            ("1.5Ki", 1_536_000),
            (".5", 500),
            ("5.", 5_000),
            ("1e3", 1_000_000),
            ("1E-3", 1),
            ("0.0005", 1),
            ("100n", 1),
            ("+2", 2_000),
            ("9Ei", u64::MAX),
        ] {
            let quantity: Quantity = text.parse().unwrap();
            assert_eq!(quantity.0, thousandths, "{text}");
            assert_eq!(quantity.to_string().parse(), Ok(quantity));
        }
        for text in ["1K", "1GB", "1 Gi", "", ".", "1.2.3", "-1", "Mi", "1e"] {
            assert!(text.parse::<Quantity>().is_err(), "{text}");
        }
    }
}
