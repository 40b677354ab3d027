//! Headless Chromium, and a proxy to put in front of a service.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

/// A WebDriver session.
pub struct Browser {
    session: String,
    _driver: Running,
}

impl Browser {
    pub fn start() -> Self {
        let port = free_port();
        let driver = Running(
            Command::new("chromedriver")
                .arg(format!("--port={port}"))
                .stdout(Stdio::null())
                .spawn()
                .unwrap(),
        );
        let url = format!("http://127.0.0.1:{port}");
        eventually("the driver is up", || {
            try_send(CLIENT.get(format!("{url}/status"))).is_ok()
        });
        let mut args = vec![
            "--headless",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--no-first-run",
            "--disable-quic",
        ];
        args.extend([
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--hide-scrollbars",
        ]);
        args.push("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
        // Chromium will not start its sandbox as root.
        args.extend(
            (run(Command::new("id").arg("-u"), "").1.trim() == "0").then_some("--no-sandbox"),
        );
        let capabilities = json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": args}, "timeouts": {"implicit": 30_000}}}});
        let created = send(CLIENT.post(format!("{url}/session")).json(&capabilities)).json();
        let id = created["value"]["sessionId"]
            .as_str()
            .unwrap_or_else(|| panic!("{created}"));
        Self {
            session: format!("{url}/session/{id}"),
            _driver: driver,
        }
    }

    pub fn post(&self, path: &str, body: Value) -> Value {
        let reply = send(CLIENT.post(format!("{}/{path}", self.session)).json(&body));
        assert_eq!(reply.status, 200, "{path}: {}", reply.text);
        reply.json()["value"].take()
    }

    pub fn element(&self, selector: &str) -> String {
        let found = self.post(
            "element",
            json!({"using": "css selector", "value": selector}),
        );
        format!(
            "element/{}",
            found
                .as_object()
                .unwrap()
                .values()
                .next()
                .unwrap()
                .as_str()
                .unwrap()
        )
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.post(
            "execute/sync",
            json!({"script": format!("return {expression}"), "args": []}),
        )
    }

    pub fn devtools(&self, command: &str, params: Value) -> Value {
        self.post(
            "goog/cdp/execute",
            json!({"cmd": command, "params": params}),
        )
    }

    pub fn open(&self, url: &str) {
        self.post("url", json!({"url": url}));
    }

    /// As it is shown.
    pub fn text(&self, selector: &str) -> String {
        self.element(selector);
        let text = self.evaluate(&format!(
            "document.querySelector({}).innerText",
            json!(selector)
        ));
        text.as_str().unwrap().to_owned()
    }

    pub fn click(&self, selector: &str) {
        self.post(&format!("{}/click", self.element(selector)), json!({}));
    }

    /// Clicks on what leads to another page, and waits for that.
    pub fn follow(&self, selector: &str) {
        self.evaluate("window.isLeft = true");
        self.click(selector);
        eventually("the next page is there", || {
            self.evaluate("!window.isLeft && document.readyState == 'complete'") == true
        });
    }

    /// Pastes a file into the page's box, and sends it.
    pub fn ask(&self, file: &str) {
        self.evaluate(&format!(
            "document.querySelector('textarea').value = {}",
            json!(file)
        ));
        self.follow("#ask > button");
    }

    /// In WebDriver's codes.
    pub fn press(&self, key: char) {
        let actions = ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key}));
        self.post(
            "actions",
            json!({"actions": [{"type": "key", "id": "keyboard", "actions": actions}]}),
        );
    }

    /// A narrow window is a phone's, which goes by a page's viewport.
    pub fn resize(&self, width: u32, height: u32, scheme: &str) {
        self.devtools("Emulation.setDeviceMetricsOverride", json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 500}));
        self.devtools(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
    }

    pub fn screenshot(&self) -> Vec<u8> {
        let picture = self.devtools("Page.captureScreenshot", json!({}));
        BASE64_STANDARD
            .decode(picture["data"].as_str().unwrap())
            .unwrap()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = try_send(CLIENT.delete(&self.session));
    }
}

/// Serves a service under a path prefix, without these headers of its replies, and returns the new
/// URL. It tells the service nothing of the prefix, and answers nothing outside it.
pub fn behind_prefix(service: &str, dropped_headers: &'static [&str]) -> String {
    const PREFIX: &str = "/tools/headroom/";
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}{PREFIX}", listener.local_addr().unwrap());
    let address = service.trim_start_matches("http://").to_owned();
    let relay = move |mut client: TcpStream, address: String| {
        let mut request = BufReader::new(client.try_clone()?);
        let mut line = String::new();
        request.read_line(&mut line)?;
        let Some((method, rest)) = line.split_once(&format!(" {PREFIX}")) else {
            return client.write_all(
                b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\nconnection: close\r\n\r\n",
            );
        };
        let mut service = TcpStream::connect(address)?;
        write!(service, "{method} /{rest}connection: close\r\n")?;
        let mut reply = BufReader::new(service.try_clone()?);
        std::thread::spawn(move || std::io::copy(&mut request, &mut service));
        for header in reply
            .by_ref()
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
        {
            if !dropped_headers.iter().any(|name| header.starts_with(name)) {
                write!(client, "{header}\r\n")?;
            }
        }
        client.write_all(b"\r\n")?;
        std::io::copy(&mut reply, &mut client)?;
        client.shutdown(Shutdown::Both)
    };
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let address = address.clone();
            std::thread::spawn(move || relay(client, address));
        }
    });
    url
}
