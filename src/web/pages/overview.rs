//! The overview: each cluster's health, what is free, and who uses it.

use std::sync::Arc;

use itertools::Itertools;

use super::{RESOURCES, Words};
use crate::api::{Indicator, IndicatorReading, Watches};
use crate::model::resource::{CPUS, GPUS, MEMORY};
use crate::model::{Consumption, GroupTotals, Overview, Resources};
use crate::service::{Result, ServedCluster, View};
use crate::web::amounts::{self, Bands, amount};
use crate::web::blocks::{Badge, Block, Cell, Link, MOST_ROWS, Tone, tidy};
use crate::web::curl::Curl;
use crate::web::health::{self, largest_first, share_in_use};
use crate::web::{Page, Visit};

/// Of groups and of roles, where several clusters share the page.
const MOST_ROWS_IN_BRIEF: usize = 5;
const MOST_ROLES: usize = 10;

pub fn page(visit: &Visit<'_>) -> Result<Vec<Block>> {
    let clusters = visit.clusters_shown()?;
    let mut cards = Vec::new();
    for (number, cluster) in clusters.iter().enumerate() {
        cards.push(card(visit, cluster, number, clusters.len() > 1)?);
    }
    Ok(cards)
}

fn card(
    visit: &Visit<'_>,
    cluster: &Arc<ServedCluster>,
    number: usize,
    is_brief: bool,
) -> Result<Block> {
    let max_age = visit.question.choice()?.max_age;
    let (badge, findings) = health::findings(cluster, max_age);
    let mut blocks = findings
        .into_iter()
        .map(|(tone, text)| Block::notices(tone, [text]))
        .collect_vec();
    let question = visit.question.bare().moved_to(cluster.name());
    let link = |text, page| Link::new(text, question.url_of(page));

    // What was free a while ago would only mislead.
    if let Ok(view) = cluster.fresh(max_age) {
        let overview = view.overview();
        let groups = largest_first(overview);
        let most = |in_full| {
            if is_brief {
                MOST_ROWS_IN_BRIEF
            } else {
                in_full
            }
        };
        blocks.push(facts(&view));
        blocks.push(totals(overview, Words::of(&view)));
        blocks.extend(watches(&cluster.watches(max_age)));
        blocks.push(group_table(overview, &groups, most(MOST_ROWS)));
        blocks.push(role_table(&view, most(MOST_ROLES)));
        blocks.extend(
            groups
                .first()
                .filter(|_| !is_brief)
                .map(|(name, group)| shapes(&view, name, group)),
        );

        let mut links = vec![
            link("Map", Page::Map),
            link("Pending", Page::Pending),
            link("All usage", Page::Usage),
        ];
        links.extend(is_brief.then(|| link("All groups", Page::Overview)));
        blocks.push(Block::Links(links));
        blocks.extend((!is_brief).then(|| Curl::new(visit, "available-offer-report").block(None)));
    }
    Ok(Block::Card {
        id: format!("cluster-{number}"),
        title: tidy(cluster.name()),
        badge: Some(badge),
        blocks,
    })
}

fn facts(view: &View) -> Block {
    let overview = view.overview();
    let words = Words::of(view);
    let out_of_service = overview
        .hosts
        .iter()
        .filter(|&&(state, hosts)| state != "none" && hosts > 0);
    let maintenance = out_of_service
        .map(|&(state, hosts)| format!("{} {state}", amounts::count(hosts)))
        .join(", ");
    let tasks = overview.roles.iter().map(|role| role.tasks).sum();
    Block::facts([
        (
            words.hosts_title,
            Some(amounts::count(view.host_count() as u64)),
        ),
        (
            "In maintenance",
            Some(if maintenance.is_empty() {
                "none".into()
            } else {
                maintenance
            }),
        ),
        (
            words.tasks_title,
            overview.knows_tasks.then(|| amounts::count(tasks)),
        ),
        ("Pending", overview.pending_tasks.map(amounts::count)),
        ("Data of", Some(health::time(view.taken_at()))),
    ])
}

fn use_cell(overview: &Overview, used: u64, total: u64) -> Cell {
    if !overview.knows_tasks || total == 0 {
        return Cell::text("not known");
    }
    Cell::meter(used, total, amounts::percent(used as f64 / total as f64))
}

fn totals(overview: &Overview, words: Words) -> Block {
    let row = |(title, resource): (&str, &str)| {
        let sum = |part: fn(&GroupTotals) -> &Resources| {
            overview
                .groups
                .values()
                .map(|group| part(group).get(resource))
                .fold(0, u64::saturating_add)
        };
        let number = |value| Cell::Number(amount(resource, value));
        let if_known = |value| {
            if overview.knows_tasks {
                number(value)
            } else {
                Cell::Number("not known".into())
            }
        };
        let used = sum(|group| &group.allocated);
        let total = overview
            .groups
            .values()
            .map(|group| group.total(resource))
            .fold(0, u64::saturating_add);
        let largest = overview
            .groups
            .values()
            .map(|group| group.largest_offer.get(resource))
            .max();
        let cells = vec![
            Cell::text(title),
            use_cell(overview, used, total),
            number(sum(|group| &group.free)),
            if_known(used),
            number(sum(|group| &group.in_maintenance)),
            if_known(total),
            number(largest.unwrap_or(0)),
        ];
        // Where tasks are not known, a full cluster seems to have none.
        (total > 0 || [CPUS, MEMORY].contains(&resource)).then_some(cells)
    };
    let most_free = format!("Most free on one {}", words.host);
    let columns = [
        "Resource",
        "Share in use",
        "Free",
        "In use",
        "In maintenance",
        "Total",
        &most_free,
    ];
    Block::table(
        "In all",
        &columns,
        RESOURCES
            .into_iter()
            .filter_map(row)
            .collect_vec()
            .into_iter(),
    )
}

fn group_table(overview: &Overview, groups: &[(&String, &GroupTotals)], most: usize) -> Block {
    let row = |(name, group): &(&String, &GroupTotals)| {
        let fullest = [("cpus", CPUS), ("memory", MEMORY), ("GPUs", GPUS)]
            .into_iter()
            .max_by(|a, b| {
                let share = |resource| share_in_use(group, resource).unwrap_or(0.0);
                share(a.1).total_cmp(&share(b.1))
            });
        let (name_of_fullest, fullest) = fullest.unwrap_or(("cpus", CPUS));
        let mut cells = vec![
            Cell::text(name),
            match use_cell(overview, group.allocated.get(fullest), group.total(fullest)) {
                Cell::Meter(percent, text) => {
                    Cell::Meter(percent, format!("{text} of {name_of_fullest}"))
                }
                unknown => unknown,
            },
        ];
        cells.extend(
            RESOURCES.map(|(_, resource)| Cell::Number(amount(resource, group.free.get(resource)))),
        );
        cells.extend(
            [CPUS, MEMORY]
                .map(|resource| Cell::Number(amount(resource, group.stranded.get(resource)))),
        );
        cells
    };
    let columns = [
        "Group",
        "Most in use",
        "Cpus",
        "Memory",
        "Disk",
        "GPUs",
        "Stranded cpus",
        "Stranded memory",
    ];
    Block::table_of(most, "Free, by group", &columns, groups.iter().map(row))
}

fn role_table(view: &View, most: usize) -> Block {
    let overview = view.overview();
    let words = Words::of(view);
    let all = overview
        .roles
        .iter()
        .map(|role| role.held.get(CPUS))
        .fold(0, u64::saturating_add);
    let row = |role: &Consumption| {
        let mut cells = vec![
            Cell::text(&role.key),
            use_cell(overview, role.held.get(CPUS), all),
            Cell::count(role.tasks),
        ];
        cells.extend(
            RESOURCES.map(|(_, resource)| Cell::Number(amount(resource, role.held.get(resource)))),
        );
        cells
    };
    let columns = [
        "Owner",
        "Share of the cpus in use",
        words.tasks_title,
        "Cpus",
        "Memory",
        "Disk",
        "GPUs",
    ];
    Block::table_of(
        most,
        &format!("In use, by {}", words.role),
        &columns,
        overview.roles.iter().map(row),
    )
}

fn watches(watches: &Watches) -> Vec<Block> {
    let mut rows = Vec::new();
    let mut warnings = Vec::new();
    for watch in &watches.watches {
        rows.extend(
            watch
                .indicators
                .iter()
                .map(|indicator| indicator_row(&watch.name, indicator)),
        );
        warnings.extend(
            watch
                .warnings
                .iter()
                .map(|warning| format!("The watch {}: {}", watch.name, warning.message)),
        );
    }
    let columns = ["Watch", "Indicator", "Level", "Now", "Poor", "Perfect"];
    vec![
        Block::table("Watches", &columns, rows.into_iter()),
        Block::notices(Tone::Warn, warnings),
    ]
}

fn indicator_row(watch: &str, reading: &IndicatorReading) -> Vec<Cell> {
    let (name, is_a_share) = match reading.name {
        Indicator::Fits => ("more that fit", false),
        Indicator::PendingTasks => ("pending", false),
        Indicator::CpuUtilization => ("cpus in use", true),
        Indicator::MemoryUtilization => ("memory in use", true),
    };
    let number = |value: f64| {
        if is_a_share {
            amounts::percent(value)
        } else {
            amounts::decimal((value * 1000.0).round() as u64)
        }
    };
    let bound = |own: f64, other: f64| {
        let side = if own < other { "under" } else { "over" };
        Cell::Number(format!("{side} {}", number(own)))
    };
    vec![
        Cell::text(watch),
        Cell::text(name),
        Cell::Badge(Badge::new(
            health::tone_of(reading.level),
            reading.level.to_string(),
        )),
        Cell::Number(reading.value.map_or("not known".into(), number)),
        bound(reading.poor, reading.perfect),
        bound(reading.perfect, reading.poor),
    ]
}

/// How broken up a group's free room is. Hosts along an edge have one resource left, and not the other.
fn shapes(view: &View, name: &str, group: &GroupTotals) -> Block {
    let cpus = Bands::up_to(CPUS, group.largest_offer.get(CPUS));
    let memory = Bands::up_to(MEMORY, group.largest_offer.get(MEMORY));
    let mut grid = [[0_u64; Bands::COUNT]; Bands::COUNT];
    for &(free_cpus, free_ram) in &group.shapes {
        grid[memory.of(free_ram.into())][cpus.of(free_cpus.into())] += 1;
    }
    let most = grid.as_flattened().iter().copied().max().unwrap_or(0);
    let row = |(band, counts): (usize, &[u64; Bands::COUNT])| {
        let cells =
            counts.map(|hosts| Cell::Heat(hosts * 100 / most.max(1), amounts::count(hosts)));
        [Cell::text(&memory.label(band))]
            .into_iter()
            .chain(cells)
            .collect()
    };
    let labels = (0..Bands::COUNT).map(|band| cpus.label(band)).collect_vec();
    let columns = ["Memory ↓, cpus →"]
        .into_iter()
        .chain(labels.iter().map(String::as_str))
        .collect_vec();
    let caption = format!(
        "{} of {name}, by what each has free",
        Words::of(view).hosts_title
    );
    let shown = if most == 0 { &[][..] } else { &grid };
    Block::table(&caption, &columns, shown.iter().enumerate().rev().map(row))
}
