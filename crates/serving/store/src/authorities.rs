//! HTTPS that trusts only the certificate authorities in one file. `object_store` itself can only
//! add those to the machine's.

use std::time::Duration;

use object_store::client::{HttpClient, HttpConnector};
use object_store::{ClientConfigKey, ClientOptions};
use reqwest::header::HeaderMap;
use reqwest::{Certificate, Client, ClientBuilder, NoProxy, Proxy};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub(crate) struct TrustedRoots {
    pem: Vec<u8>,
    headers: HeaderMap,
}

impl TrustedRoots {
    pub(crate) fn only(pem: &[u8], headers: HeaderMap) -> Self {
        Self { pem: pem.to_vec(), headers }
    }

    fn client(&self, options: &ClientOptions) -> reqwest::Result<Client> {
        let setting = |key| options.get_config_value(&key);
        let mut roots = Certificate::from_pem_bundle(&self.pem)?;
        let mut builder = Client::builder().tls_built_in_root_certs(false).http1_only();
        if let Some(url) = setting(ClientConfigKey::ProxyUrl) {
            let excluded = setting(ClientConfigKey::ProxyExcludes).unwrap_or_default();
            builder = builder.proxy(Proxy::all(url)?.no_proxy(NoProxy::from_string(&excluded)));
            let pem = setting(ClientConfigKey::ProxyCaCertificate).unwrap_or_default();
            roots.extend(Certificate::from_pem_bundle(pem.as_bytes())?);
        }
        let builder = roots.into_iter().fold(builder, ClientBuilder::add_root_certificate);
        // The library forbids plain HTTP for the client that sends a web identity's token.
        let allows_http = setting(ClientConfigKey::AllowHttp).is_some_and(|it| it == "true");
        let builder = builder.https_only(!allows_http).connect_timeout(CONNECT_TIMEOUT);
        builder.default_headers(self.headers.clone()).build()
    }
}

impl HttpConnector for TrustedRoots {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let client = self.client(options).map(HttpClient::new);
        client.map_err(|error| object_store::Error::Generic { store: "HTTP", source: error.into() })
    }
}
