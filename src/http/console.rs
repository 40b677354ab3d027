//! The routes of the console's pages.

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderName, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::get;

use super::upload::Upload;
use super::writes::MayWrite;
use super::{App, Problem, State};
use crate::model::Deadline;
use crate::web::{self, Page, Question, Visit};

/// With `no-store`, Back would ask to send a form again. A link's query may have a whole job in it, and
/// is kept out of `Referer`.
const HEADERS: [(HeaderName, &str); 3] = [
    (header::CONTENT_SECURITY_POLICY, web::POLICY),
    (header::CACHE_CONTROL, "private, no-cache"),
    (header::REFERRER_POLICY, "strict-origin"),
];

pub fn pages() -> Router<Arc<App>> {
    let mut router = Router::new();
    for page in Page::all() {
        let show = move |app, headers, uri| show(app, page, headers, uri);
        let send = move |app, may_write, headers, uri, upload| {
            send(app, page, may_write, headers, uri, upload)
        };
        router = router.route(&format!("/{}", page.path()), get(show).post(send));
    }
    router
}

pub async fn script() -> impl IntoResponse {
    (
        [
            (header::CONTENT_TYPE, "text/javascript"),
            (header::CACHE_CONTROL, "no-cache"),
        ],
        web::SCRIPT,
    )
}

async fn show(app: State, page: Page, headers: HeaderMap, uri: Uri) -> Result<Response, Problem> {
    let mut question = read_query(&uri)?;
    let lane = lane(&app, page, question.has_a_file());
    let shared = app.0.clone();
    let work = move |deadline: Deadline<'_>| {
        question.complete(&shared.service, page);
        render(&shared, page, question, &headers, None, deadline)
    };
    lane.reply(work).await
}

/// A form. Its answer is at a link, if the question fits in one.
async fn send(
    app: State,
    page: Page,
    may_write: MayWrite,
    headers: HeaderMap,
    uri: Uri,
    upload: Upload,
) -> Result<Response, Problem> {
    let in_url = read_query(&uri)?;
    let mut complaint = None;
    if page == Page::Holds {
        let id = Question::read(&upload.bytes)
            .map_err(Problem::bad_request)?
            .release
            .unwrap_or_default();
        may_write.check()?;
        complaint = app
            .service
            .release(&id)
            .await
            .err()
            .map(|error| error.to_string());
    }
    let page = page.answered_at();
    let shared = app.0.clone();
    let work = move |deadline: Deadline<'_>| {
        let mut question = Question::read(&upload.bytes).map_err(Problem::bad_request)?;
        question.sent_to(&shared.service, in_url);
        question.complete(&shared.service, page);
        match question.link_to(page).filter(|_| complaint.is_none()) {
            Some(link) => Ok(Redirect::to(&link).into_response()),
            None => render(&shared, page, question, &headers, complaint, deadline),
        }
    };
    lane(&app, page, true).reply(work).await
}

fn read_query(uri: &Uri) -> Result<Question, Problem> {
    Question::read(uri.query().unwrap_or_default().as_bytes()).map_err(Problem::bad_request)
}

/// A verdict comes with remedies, which take as long as a plan.
fn lane(app: &App, page: Page, has_a_file: bool) -> &super::Lane {
    match page {
        Page::Fit | Page::Plan | Page::Waves | Page::Resilience => &app.plans,
        Page::Map | Page::Host if has_a_file => &app.plans,
        _ => &app.listings,
    }
}

fn render(
    app: &App,
    page: Page,
    question: Question,
    headers: &HeaderMap,
    complaint: Option<String>,
    deadline: Deadline<'_>,
) -> Result<Response, Problem> {
    let visit = Visit {
        service: &app.service,
        page,
        question,
        base_url: base_url(headers, app.access.is_https),
        needs_token: app.access.tokens.is_some(),
        was_reload_refused: !app.instruments.has_reloaded_well(),
        complaint,
        deadline,
    };
    let html = visit.render().map_err(|_| Problem::bug())?;
    let status = if html.is_found {
        StatusCode::OK
    } else {
        StatusCode::NOT_FOUND
    };
    Ok((status, HEADERS, Html(html.text)).into_response())
}

/// It is only ever shown to the client that sent these headers.
fn base_url(headers: &HeaderMap, is_https: bool) -> String {
    let first = |name: &str| headers.get(name)?.to_str().ok()?.split(',').next();
    let scheme = first("x-forwarded-proto").unwrap_or(if is_https { "https" } else { "http" });
    let host = first("x-forwarded-host")
        .or(first("host"))
        .unwrap_or("localhost");
    let prefix = first("x-forwarded-prefix")
        .unwrap_or_default()
        .trim_end_matches('/');
    format!("{scheme}://{host}{prefix}")
}

/// Turns a problem into a page, for a browser anywhere but at the API.
pub async fn problems_as_pages(request: Request, next: Next) -> Response {
    let accept = request
        .headers()
        .get(header::ACCEPT)
        .and_then(|types| types.to_str().ok());
    let is_a_browser = accept.is_some_and(|types| types.contains("text/html"));
    let path = request.uri().path();
    let is_for_a_person = is_a_browser && !path.starts_with("/v1/");
    let path = is_for_a_person.then(|| path.to_owned());

    let response = next.run(request).await;
    let Some((path, problem)) = path.zip(response.extensions().get::<Problem>()) else {
        return response;
    };
    let Ok(html) = web::problem_page(&path, &problem.title, &problem.detail) else {
        return response;
    };
    let (mut head, _) = response.into_parts();
    head.headers.remove(header::CONTENT_LENGTH);
    head.headers.remove(header::CONTENT_TYPE);
    (head, HEADERS, Html(html)).into_response()
}
