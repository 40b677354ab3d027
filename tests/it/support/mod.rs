//! What the tests share.

pub mod browser;
pub mod holding;
pub mod model;
pub mod moving;
pub mod naive;
mod process;
pub mod random;
pub mod raw;
#[cfg(feature = "zookeeper")]
pub mod zookeeper;

use std::path::{Path, PathBuf};

use headroom::harness::{Ask, Cluster};
pub use headroom::harness::{Files, Misbehaviour, Simulator};
pub use model::{Agent, Job, agent, files, job};
pub use process::*;
pub use serde_json::{Value, json};

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// A folder of the data that lies beside the repository. The tests that need one are ignored by
/// default.
pub fn shared(name: &str) -> PathBuf {
    let folder = repository().join("../shared").join(name);
    assert!(folder.is_dir(), "there is no ../shared/{name}");
    folder
}

/// The engine's answer for a job file, with a placement.
pub fn try_fit(files: &Files, file: impl ToString) -> Result<Value, String> {
    let answer =
        Ask::new(file.to_string().as_bytes(), true).and_then(|ask| Cluster::new(files)?.fit(&ask));
    answer
        .map(|answer| json!(answer))
        .map_err(|error| format!("{error:#}"))
}

pub fn fit(agents: &[Agent], job: &Job) -> Value {
    try_fit(&files(agents), job.short_form()).unwrap()
}

pub fn try_plan(agents: &[Agent], plan: Value) -> Result<Value, String> {
    let answer = Cluster::new(&files(agents))
        .unwrap()
        .plan(plan.to_string().as_bytes(), true);
    answer
        .map(|answer| json!(answer))
        .map_err(|error| error.to_string())
}

pub fn plan(agents: &[Agent], plan: Value) -> Value {
    try_plan(agents, plan).unwrap()
}

/// A live scheduler that serves hand-made files.
pub fn serving(files: &Files) -> (Simulator, String) {
    let simulator = Simulator::new("[{count: 1, cpus: 1}]").unwrap();
    serve_files(&simulator, files);
    let url = scheduler(&simulator);
    (simulator, url)
}

/// The file and the path of each source that a proxy may hide.
pub const OPTIONAL_SOURCES: [(&str, &str); 4] = [
    ("instances.json", "/apibeta/getTasksWithoutConfigs"),
    ("updates.json", "/apibeta/getJobUpdateDetails"),
    ("cronjobs.json", "/apibeta/getJobs"),
    ("vars.json", "/vars.json"),
];

/// An optional source is hidden unless it has a file.
pub fn serve_files(simulator: &Simulator, files: &Files) {
    let reply = |content: &String| Misbehaviour::Reply(200, content.clone().into());
    for (name, content) in files {
        simulator.misbehave(
            &format!("/{}", name.split('.').next().unwrap()),
            Some(reply(content)),
        );
    }
    for (name, path) in OPTIONAL_SOURCES {
        let hidden = Misbehaviour::Reply(404, "".into());
        simulator.misbehave(path, Some(files.get(name).map_or(hidden, reply)));
    }
}

pub fn failing() -> Option<Misbehaviour> {
    Some(Misbehaviour::Reply(500, "{}".into()))
}

/// Asserts that `actual` has all that `expected` has. Lists must have the same length.
#[track_caller]
pub fn assert_has(actual: &Value, expected: Value) {
    fn has(actual: &Value, expected: &Value) -> bool {
        match (actual, expected) {
            (Value::Object(actual), Value::Object(expected)) => expected
                .iter()
                .all(|(key, expected)| actual.get(key).is_some_and(|actual| has(actual, expected))),
            (Value::Array(actual), Value::Array(expected)) => {
                actual.len() == expected.len()
                    && actual
                        .iter()
                        .zip(expected)
                        .all(|(actual, expected)| has(actual, expected))
            }
            (Value::Number(actual), Value::Number(expected)) => {
                actual.as_f64() == expected.as_f64()
            }
            _ => actual == expected,
        }
    }
    assert!(
        has(actual, &expected),
        "expected {expected}\n but got {actual}"
    );
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    assert!(
        parts.iter().all(|part| text.contains(part)),
        "expected all of {parts:?} in: {text}"
    );
}

#[track_caller]
pub fn assert_problem(reply: &Reply, status: u16, parts: &[&str]) {
    assert_eq!(
        (
            reply.status,
            reply.headers["content-type"].to_str().unwrap()
        ),
        (status, "application/problem+json"),
        "{}",
        reply.text
    );
    assert_mentions(reply.json()["detail"].as_str().unwrap(), parts);
}

/// The message of an answer's warning.
pub fn warning(answer: &Value, code: &str) -> Option<String> {
    let found = answer["warnings"]
        .as_array()
        .unwrap()
        .iter()
        .find(|warning| warning["code"] == code);
    found.map(|warning| warning["message"].as_str().unwrap().to_owned())
}

pub fn sum(list: &Value, field: &str) -> u64 {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item[field].as_u64().unwrap())
        .sum()
}

/// Compares with a committed file or, with `UPDATE_GOLDEN=1`, rewrites it.
#[track_caller]
pub fn assert_golden(path: &str, actual: &str) {
    let file = repository().join(path);
    if std::env::var_os("UPDATE_GOLDEN").is_some() {
        std::fs::write(&file, actual).unwrap();
    }
    let expected = std::fs::read_to_string(file).unwrap();
    let difference = expected
        .lines()
        .zip(actual.lines())
        .find(|(expected, actual)| expected != actual);
    assert!(
        expected == actual,
        "{path} has drifted, first at {difference:?}; rerun with UPDATE_GOLDEN=1 and review the diff"
    );
}
