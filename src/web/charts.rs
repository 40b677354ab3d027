//! Offers in a fixed number of bins, so that the page weighs the same at any size of cluster.

use crate::model::resource::{CPUS, MEMORY};
use crate::model::{GroupTotals, Resources};

const BINS: usize = 16;

/// Counts of offers, by bin of cpus and then by bin of memory.
type Grid = [[u64; BINS]; BINS];

pub struct GroupCharts {
    pub name: String,
    pub offers: u64,
    pub free: String,
    /// `None` if nothing is stranded.
    pub stranded: Option<String>,
    /// One of cpus, and one of memory.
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
    /// How many of the model's units make one `unit`: 1024 MB for a GB, say.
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
        let fraction = f64::from(amount) / self.scale / self.top;
        let bin = (fraction * BINS as f64) as usize;
        bin.min(BINS - 1)
    }

    fn range(&self, bin: usize) -> String {
        let edge = |bin: usize| self.top * bin as f64 / BINS as f64;
        format!("{} to {} {}", edge(bin), edge(bin + 1), self.unit)
    }

    fn histogram(&self, title: &'static str, counts: [u64; BINS]) -> Histogram {
        let tallest = counts.into_iter().max().unwrap_or(0);
        let mut bars = Vec::new();
        for (bin, count) in counts.into_iter().enumerate() {
            bars.push(Bar {
                percent: (count * 100).div_ceil(tallest.max(1)),
                label: format!("{}: {count}", self.range(bin)),
            });
        }
        Histogram {
            title,
            top: format!("{} {}", self.top, self.unit),
            tallest,
            bars,
        }
    }
}

impl GroupCharts {
    pub fn new(name: &str, group: &GroupTotals) -> Self {
        let cpus = Axis::new(group.largest_offer.get(CPUS), 1000, "cpus");
        let memory = Axis::new(group.largest_offer.get(MEMORY), 1024, "GB");

        let mut grid: Grid = [[0; BINS]; BINS];
        let mut by_cpus = [0; BINS];
        let mut by_memory = [0; BINS];
        for &(free_cpus, free_ram) in &group.shapes {
            let cpu_bin = cpus.bin(free_cpus);
            let memory_bin = memory.bin(free_ram);
            grid[cpu_bin][memory_bin] += 1;
            by_cpus[cpu_bin] += 1;
            by_memory[memory_bin] += 1;
        }

        Self {
            name: name.into(),
            offers: group.offers,
            free: cpus_and_memory(&group.free),
            stranded: (!group.stranded.is_zero()).then(|| cpus_and_memory(&group.stranded)),
            histograms: [
                cpus.histogram("Offers by free cpus", by_cpus),
                memory.histogram("Offers by free memory", by_memory),
            ],
            cells: heat_map(&grid, &cpus, &memory),
        }
    }
}

/// A cell for each pair of bins that has offers. Columns and rows count from 1 at the top left, and
/// memory grows upwards.
fn heat_map(grid: &Grid, cpus: &Axis, memory: &Axis) -> Vec<Cell> {
    let fullest = grid.as_flattened().iter().copied().max().unwrap_or(1);
    let mut cells = Vec::new();
    for (cpu_bin, column) in grid.iter().enumerate() {
        for (memory_bin, &count) in column.iter().enumerate() {
            if count == 0 {
                continue;
            }
            let share = count as f64 / fullest as f64;
            let cpu_range = cpus.range(cpu_bin);
            let memory_range = memory.range(memory_bin);
            cells.push(Cell {
                column: cpu_bin + 1,
                row: BINS - memory_bin,
                opacity: format!("{:.2}", 0.2 + 0.8 * share.sqrt()),
                label: format!("{cpu_range}, {memory_range}: {count}"),
            });
        }
    }
    cells
}

fn cpus_and_memory(amounts: &Resources) -> String {
    let cpus = amounts.get(CPUS) / 1000;
    let gigabytes = amounts.get(MEMORY) / 1024;
    format!("{cpus} cpus, {gigabytes} GB")
}
