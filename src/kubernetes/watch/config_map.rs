//! One entry of one ConfigMap, which is replaced only if nobody has written meanwhile.

use http_body_util::BodyExt;
use hyper::{Method, StatusCode};
use serde_json::{Value, json};

use super::client::{Client, Fault, quoted};

/// A watch that has gone silent is noticed after this long, and the client's timeout.
const WATCH_SECONDS: u64 = 2;

pub struct ConfigMapEntry {
    pub client: Client,
    pub namespace: String,
    pub name: String,
    pub key: &'static str,
}

impl ConfigMapEntry {
    fn collection(&self) -> String {
        format!("/api/v1/namespaces/{}/configmaps", self.namespace)
    }

    fn path(&self) -> String {
        format!("{}/{}", self.collection(), self.name)
    }

    fn text_of<'a>(&self, object: &'a Value) -> &'a str {
        object["data"][self.key].as_str().unwrap_or_default()
    }

    /// `None` if the reply has the status that `means_none`.
    async fn call(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
        means_none: StatusCode,
    ) -> Result<Option<Value>, Fault> {
        let exchange = async {
            let reply = self.client.send(method, path, body).await?;
            let (status, mut body) = (reply.status(), Vec::new());
            self.client.read_whole(reply.into_body(), &mut body).await?;
            Ok((status, body))
        };
        let (status, body) = self.client.in_time(exchange).await?;
        let body = serde_json::from_slice::<Value>(&body);
        match status {
            _ if status == means_none => Ok(None),
            _ if status.is_success() => body
                .map(Some)
                .map_err(|error| Fault::Unreachable(format!("a bad reply: {error}"))),
            _ => {
                let message = quoted(
                    body.unwrap_or_default()["message"]
                        .as_str()
                        .unwrap_or_default(),
                );
                Err(Fault::Refused(format!(
                    "HTTP {}: {message}",
                    status.as_u16()
                )))
            }
        }
    }

    async fn get(&self) -> Result<Option<Value>, Fault> {
        self.call(Method::GET, &self.path(), None, StatusCode::NOT_FOUND)
            .await
    }

    /// Empty if there is none.
    pub async fn read(&self) -> Result<String, Fault> {
        Ok(self
            .text_of(&self.get().await?.unwrap_or_default())
            .to_owned())
    }

    /// Returns whether it was still `expected`. The rest of the object stays as it is.
    pub async fn swap(&self, expected: &[u8], text: &str) -> Result<bool, Fault> {
        let (method, path, mut object) = match self.get().await? {
            // It goes back with its `resourceVersion`, and gets a 409 if that is no longer the latest.
            Some(object) => (Method::PUT, self.path(), object),
            None => (
                Method::POST,
                self.collection(),
                json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": self.name}}),
            ),
        };
        if self.text_of(&object).as_bytes() != expected {
            return Ok(false);
        }
        let mut data = object["data"].as_object().cloned().unwrap_or_default();
        data.insert(self.key.into(), text.into());
        let Some(fields) = object.as_object_mut() else {
            return Err(Fault::Refused("the reply is no ConfigMap".into()));
        };
        fields.insert("data".into(), data.into());
        Ok(self
            .call(method, &path, Some(&object), StatusCode::CONFLICT)
            .await?
            .is_some())
    }

    /// Returns when the entry is no longer `known`, or when the watch ends.
    pub async fn watch(&self, known: &[u8]) -> Result<(), Fault> {
        // With no version to start from, the first event is the object as it is now.
        let path = format!(
            "{}?watch=true&timeoutSeconds={WATCH_SECONDS}&fieldSelector=metadata.name%3D{}",
            self.collection(),
            self.name
        );
        let watch = async {
            let mut body = self
                .client
                .send(Method::GET, &path, None)
                .await?
                .into_body();
            let mut unread = Vec::new();
            while let Some(frame) = body.frame().await {
                unread.extend_from_slice(&frame?.into_data().unwrap_or_default());
                while let Some(end) = unread.iter().position(|&byte| byte == b'\n') {
                    let event: Value =
                        serde_json::from_slice(unread.drain(..=end).as_slice()).unwrap_or_default();
                    if event["type"] != "ADDED"
                        || self.text_of(&event["object"]).as_bytes() != known
                    {
                        return Ok(());
                    }
                }
            }
            Ok(())
        };
        self.client.in_time(watch).await
    }
}
