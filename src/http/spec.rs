//! The parts of the OpenAPI spec that no single handler owns.

use serde_json::{Value, json};
use utoipa::openapi::path::Operation;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, Ref, ResponseBuilder};
use utoipa::{OpenApi, ToSchema};

use super::problem::{self, Problem};
use crate::api::schema;

#[derive(OpenApi)]
#[openapi(
    info(
        title = "headroom",
        description = "Capacity planning beside Kubernetes or Apache Aurora."
    ),
    components(schemas(Problem))
)]
pub struct Spec;

/// Stand-ins for the files, whose schemas are those of [`schema`].
#[derive(ToSchema)]
pub struct JobFile;
#[derive(ToSchema)]
pub struct PlanFile;
#[derive(ToSchema)]
pub struct WavesFile;

const COMPONENTS: &str = "#/components/schemas/";

/// From what the handlers declare.
pub fn finish(mut spec: utoipa::openapi::OpenApi) -> Value {
    add_shared_parts(&mut spec);
    let mut spec = json!(spec);
    // Relative to the spec's own address, so that it holds behind a path prefix.
    spec["servers"] = json!([{"url": "."}]);
    let mut schemas = spec["components"]["schemas"].take();
    for (name, definition) in schema::lenient_definitions(COMPONENTS) {
        schemas[name] = definition;
    }
    // Beside a body, the examples of a short job's parameters would change its example.
    let beside_a_body = spec["paths"]["/v1/fit-tasks"]["post"]["parameters"].as_array_mut();
    for parameter in beside_a_body
        .into_iter()
        .flatten()
        .filter_map(Value::as_object_mut)
    {
        parameter.remove("example");
    }
    // utoipa writes out the `T` of an `Answer<T>`, and generators of clients do not look that deep.
    for (name, answer) in schemas.as_object_mut().into_iter().flatten() {
        if let Some(body) = name.strip_prefix("Answer_") {
            answer["allOf"][0] = json!({"$ref": format!("{COMPONENTS}{body}")});
        }
    }
    spec["components"]["schemas"] = schema::used_by(&spec["paths"], &schemas, COMPONENTS).into();
    spec
}

/// Gives every `cluster` parameter its values.
pub fn with_clusters(mut spec: Value, names: &[&str]) -> Value {
    fn values_of(object: &mut Value) -> impl Iterator<Item = &mut Value> {
        object
            .as_object_mut()
            .into_iter()
            .flat_map(|entries| entries.values_mut())
    }
    for operation in values_of(&mut spec["paths"]).flat_map(values_of) {
        let parameters = operation
            .get_mut("parameters")
            .and_then(Value::as_array_mut);
        for parameter in parameters
            .into_iter()
            .flatten()
            .filter(|parameter| parameter["name"] == "cluster")
        {
            parameter["schema"]["enum"] = json!(names);
            parameter["example"] = json!(names.first());
        }
    }
    spec
}

/// Adds the errors that routes have in common, and the optional token.
fn add_shared_parts(spec: &mut utoipa::openapi::OpenApi) {
    let scheme = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    spec.components
        .get_or_insert_default()
        .add_security_scheme("token", scheme);
    for (path, item) in &mut spec.paths.paths {
        // The probes need no token.
        if path == "/healthz" || path == "/readyz" {
            continue;
        }
        for operation in [&mut item.get, &mut item.post, &mut item.delete]
            .into_iter()
            .flatten()
        {
            add_optional_token(operation);
            add_shared_problems(operation, path);
        }
        for operation in [&mut item.post, &mut item.delete].into_iter().flatten() {
            add_problem(operation, "403", "This client may not hold or release.");
        }
    }
}

fn add_optional_token(operation: &mut Operation) {
    let no_scopes: [&str; 0] = [];
    let without_token = SecurityRequirement::default();
    let with_token = SecurityRequirement::new("token", no_scopes);
    operation.security = Some(vec![without_token, with_token]);
}

fn add_shared_problems(operation: &mut Operation, path: &str) {
    add_problem(
        operation,
        "401",
        "Tokens are on, and none was given or it is wrong.",
    );
    if path.starts_with("/v1/") {
        add_problem(
            operation,
            "400",
            "The body cannot be read, or a query parameter is unknown or malformed.",
        );
        add_problem(operation, "404", "There is no such cluster.");
        add_problem(operation, "422", "The question is invalid.");
        add_problem(
            operation,
            "503",
            "There is no snapshot within `max_age`, the holds cannot be reached, or the service is busy.",
        );
    }
    if operation.request_body.is_some() {
        add_problem(operation, "408", "The body came too slowly.");
        add_problem(operation, "413", "The body is too large.");
    }
}

/// A handler's own description of the status is kept.
fn add_problem(operation: &mut Operation, status: &str, description: &str) {
    let content = Content::new(Some(Ref::from_schema_name("Problem")));
    let response = ResponseBuilder::new()
        .description(description)
        .content(problem::CONTENT_TYPE, content);
    operation
        .responses
        .responses
        .entry(status.into())
        .or_insert(response.into());
}
