//! The route of the page at `/`.

use std::sync::Arc;

use axum::http::header;
use axum::response::{Html, IntoResponse, Response};

use super::query::Query;
use super::upload::Upload;
use super::{App, Problem, State};
use crate::model::Deadline;
use crate::web::{self, Form};

pub async fn show(app: State, query: Query) -> Result<Response, Problem> {
    respond(app.0, query, None).await
}

pub async fn ask(app: State, query: Query, upload: Upload) -> Result<Response, Problem> {
    respond(app.0, query, Some(upload)).await
}

async fn respond(app: Arc<App>, query: Query, upload: Option<Upload>) -> Result<Response, Problem> {
    let choice = query.finish()?;
    let service = app.service.clone();
    let first = service.clusters.first().map(|cluster| cluster.name());
    let cluster = service.cluster(choice.name.as_deref().or(first))?.clone();
    let render = move |deadline: Deadline<'_>| {
        let form = upload
            .map(|upload| serde_html_form::from_bytes::<Form>(&upload.bytes))
            .transpose();
        let form = form.map_err(|error| Problem::bad_request(format!("bad form: {error}")))?;
        let html = web::page(&service, &cluster, choice.max_age, form, deadline)
            .map_err(|_| Problem::bug())?;
        let headers = [
            (header::CONTENT_SECURITY_POLICY, web::POLICY),
            (header::CACHE_CONTROL, "no-store"),
        ];
        Ok((headers, Html(html)).into_response())
    };
    app.listings.reply(render).await
}
