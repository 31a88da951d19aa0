//! The calls to a web server that take its token. `object_store` would hold a whole upload in memory.

use std::io::{self, Read};
use std::time::Duration;

use ureq::http::header::AUTHORIZATION;
use ureq::http::request::Builder;
use ureq::http::{Request, Response, StatusCode};
use ureq::{AsSendBody, Body, SendBody};

use crate::{Access, bad_setting};

/// Makes `quoth-store` check the token of a read too.
const PRIVATE_HEADER: &str = "quoth-private";
/// Tells the listing of `quoth-store` from another server's page, which would seem to list nothing.
const LISTING_HEADER: &str = "quoth/v1/shards\n";
/// This is enough for three million shards.
const MAX_LISTING_BYTES: u64 = 256 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const CALL_TIMEOUT: Duration = Duration::from_secs(60);
/// The largest shard takes this long at about 5 MB/s.
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(3600);

pub(crate) struct Web<'a> {
    pub(crate) url: &'a str,
    pub(crate) access: &'a Access,
}

impl Web<'_> {
    pub(crate) fn put(&self, name: &str, mut content: impl Read) -> io::Result<()> {
        // A refusal in the middle of the upload would only show as a broken pipe, so the token is tried first.
        self.send(self.request("HEAD", name).header(PRIVATE_HEADER, "1"), (), CALL_TIMEOUT)?;
        let content = SendBody::from_reader(&mut content);
        require_success(&self.send(self.request("PUT", name), content, UPLOAD_TIMEOUT)?)
    }

    pub(crate) fn list(&self) -> io::Result<Vec<String>> {
        let response = self.send(self.request("GET", ""), (), CALL_TIMEOUT)?;
        if response.status().is_server_error() {
            require_success(&response)?;
        }
        let body = response.into_body().into_with_config().limit(MAX_LISTING_BYTES);
        let text = body.lossy_utf8(true).read_to_string().map_err(ureq::Error::into_io)?;
        let unlisted = "this server does not list its shards, as quoth-store does; upgrade that, or give the folder or bucket behind the server with --store";
        let names = text.strip_prefix(LISTING_HEADER).ok_or_else(|| bad_setting(unlisted))?;
        Ok(names.lines().map(str::to_owned).collect())
    }

    pub(crate) fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.change(self.request("MOVE", from).header("destination", format!("{}/{to}", self.url)))
    }

    pub(crate) fn delete(&self, name: &str) -> io::Result<()> {
        self.change(self.request("DELETE", name))
    }

    /// `quoth-store` answers with success if the file is missing, so a 404 comes from a proxy that
    /// did not pass the call on, and is an error.
    fn change(&self, request: Builder) -> io::Result<()> {
        require_success(&self.send(request, (), CALL_TIMEOUT)?)
    }

    fn request(&self, method: &str, name: &str) -> Builder {
        Request::builder().method(method).uri(format!("{}/{name}", self.url))
    }

    fn send(
        &self,
        request: Builder,
        body: impl AsSendBody,
        limit: Duration,
    ) -> io::Result<Response<Body>> {
        let Some(authorization) = self.access.authorization()? else {
            return Err(bad_setting(
                "a web server is read-only without publish.store_token; set that, or use the folder or bucket behind it",
            ));
        };
        let settings = (self.access.roots.agent().max_redirects(0).http_status_as_error(false))
            .allow_non_standard_methods(true)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_global(Some(limit));
        let request = request.header(AUTHORIZATION, authorization).body(body);
        let response = settings.build().new_agent().run(request.map_err(bad_setting)?);
        let response = response.map_err(ureq::Error::into_io)?;
        if matches!(response.status(), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            return Err(bad_setting(
                "the store refuses the token in publish.store_token or --store-token",
            ));
        }
        Ok(response)
    }
}

fn require_success(response: &Response<Body>) -> io::Result<()> {
    match response.status() {
        status if status.is_success() => Ok(()),
        status => Err(io::Error::other(format!("the store answered {status}"))),
    }
}
