//! Numbers, as people read them.

use itertools::Itertools;

use crate::model::{Thousandths, resource};

/// "12,500".
pub fn count(number: u64) -> String {
    let digits = number.to_string();
    let groups = digits.as_bytes().rchunks(3).rev();
    groups.map(String::from_utf8_lossy).join(",")
}

/// "1,204.25", exactly.
pub fn decimal(thousandths: u64) -> String {
    let fraction = Thousandths(thousandths % 1000).to_string();
    count(thousandths / 1000) + fraction.trim_start_matches('0')
}

/// "768 MB", "1.5 GB", "2.25 TB": to the nearest hundredth of the largest unit that it reaches.
pub fn size(megabytes: u64) -> String {
    const UNITS: [(&str, u64); 3] = [("PB", 1 << 30), ("TB", 1 << 20), ("GB", 1 << 10)];
    let (unit, scale) = UNITS
        .into_iter()
        .find(|&(_, scale)| megabytes >= scale)
        .unwrap_or(("MB", 1));
    let hundredths = (megabytes as f64 * 100.0 / scale as f64).round() as u64;
    format!("{} {unit}", decimal(hundredths.saturating_mul(10)))
}

/// Of one of the usual resources, without its name.
pub fn amount(name: &str, amount: u64) -> String {
    match name {
        resource::MEMORY | resource::DISK => size(amount),
        _ if resource::is_in_thousandths(name) => decimal(amount),
        _ => count(amount),
    }
}

/// "57.5%", from a share of 0 to 1.
pub fn percent(share: f64) -> String {
    let tenths = (share * 1000.0).round() as u64;
    format!("{}%", decimal(tenths.saturating_mul(100)))
}

/// "1 host", "1,200 hosts".
pub fn counted(number: u64, noun: &str) -> String {
    crate::model::text::counted(number, noun).replacen(&number.to_string(), &count(number), 1)
}

/// "4s", "2m 5s", "3days 4h": its two largest units.
pub fn duration(time: std::time::Duration) -> String {
    let whole = humantime::format_duration(std::time::Duration::from_secs(time.as_secs()));
    whole.to_string().split(' ').take(2).join(" ")
}

/// Five ranges of free cpus or memory, each half as large as the next: for offers of up to 64 cpus,
/// they start at 0, 4, 8, 16 and 32.
#[derive(Clone, Copy)]
pub struct Bands {
    resource: &'static str,
    starts: [u64; Self::COUNT],
}

impl Bands {
    pub const COUNT: usize = 5;

    pub fn up_to(resource: &'static str, largest: u64) -> Self {
        let unit = if resource == resource::CPUS {
            1000
        } else {
            1024
        };
        let units = largest.div_ceil(unit).clamp(2, 1 << 40).next_power_of_two();
        let top = units * unit;
        Self {
            resource,
            starts: [0, top / 16, top / 8, top / 4, top / 2],
        }
    }

    pub fn of(&self, amount: u64) -> usize {
        self.starts[1..]
            .iter()
            .filter(|&&start| amount >= start)
            .count()
    }

    pub fn label(&self, band: usize) -> String {
        let start = |band: usize| amount(self.resource, self.starts[band]);
        match band {
            0 => format!("under {}", start(1)),
            _ if band + 1 == Self::COUNT => format!("{} or more", start(band)),
            _ => format!("{} to {}", start(band), start(band + 1)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_are_rounded_to_the_nearest_and_never_floored() {
        assert_eq!([0, 750, 1_204_250].map(decimal), ["0", "0.75", "1,204.25"]);
        assert_eq!(
            [1023, 2047, 1536, 3 << 20].map(size),
            ["1,023 MB", "2 GB", "1.5 GB", "3 TB"]
        );
        assert_eq!([0.5747, 1.0].map(percent), ["57.5%", "100%"]);
        assert_eq!(
            [1, 1200].map(|hosts| counted(hosts, "host")),
            ["1 host", "1,200 hosts"]
        );
    }

    #[test]
    fn a_band_has_its_start_and_not_its_end() {
        let bands = Bands::up_to(resource::CPUS, 50_000);
        assert_eq!([3_999, 4_000, 50_000].map(|cpus| bands.of(cpus)), [0, 1, 4]);
        assert_eq!(
            [0, 1, 4].map(|band| bands.label(band)),
            ["under 4", "4 to 8", "32 or more"]
        );
    }
}
