//! Offers in a fixed number of bins, so that the page weighs the same at any size of cluster.

use crate::model::resource::{CPUS, MEMORY};
use crate::model::{GroupTotals, Resources};

const BINS: usize = 16;

pub struct GroupCharts {
    pub name: String,
    pub offers: u64,
    pub free: String,
    /// If there is any.
    pub stranded: Option<String>,
    /// Of cpus, and of memory.
    pub histograms: [Histogram; 2],
    pub cells: Vec<Cell>,
}

pub struct Histogram {
    pub title: &'static str,
    /// Where the axis ends.
    pub top: String,
    pub tallest: u64,
    pub bars: Vec<Bar>,
}

pub struct Bar {
    pub percent: u64,
    pub label: String,
}

/// The offers in one bin of cpus and one of memory.
pub struct Cell {
    pub column: usize,
    pub row: usize,
    pub opacity: String,
    pub label: String,
}

/// Bins of equal width up to a power of two, so that their edges are round numbers.
struct Axis {
    top: f64,
    /// Of our amounts in one `unit`.
    scale: f64,
    unit: &'static str,
}

impl Axis {
    fn new(largest: u64, scale: u64, unit: &'static str) -> Self {
        Self {
            top: largest.div_ceil(scale).next_power_of_two() as f64,
            scale: scale as f64,
            unit,
        }
    }

    fn bin(&self, amount: u32) -> usize {
        ((f64::from(amount) / self.scale / self.top * BINS as f64) as usize).min(BINS - 1)
    }

    fn range(&self, bin: usize) -> String {
        let edge = |bin: usize| self.top * bin as f64 / BINS as f64;
        format!("{} to {} {}", edge(bin), edge(bin + 1), self.unit)
    }

    fn histogram(&self, title: &'static str, counts: [u64; BINS]) -> Histogram {
        let tallest = counts.into_iter().max().unwrap_or(0);
        let bar = |(bin, count): (usize, u64)| Bar {
            percent: (count * 100).div_ceil(tallest.max(1)),
            label: format!("{}: {count}", self.range(bin)),
        };
        Histogram {
            title,
            top: format!("{} {}", self.top, self.unit),
            tallest,
            bars: counts.into_iter().enumerate().map(bar).collect(),
        }
    }
}

impl GroupCharts {
    pub fn new(name: &str, group: &GroupTotals) -> Self {
        let cpus = Axis::new(group.largest_offer.get(CPUS), 1000, "cpus");
        let memory = Axis::new(group.largest_offer.get(MEMORY), 1024, "GB");
        let mut grid = [[0_u64; BINS]; BINS];
        group.shapes.iter().for_each(|&(free_cpus, free_ram)| {
            grid[cpus.bin(free_cpus)][memory.bin(free_ram)] += 1
        });

        let fullest = grid
            .as_flattened()
            .iter()
            .max()
            .map_or(1.0, |&count| count as f64);
        let cell = |(index, &count): (usize, &u64)| Cell {
            column: index / BINS + 1,
            row: BINS - index % BINS,
            opacity: format!("{:.2}", 0.2 + 0.8 * (count as f64 / fullest).sqrt()),
            label: format!(
                "{}, {}: {count}",
                cpus.range(index / BINS),
                memory.range(index % BINS)
            ),
        };
        let brief = |amounts: &Resources| {
            format!(
                "{} cpus, {} GB",
                amounts.get(CPUS) / 1000,
                amounts.get(MEMORY) / 1024
            )
        };
        Self {
            name: name.into(),
            offers: group.offers,
            free: brief(&group.free),
            stranded: (!group.stranded.is_zero()).then(|| brief(&group.stranded)),
            histograms: [
                cpus.histogram(
                    "Offers by free cpus",
                    grid.map(|column| column.iter().sum()),
                ),
                memory.histogram(
                    "Offers by free memory",
                    std::array::from_fn(|row| grid.iter().map(|column| column[row]).sum()),
                ),
            ],
            cells: grid
                .as_flattened()
                .iter()
                .enumerate()
                .filter(|(_, count)| **count > 0)
                .map(cell)
                .collect(),
        }
    }
}
