//! The parts of the OpenAPI spec that no single handler owns.

use serde_json::json;
use utoipa::openapi::path::Operation;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, ObjectBuilder, Ref, RefOr, ResponseBuilder, Schema};
use utoipa::{OpenApi, PartialSchema, ToSchema};

use super::problem::{self, Problem};

#[derive(OpenApi)]
#[openapi(
    info(
        title = "headroom",
        description = "Capacity planning beside an Apache Aurora scheduler."
    ),
    components(schemas(Problem))
)]
pub struct Spec;

/// The spec's stand-in for a job file, whose several forms are told apart by shape.
pub struct JobFile;

/// The spec's stand-in for a plan file.
pub struct PlanFile;

/// The spec's stand-in for a plan of waves.
pub struct WavesFile;

fn file_schema(description: &str, example: serde_json::Value) -> RefOr<Schema> {
    ObjectBuilder::new()
        .description(Some(description))
        .examples([example])
        .into()
}

impl PartialSchema for JobFile {
    fn schema() -> RefOr<Schema> {
        file_schema(
            "A job file in JSON or YAML, whatever the Content-Type: the short form, an australis job or update, \
             a TaskConfig, a JobConfiguration, or the output of `aurora job inspect --write-json`.",
            json!({"instances": 20, "cpu": 1, "ram": "512MB", "disk": "1GB", "constraints": {"rack": "limit:5"}}),
        )
    }
}

impl PartialSchema for PlanFile {
    fn schema() -> RefOr<Schema> {
        file_schema(
            "A plan in JSON or YAML, with any of `add`, `drain`, `stop`, `jobs`, `sequence`, `together`, `grow`, \
             `survive`, `sla`, `at_once`, `retire` and `size_with`.",
            json!({"jobs": [{"instances": 40, "cpu": 48, "ram": "64GB"}], "size_with": {"cpus": 64, "ram": "256GB", "disk": "2TB"}}),
        )
    }
}

impl PartialSchema for WavesFile {
    fn schema() -> RefOr<Schema> {
        file_schema(
            "A plan in JSON or YAML with `drain`, and any of `max_hosts`, `within`, `hosts_return`, `sla`, `add` and `stop`.",
            json!({"drain": [{"zone": "east"}], "max_hosts": 20}),
        )
    }
}

impl ToSchema for WavesFile {}
impl ToSchema for JobFile {}
impl ToSchema for PlanFile {}

/// Adds the errors that routes have in common, and the optional token.
pub fn add_shared_parts(spec: &mut utoipa::openapi::OpenApi) {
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
