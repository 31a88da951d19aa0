//! Which certificate authorities a connection trusts.

use std::fs;
use std::io;
use std::path::Path;
use std::sync::Arc;

use ureq::config::ConfigBuilder;
use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig, parse_pem};
use ureq::typestate::AgentScope;

use super::FileError;

/// The system's authorities by default, or else those of one PEM file and no others.
#[derive(Clone, Debug, Default)]
pub struct TlsRoots(Option<Arc<[u8]>>);

impl TlsRoots {
    /// Reads a PEM file.
    pub fn load(path: &Path) -> Result<Self, FileError> {
        let pem = fs::read(path).map_err(FileError::at(path))?;
        if certificates(&pem).is_empty() {
            return Err(FileError::at(path)(io::Error::other("it holds no PEM certificate")));
        }
        Ok(Self(Some(pem.into())))
    }

    /// The file's content, unless these are the system's authorities.
    pub fn pem(&self) -> Option<&[u8]> {
        self.0.as_deref()
    }

    /// The settings of an HTTP client that trusts these authorities, for the caller to add to.
    pub fn agent(&self) -> ConfigBuilder<AgentScope> {
        let roots = self.pem().map_or(RootCerts::PlatformVerifier, |pem| certificates(pem).into());
        // The provider that gRPC and the object store use, so that a program links only one.
        #[expect(
            deprecated,
            reason = "it has no post-quantum key exchange, and logs and shards are public"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls =
            TlsConfig::builder().root_certs(roots).unversioned_rustls_crypto_provider(provider);
        ureq::Agent::config_builder().tls_config(tls.build())
    }
}

fn certificates(pem: &[u8]) -> Vec<Certificate<'static>> {
    let certificate = |item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    };
    parse_pem(pem).filter_map(certificate).collect()
}
