//! HTTPS that trusts only the certificate authorities in one file. `object_store` itself can only
//! add those to the machine's.

use std::io;
use std::time::Duration;

use object_store::ClientOptions;
use object_store::client::{HttpClient, HttpConnector};
use reqwest::header::HeaderMap;
use reqwest::{Certificate, Client, ClientBuilder};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub(crate) struct TrustedRoots(Client);

impl TrustedRoots {
    pub(crate) fn only(pem: &[u8], headers: HeaderMap) -> io::Result<Self> {
        let roots = Certificate::from_pem_bundle(pem).map_err(io::Error::other)?;
        let builder = Client::builder().tls_built_in_root_certs(false).http1_only();
        let builder = roots.into_iter().fold(builder, ClientBuilder::add_root_certificate);
        let client = builder.connect_timeout(CONNECT_TIMEOUT).default_headers(headers).build();
        client.map(Self).map_err(io::Error::other)
    }
}

impl HttpConnector for TrustedRoots {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.0.clone()))
    }
}
