//! From a file to a job: tells the forms apart by shape, and runs the checks that they share.

use super::draft::{Draft, count_parts};
use super::{
    Job, MAX_CONSTRAINTS, Overrides, Strategy, constraint, inspect, misplaced, rejection, short,
    thrift,
};
use crate::document::{self, Error, Field, Result, same_key};
use crate::model::JobKey;

pub const INSPECT_HINT: &str =
    "a .aurora file is a Python program; send what `aurora job inspect --write-json` prints for it";
const MAX_KEY_PART: usize = 255;
/// What templates leave behind where a variable was not filled in.
const TEMPLATE_MARKERS: [&str; 3] = ["${", "{{", "<no value>"];

/// Parses a job or a plan and reads it with `read`. Whatever goes wrong with a `.aurora` file, the
/// advice is the same.
pub fn parse_document<T>(bytes: &[u8], read: impl FnOnce(&Field<'_>) -> Result<T>) -> Result<T> {
    let outcome = document::parse(bytes).and_then(|document| read(&Field::root(&document)));
    if outcome.is_err() && is_python(bytes) {
        return Err(Error::Unreadable(INSPECT_HINT.into()));
    }
    outcome
}

/// Whether a file looks like a `.aurora` one.
pub fn is_python(bytes: &[u8]) -> bool {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    text.lines().any(is_python_line)
}

/// Whether the line is not indented, and assigns `jobs` or calls one of the things that `.aurora`
/// files are made of.
fn is_python_line(line: &str) -> bool {
    const STARTS: [&str; 5] = [
        "jobs=",
        "jobs+=",
        "jobs.append(",
        "jobs.extend(",
        "include(",
    ];
    const CALLS: [&str; 4] = ["=Job(", "=Service(", "Task(", "=Process("];
    if !line.starts_with(char::is_alphabetic) {
        return false;
    }
    let line = line.replace(' ', "");
    let before_any_colon = line.split(':').next().unwrap_or_default();
    STARTS.iter().any(|start| line.starts_with(start))
        || CALLS.iter().any(|call| before_any_colon.contains(call))
}

impl Job {
    pub fn parse(bytes: &[u8], overrides: &Overrides) -> Result<Self> {
        parse_document(bytes, |file| Self::read_with(file, overrides))
    }

    pub fn read(file: &Field<'_>) -> Result<Self> {
        Self::read_with(file, &Overrides::default())
    }

    pub fn read_with(file: &Field<'_>, overrides: &Overrides) -> Result<Self> {
        let mut draft = read_any_form(file)?;
        misplaced::check_unread_blocks(&draft)?;
        overrides.apply(&mut draft)?;
        check_blanks(&mut draft, overrides)?;
        check_key(&draft.job.key).map_err(|problem| file.invalid(problem))?;
        if draft.job.resources.is_zero() {
            return Err(file.invalid(
                "the job asks for nothing: give it `cpu`, `ram`, `disk` or another resource",
            ));
        }
        if draft.job.constraints.len() > MAX_CONSTRAINTS {
            return Err(file.invalid(format!(
                "a job may have at most {MAX_CONSTRAINTS} `constraints`"
            )));
        }
        constraint::check_dedicated(&draft.job).map_err(|problem| file.invalid(problem))?;
        rejection::check(&mut draft);

        let mut job = draft.job;
        // A size of zero has been rejected. What is left to answer is how many would fit.
        job.instances = job.instances.filter(|&instances| instances > 0);
        if job.is_cron {
            job.strategy = Strategy::ALL_AT_ONCE;
            job.digest = None;
        }
        Ok(job)
    }
}

fn read_any_form<'a>(file: &Field<'a>) -> Result<Draft<'a>> {
    let has_any = |names: &[&str]| names.iter().any(|name| file.has(name));
    let holds_task_config = file
        .entry("task")
        .is_some_and(|task| task.has("job") && !task.has("processes"));
    if file.has("apiVersion") && file.has("kind") {
        Err(file.invalid("this is a Kubernetes manifest, and no Aurora job"))
    } else if file.has("jobConfig") {
        short::read_update(file)
    } else if file.has("taskConfig") {
        thrift::read_job(file)
    } else if file.has("assignedTask") || holds_task_config {
        thrift::read_scheduled_task(file)
    } else if file.has("task") {
        inspect::read(file)
    } else if has_any(&["resources", "executorConfig", "job"]) {
        thrift::read_task(file)
    } else if let Some(jobs) = jobs_for_auroras_client(file) {
        match &jobs[..] {
            [only] => inspect::read(only),
            _ => Err(file.invalid(format!(
                "this file has {} `jobs`; send one of them, or all to `headroom plan` or /v1/plan",
                jobs.len()
            ))),
        }
    } else if has_any(&["jobs", "drain", "size_with"]) {
        let advice = match file.path() {
            "" => "this is a plan, not a job; send it to `headroom plan` or /v1/plan",
            _ => {
                "this job has `jobs`, `drain` or `size_with`, which are keys of a plan; unindent that"
            }
        };
        Err(file.invalid(advice))
    } else {
        short::read(file)
    }
}

/// `aurora job create --read-json` takes `{"jobs": […]}`.
fn jobs_for_auroras_client<'a>(file: &Field<'a>) -> Option<Vec<Field<'a>>> {
    let jobs = file.entry("jobs")?.items();
    let has_nothing_else = file.entries().is_ok_and(|entries| entries.len() == 1);
    (has_nothing_else && jobs.iter().all(|job| job.has("task"))).then_some(jobs)
}

/// A blank size or amount would make the job smaller than its author meant. Any other blank gets a
/// warning.
fn check_blanks(draft: &mut Draft<'_>, overrides: &Overrides) -> Result<()> {
    let parts_given = count_parts(&draft.job.key);
    for (key, field) in std::mem::take(&mut draft.blanks) {
        if overrides.fills(key) {
            continue;
        }
        let is_key_part = JobKey::PART_NAMES.iter().any(|part| same_key(key, part));
        let is_only_gap_in_key = is_key_part && parts_given == 2;
        if misplaced::is_size_or_amount(key) || is_only_gap_in_key {
            return Err(field.left_blank());
        }
        draft.warn_of_empty(&field);
    }
    Ok(())
}

/// Refuses a key that is probably not the job's own, since its running instances would be missed.
fn check_key(key: &JobKey) -> std::result::Result<(), String> {
    for (name, part) in JobKey::PART_NAMES.into_iter().zip(key.parts()) {
        if part.len() > MAX_KEY_PART {
            return Err(format!("`{name}`: Aurora allows {MAX_KEY_PART} characters"));
        }
        let has_marker = TEMPLATE_MARKERS.iter().any(|marker| part.contains(marker));
        if part.starts_with('$') || has_marker {
            return Err(format!(
                "`{name}`: `{part}` looks like a template's variable that was not filled in"
            ));
        }
        let mut later_words = part.split_whitespace().skip(1);
        if later_words.any(|word| word.contains(':')) {
            return Err(format!(
                "`{name}`: `{part}` has swallowed the next line; unindent that, and put a space after its colon"
            ));
        }
    }
    Ok(())
}
