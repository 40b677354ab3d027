//! The envelope of every `/apibeta` reply. Most failures come as HTTP 200, with another code in it.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Body, Fault};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Response<T> {
    response_code: String,
    result: Option<T>,
}

/// `T` is the union under `result`.
pub fn read<T: DeserializeOwned>(body: Body<'_>) -> Result<T, Fault> {
    let response: Response<T> = super::json(body)?;
    match response.result {
        Some(result) if response.response_code == "OK" => Ok(result),
        _ => Err(Fault::Other(
            "the scheduler's response code is not OK".into(),
        )),
    }
}

/// `result` is the JSON of the union's `choice`.
pub fn write(choice: &str, result: impl std::fmt::Display) -> String {
    format!(r#"{{"responseCode":"OK","result":{{"{choice}":{result}}},"details":[]}}"#)
}

pub fn shape(problem: &str) -> Fault {
    Fault::Shape(problem.into())
}
