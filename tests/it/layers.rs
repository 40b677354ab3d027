//! The table in docs/architecture.md of what each module may know.

use std::path::{Path, PathBuf};

use crate::support::*;

/// Crates and parts of `std` that mean I/O, clocks, async or wire formats.
const IMPURE: &[&str] = &[
    "serde",
    "serde_json",
    "utoipa",
    "tokio",
    "axum",
    "reqwest",
    "tracing",
    "std::fs",
    "std::io",
    "std::net",
    "std::env",
    "std::thread",
    "std::process",
];
const CLOCKS: &[&str] = &["std::time", "Moment::now"];
const ROUTES: &[&str] = &["axum", "hyper", "utoipa_axum"];

/// A module, the parts of this crate that it may use, and what else it may not.
type Layer = (
    &'static str,
    &'static [&'static str],
    &'static [&'static [&'static str]],
);

const LAYERS: &[Layer] = &[
    ("model", &[], &[IMPURE]),
    ("engine", &["model"], &[IMPURE, CLOCKS]),
    ("document", &["model"], &[ROUTES]),
    ("net", &[], &[ROUTES]),
    ("config", &["model", "document", "net"], &[ROUTES]),
    (
        "aurora",
        &["model", "document", "net", "config"],
        &[&["utoipa"]],
    ),
    (
        "kubernetes",
        &["model", "document", "config"],
        &[&["utoipa"]],
    ),
    ("api", &["model", "document", "engine"], &[ROUTES]),
    (
        "service",
        &[
            "model",
            "document",
            "config",
            "net",
            "engine",
            "aurora",
            "kubernetes",
            "api",
        ],
        &[ROUTES],
    ),
    ("metrics", &["model", "api", "service"], &[ROUTES]),
    ("web", &["model", "api", "service"], &[ROUTES]),
    (
        "http",
        &["model", "config", "net", "api", "service", "metrics", "web"],
        &[],
    ),
    (
        "cli",
        &[
            "model",
            "document",
            "config",
            "net",
            "api",
            "service",
            "metrics",
            "http",
            "aurora::job",
            "aurora::saved",
            "aurora::simulator",
            "aurora::Fault",
            "kubernetes::label",
            "kubernetes::saved",
            "kubernetes::simulator",
            "kubernetes::watch::namespace_of",
            "kubernetes::workload",
        ],
        &[],
    ),
    (
        "harness",
        &["model", "engine", "aurora", "kubernetes", "api", "service"],
        &[],
    ),
];

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(rust_files(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    files
}

/// Every path with `::` in it, in `use` lines or anywhere else, with its groups spelt out.
fn paths(source: &str) -> Vec<String> {
    // In a file's own tests, `super` is the file.
    let source = source.split("mod tests {").next().unwrap();
    let code: Vec<_> = source
        .lines()
        .filter_map(|line| line.split("//").next())
        .collect();
    let mut paths = Vec::new();
    // For each open brace, the path that leads into it, if there is one.
    let mut prefixes = vec![String::new()];
    let mut word = String::new();
    for letter in code.join("\n").chars() {
        if letter.is_alphanumeric() || letter == '_' || letter == ':' {
            word.push(letter);
            continue;
        }
        let path = format!("{}{word}", prefixes.last().unwrap());
        let opens_group = letter == '{' && word.ends_with("::");
        if !opens_group && !word.is_empty() && path.contains("::") {
            paths.push(path.clone());
        }
        match letter {
            '{' => prefixes.push(if opens_group { path } else { String::new() }),
            '}' if prefixes.len() > 1 => _ = prefixes.pop(),
            _ => {}
        }
        word.clear();
    }
    paths
}

/// The paths that a file, `depth` modules below the crate's root, may not have.
fn violations(&(module, allowed, forbidden): &Layer, depth: usize, source: &str) -> Vec<String> {
    let is_within = |path: &str, part: &str| format!("{path}::").starts_with(&format!("{part}::"));
    let is_forbidden = |path: &String| {
        let climbs = path.split("::").take_while(|&part| part == "super").count();
        match path.strip_prefix("crate::") {
            Some(own) => !allowed
                .iter()
                .chain([&module])
                .any(|part| is_within(own, part)),
            None if climbs > 0 => climbs >= depth,
            None => forbidden.concat().iter().any(|part| is_within(path, part)),
        }
    };
    paths(source).into_iter().filter(is_forbidden).collect()
}

#[test]
fn each_module_uses_only_what_it_may() {
    let src = repository().join("src");
    let mut faults = Vec::new();
    for file in rust_files(&src) {
        let relative = file.strip_prefix(&src).unwrap();
        if ["lib.rs", "main.rs"].map(Path::new).contains(&relative) {
            continue;
        }
        let layer = LAYERS
            .iter()
            .find(|(module, ..)| relative.starts_with(module));
        let layer =
            layer.unwrap_or_else(|| panic!("{} is in none of the modules", relative.display()));
        let depth = relative.components().count() - usize::from(relative.ends_with("mod.rs"));
        for path in violations(layer, depth, &std::fs::read_to_string(&file).unwrap()) {
            faults.push(format!("{} uses {path}", relative.display()));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn a_forbidden_import_is_found_however_it_is_written() {
    let engine = LAYERS
        .iter()
        .find(|(module, ..)| *module == "engine")
        .unwrap();
    let source = "use crate::{model::{Fit, text}, aurora::Aurora}; // crate::http
        use std::{cmp, time::Instant};
        use super::{decide, super::api};
        #[derive(serde::Serialize)]
        fn f() { crate::cli::run() }";
    let expected = [
        "crate::aurora::Aurora",
        "std::time::Instant",
        "super::super::api",
        "serde::Serialize",
        "crate::cli::run",
    ];
    assert_eq!(violations(engine, 2, source), expected);
}
