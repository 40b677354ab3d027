//! What is around the blocks of every page: the header, and the form.

use std::time::SystemTime;

use askama::Template;
use itertools::Itertools;

use super::blocks::{Badge, Block, Tone, sentence, tidy};
use super::health::{Freshness, time};
use super::{Page, Question, Visit};
use crate::model::HostNoun;
use crate::service::View;

/// To choose from. A cluster may have any number.
const MOST_ATTRIBUTES: usize = 200;

#[derive(Template)]
#[template(path = "layout.html")]
struct Layout<'a> {
    /// The way from the page to the console's top level.
    root: &'a str,
    title: &'a str,
    /// `None` on a page that must not show the clusters.
    header: Option<Header>,
    form: Option<Form<'a>>,
    blocks: Vec<Block>,
    /// What the script fetches, to keep the page true.
    refresh_url: Option<String>,
    /// Whether that renews all of it, and not only the header.
    is_live: bool,
    /// For a page that is not live: when its data was read, as text and in milliseconds.
    as_of: Option<(String, u128)>,
}

struct Header {
    pages: Vec<Tab>,
    clusters: Vec<Tab>,
    /// Of the cluster that is shown, or of the worst.
    freshness: Option<(String, Badge, String)>,
}

struct Tab {
    text: String,
    href: String,
    /// Whether it sends the form there, for a file that is not in the link.
    sends_form: bool,
    is_current: bool,
}

struct Form<'a> {
    page: Page,
    question: &'a Question,
    /// On the overview of several clusters, those to choose from.
    clusters: Vec<&'a str>,
    is_kubernetes: bool,
    /// What the page can go by, and which of them it does.
    attributes: Vec<(String, bool)>,
}

pub(super) fn render(visit: &Visit<'_>, mut blocks: Vec<Block>) -> askama::Result<String> {
    let Visit { page, question, .. } = visit;
    let view = visit.cluster().ok().and_then(|cluster| cluster.latest());
    let is_live = matches!(page, Page::Overview | Page::Holds);
    let source = if is_live { *page } else { Page::Status };
    let has_an_answer = blocks.iter().any(|block| !block.is_a_problem());
    let as_of = view
        .as_ref()
        .filter(|view| !is_live && !view.is_saved() && has_an_answer);
    let as_of = as_of.map(|view| (time(view.taken_at()), milliseconds(view.taken_at())));
    if let Some(complaint) = &visit.complaint {
        blocks.insert(0, Block::problem(complaint));
    }
    if visit.was_reload_refused && *page == Page::Overview {
        let text = "The last reload failed, so the settings from before it are in force. The log says why.";
        blocks.insert(0, Block::notices(Tone::Warn, [text]));
    }
    let layout = Layout {
        root: "./",
        title: page.title(),
        header: Some(Header::new(visit)),
        form: Some(Form::new(visit, view.as_ref())),
        blocks,
        refresh_url: Some(question.bare().url_of(source)),
        is_live,
        as_of,
    };
    layout.render()
}

/// For a request that never reached a page. It may not have a token, so this names no cluster.
pub fn problem_page(path: &str, title: &str, detail: &str) -> askama::Result<String> {
    let depth = path.matches('/').count().saturating_sub(1);
    let layout = Layout {
        root: &format!("./{}", "../".repeat(depth)),
        title,
        header: None,
        form: None,
        blocks: vec![Block::card(
            "answer",
            "What happened",
            vec![Block::paragraph(&sentence(detail))],
        )],
        refresh_url: None,
        is_live: false,
        as_of: None,
    };
    layout.render()
}

fn milliseconds(moment: SystemTime) -> u128 {
    moment
        .duration_since(SystemTime::UNIX_EPOCH)
        .unwrap_or_default()
        .as_millis()
}

impl Header {
    fn new(visit: &Visit<'_>) -> Self {
        let shown = visit.clusters_shown().unwrap_or_default();
        let max_age = visit
            .question
            .choice()
            .ok()
            .and_then(|choice| choice.max_age);
        let each = shown
            .iter()
            .map(|cluster| (tidy(cluster.name()), Freshness::of(cluster, max_age)));
        let worst = each.rev().max_by_key(|(_, freshness)| freshness.badge.tone);
        Self {
            pages: page_tabs(visit),
            clusters: cluster_tabs(visit),
            freshness: worst.map(|(name, freshness)| (name, freshness.badge, freshness.text)),
        }
    }
}

fn page_tabs(visit: &Visit<'_>) -> Vec<Tab> {
    // From a cluster that does not exist, the tabs must lead to one that does.
    let question = visit
        .cluster()
        .map_or_else(|_| Question::default(), |_| visit.question.bare());

    let tab = |page: Page| Tab {
        text: page.title().into(),
        href: question.url_of(page),
        sends_form: false,
        is_current: page == visit.page.tab(),
    };
    Page::all()
        .filter(|page| !matches!(page, Page::Host | Page::Status))
        .map(tab)
        .collect()
}

/// Each asks the same of another cluster.
fn cluster_tabs(visit: &Visit<'_>) -> Vec<Tab> {
    let clusters = &visit.service.clusters;
    let shown = visit.clusters_shown().unwrap_or_default();
    if clusters.len() == 1 && shown.len() == 1 {
        return Vec::new();
    }
    let page = visit.page.tab();
    let mut tabs = Vec::new();
    if visit.page.spans_clusters() && clusters.len() > 1 {
        let of_all = Question {
            cluster: None,
            ..visit.question.bare()
        };
        tabs.push(Tab {
            text: "All clusters".into(),
            href: of_all.url_of(page),
            sends_form: false,
            is_current: shown.len() > 1,
        });
    }
    // A file may have been pasted, and not yet sent.
    let awaits_a_file =
        matches!(page, Page::Fit | Page::Plan | Page::Waves) && !visit.question.has_a_file();
    for cluster in clusters {
        let moved = visit.question.moved_to(cluster.name());
        let link = moved.link_to(page).filter(|_| !awaits_a_file);
        tabs.push(Tab {
            text: cluster.name().into(),
            sends_form: link.is_none(),
            href: link.unwrap_or_else(|| moved.bare().url_of(page)),
            is_current: matches!(shown, [only] if only.name() == cluster.name()),
        });
    }
    tabs
}

impl<'a> Form<'a> {
    fn new(visit: &'a Visit<'a>, view: Option<&View>) -> Self {
        let Visit { page, question, .. } = visit;
        let shown = visit.clusters_shown().unwrap_or_default();
        let choice = shown
            .iter()
            .map(|cluster| cluster.name())
            .filter(|_| shown.len() > 1);
        Self {
            page: *page,
            question,
            clusters: choice.collect(),
            is_kubernetes: visit
                .cluster()
                .is_ok_and(|cluster| cluster.hosts_are() == HostNoun::Node),
            attributes: view.map(|view| attributes(visit, view)).unwrap_or_default(),
        }
    }

    fn text(field: &Option<impl ToString>) -> String {
        field.as_ref().map(ToString::to_string).unwrap_or_default()
    }

    fn action(&self) -> String {
        self.question.place().url_of(self.page.answered_at())
    }

    /// Whether any of the options that are folded away is set.
    fn has_options(&self) -> bool {
        let question = self.question;
        let flags = [
            question.preemption,
            question.require_proof,
            question.claims,
            question.include_scheduled,
        ];
        flags.iter().any(Option::is_some)
            || question.instances.or(question.spare).is_some()
            || question.namespace.is_some()
    }

    fn example(&self) -> &'static str {
        match (self.page, self.is_kubernetes) {
            (Page::Plan, _) => {
                "jobs:\n  - {instances: 40, cpu: 8, ram: 16GB}\nsize_with: {cpus: 32, ram: 128GB, disk: 1TB}"
            }
            (Page::Waves, false) => "drain: all\nwithin: rack\nmax_hosts: 20",
            (Page::Waves, true) => "drain: all\nmax_hosts: 5",
            _ => "instances: 20\ncpu: 2\nram: 4GB\nconstraints:\n  host: limit:1",
        }
    }
}

fn attributes(visit: &Visit<'_>, view: &View) -> Vec<(String, bool)> {
    let (default, owners): (_, &[&str]) = match visit.page {
        Page::Usage => ("role", &["role", "job", "tier"]),
        Page::Map | Page::Resilience => (view.failure_domain(), &[]),
        _ => return Vec::new(),
    };
    let chosen = visit.question.by.as_deref().unwrap_or(default);
    let of_hosts = view
        .hosts()
        .attribute_names()
        .iter()
        .k_smallest(MOST_ATTRIBUTES);
    let names = owners
        .iter()
        .copied()
        .chain(of_hosts)
        .chain([chosen])
        .unique();
    names
        .map(|name| (name.to_owned(), name == chosen))
        .collect()
}
