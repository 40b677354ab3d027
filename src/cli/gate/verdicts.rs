//! A train's answers, as a verdict for each file.

use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};

use super::markdown;
use crate::api::table;
use crate::cli::answers::{Conclusion, Envelope, Failure};
use crate::cli::backend::{Call, Reply};
use crate::cli::text::verdict_word;
use crate::model::JobKey;
use crate::model::text::{counted, printable};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Table,
    Markdown,
}

#[derive(Default)]
pub struct Verdicts {
    /// In the order of the command line.
    pub files: Vec<String>,
    pub legs: Vec<Leg>,
    /// The files that are in no leg.
    unread: Vec<Row>,
}

/// The part of a train that goes to one cluster.
pub struct Leg {
    pub cluster: String,
    cars: Vec<Car>,
    pub question: Call,
    pub answer: Result<Answer, String>,
    /// If it fails: the same leg without the files that are to blame.
    pub rest: Option<Box<Leg>>,
}

/// One file of a leg.
#[derive(Clone)]
pub struct Car {
    pub file: String,
    pub key: JobKey,
    /// As one of a plan's `jobs`.
    pub document: Value,
}

pub struct Answer {
    pub conclusion: Conclusion,
    envelope: Envelope,
    body: Value,
}

#[derive(Clone, Serialize)]
struct Row {
    file: String,
    cluster: String,
    job: String,
    ok: Option<bool>,
    message: String,
}

/// A no beats "can't tell", which beats a yes.
fn all_of(verdicts: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let rank = |ok: &Option<bool>| {
        [Some(false), None, Some(true)]
            .iter()
            .position(|other| other == ok)
    };
    verdicts.min_by_key(rank).unwrap_or(Some(true))
}

/// On one of the jobs `names`. A failure that is about none of them is about all.
fn verdict_on(name: &str, names: &[String], conclusion: &Conclusion) -> (Option<bool>, String) {
    if conclusion.ok != Some(true) && conclusion.failures.is_empty() {
        return (conclusion.ok, conclusion.summary.clone());
    }
    let is_its_own = |failure: &&Failure| {
        failure
            .job
            .as_ref()
            .is_none_or(|job| job == name || !names.contains(job))
    };
    let own = conclusion.failures.iter().filter(is_its_own).collect_vec();
    (
        all_of(own.iter().map(|failure| failure.ok())),
        own.iter().map(|failure| &failure.message).join(" "),
    )
}

/// An error starts with the field that it is about.
fn is_about_another_job(error: &str, number: usize) -> bool {
    error.starts_with("`jobs[") && !error.starts_with(&format!("`jobs[{number}]"))
}

impl Leg {
    pub fn new(cluster: String, cars: Vec<Car>, question: Call) -> Self {
        Self {
            cluster,
            cars,
            question,
            answer: Err("it was not asked".into()),
            rest: None,
        }
    }

    pub fn record(&mut self, reply: anyhow::Result<Reply>) {
        let read = |reply: Reply| {
            Ok(Answer {
                conclusion: reply.parse()?,
                envelope: reply.parse().unwrap_or_default(),
                body: reply.parse()?,
            })
        };
        self.answer = reply.and_then(read).map_err(|error| format!("{error:#}"));
        if let Some(snapshot) = self
            .answer
            .as_ref()
            .ok()
            .and_then(|answer| answer.envelope.snapshot.as_ref())
        {
            self.cluster = snapshot.cluster.clone();
        }
    }

    pub fn ok(&self) -> Option<bool> {
        self.answer.as_ref().ok()?.conclusion.ok
    }

    /// Forgets its hold, and returns the id.
    pub fn take_hold(&mut self) -> Option<String> {
        let answer = self.answer.as_mut().ok()?;
        answer.body.as_object_mut()?.remove("hold");
        Some(answer.conclusion.hold.take()?.id)
    }

    /// The service knows a file only by its place in the plan.
    fn with_file_names(&self, text: &str) -> String {
        let mut pieces = text.split("jobs[");
        let mut named = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let find = |(number, rest): (&str, _)| {
                Some((self.cars.get(number.parse::<usize>().ok()?)?, rest))
            };
            match piece.split_once(']').and_then(find) {
                Some((car, rest)) => named.extend([
                    car.file.as_str(),
                    if rest.starts_with('.') { ": " } else { "" },
                    rest.trim_start_matches('.'),
                ]),
                None => named.extend(["jobs[", piece]),
            }
        }
        named
    }

    /// The files that its answer has nothing against.
    pub fn blameless(&self) -> Vec<Car> {
        let rows = self.cars.iter().zip(self.own_rows());
        rows.filter(|(_, row)| row.ok == Some(true))
            .map(|(car, _)| car.clone())
            .collect()
    }

    /// A file gets a yes only from a plan that does, since one that fails need not tell all that is
    /// wrong.
    fn rows(&self) -> Vec<Row> {
        let mut rows = self.own_rows();
        if self.ok() == Some(true) {
            return rows;
        }
        let mut of_rest = self.rest.iter().flat_map(|rest| rest.rows());
        for row in rows.iter_mut().filter(|row| row.ok == Some(true)) {
            let unchecked = Row {
                ok: None,
                message: "It was not checked, since so many others fail.".into(),
                ..row.clone()
            };
            *row = of_rest.next().unwrap_or(unchecked);
        }
        rows
    }

    fn own_rows(&self) -> Vec<Row> {
        let name = |(number, car): (usize, &Car)| car.key.name_in_plan(number);
        let names = self.cars.iter().enumerate().map(name).collect_vec();
        let row = |(number, (car, name)): (usize, (&Car, &String))| {
            let (ok, message) = match &self.answer {
                Ok(answer) => verdict_on(name, &names, &answer.conclusion),
                Err(error) if is_about_another_job(error, number) => (Some(true), String::new()),
                Err(error) => (None, error.clone()),
            };
            Row {
                file: car.file.clone(),
                cluster: self.cluster.clone(),
                job: car.key.to_string(),
                ok,
                message: self.with_file_names(&message),
            }
        };
        self.cars.iter().zip(&names).enumerate().map(row).collect()
    }

    /// Its summary, its hold, its remedies and its warnings.
    fn notes(&self) -> Vec<String> {
        let Ok(Answer {
            conclusion,
            envelope,
            ..
        }) = &self.answer
        else {
            return Vec::new();
        };
        let mut notes = vec![format!("{}: {}", self.cluster, conclusion.summary)];
        notes.extend(conclusion.hold.iter().map(ToString::to_string));
        notes.extend(conclusion.remedies.iter().map(ToString::to_string));
        notes.extend(
            envelope
                .warnings()
                .map(|message| format!("warning: {message}")),
        );
        notes
            .iter()
            .map(|note| self.with_file_names(note))
            .collect()
    }
}

impl Verdicts {
    pub fn add_unread(&mut self, file: String, error: &anyhow::Error) {
        self.unread.push(Row {
            file,
            cluster: String::new(),
            job: String::new(),
            ok: None,
            message: format!("{error:#}"),
        });
    }

    pub fn are_all_read(&self) -> bool {
        self.unread.is_empty()
    }

    pub fn ok(&self) -> Option<bool> {
        let asked = self
            .legs
            .iter()
            .flat_map(|leg| std::iter::successors(Some(leg), |leg| leg.rest.as_deref()));
        all_of(
            asked
                .map(Leg::ok)
                .chain(self.unread.iter().map(|row| row.ok)),
        )
    }

    fn rows(&self) -> Vec<Row> {
        let asked = self.legs.iter().flat_map(Leg::rows);
        let positions: foldhash::HashMap<_, _> = self.files.iter().zip(0_usize..).collect();
        asked
            .chain(self.unread.iter().cloned())
            .sorted_by_key(|row| positions.get(&row.file).copied())
            .collect()
    }

    fn headline(&self, rows: &[Row]) -> String {
        let ok = self.ok();
        let alike = rows.iter().filter(|row| row.ok == ok).count();
        let all = counted(rows.len() as u64, "file");
        let sentence = match ok {
            Some(true) => format!("{all} can be deployed."),
            Some(false) => format!("{alike} of {all} would fail."),
            None => format!("{alike} of {all} could not be checked."),
        };
        format!("{}: {sentence}", verdict_word(ok))
    }

    pub fn render(&self, format: Format, was_to_hold: bool) -> String {
        let rows = self.rows();
        let mut headline = self.headline(&rows);
        if was_to_hold && self.ok() != Some(true) {
            headline += " Nothing is held.";
        }
        let cells = |row: Row| {
            vec![
                row.file,
                verdict_word(row.ok).into(),
                row.cluster,
                row.job,
                row.message,
            ]
        };
        let notes = self.legs.iter().flat_map(Leg::notes).collect_vec();
        format.page(
            &headline,
            &["File", "Verdict", "Cluster", "Job", "Why"],
            rows.into_iter().map(cells).collect(),
            &notes,
        )
    }

    pub fn to_json(&self) -> Value {
        let answer =
            |leg: &Leg| Some((leg.cluster.clone(), leg.answer.as_ref().ok()?.body.clone()));
        let rows = self.rows();
        json!({"ok": self.ok(), "files": rows, "clusters": self.legs.iter().filter_map(answer).collect::<Value>()})
    }
}

impl Format {
    /// A headline, a table, and a line for each note.
    pub fn page(
        self,
        headline: &str,
        header: &[&str],
        rows: Vec<Vec<String>>,
        notes: &[String],
    ) -> String {
        match self {
            Self::Markdown => markdown::page(headline, header, &rows, notes),
            Self::Table => {
                let header = header
                    .iter()
                    .map(|title| title.to_uppercase())
                    .collect_vec();
                let table = table(&header.iter().map(String::as_str).collect_vec(), rows);
                let notes: String = notes
                    .iter()
                    .map(|note| format!("{}\n", printable(note)))
                    .collect();
                let paragraphs = [format!("{}\n", printable(headline)), table, notes];
                paragraphs
                    .iter()
                    .filter(|paragraph| !paragraph.is_empty())
                    .join("\n")
            }
        }
    }
}
