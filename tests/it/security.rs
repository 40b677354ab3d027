//! Credentials and TLS, towards the scheduler and towards our own clients.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;

use crate::support::raw::{RawServer, reply_of, response};
use crate::support::*;

/// A CA, and a certificate for 127.0.0.1 that it signed, in PEM.
pub struct Certificates {
    pub ca: String,
    pub cert: String,
    pub key: String,
}

impl Certificates {
    pub fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params
            .distinguished_name
            .push(rcgen::DnType::CommonName, "test CA");
        let (ca, key) = (
            CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap(),
            KeyPair::generate().unwrap(),
        );
        let cert = CertificateParams::new(["127.0.0.1".to_owned()])
            .unwrap()
            .signed_by(&key, &ca)
            .unwrap();
        Self {
            ca: ca.pem(),
            cert: cert.pem(),
            key: key.serialize_pem(),
        }
    }

    /// As `openssl req -x509` makes it: its own CA.
    fn self_signed() -> Self {
        let mut params = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let key = KeyPair::generate().unwrap();
        let cert = params.self_signed(&key).unwrap().pem();
        Self {
            ca: cert.clone(),
            cert,
            key: key.serialize_pem(),
        }
    }

    fn files(&self) -> [(&str, &str); 3] {
        [
            ("ca.pem", &self.ca),
            ("cert.pem", &self.cert),
            ("key.pem", &self.key),
        ]
    }

    fn server(&self, wants_client_certificate: bool) -> rustls::ServerConfig {
        let der = |pem: &str| CertificateDer::from_pem_slice(pem.as_bytes()).unwrap();
        let (provider, mut roots) = (
            Arc::new(rustls::crypto::aws_lc_rs::default_provider()),
            rustls::RootCertStore::empty(),
        );
        roots.add(der(&self.ca)).unwrap();
        let verifier = match wants_client_certificate {
            true => WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
                .build()
                .unwrap(),
            false => WebPkiClientVerifier::no_client_auth(),
        };
        let builder = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap();
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes()).unwrap();
        builder
            .with_client_cert_verifier(verifier)
            .with_single_cert(vec![der(&self.cert)], key)
            .unwrap()
    }
}

/// A leader that refuses requests whose head lacks `wanted`, and echoes them as a careless proxy
/// would.
fn leader(tls: Option<rustls::ServerConfig>, wanted: &'static str) -> RawServer {
    let simulator = Simulator::new("[{count: 1, cpus: 4}]").unwrap();
    RawServer::start(tls, move |path, head| match head.contains(wanted) {
        true => reply_of(&simulator, path),
        false => response(401, "", head),
    })
}

fn start(schedulers: &[String], settings: &str, files: &[(&str, &str)]) -> Service {
    Service::configured(
        &format!(
            "[clusters.main]\nschedulers = {schedulers:?}\npoll_interval = \"50ms\"\n{settings}"
        ),
        files,
    )
}

/// What the first poll met, if it failed.
fn first_error(service: &Service) -> Option<String> {
    eventually("the first poll ends", || {
        service.status()["up"] == true || service.status()["error"].is_string()
    });
    service.status()["error"].as_str().map(str::to_owned)
}

#[test]
fn basic_auth_comes_from_a_file_the_environment_or_the_url() {
    let server = leader(None, "authorization: Basic b3BzOnBAc3M=");
    let from_file = "auth = { username = \"ops\", password_file = \"password\" }";
    assert_eq!(
        first_error(&start(
            &[server.url()],
            from_file,
            &[("password", "p@ss\r\n")]
        )),
        None
    );
    let in_url = start(&[server.url().replace("//", "//ops:p%40ss@")], "", &[]);
    assert_eq!(
        (first_error(&in_url), in_url.status()["leader"].clone()),
        (None, json!(server.url() + "/"))
    );

    let variables = [
        ("HEADROOM_CLUSTERS__MAIN__AUTH__USERNAME", "ops"),
        ("HEADROOM_CLUSTERS__MAIN__AUTH__PASSWORD_ENV", "P"),
        ("P", "p@ss"),
    ];
    assert_eq!(
        run(
            headroom()
                .args(["report", "--aurora", &server.url()])
                .envs(variables),
            ""
        )
        .0,
        0
    );
}

#[test]
fn a_wrong_token_appears_nowhere_and_can_be_rotated_without_a_restart() {
    let server = leader(None, "authorization: Bearer right");
    let service = start(
        &[server.url()],
        "auth.token_file = \"token\"",
        &[("token", "hunter2")],
    );
    assert_mentions(&first_error(&service).unwrap(), &["401", "credentials"]);
    eventually("the failure is logged", || service.log().contains("401"));
    let said = ["/v1/clusters", "/v1/offers", "/readyz", "/metrics", "/"]
        .map(|path| service.get(path).text)
        .concat()
        + &service.log();
    assert!(!said.contains("hunter2"));
    std::fs::write(service.folder.path().join("token"), "right").unwrap();
    service.ready();
}

#[test]
fn credentials_follow_a_redirect_only_to_a_configured_scheduler() {
    let leader = leader(None, "authorization: Bearer token");
    let target = leader.url();
    let standby = RawServer::start(None, move |path, _| {
        response(307, &format!("location: {target}{path}\r\n"), "")
    });
    let with = |schedulers: &[String]| {
        first_error(&start(
            schedulers,
            "auth.token_file = \"token\"",
            &[("token", "token")],
        ))
    };

    assert_mentions(
        &with(&[standby.url()]).unwrap(),
        &["only to configured schedulers"],
    );
    assert!(
        leader
            .requests
            .lock()
            .unwrap()
            .iter()
            .all(|head| !head.contains("authorization"))
    );
    assert_eq!(with(&[standby.url(), leader.url()]), None);
}

#[test]
fn the_schedulers_certificate_is_checked_unless_that_is_switched_off() {
    let (certificates, others) = (Certificates::new(), Certificates::new());
    let url = [leader(Some(certificates.server(false)), "")
        .url()
        .replace("http", "https")];
    assert_eq!(
        first_error(&start(
            &url,
            "tls.ca_file = \"ca.pem\"",
            &certificates.files()
        )),
        None
    );
    assert_mentions(
        &first_error(&start(&url, "tls.ca_file = \"ca.pem\"", &others.files())).unwrap(),
        &["certificate"],
    );
    assert_eq!(first_error(&start(&url, "tls.insecure = true", &[])), None);
}

#[test]
fn a_client_certificate_is_shown_to_configured_schedulers_only() {
    let certificates = Certificates::new();
    let url = leader(Some(certificates.server(true)), "")
        .url()
        .replace("http", "https");
    let with = |url: &String, settings| {
        first_error(&start(
            std::slice::from_ref(url),
            settings,
            &certificates.files(),
        ))
    };
    let identity =
        "tls = { ca_file = \"ca.pem\", cert_file = \"cert.pem\", key_file = \"key.pem\" }";
    assert_eq!(with(&url, identity), None);
    assert!(with(&url, "tls.ca_file = \"ca.pem\"").is_some());
    let standby = RawServer::start(None, move |path, _| {
        response(307, &format!("location: {url}{path}\r\n"), "")
    });
    assert!(with(&standby.url(), identity).is_some());
}

#[test]
fn our_own_server_has_tls_and_tokens_and_leaves_health_open() {
    let (certificates, cluster) = (Certificates::new(), folder(&files(&[agent("a cpus=4")])));
    let toml = format!(
        "auth.tokens_file = \"tokens\"\ntls = {{ cert_file = \"cert.pem\", key_file = \"key.pem\" }}\nclusters.main.from = {:?}",
        cluster.path()
    );
    let service = Service::configured(
        &toml,
        &[
            &certificates.files()[..],
            &[("tokens", "# pipelines\nold\nnew\n")],
        ]
        .concat(),
    );
    let ca = reqwest::Certificate::from_pem(certificates.ca.as_bytes()).unwrap();
    let client = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([ca])
        .build()
        .unwrap();
    let get = |path: &str| client.get(format!("{}{path}", service.url));

    assert!(service.url.starts_with("https://"));
    assert_eq!(
        ["/healthz", "/readyz"].map(|path| send(get(path)).status),
        [200, 200]
    );
    for path in ["/v1/offers", "/v1/capture", "/metrics", "/"] {
        assert_problem(&send(get(path)), 401, &["token"]);
        let with = |token| send(get(path).bearer_auth(token)).status;
        assert_eq!(
            ["old", "new", "ne", "newer", "# pipelines", ""].map(with),
            [200, 200, 401, 401, 401, 401]
        );
    }
    assert_mentions(
        send(get("/")).headers["www-authenticate"].to_str().unwrap(),
        &["Basic"],
    );
    assert_eq!(send(get("/").basic_auth("anyone", Some("new"))).status, 200);

    let mut fit = headroom();
    fit.args([
        "fit",
        "--cpu",
        "1",
        "--server",
        &service.url,
        "--ca-file",
        "ca.pem",
    ])
    .current_dir(service.folder.path());
    assert_eq!(
        run(
            headroom()
                .args(fit.get_args())
                .args(["--token-file", "tokens"])
                .current_dir(service.folder.path()),
            ""
        )
        .0,
        0
    );
    assert_eq!(
        (
            run(&mut fit, "").0,
            run(fit.env("HEADROOM_TOKEN", "new"), "").0
        ),
        (2, 0)
    );
}

#[test]
fn a_self_signed_certificate_is_its_own_ca_and_no_others() {
    let (own, other) = (Certificates::self_signed(), Certificates::self_signed());
    let url = [leader(Some(own.server(false)), "")
        .url()
        .replace("http", "https")];
    assert_eq!(
        first_error(&start(&url, "tls.ca_file = \"ca.pem\"", &own.files())),
        None
    );
    assert_mentions(
        &first_error(&start(&url, "tls.ca_file = \"ca.pem\"", &other.files())).unwrap(),
        &["certificate"],
    );
}

#[test]
fn a_redirect_from_http_to_https_is_followed_and_its_certificate_is_checked() {
    let certificates = Certificates::new();
    let target = leader(Some(certificates.server(false)), "")
        .url()
        .replace("http", "https");
    let plain = [RawServer::start(None, move |path, _| {
        response(301, &format!("location: {target}{path}\r\n"), "")
    })
    .url()];
    let with = |variables: &[(&str, &str)]| {
        let folder = folder(&[("ca.pem".into(), certificates.ca.clone())].into());
        let mut command = headroom();
        command
            .args(["report", "--aurora", &plain[0]])
            .envs(variables.iter().copied());
        run(command.current_dir(folder.path()), "")
    };
    // This makes the test's CA one of the system's.
    assert_eq!(with(&[("SSL_CERT_FILE", "ca.pem")]).0, 0);
    assert_mentions(&with(&[]).2, &["certificate"]);
}

#[test]
fn a_machine_with_no_ca_roots_needs_none_until_something_speaks_tls() {
    let empty = folder(&[("none.pem".into(), String::new())].into());
    let nothing_there = format!("zk://127.0.0.1:{}/aurora", free_port());
    let mut command = headroom();
    command
        .env("SSL_CERT_FILE", empty.path().join("none.pem"))
        .env("SSL_CERT_DIR", empty.path());
    assert_mentions(
        &run(command.args(["report", "--aurora", &nothing_there]), "").2,
        &["ZooKeeper"],
    );
}

#[test]
fn a_version_1_client_certificate_is_named_as_such() {
    use base64::prelude::{BASE64_STANDARD, Engine};
    let certificates = Certificates::new();
    let mut der = CertificateDer::from_pem_slice(certificates.cert.as_bytes())
        .unwrap()
        .to_vec();
    let version = der
        .windows(5)
        .position(|bytes| bytes == [0xa0, 3, 2, 1, 2])
        .unwrap();
    der[version + 4] = 0;
    let cert = format!(
        "-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n",
        BASE64_STANDARD.encode(der)
    );
    let toml =
        "[clusters.main]\nfrom = \".\"\ntls = { cert_file = \"cert.pem\", key_file = \"key.pem\" }";
    let folder = folder(
        &[
            ("cert.pem".into(), cert),
            ("key.pem".into(), certificates.key),
            ("h.toml".into(), toml.into()),
        ]
        .into(),
    );
    let (_, _, error) = run(
        headroom()
            .args(["report", "--config", "h.toml"])
            .current_dir(folder.path()),
        "",
    );
    assert_mentions(&error, &["version 1"]);
}
