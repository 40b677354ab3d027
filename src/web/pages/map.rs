//! The map: a tile for each rack or zone, with a square for each host.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Words, fit};
use crate::api::refusal_label;
use crate::model::resource::{self, CPUS, MEMORY};
use crate::model::{GroupTotals, HostId, PerHost, Refusal};
use crate::service::{HostRoom, Result, View};
use crate::web::amounts::{self, Bands, counted};
use crate::web::blocks::{Block, Cell, Link, MOST_ROWS, Tile, tidy};
use crate::web::curl::Curl;
use crate::web::{Page, Question, Visit};

const MOST_TILES: usize = 300;
/// With more hosts, a square stands for several.
const MOST_SQUARES: usize = 12_000;
/// With more hosts in one tile, the squares are small.
const MOST_LARGE_SQUARES: usize = 60;
/// Classes of the style sheet.
const BAND_CLASSES: [&str; Bands::COUNT] = ["b0", "b1", "b2", "b3", "b4"];
const REASON_CLASSES: [&str; 6] = ["r0", "r1", "r2", "r3", "r4", "r5"];
const FITS_CLASS: &str = "ok";
const HOLLOW_CLASS: &str = "x";

struct Map<'a> {
    visit: &'a Visit<'a>,
    view: View,
    room: PerHost<HostRoom>,
    /// Each colour's class, and its meaning.
    colours: Vec<(&'static str, String)>,
    colour_of: PerHost<usize>,
    /// With a job: why each host does not take an instance.
    refusals: Option<PerHost<Option<Refusal>>>,
}

pub fn page(visit: &Visit<'_>) -> Result<Vec<Block>> {
    let (map, verdict, curl) = match visit.question.fit_request()? {
        Some(request) => {
            let curl = fit::curl(visit, &request);
            let question = visit.service.fit(request, &visit.choice()?)?;
            let answer = question.answer(visit.deadline)?;
            let refusals = question.refusals(&answer.body, visit.deadline)?;
            let map = Map::of_job(visit, question.view().clone(), refusals);
            (map, fit::in_brief(&question, &answer), Some(curl))
        }
        None => (Map::of_room(visit, visit.view()?), Vec::new(), None),
    };
    let by = visit
        .question
        .by
        .as_deref()
        .unwrap_or(map.view.failure_domain());
    let mut groups = map.groups(by);
    let (title, mut blocks) = match &visit.question.only {
        Some(value) => (
            format!("{by}: {value}"),
            map.one_tile(value, groups.remove(value.as_str()).unwrap_or_default()),
        ),
        None => (
            format!("{} by {by}", Words::of(&map.view).hosts_title),
            map.all_tiles(groups),
        ),
    };
    blocks.splice(..0, verdict);
    blocks.push(curl.unwrap_or_else(|| {
        Curl::new(visit, "available-offer-report")
            .with([("group_by", by)])
            .block(None)
    }));
    Ok(vec![Block::card("answer", &title, blocks)])
}

impl<'a> Map<'a> {
    fn of_room(visit: &'a Visit<'a>, view: View) -> Self {
        let room = view.room_by_host();
        let resource = if shows_memory(visit) { MEMORY } else { CPUS };
        let free = |room: &HostRoom| {
            if resource == MEMORY {
                room.ram_mb
            } else {
                room.cpus
            }
        };
        let bands = Bands::up_to(resource, room.iter().map(free).max().unwrap_or(0));
        let meanings = (0..Bands::COUNT).map(|band| bands.label(band));
        let mut colours = BAND_CLASSES.into_iter().zip(meanings).collect_vec();
        colours.push((HOLLOW_CLASS, "in maintenance".into()));
        let colour = |room: &HostRoom| {
            if room.is_in_maintenance {
                Bands::COUNT
            } else {
                bands.of(free(room))
            }
        };
        let colour_of = room.iter().map(colour).collect();
        Self {
            visit,
            view,
            room,
            colours,
            colour_of,
            refusals: None,
        }
    }

    /// The commonest reasons have a colour each, and the others share one.
    fn of_job(visit: &'a Visit<'a>, view: View, refusals: PerHost<Option<Refusal>>) -> Self {
        let labels: Vec<_> = refusals
            .iter()
            .map(|refusal| refusal.as_ref().map(refusal_label))
            .collect();
        let counts = labels.iter().flatten().counts();
        let commonest = counts
            .into_iter()
            .sorted_by_key(|&(label, hosts)| (Reverse(hosts), label));
        let mut colours = vec![(FITS_CLASS, "has room".to_owned())];
        colours.extend(
            REASON_CLASSES
                .into_iter()
                .zip(commonest.map(|(label, _)| label.clone())),
        );
        let colour = |label: &Option<String>| match label {
            None => 0,
            Some(label) => colours
                .iter()
                .position(|(_, own)| own == label)
                .unwrap_or(colours.len()),
        };
        let colour_of = labels.iter().map(colour).collect();
        colours.push((HOLLOW_CLASS, "another reason".into()));
        Self {
            visit,
            room: view.room_by_host(),
            view,
            colours,
            colour_of,
            refusals: Some(refusals),
        }
    }

    /// A host with several values is under the first, as in the report.
    fn groups(&self, by: &str) -> BTreeMap<&str, Vec<HostId>> {
        let hosts = self.view.hosts();
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for host in hosts.all() {
            let value = hosts.attributes(host).find(|&(name, _)| name == by);
            groups
                .entry(match value {
                    None => GroupTotals::NO_VALUE,
                    // A link cannot name an empty value.
                    Some((_, "")) => "(empty)",
                    Some((_, value)) => value,
                })
                .or_default()
                .push(host);
        }
        groups
    }

    fn all_tiles(&self, groups: BTreeMap<&str, Vec<HostId>>) -> Vec<Block> {
        let total = groups.len();
        let in_order = groups
            .into_iter()
            .sorted_by_cached_key(|&(value, _)| natural_order(value));
        let shown = in_order.skip(self.offset()).take(MOST_TILES).collect_vec();
        let mut blocks = self.draw(&shown);
        blocks.extend(self.paging(total, MOST_TILES));
        blocks
    }

    fn one_tile(&self, value: &str, mut hosts: Vec<HostId>) -> Vec<Block> {
        let hostname = |host| self.view.hosts().hostname(host);
        hosts.sort_by_cached_key(|&host| natural_order(hostname(host)));
        let row = |&host: &HostId| {
            let room = self.room[host];
            let state = match &self.refusals {
                Some(refusals) => refusals[host]
                    .as_ref()
                    .map_or("has room".into(), refusal_label),
                None if room.is_in_maintenance => "in maintenance".into(),
                None => "in service".into(),
            };
            let free = [amounts::decimal(room.cpus), amounts::size(room.ram_mb)].map(Cell::Number);
            [
                Cell::Link(self.visit.host_link(hostname(host))),
                Cell::text(&state),
            ]
            .into_iter()
            .chain(free)
            .collect()
        };
        let words = Words::of(&self.view);
        let columns = [words.host_title, "State", "Free cpus", "Free memory"];
        let table = Block::table(
            words.hosts_title,
            &columns,
            hosts.iter().skip(self.offset()).take(MOST_ROWS).map(row),
        );
        let paging = self.paging(hosts.len(), MOST_ROWS);
        let whole = Question {
            only: None,
            offset: None,
            ..self.visit.question.clone()
        };

        let mut blocks = self.draw(&[(value, hosts)]);
        blocks.push(table);
        blocks.extend(paging);
        blocks.push(Block::Links(vec![Link::to(
            "The whole map",
            Page::Map,
            &whole,
        )]));
        blocks
    }

    fn draw(&self, groups: &[(&str, Vec<HostId>)]) -> Vec<Block> {
        let noun = Words::of(&self.view).host;
        let sizes = || groups.iter().map(|(_, hosts)| hosts.len());
        let hosts_in_a_square = sizes().sum::<usize>().div_ceil(MOST_SQUARES).max(1);
        let in_all = self.count_colours(groups.iter().flat_map(|(_, hosts)| hosts));
        let used = self
            .colours
            .iter()
            .zip(in_all)
            .filter(|&(_, hosts)| hosts > 0);
        let legend = used.map(|((class, meaning), hosts)| {
            (
                *class,
                format!("{} ({})", tidy(meaning), amounts::count(hosts as u64)),
            )
        });
        let map = Block::Map {
            legend: legend.collect(),
            tiles: groups
                .iter()
                .map(|(value, hosts)| self.tile(value, hosts, hosts_in_a_square))
                .collect(),
            is_dense: sizes().any(|hosts| hosts > MOST_LARGE_SQUARES)
                && sizes().sum::<usize>() > 1_000,
        };
        let scale = format!(
            "Each square is {}.",
            counted(hosts_in_a_square as u64, noun)
        );
        let subject = match self.refusals {
            Some(_) => {
                " Its colour says whether one more instance of the job could start there now, or the first reason why not."
            }
            None if shows_memory(self.visit) => " Its colour says how much memory is free there.",
            None => " Its colour says how many cpus are free there.",
        };
        vec![Block::paragraph(&(scale + subject)), map]
    }

    fn count_colours<'h>(&self, hosts: impl Iterator<Item = &'h HostId>) -> Vec<usize> {
        let mut counts = vec![0; self.colours.len()];
        for &host in hosts {
            counts[self.colour_of[host]] += 1;
        }
        counts
    }

    fn tile(&self, value: &str, hosts: &[HostId], hosts_in_a_square: usize) -> Tile {
        let counts = self.count_colours(hosts.iter());
        let size = counted(hosts.len() as u64, Words::of(&self.view).host);
        let in_service = || {
            hosts
                .iter()
                .map(|&host| self.room[host])
                .filter(|room| !room.is_in_maintenance)
        };
        let summary = match self.refusals {
            Some(_) if counts[0] > 0 => {
                format!("room on {} of {size}", amounts::count(counts[0] as u64))
            }
            Some(_) => format!(
                "no room on {size}; {}",
                tidy(&self.colours[counts.iter().position_max().unwrap_or(0)].1)
            ),
            None if in_service().next().is_none() => format!("{size}, in maintenance"),
            None if shows_memory(self.visit) => format!(
                "{size}, {} free",
                amounts::size(in_service().map(|room| room.ram_mb).sum())
            ),
            None => format!(
                "{size}, {} free",
                resource::describe(CPUS, in_service().map(|room| room.cpus).sum())
            ),
        };
        let place = Question {
            by: self.visit.question.by.clone(),
            only: Some(value.into()),
            show: self.visit.question.show.clone(),
            ..self.visit.question.bare()
        };
        let squares = self
            .colours
            .iter()
            .zip(counts)
            .map(|((class, _), hosts)| (*class, hosts.div_ceil(hosts_in_a_square)));
        Tile {
            link: self.visit.link_with_job(value, Page::Map, place),
            summary,
            squares: squares.collect(),
        }
    }

    fn offset(&self) -> usize {
        self.visit.question.offset.unwrap_or(0)
    }

    fn paging(&self, total: usize, on_a_page: usize) -> Vec<Block> {
        if total <= on_a_page {
            return Vec::new();
        }
        let start = self.offset().min(total);
        let end = total.min(start + on_a_page);
        let link = |text, offset| {
            let question = Question {
                offset: Some(offset),
                ..self.visit.question.clone()
            };
            Link::to(text, Page::Map, &question)
        };
        let before = (start > 0).then(|| link("Previous", start.saturating_sub(on_a_page)));
        let after = (end < total).then(|| link("Next", end));
        let position = format!("{} to {end} of {total}.", end.min(start + 1));
        vec![
            Block::paragraph(&position),
            Block::Links(before.into_iter().chain(after).collect()),
        ]
    }
}

fn shows_memory(visit: &Visit<'_>) -> bool {
    visit.question.show.as_deref() == Some("ram")
}

/// So that rack2 comes before rack10: of two runs of digits, the shorter is the smaller.
fn natural_order(name: &str) -> Vec<(usize, &[u8])> {
    let runs = name
        .as_bytes()
        .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| {
        (
            if run[0].is_ascii_digit() {
                run.len()
            } else {
                0
            },
            run,
        )
    })
    .collect()
}
