//! Placement constraints, in each of their spellings.

use itertools::Itertools;

use super::Job;
use super::draft::{HASH_CODE, union_in_state};
use crate::document::{Field, Fields, Result};

pub const DEDICATED: &str = "dedicated";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Constraint {
    /// The attribute.
    pub name: String,
    pub test: Test,
}

impl Constraint {
    pub fn is_limit(&self) -> bool {
        matches!(self.test, Test::Limit(_))
    }

    /// Whether they differ at most in the order of their values.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.name == other.name
            && match (&self.test, &other.test) {
                (
                    Test::Values { values, negated },
                    Test::Values {
                        values: others,
                        negated: also_negated,
                    },
                ) => {
                    negated == also_negated
                        && values
                            .iter()
                            .sorted()
                            .dedup()
                            .eq(others.iter().sorted().dedup())
                }
                (own, other) => own == other,
            }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Test {
    /// The agent has one of these values or, negated, none of them.
    Values { values: Vec<String>, negated: bool },
    /// At most this many instances for each value.
    Limit(i32),
}

/// Reads a map of Aurora's strings (`limit:2`, `a,b`, `!a,b`), or a list of Thrift constraints.
pub(super) fn read_all(constraints: &Field<'_>) -> Result<Vec<Constraint>> {
    let mut read = Vec::new();
    for item in constraints.items() {
        if constraints.is_list() && item.has("constraint") {
            read.push(read_thrift(&item)?);
        } else if constraints.is_list() && item.has("name") {
            return Err(item.invalid("list this under `limitConstraints` or `valueConstraints`"));
        } else {
            for (name, field) in item.entries()? {
                read.push(Constraint {
                    name: name.to_owned(),
                    test: read_test(&field)?,
                });
            }
        }
    }
    Ok(read)
}

fn read_test(field: &Field<'_>) -> Result<Test> {
    if field.is_map() {
        test_from_map(field)
    } else if field.is_list() {
        test_from_list(field)
    } else {
        test_from_string(field)
    }
}

/// `{limit: 2}`, or `{values: [a, b], negated: true}`.
fn test_from_map(field: &Field<'_>) -> Result<Test> {
    let mut fields = field.fields()?;
    let test = if field.has("limit") {
        read_limit(&mut fields)?
    } else {
        read_values(&mut fields)?
    };
    fields.finish_strictly()?;
    Ok(test)
}

/// `[a, b]`.
fn test_from_list(field: &Field<'_>) -> Result<Test> {
    let values = read_list(field)?;
    for value in &values {
        if value.starts_with('!') || value.starts_with("limit:") {
            return Err(field.invalid(format!(
                "`{value}` is ambiguous in a list; write one string, as in \"!a,b\""
            )));
        }
    }
    Ok(Test::Values {
        values,
        negated: false,
    })
}

/// `limit:2`, `a,b` or `!a,b`. Aurora does not trim values: "a, b" asks for " b".
fn test_from_string(field: &Field<'_>) -> Result<Test> {
    let text = read_text(field)?;
    if let Some(limit) = after_limit(text) {
        let Ok(limit) = limit.trim().parse() else {
            return Err(field.invalid(format!(
                "`{text}` is not a limit; write a whole number, as in limit:2"
            )));
        };
        return Ok(Test::Limit(limit));
    }

    let negated = text.starts_with('!');
    let values = text.strip_prefix('!').unwrap_or(text);
    if values.trim().is_empty() {
        return Err(field.invalid("has no value after the `!`"));
    }
    Ok(Test::Values {
        values: values.split(',').map(str::to_owned).collect(),
        negated,
    })
}

/// What follows `limit:`, in any letter case and spacing.
fn after_limit(text: &str) -> Option<&str> {
    let (word, rest) = text.split_once(':')?;
    word.trim().eq_ignore_ascii_case("limit").then_some(rest)
}

/// To Aurora's own client, `Limit:1` is no limit but a value to match, which no agent has.
pub(super) fn refuse_loosely_spelt_limits(constraints: &Field<'_>) -> Result<()> {
    for (_, field) in constraints.entries().unwrap_or_default() {
        let text = field.verbatim().unwrap_or_default();
        if after_limit(text).is_some() && !text.starts_with("limit:") {
            return Err(field.invalid(format!(
                "Aurora's client reads `{text}` as a value to match; write `limit:N`"
            )));
        }
    }
    Ok(())
}

/// Refuses curly quotes and unfilled templates. No agent has such a value, so a negated constraint
/// would pass them all.
fn read_text<'a>(field: &Field<'a>) -> Result<&'a str> {
    let text = field.verbatim()?;
    if text.contains(['“', '”', '‘', '’']) {
        return Err(field.invalid(format!("`{text}` has curly quotes; use plain ones")));
    }
    if text.contains("${") || text.contains("{{") {
        return Err(field.invalid(format!(
            "`{text}` looks like a template's variable that was not filled in"
        )));
    }
    Ok(text)
}

fn read_thrift(constraint: &Field<'_>) -> Result<Constraint> {
    read_named(constraint, |fields| {
        fields.ignore(&[HASH_CODE]);
        let union = fields.require("constraint")?;
        match limit_or_value(&union)? {
            (Some(limit), None) => read_thrift_test(&limit, read_limit),
            (None, Some(value)) => read_thrift_test(&value, read_values),
            _ => Err(union.invalid("expected either `limit` or `value`")),
        }
    })
}

fn read_thrift_test(chosen: &Field<'_>, read: fn(&mut Fields<'_>) -> Result<Test>) -> Result<Test> {
    let mut fields = chosen.fields()?;
    let test = read(&mut fields)?;
    fields.ignore(&[HASH_CODE]);
    fields.finish_strictly()?;
    Ok(test)
}

fn limit_or_value<'a>(union: &Field<'a>) -> Result<(Option<Field<'a>>, Option<Field<'a>>)> {
    if let Some((choice, chosen)) = union_in_state(union)? {
        let if_chosen = |name: &str| choice.eq_ignore_ascii_case(name).then(|| chosen.clone());
        return Ok((if_chosen("limit"), if_chosen("value")));
    }
    let mut choices = union.fields()?;
    let limit = choices.get(&["limit"])?;
    let value = choices.get(&["value"])?;
    choices.finish_strictly()?;
    Ok((limit, value))
}

/// Reads `{name, …}`, where `read_test` takes the other keys.
pub(super) fn read_named(
    constraint: &Field<'_>,
    read_test: impl FnOnce(&mut Fields<'_>) -> Result<Test>,
) -> Result<Constraint> {
    let mut fields = constraint.fields()?;
    let name = read_text(&fields.require("name")?)?.to_owned();
    let test = read_test(&mut fields)?;
    fields.finish_strictly()?;
    Ok(Constraint { name, test })
}

pub(super) fn read_limit(fields: &mut Fields<'_>) -> Result<Test> {
    fields.require("limit")?.integer().map(Test::Limit)
}

pub(super) fn read_values(fields: &mut Fields<'_>) -> Result<Test> {
    let values = fields.read(&["values"], read_list)?.unwrap_or_default();
    Ok(Test::Values {
        values,
        negated: fields.flag(&["negated"])?,
    })
}

fn read_list(list: &Field<'_>) -> Result<Vec<String>> {
    list.items()
        .iter()
        .map(|value| read_text(value).map(str::to_owned))
        .collect()
}

/// Aurora's conditions on a `dedicated` constraint. The role is checked only if the job has one.
pub(super) fn check_dedicated(job: &Job) -> std::result::Result<(), String> {
    let role = &job.key.role;
    for constraint in &job.constraints {
        if constraint.name != DEDICATED {
            continue;
        }
        let Test::Values { values, .. } = &constraint.test else {
            return Err("a `dedicated` constraint must name a value, and cannot be a limit".into());
        };
        let Ok(value) = values.iter().all_equal_value() else {
            return Err("a `dedicated` constraint must have exactly one value".into());
        };
        let owner = value.split('/').next().unwrap_or_default();
        if owner != "*" && !role.is_empty() && owner != role {
            return Err(format!(
                "only the role `{owner}` may use hosts `dedicated` to {value}; this job's is `{role}`"
            ));
        }
    }
    Ok(())
}
