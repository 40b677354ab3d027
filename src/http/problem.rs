//! Errors, as `application/problem+json` (RFC 9457).

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use crate::service;

pub const CONTENT_TYPE: &str = "application/problem+json";
const RETRY_AFTER_SECONDS: u16 = 5;
/// A detail is cut to this many bytes, since it can quote the request.
const LONGEST_DETAIL: usize = 2_000;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Problem {
    pub title: String,
    status: u16,
    /// Names the field or the cause.
    pub detail: String,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        let mut detail = detail.into();
        detail.truncate(detail.floor_char_boundary(LONGEST_DETAIL));
        Self {
            title: status.canonical_reason().unwrap_or_default().into(),
            status: status.as_u16(),
            detail,
        }
    }

    pub fn bad_request(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub fn unavailable(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, detail)
    }

    pub fn bug() -> Self {
        Self::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "headroom has a bug; its log has the details under this request's id",
        )
    }

    pub fn status(&self) -> StatusCode {
        StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }

    /// A problem that has all the fields of `answer` too.
    pub fn with(self, answer: impl Serialize) -> Response {
        #[derive(Serialize)]
        struct Extended<T> {
            #[serde(flatten)]
            problem: Problem,
            #[serde(flatten)]
            answer: T,
        }
        let status = self.status();
        let problem = self.clone();
        let body = Extended {
            problem: self,
            answer,
        };
        let mut response = (status, Json(body)).into_response();

        // For the console, which makes a page of it.
        response.extensions_mut().insert(problem);
        let headers = response.headers_mut();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(CONTENT_TYPE));
        if status == StatusCode::SERVICE_UNAVAILABLE {
            headers.insert(header::RETRY_AFTER, RETRY_AFTER_SECONDS.into());
        }
        response
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        self.with(())
    }
}

impl From<service::Error> for Problem {
    fn from(error: service::Error) -> Self {
        let status = match error {
            service::Error::Malformed(_) => StatusCode::BAD_REQUEST,
            service::Error::Invalid(_) => StatusCode::UNPROCESSABLE_ENTITY,
            service::Error::NotFound(_) => StatusCode::NOT_FOUND,
            service::Error::Unavailable(_) | service::Error::OutOfTime => {
                StatusCode::SERVICE_UNAVAILABLE
            }
        };
        Self::new(status, error.to_string())
    }
}
