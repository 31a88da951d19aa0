//! Streams a shard to a web server. `object_store` would hold all of it in memory.

use std::io::{self, Read};
use std::time::Duration;

use ureq::http::header::AUTHORIZATION;
use ureq::http::{Response, StatusCode};
use ureq::{Body, SendBody};

use crate::{Access, bad_setting};

/// Makes `quoth-store` check the token of a read too.
const PRIVATE_HEADER: &str = "quoth-private";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The largest shard takes this long at about 5 MB/s.
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(3600);

pub(crate) fn put(url: &str, access: &Access, mut content: impl Read) -> io::Result<()> {
    let Some(authorization) = access.authorization()? else {
        return Err(bad_setting(
            "a web server is read-only without publish.store_token; set that, or publish to the folder or bucket behind it",
        ));
    };
    let settings = (access.roots.agent().max_redirects(0).http_status_as_error(false))
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_global(Some(UPLOAD_TIMEOUT));
    let agent = settings.build().new_agent();
    // A refusal in the middle of the upload would only show as a broken pipe, so the token is tried first.
    let trial = agent.head(url).header(PRIVATE_HEADER, "1");
    status(trial.header(AUTHORIZATION, authorization.clone()).call())?;
    let upload = agent.put(url).header(AUTHORIZATION, authorization);
    match status(upload.send(SendBody::from_reader(&mut content)))? {
        status if status.is_success() => Ok(()),
        status => Err(io::Error::other(format!("the store answered {status}"))),
    }
}

fn status(response: Result<Response<Body>, ureq::Error>) -> io::Result<StatusCode> {
    let status = response.map_err(ureq::Error::into_io)?.status();
    if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
        return Err(bad_setting("the store refuses the token in publish.store_token"));
    }
    Ok(status)
}
