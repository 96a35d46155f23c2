//! TLS, with as much checking of the server as `sslmode` asks for.

use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, ClientConnection, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::config::{Config, Roots, SslMode};

pub fn client(config: &Config) -> Result<ClientConnection, String> {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds without CMake")]
    let provider = ring::default_provider();
    let trusted = match &config.roots {
        None => None,
        Some(Roots::System) => Some(rustls_native_certs::load_native_certs().certs),
        Some(Roots::File(path)) => Some(certificates(path)?),
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().flatten().cloned());
    let checks_name = config.ssl_mode == SslMode::VerifyFull;
    let verifier = Verifier { trusted, roots, checks_name, algorithms: provider.signature_verification_algorithms };
    let builder = ClientConfig::builder_with_provider(Arc::new(provider)).with_safe_default_protocol_versions();
    let builder =
        builder.map_err(|error| error.to_string())?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let tls = match &config.client_certificate {
        None => builder.with_no_client_auth(),
        Some((certificate, key_file)) => {
            let unusable =
                |error: &dyn std::error::Error| format!("the key in {} cannot be used: {error}", key_file.display());
            let key = PrivateKeyDer::from_pem_file(key_file).map_err(|error| unusable(&error))?;
            builder.with_client_auth_cert(certificates(certificate)?, key).map_err(|error| unusable(&error))?
        }
    };
    let name = ServerName::try_from(config.host.clone()).map_err(|error| error.to_string())?;
    ClientConnection::new(Arc::new(tls), name).map_err(|error| error.to_string())
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(certificates) if certificates.is_empty() => Err(format!("{} holds no PEM certificate", path.display())),
        read => read.map_err(|error| format!("{} cannot be read: {error}", path.display())),
    }
}

#[derive(Debug)]
struct Verifier {
    /// None accepts any certificate, as libpq does without a root file.
    trusted: Option<Vec<CertificateDer<'static>>>,
    roots: RootCertStore,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(trusted) = &self.trusted {
            let parsed = ParsedCertificate::try_from(certificate)?;
            // A self-signed certificate that is itself in the root file has no chain to follow.
            if !trusted.iter().any(|trusted| trusted == certificate) {
                verify_server_cert_signed_by_trust_anchor(
                    &parsed,
                    &self.roots,
                    intermediates,
                    now,
                    self.algorithms.all,
                )?;
            }
            if self.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
