//! A bare HTTP server, for what the simulator does not do: TLS, gzip, and showing the requests that
//! it gets.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use rustls::{ServerConfig, ServerConnection, StreamOwned};

pub struct RawServer {
    pub port: u16,
    /// The head of each request, in lower case up to each colon.
    pub requests: Arc<Mutex<Vec<String>>>,
}

/// A status line, header lines and a body.
pub fn response(status: u16, headers: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let head = format!(
        "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}\r\n{headers}\r\n",
        body.as_ref().len()
    );
    [head.as_bytes(), body.as_ref()].concat()
}

impl RawServer {
    /// `answer` gets the path and the whole head.
    pub fn start(
        tls: Option<ServerConfig>,
        answer: impl Fn(&str, &str) -> Vec<u8> + Send + 'static,
    ) -> Self {
        let (listener, tls) = (TcpListener::bind("127.0.0.1:0").unwrap(), tls.map(Arc::new));
        let server = Self {
            port: listener.local_addr().unwrap().port(),
            requests: Arc::default(),
        };
        let requests = server.requests.clone();
        let respond = move |head: String| {
            requests.lock().unwrap().push(head.clone());
            answer(head.split(' ').nth(1).unwrap_or_default(), &head)
        };
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let _ = match &tls {
                    Some(tls) => exchange(
                        StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), stream),
                        &respond,
                    ),
                    None => exchange(stream, &respond),
                };
            }
        });
        server
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }
}

fn exchange(stream: impl Read + Write, respond: impl Fn(String) -> Vec<u8>) -> std::io::Result<()> {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut head)? > 2 {}
    let length = head
        .lines()
        .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    std::io::copy(
        &mut reader.by_ref().take(length.unwrap_or(0)),
        &mut std::io::sink(),
    )?;
    reader.get_mut().write_all(&respond(head))?;
    reader.get_mut().flush()
}

/// What a simulator answers to a GET. A call that needs a query is hidden.
pub fn reply_of(simulator: &super::Simulator, path: &str) -> Vec<u8> {
    match simulator.reply(path, &[]) {
        Some(body) => response(200, "", body),
        None => response(404, "", ""),
    }
}
