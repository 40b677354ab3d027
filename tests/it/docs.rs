//! The examples, and what the docs say that they print.

use std::path::PathBuf;

use crate::support::*;

fn files_in(folder: &str) -> Vec<PathBuf> {
    std::fs::read_dir(repository().join(folder))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_file())
        .collect()
}

/// A debug build takes many times as long over a purchase.
fn patient_headroom() -> std::process::Command {
    let mut command = headroom();
    command.env("HEADROOM_LIMITS__PLAN_DEADLINE", "5m");
    command
}

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    let pages = files_in("docs")
        .into_iter()
        .chain([repository().join("README.md")])
        .filter(|path| path.extension().unwrap() == "md");
    pages.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap()))
}

#[test]
fn every_example_gets_its_verdict_from_the_demo() {
    let (service, refused) = (
        Service::spawn(
            patient_headroom().args(["serve", "--demo", "--listen", "127.0.0.1:0"]),
            folder(&Files::new()),
        )
        .ready(),
        [
            "too-many.yaml",
            "australis.yaml",
            "purchase.yaml",
            "drain-db.yaml",
            "packing.yaml",
            "next-quarter.yaml",
            "power-off.yaml",
        ],
    );
    for (command, folder) in [("fit", "examples/jobs"), ("plan", "examples/plans")] {
        assert!(files_in(folder).len() >= 4);
        for file in files_in(folder) {
            let (code, output, error) = run(
                headroom()
                    .arg(command)
                    .arg(&file)
                    .args(["--server", &service.url, "--json"]),
                "",
            );
            assert_eq!(
                code,
                i32::from(refused.iter().any(|name| file.ends_with(name))),
                "{}: {output}{error}",
                file.display()
            );
            let answer: Value = serde_json::from_str(&output).unwrap();
            let codes: Vec<_> = answer["warnings"]
                .as_array()
                .unwrap()
                .iter()
                .map(|warning| &warning["code"])
                .collect();
            let breaks_an_sla = ["drain-rack.yaml", "power-off.yaml"]
                .iter()
                .any(|name| file.ends_with(name));
            assert_eq!(
                codes,
                &["sla_exceeded"][..usize::from(breaks_an_sla)],
                "{}",
                file.display()
            );
        }
    }
    let pools =
        Simulator::new(std::fs::read(repository().join("examples/pools.yaml")).unwrap()).unwrap();
    assert_eq!(
        run(
            headroom().args(["fit", "--cpu", "1", "--aurora", &scheduler(&pools)]),
            ""
        )
        .0,
        0
    );
}

/// In a `console` block, each line after a command is one that it prints. `…` stands for any
/// others. A command that does not exit with 0 is followed by `$ echo $?` and its code.
#[test]
fn the_docs_show_what_their_commands_print() {
    let mut shown = 0;
    for (page, text) in pages() {
        let blocks = text
            .split("```console\n")
            .skip(1)
            .map(|block| format!("\n{}", block.split("```").next().unwrap()));
        for transcript in blocks.collect::<String>().split("\n$ headroom ").skip(1) {
            let (transcript, expected_code) = transcript
                .split_once("\n$ echo $?\n")
                .unwrap_or((transcript, "0"));
            let mut lines = transcript.lines();
            let arguments = lines.next().unwrap();
            let (code, output, error) = run(
                patient_headroom()
                    .args(arguments.split(' '))
                    .current_dir(repository()),
                "",
            );
            let printed = output + &error;
            assert_eq!(
                code.to_string(),
                expected_code.trim(),
                "{}: `{arguments}` printed\n{printed}",
                page.display()
            );
            for line in lines.filter(|line| !line.is_empty() && *line != "…") {
                assert!(
                    printed.lines().any(|other| other == line),
                    "{}: `{arguments}` lacks\n{line}\nin\n{printed}",
                    page.display()
                );
            }
            shown += 1;
        }
    }
    assert!(shown >= 8);
}

#[test]
fn every_metric_is_documented() {
    let reference = std::fs::read_to_string(repository().join("docs/metrics.md")).unwrap();
    let metrics = [Service::demo(), crate::metrics::watched()]
        .map(|service| service.get("/metrics").text)
        .concat();
    for name in metrics
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE headroom_")?.split(' ').next())
    {
        let stem = [
            "_cpu_cores",
            "_memory_bytes",
            "_disk_bytes",
            "_gpus",
            "_ports",
        ]
        .iter()
        .find_map(|unit| name.strip_suffix(unit));
        assert_mentions(
            &reference,
            &[&stem.map_or(format!("`headroom_{name}`"), |stem| {
                format!("`headroom_{stem}_*`")
            })],
        );
    }
}

/// As GitHub makes it of a heading.
fn anchor_of(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase();
    let is_kept = |letter: &char| letter.is_alphanumeric() || "-_".contains(*letter);
    words.replace(' ', "-").chars().filter(is_kept).collect()
}

#[test]
fn every_link_leads_somewhere() {
    for (page, text) in pages() {
        let links = text
            .split("](")
            .skip(1)
            .map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.parent().unwrap().join(file)
            };
            let has_anchor = || {
                let text = std::fs::read_to_string(&target).unwrap();
                text.lines()
                    .any(|line| line.starts_with('#') && anchor_of(line) == anchor)
            };
            assert!(
                target.exists() && (anchor.is_empty() || has_anchor()),
                "{} links to {link}",
                page.display()
            );
        }
    }
}
