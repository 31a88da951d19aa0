//! A publisher's source file, from `https://` or `s3://`.

use std::io::{self, Read, Write};
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use quoth_merkle_commit::io::TlsRoots;
use reqwest::header::TRANSFER_ENCODING;
use reqwest::{Certificate, Client, ClientBuilder, StatusCode, Url};

use crate::remote::{Remote, without_credentials};
use crate::{Access, bad_setting};

/// How long the server may say nothing. An export may take a while to start.
const STALL: Duration = Duration::from_secs(60);

/// Copies a whole file, or fails. It stops early once it has copied more than `max_bytes`. No error
/// holds the URL's credentials or its query.
pub fn download(
    url: &str,
    roots: &TlsRoots,
    max_bytes: u64,
    to: &mut impl Write,
) -> io::Result<()> {
    let copied = match url.split_once("://") {
        Some(("s3", _)) => from_s3(url, roots, max_bytes, to)?,
        Some(("https", _)) => {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(from_web(url, roots, max_bytes, to))?
        }
        _ => Err(bad_setting(
            "a source's URL starts with https:// or s3://, so that nobody on the way can change what is signed",
        ))?,
    };
    if copied > max_bytes {
        return Err(io::Error::other(format!(
            "the file is over {max_bytes} bytes; raise the limit with --max-bytes"
        )));
    }
    Ok(())
}

/// The names of the objects directly under `s3://BUCKET/PREFIX/`. `None` for any other kind of URL.
pub fn objects_under(url: &str, roots: &TlsRoots) -> Option<io::Result<Vec<String>>> {
    (url.starts_with("s3://") && url.ends_with('/')).then(|| bucket(url, roots)?.objects())
}

/// The part of a source's URL that is safe to print.
pub fn printable_url(url: &str) -> String {
    match Url::parse(url) {
        Ok(url) => {
            format!("{}://{}", url.scheme(), url.authority().rsplit('@').next().unwrap_or_default())
                + url.path()
        }
        // A password with a `?` or a `/` in it cannot be told from the rest.
        Err(_) => "the URL".into(),
    }
}

fn from_s3(url: &str, roots: &TlsRoots, max_bytes: u64, to: &mut impl Write) -> io::Result<u64> {
    let is_object = |(folder, name): &(&str, &str)| *folder != "s3:/" && !name.is_empty();
    let object = url.rsplit_once('/').filter(|it| is_object(it) && without_credentials(url) == url);
    let Some((folder, name)) = object else {
        return Err(bad_setting("name one object as s3://BUCKET/KEY, with no password or query"));
    };
    io::copy(&mut bucket(folder, roots)?.get(name)?.take(max_bytes.saturating_add(1)), to)
}

fn bucket(url: &str, roots: &TlsRoots) -> io::Result<Remote> {
    let access = Access { roots: roots.clone(), ..Access::default() };
    let variable = |name: &str| std::env::var_os(format!("QUOTH_SOURCE_AWS_{name}"));
    match own_settings(|name| Some(variable(name)?.to_string_lossy().into()))? {
        Some(s3) => Remote::with_s3(url, access, s3),
        None => Remote::new(url, access),
    }
}

/// A source that has credentials of its own takes no setting from the store's, not even the endpoint.
fn own_settings(variable: impl Fn(&str) -> Option<String>) -> io::Result<Option<AmazonS3Builder>> {
    use AmazonS3ConfigKey::{AccessKeyId, Endpoint, Region, SecretAccessKey, Token};
    let Some(key_id) = variable("ACCESS_KEY_ID") else { return Ok(None) };
    // Whoever can empty the key must not thereby read with the store's identity, or the machine's.
    if key_id.is_empty() {
        return Err(bad_setting(
            "QUOTH_SOURCE_AWS_ACCESS_KEY_ID is empty; give the source's key, or unset it to use the store's credentials",
        ));
    }
    let own = |name| variable(name).filter(|it| !it.is_empty());
    let settings = [
        (AccessKeyId, "ACCESS_KEY_ID"),
        (SecretAccessKey, "SECRET_ACCESS_KEY"),
        (Token, "SESSION_TOKEN"),
        (Region, "REGION"),
        (Endpoint, "ENDPOINT"),
    ];
    let given = settings.into_iter().filter_map(|(key, name)| Some((key, own(name)?)));
    let s3 = given.fold(AmazonS3Builder::new(), |s3, (key, value)| s3.with_config(key, value));
    Ok(Some(s3))
}

/// The store's own web client cannot send a query, which a signed URL needs.
async fn from_web(
    url: &str,
    roots: &TlsRoots,
    max_bytes: u64,
    to: &mut impl Write,
) -> io::Result<u64> {
    let mut response =
        client(roots).map_err(explained)?.get(url).send().await.map_err(explained)?;
    if response.status() != StatusCode::OK {
        return Err(io::Error::other(format!("the server answered {}", response.status())));
    }
    let is_chunked = response.headers().get(TRANSFER_ENCODING).is_some_and(|it| it == "chunked");
    if response.content_length().is_none() && !is_chunked {
        return Err(io::Error::other(
            "the server does not mark the file's end, so a part could pass for the whole; download it first",
        ));
    }
    let mut copied = 0;
    while copied <= max_bytes
        && let Some(chunk) = response.chunk().await.map_err(explained)?
    {
        to.write_all(&chunk)?;
        copied += chunk.len() as u64;
    }
    Ok(copied)
}

fn client(roots: &TlsRoots) -> reqwest::Result<Client> {
    // After a redirect, the header `Referer` would give the query to another host.
    let builder = Client::builder().https_only(true).http1_only().referer(false);
    let builder = builder.user_agent("quoth").connect_timeout(STALL).read_timeout(STALL);
    let builder = builder.tls_built_in_root_certs(roots.pem().is_none());
    let own = Certificate::from_pem_bundle(roots.pem().unwrap_or_default())?;
    own.into_iter().fold(builder, ClientBuilder::add_root_certificate).build()
}

/// Gives only the root cause, since the messages around it quote the URL.
fn explained(error: reqwest::Error) -> io::Error {
    if error.is_redirect() {
        return io::Error::other(
            "the server redirects too often, or to a URL that is not https://",
        );
    }
    let (has_begun, error) = (error.is_body() || error.is_decode(), error.without_url());
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
    let root = causes.last().expect("an error is its own first cause");
    io::Error::other(if has_begun {
        format!("the download was cut short: {root}")
    } else {
        root.to_string()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_absent_key_falls_back_to_the_stores_credentials() {
        let with_key = |id: &str| own_settings(|name| (name == "ACCESS_KEY_ID").then(|| id.into()));
        assert!(own_settings(|_| None).unwrap().is_none());
        assert!(with_key("").unwrap_err().to_string().contains("is empty"));
        let s3 = with_key("id").unwrap().unwrap();
        assert_eq!(s3.get_config_value(&AmazonS3ConfigKey::AccessKeyId).unwrap(), "id");
    }
}
