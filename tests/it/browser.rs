//! The page, in headless Chromium.

use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::support::*;

/// A WebDriver session.
struct Browser {
    session: String,
    _driver: Running,
}

impl Browser {
    fn start() -> Self {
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

    fn post(&self, path: &str, body: Value) -> Value {
        let reply = send(CLIENT.post(format!("{}/{path}", self.session)).json(&body));
        assert_eq!(reply.status, 200, "{path}: {}", reply.text);
        reply.json()["value"].take()
    }

    fn element(&self, selector: &str) -> String {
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

    fn evaluate(&self, expression: &str) -> Value {
        self.post(
            "execute/sync",
            json!({"script": format!("return {expression}"), "args": []}),
        )
    }

    fn devtools(&self, command: &str, params: Value) -> Value {
        self.post(
            "goog/cdp/execute",
            json!({"cmd": command, "params": params}),
        )
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = try_send(CLIENT.delete(&self.session));
    }
}

/// With `SCREENSHOTS=folder`, this also saves the page as it is in each layout.
#[test]
#[ignore = "needs Chromium (Debian's `chromium` and `chromium-driver`)"]
fn a_pasted_job_gets_its_verdict_with_tokens_on_and_the_page_fits_a_phone() {
    let mut command = headroom();
    command
        .args(["serve", "--demo", "--listen", "127.0.0.1:0"])
        .env("HEADROOM_AUTH__TOKENS_ENV", "TOKEN")
        .env("TOKEN", "sesame");
    let (service, browser) = (
        Service::spawn(&mut command, folder(&Files::new())).ready(),
        Browser::start(),
    );
    browser.post(
        "url",
        json!({"url": service.url.replace("//", "//anyone:sesame@")}),
    );

    let job = "instances: 200\ncpu: 2\nram: 4GB\nconstraints:\n  rack: limit:5";
    browser.post(
        &format!("{}/value", browser.element("textarea")),
        json!({"text": job}),
    );
    browser.post(&format!("{}/click", browser.element("button")), json!({}));
    browser.element("#verdict");
    let verdict = browser.evaluate("document.querySelector('#verdict').innerText");
    assert_mentions(
        verdict.as_str().unwrap(),
        &[
            "no 125 of 200 fit: all 25 racks reach the limit of 5.",
            "limit: rack",
            "dedicated",
        ],
    );
    assert_eq!(
        browser.evaluate("document.querySelectorAll('#verdict .bar').length"),
        3
    );
    assert_eq!(
        browser.evaluate("document.querySelector('textarea').value"),
        job
    );
    assert_eq!(
        browser.evaluate("performance.getEntriesByType('resource').length"),
        0
    );

    for (name, width, height, scheme) in
        [("wide", 1150, 800, "light"), ("narrow", 375, 1700, "dark")]
    {
        browser.devtools(
            "Emulation.setDeviceMetricsOverride",
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}),
        );
        browser.devtools(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
        assert_eq!(
            browser.evaluate("document.documentElement.scrollWidth"),
            width,
            "the {name} page scrolls sideways"
        );
        if let Ok(folder) = std::env::var("SCREENSHOTS") {
            let png = BASE64_STANDARD.decode(
                browser.devtools("Page.captureScreenshot", json!({}))["data"]
                    .as_str()
                    .unwrap(),
            );
            std::fs::write(format!("{folder}/{name}.png"), png.unwrap()).unwrap();
        }
    }
}
