//! TLS, as a client of a scheduler or another headroom, and as a server. All of it is rustls, with
//! one crypto provider.

mod verifier;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, ServerConfig};
use tokio_rustls::TlsAcceptor;
use verifier::Verifier;

/// Aurora's web server, Jetty, closes a connection after 30 idle seconds, and a request sent at
/// that moment is lost.
const LONGEST_IDLE: Duration = Duration::from_secs(8);
const VERSION_1: &str = "it is an X.509 version 1 certificate, which rustls cannot use; issue it again with an extension such as subjectAltName";

/// A certificate chain and its key.
#[derive(Clone)]
pub struct KeyPair(Arc<SingleCertAndKey>);

/// Read once, at the start.
#[derive(Clone, Default)]
pub struct ClientTls {
    /// PEM: the only certificates to trust.
    pub ca: Option<Vec<u8>>,
    pub identity: Option<KeyPair>,
    pub insecure: bool,
}

fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

impl KeyPair {
    pub fn read(cert_file: &Path, key_file: &Path) -> anyhow::Result<Self> {
        let chain = CertificateDer::pem_file_iter(cert_file)
            .and_then(Iterator::collect)
            .with_context(|| format!("`cert_file`: cannot use {}", cert_file.display()))?;
        let key = read_private_key(key_file)?;
        match CertifiedKey::from_der(chain, key, &provider()) {
            Ok(pair) => Ok(Self(Arc::new(pair.into()))),
            Err(error) if is_about_version_1(&error) => Err(anyhow!("`cert_file`: {VERSION_1}")),
            Err(error) => Err(error)
                .context("`cert_file` and `key_file` do not make a certificate and its key"),
        }
    }

    pub fn acceptor(self) -> anyhow::Result<TlsAcceptor> {
        let builder = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?;
        let config = builder.with_no_client_auth().with_cert_resolver(self.0);
        Ok(TlsAcceptor::from(Arc::new(config)))
    }
}

fn read_private_key(file: &Path) -> anyhow::Result<PrivateKeyDer<'static>> {
    let pem = std::fs::read(file)
        .with_context(|| format!("`key_file`: cannot read {}", file.display()))?;
    // The parser's error is left out, since it can quote a line of the key.
    let Ok(key) = PrivateKeyDer::from_pem_slice(&pem) else {
        bail!(
            "`key_file`: {} holds no PEM key, or an encrypted one",
            file.display()
        );
    };
    Ok(key)
}

/// A client that follows no redirect and no proxy variable.
pub fn http_client(tls: &ClientTls, timeout: Duration) -> anyhow::Result<reqwest::Client> {
    let builder =
        ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    let verifier = Arc::new(Verifier::new(tls)?);
    let builder = builder
        .dangerous()
        .with_custom_certificate_verifier(verifier);
    let config = match &tls.identity {
        Some(KeyPair(pair)) => builder.with_client_cert_resolver(pair.clone()),
        None => builder.with_no_client_auth(),
    };
    reqwest::Client::builder()
        .user_agent(concat!("headroom/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .no_proxy()
        .timeout(timeout)
        .pool_idle_timeout(LONGEST_IDLE)
        .tls_backend_preconfigured(config)
        .build()
        .context("cannot set up TLS")
}

fn is_about_version_1(error: &rustls::Error) -> bool {
    webpki_error(error) == Some(&webpki::Error::UnsupportedCertVersion)
}

/// rustls has no variants of its own for some of webpki's errors.
fn webpki_error(error: &rustls::Error) -> Option<&webpki::Error> {
    match error {
        rustls::Error::InvalidCertificate(rustls::CertificateError::Other(other)) => {
            other.0.downcast_ref()
        }
        _ => None,
    }
}
