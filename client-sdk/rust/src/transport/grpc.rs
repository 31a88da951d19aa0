//! The API over gRPC.

use std::sync::OnceLock;

use quoth_merkle_commit::io::TlsRoots;
use quoth_proto::v1::quoth_client::QuothClient;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};

use super::CONNECT_TIMEOUT;

pub(super) struct Grpc {
    endpoint: Endpoint,
    /// Made on first use, since that needs a runtime.
    channel: OnceLock<Channel>,
}

impl Grpc {
    pub(super) fn new(url: &str, roots: &TlsRoots) -> Result<Self, tonic::transport::Error> {
        let mut endpoint = Endpoint::from_shared(url.to_owned())?.connect_timeout(CONNECT_TIMEOUT);
        if endpoint.uri().scheme_str() == Some("https") {
            endpoint = endpoint.tls_config(match roots.pem() {
                Some(pem) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem)),
                None => ClientTlsConfig::new().with_native_roots(),
            })?;
        }
        Ok(Self { endpoint, channel: OnceLock::new() })
    }

    pub(super) fn stub(&self, max_response_bytes: usize) -> QuothClient<Channel> {
        let channel = self.channel.get_or_init(|| self.endpoint.connect_lazy());
        QuothClient::new(channel.clone()).max_decoding_message_size(max_response_bytes)
    }
}
