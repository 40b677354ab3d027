//! Whether to trust a server's certificate.

use std::sync::{Arc, OnceLock};

use anyhow::{Context, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::{ClientTls, VERSION_1, is_about_version_1, provider, webpki_error};

#[derive(Debug)]
pub(super) struct Verifier {
    trust: Trust,
    algorithms: WebPkiSupportedAlgorithms,
}

#[derive(Debug)]
enum Trust {
    Anyone,
    CaFile {
        certificates: Vec<CertificateDer<'static>>,
        as_roots: Arc<WebPkiServerVerifier>,
    },
    /// Loaded at the first handshake. A machine may have no roots, and need none as long as all is
    /// plain HTTP.
    System(SystemRoots),
}

/// Holds `None` if the machine has no roots.
type SystemRoots = OnceLock<Option<rustls_platform_verifier::Verifier>>;

impl Verifier {
    pub fn new(tls: &ClientTls) -> anyhow::Result<Self> {
        let trust = match &tls.ca {
            _ if tls.insecure => Trust::Anyone,
            Some(pem) => read_ca_file(pem)?,
            None => Trust::System(OnceLock::new()),
        };
        Ok(Self {
            trust,
            algorithms: provider().signature_verification_algorithms,
        })
    }
}

fn read_ca_file(pem: &[u8]) -> anyhow::Result<Trust> {
    let certificates: Vec<_> = CertificateDer::pem_slice_iter(pem)
        .collect::<Result<_, _>>()
        .unwrap_or_default();
    ensure!(
        !certificates.is_empty(),
        "the CA file holds no PEM certificate"
    );
    let mut roots = RootCertStore::empty();
    for certificate in &certificates {
        roots
            .add(certificate.clone())
            .context("the CA file holds a certificate that cannot be read")?;
    }
    let as_roots = WebPkiServerVerifier::builder_with_provider(roots.into(), provider()).build()?;
    Ok(Trust::CaFile {
        certificates,
        as_roots,
    })
}

fn system_verifier(roots: &SystemRoots) -> Result<&rustls_platform_verifier::Verifier, Error> {
    let loaded = roots.get_or_init(|| rustls_platform_verifier::Verifier::new(provider()).ok());
    let problem = "this machine has no CA roots to check the certificate by; give a CA file";
    loaded
        .as_ref()
        .ok_or_else(|| Error::General(problem.into()))
}

/// Reconsiders webpki's refusal of a certificate that is itself in the CA file.
///
/// A server's own self-signed certificate may be given as the CA, but webpki refuses those that the
/// usual tools make: openssl marks it as a CA, and keytool puts the host's name in the subject
/// alone. webpki has already checked the dates when it gives either refusal.
fn excuse_self_signed(
    refusal: Error,
    certificate: &CertificateDer<'_>,
    name: &ServerName<'_>,
) -> Result<ServerCertVerified, Error> {
    let is_marked_as_ca = webpki_error(&refusal) == Some(&webpki::Error::CaUsedAsEndEntity);
    let outcome = if is_marked_as_ca {
        let parsed = ParsedCertificate::try_from(certificate)?;
        verify_server_name(&parsed, name)
    } else {
        Err(refusal)
    };
    match outcome {
        Err(error) if !is_about_missing_alt_names(&error) => Err(error),
        _ => Ok(ServerCertVerified::assertion()),
    }
}

/// Whether the name check failed because the certificate has no subjectAltName at all.
fn is_about_missing_alt_names(error: &Error) -> bool {
    match error {
        Error::InvalidCertificate(CertificateError::NotValidForNameContext {
            presented, ..
        }) => presented.is_empty(),
        _ => false,
    }
}

fn explain(error: Error) -> Error {
    if is_about_version_1(&error) {
        return Error::General(format!("the server's certificate: {VERSION_1}"));
    }
    if webpki_error(&error) == Some(&webpki::Error::CaUsedAsEndEntity) {
        return Error::General(
            "the server's certificate is self-signed; to trust it, give it as the CA file".into(),
        );
    }
    error
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let outcome = match &self.trust {
            Trust::Anyone => Ok(ServerCertVerified::assertion()),
            Trust::CaFile {
                certificates,
                as_roots,
            } => match as_roots.verify_server_cert(certificate, chain, name, ocsp, now) {
                Err(refusal) if certificates.contains(certificate) => {
                    excuse_self_signed(refusal, certificate, name)
                }
                outcome => outcome,
            },
            Trust::System(roots) => {
                let verifier = system_verifier(roots)?;
                verifier.verify_server_cert(certificate, chain, name, ocsp, now)
            }
        };
        outcome.map_err(explain)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.trust {
            Trust::Anyone => Ok(HandshakeSignatureValid::assertion()),
            _ => verify_tls12_signature(message, certificate, signature, &self.algorithms),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.trust {
            Trust::Anyone => Ok(HandshakeSignatureValid::assertion()),
            _ => verify_tls13_signature(message, certificate, signature, &self.algorithms),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
