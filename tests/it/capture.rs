//! `headroom capture` loses nothing.

use std::path::Path;

use crate::support::raw::{RawServer, response};
use crate::support::*;

fn capture(target: &Path, host: &str) -> (i32, String, String) {
    let cluster = folder(&files(&[agent(host)]));
    run(
        headroom()
            .arg("capture")
            .arg(target)
            .arg("--from")
            .arg(cluster.path()),
        "",
    )
}

fn contents(folder: &Path) -> Files {
    let entries = std::fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries
        .map(|entry| {
            (
                entry.file_name().into_string().unwrap(),
                std::fs::read_to_string(entry.path()).unwrap(),
            )
        })
        .collect()
}

#[test]
fn a_folder_with_some_other_manifest_is_left_as_it_is() {
    for manifest in [
        r#"{"name": "an extension", "version": "1"}"#,
        "{}",
        "not JSON",
    ] {
        let before: Files = [("manifest.json", manifest), ("state.json", "mine")]
            .map(|(name, text)| (name.into(), text.into()))
            .into();
        let target = folder(&before);
        let (code, _, error) = capture(target.path(), "a cpus=4");
        assert_eq!((code, contents(target.path())), (2, before));
        assert_mentions(&error, &["not an earlier capture"]);
    }
}

#[test]
fn an_earlier_capture_is_replaced_with_a_word_about_it_and_other_files_stay() {
    let target = tempfile::tempdir().unwrap();
    assert!(!capture(target.path(), "a cpus=4").1.contains("replaced"));
    std::fs::write(target.path().join("notes.txt"), "mine").unwrap();
    assert_mentions(
        &capture(target.path(), "b cpus=8").1,
        &["replaced the capture that was taken at 20"],
    );
    assert_eq!(contents(target.path())["notes.txt"], "mine");
    assert_eq!(
        Service::from_folder(target.path()).get("/v1/offers").json()["offers"][0]["hostname"],
        "b"
    );
}

#[test]
fn a_capture_that_fails_leaves_the_earlier_one_whole() {
    let target = tempfile::tempdir().unwrap();
    capture(target.path(), "a cpus=4");
    let before = contents(target.path());
    let mut cut_short = before.clone();
    cut_short.insert("offers.json".into(), "[{".into());
    let mut with_a_stranger = before.clone();
    with_a_stranger.insert("z/../../x".into(), String::new());
    for files in [cut_short, with_a_stranger] {
        let body = json!({"files": files, "warnings": [], "snapshot": null}).to_string();
        let server = RawServer::start(None, move |_, _| response(200, "", &body));
        let (code, ..) = run(
            headroom()
                .arg("capture")
                .arg(target.path())
                .args(["--server", &server.url()]),
            "",
        );
        assert_eq!((code, contents(target.path())), (2, before.clone()));
    }
}
