//! Numbers as people write them: quoted or not, with or without a unit.

use std::time::Duration;

use super::{Field, Fields, Result, Value};
use crate::model::{Resources, Thousandths, resource};

/// Larger than any real amount, and small enough that sums and products stay exact.
const MAX_AMOUNT: f64 = 1e15;
/// Far from where adding it to a clock would overflow.
const MAX_DURATION: Duration = Duration::from_secs(100 * 366 * 24 * 3600);
const MB: f64 = 1024.0 * 1024.0;

/// What a size means when it has no unit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Bytes,
    Megabytes,
}

impl Field<'_> {
    pub fn flag(&self) -> Result<bool> {
        match self.text()?.to_lowercase().as_str() {
            "true" | "yes" | "on" | "y" | "1" => Ok(true),
            "false" | "no" | "off" | "n" | "0" => Ok(false),
            other => Err(self.invalid(format!("expected true or false, not `{other}`"))),
        }
    }

    pub fn integer(&self) -> Result<i32> {
        self.refuse_thousands_point(|_| true)?;
        let (number, unit) = self.quantity()?;
        let integer = number as i32;
        if !unit.is_empty() || f64::from(integer) != number {
            return Err(self.unexpected("a whole number below 2147483648"));
        }
        Ok(integer)
    }

    pub fn count(&self) -> Result<u32> {
        u32::try_from(self.integer()?).map_err(|_| self.invalid("must not be negative"))
    }

    pub fn count_within(&self, range: std::ops::RangeInclusive<u32>) -> Result<u32> {
        let count = self.count()?;
        if !range.contains(&count) {
            let (least, most) = range.into_inner();
            return Err(self.invalid(format!("must be from {least} to {most}, not {count}")));
        }
        Ok(count)
    }

    pub fn cpus(&self) -> Result<f64> {
        let (number, unit) = self.amount()?;
        match unit.as_str() {
            "" | "cpu" | "cpus" | "core" | "cores" | "vcpu" | "vcpus" => Ok(number),
            "m" => Ok(number / 1000.0),
            _ => Err(self.unexpected("a number of cpus, such as 0.5 or 500m")),
        }
    }

    /// A size in MB. Every unit is binary, as in Aurora.
    pub fn megabytes(&self, bare: Unit) -> Result<u64> {
        let (number, unit) = self.amount()?;
        // 1.125GB is clearly a fraction, but the point in 1.500GB or 1.024MB may separate
        // thousands.
        let is_large_unit = unit.starts_with(['g', 't']);
        self.refuse_thousands_point(|decimals| !is_large_unit || decimals.ends_with('0'))?;
        let megabytes = match unit.as_str() {
            // Aurora's client floors bytes.
            "" if bare == Unit::Bytes => (number / MB).floor(),
            "" if number.fract() != 0.0 => {
                return Err(self.unexpected("whole MB, or a unit as in 1.5GB"));
            }
            "" | "m" | "mb" | "mi" | "mib" => number,
            "b" | "bytes" => number / MB,
            "k" | "kb" | "ki" | "kib" => number / 1024.0,
            "g" | "gb" | "gi" | "gib" => number * 1024.0,
            "t" | "tb" | "ti" | "tib" => number * MB,
            _ => return Err(self.unexpected("a size, such as 512MB or 4GB")),
        };
        if megabytes > MAX_AMOUNT {
            return Err(self.invalid("is too large"));
        }
        Ok(megabytes.ceil() as u64)
    }

    pub fn number(&self) -> Result<f64> {
        let (number, unit) = self.quantity()?;
        if !unit.is_empty() {
            return Err(self.unexpected("a number"));
        }
        Ok(number)
    }

    /// A number with or without a `%` after it, and whether it has one.
    pub fn maybe_percent(&self) -> Result<(f64, bool)> {
        let Some(digits) = self.text()?.strip_suffix('%') else {
            return Ok((self.number()?, false));
        };
        let digits = Value::text(digits);
        Ok((Field::at(self.path(), &digits).number()?, true))
    }

    /// In any one currency.
    pub fn price(&self) -> Result<Thousandths> {
        const MOST: f64 = 1e9;
        self.refuse_thousands_point(|decimals| decimals.ends_with('0'))?;
        let price = self.number()?;
        if !(0.001..=MOST).contains(&price) {
            return Err(self.unexpected(&format!("a price from 0.001 to {MOST}")));
        }
        Ok(Thousandths::nearest(price))
    }

    pub fn duration(&self) -> Result<Duration> {
        match humantime::parse_duration(self.text()?) {
            Ok(duration) if duration <= MAX_DURATION => Ok(duration),
            _ => Err(self.unexpected("a time with its unit, such as 500ms, 5s or 10m")),
        }
    }

    pub fn positive_duration(&self) -> Result<Duration> {
        let duration = self.duration()?;
        if duration.is_zero() {
            return Err(self.invalid("must be more than zero"));
        }
        Ok(duration)
    }

    /// A [quantity](Self::quantity) that is neither negative nor too large.
    fn amount(&self) -> Result<(f64, String)> {
        let (number, unit) = self.quantity()?;
        if number < 0.0 {
            return Err(self.invalid("must not be negative"));
        }
        if number > MAX_AMOUNT {
            return Err(self.invalid("is too large"));
        }
        Ok((number, unit))
    }

    /// A number, and the unit after it in lower case. The unit may be empty.
    fn quantity(&self) -> Result<(f64, String)> {
        let text = self.text()?;
        let digits = text.trim_end_matches(char::is_alphabetic);
        let unit = &text[digits.len()..];
        match digits.trim_end().parse::<f64>() {
            // Below 8, octal and decimal agree.
            Ok(number) if number >= 8.0 && is_octal_to_yaml(text) => {
                let problem = format!(
                    "`{text}` can be read two ways, since australis takes a leading zero for octal; leave the zero out"
                );
                Err(self.invalid(problem))
            }
            Ok(number) if number.is_finite() => Ok((number, unit.to_lowercase())),
            _ if text.contains(',') => {
                Err(self.unexpected("a number with no commas, and a decimal point if any"))
            }
            _ => Err(self.unexpected("a number")),
        }
    }

    /// In much of the world 1.000 is a thousand. `is_doubtful` is given the three digits after the
    /// point.
    fn refuse_thousands_point(&self, is_doubtful: impl Fn(&str) -> bool) -> Result<()> {
        let text = self.text()?;
        let digits = text.trim_end_matches(char::is_alphabetic).trim_end();
        let Some((whole, decimals)) = digits.split_once('.') else {
            return Ok(());
        };
        let is_number = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
        let is_grouped =
            (1..=3).contains(&whole.len()) && !whole.starts_with('0') && decimals.len() == 3;
        if is_grouped && is_number(whole) && is_number(decimals) && is_doubtful(decimals) {
            return Err(self.invalid(format!(
                "`{text}` can be read two ways; write {whole}{decimals} for thousands, or leave out needless decimals"
            )));
        }
        Ok(())
    }

    fn unexpected(&self, expected: &str) -> super::Error {
        let text = self.text().unwrap_or_default();
        self.invalid(format!("expected {expected}, not `{text}`"))
    }
}

fn is_octal_to_yaml(text: &str) -> bool {
    text.starts_with('0') && text.bytes().all(|byte| (b'0'..=b'7').contains(&byte))
}

impl Fields<'_> {
    pub const CPUS: &'static [&'static str] = &["cpu", "cpus"];
    pub const RAM: &'static [&'static str] = &["ram", "mem", "memory", "ram_mb"];
    pub const DISK: &'static [&'static str] = &["disk", "disk_mb"];

    /// The three amounts that jobs, hosts, executors and quotas all have. Only those that are given
    /// are listed.
    pub fn cpus_ram_and_disk(&mut self) -> Result<Resources> {
        let mut resources = Resources::default();
        if let Some(cpus) = self.read(Self::CPUS, Field::cpus)? {
            resources.set(resource::CPUS, Thousandths::nearest(cpus).0);
        }
        for (name, keys) in [(resource::MEMORY, Self::RAM), (resource::DISK, Self::DISK)] {
            if let Some(megabytes) = self.read(keys, |size| size.megabytes(Unit::Megabytes))? {
                resources.set(name, megabytes);
            }
        }
        Ok(resources)
    }
}

impl Field<'_> {
    /// A map of nothing but [`Fields::cpus_ram_and_disk`].
    pub fn cpus_ram_and_disk(&self) -> Result<Resources> {
        let mut fields = self.fields()?;
        let resources = fields.cpus_ram_and_disk()?;
        fields.finish_strictly()?;
        Ok(resources)
    }
}
