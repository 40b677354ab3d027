//! JSON Schemas of the files that users write, for the OpenAPI spec and for editors.
//!
//! They have the documented spellings. The readers take more, and have the last word.

use serde_json::{Map, Value, json};

const FILES: [&str; 3] = [
    include_str!("job.yaml"),
    include_str!("plan.yaml"),
    include_str!("config.yaml"),
];
/// How the files refer to one another's definitions.
const DEFINITIONS: &str = "#/$defs/";

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum File {
    /// A job file, in any form
    Job,
    Plan,
    /// A plan of a drain in waves
    Waves,
    /// The settings
    Config,
}

/// A schema that stands by itself, and flags unknown keys.
pub fn for_editors(file: File) -> Value {
    let name = match file {
        File::Job => "JobFile",
        File::Plan => "PlanFile",
        File::Waves => "WavesFile",
        File::Config => "Settings",
    };
    let all = Value::Object(definitions());
    let mut schema = all[name].clone();
    schema["$defs"] = used_by(&schema, &all, DEFINITIONS).into();
    schema["$schema"] = json!("https://json-schema.org/draft/2020-12/schema");
    schema["title"] = json!(name);
    schema
}

/// With references that start with `prefix`. They allow any other key, since a client may use another
/// spelling.
pub fn lenient_definitions(prefix: &str) -> Map<String, Value> {
    let mut all = definitions();
    all.values_mut().for_each(|schema| relax(schema, prefix));
    all
}

/// Those of `definitions` that `root` refers to, directly or not.
pub fn used_by(root: &Value, definitions: &Value, prefix: &str) -> Map<String, Value> {
    let mut used = Map::new();
    let mut to_visit = vec![root];
    while let Some(value) = to_visit.pop() {
        let reference = value["$ref"]
            .as_str()
            .and_then(|target| target.strip_prefix(prefix));
        if let Some(name) = reference.filter(|&name| !used.contains_key(name)) {
            used.insert(name.into(), definitions[name].clone());
            to_visit.push(&definitions[name]);
        }
        to_visit.extend(value.as_array().into_iter().flatten());
        to_visit.extend(value.as_object().into_iter().flat_map(Map::values));
    }
    used
}

fn definitions() -> Map<String, Value> {
    let parse = |text| {
        serde_saphyr::from_str::<Map<String, Value>>(text)
            .expect("a test reads each of these files")
    };
    FILES.into_iter().flat_map(parse).collect()
}

fn relax(schema: &mut Value, prefix: &str) {
    match schema {
        Value::Object(keywords) => {
            keywords
                .retain(|keyword, value| !(keyword == "additionalProperties" && *value == false));
            keywords.values_mut().for_each(|value| relax(value, prefix));
            if let Some(Value::String(target)) = keywords.get_mut("$ref") {
                *target = target.replace(DEFINITIONS, prefix);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| relax(item, prefix)),
        _ => {}
    }
}
