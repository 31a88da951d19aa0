//! S3 and HTTP, through `object_store`.

use std::error::Error as _;
use std::fmt::Display;
use std::io::{self, Read};
use std::time::Duration;

use bytes::{Buf, Bytes};
use futures_util::TryStreamExt;
use futures_util::stream::BoxStream;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::client::{HttpConnector, ReqwestConnector};
use object_store::http::HttpBuilder;
use object_store::path::Path;
use object_store::{
    ClientConfigKey, ClientOptions, ObjectStore, ObjectStoreExt, RetryConfig, WriteMultipart,
};
use tokio::runtime::{Builder, Runtime};
use ureq::http::header::AUTHORIZATION;
use ureq::http::{HeaderMap, HeaderValue};

use crate::authorities::TrustedRoots;
use crate::bucket::{Bucket, Entry};
use crate::web::Web;
use crate::{Access, Unfinished, bad_setting};

/// The size of an upload's parts. S3 takes 10,000 parts, which then cover the largest shard.
const PART_BYTES: usize = 16 << 20;
const PARTS_IN_FLIGHT: usize = 4;

/// How long a download may stall. A shard may take any time to arrive, as long as it keeps coming.
const DOWNLOAD_STALL: Duration = Duration::from_secs(20);
/// How long the upload of a whole part may take.
const UPLOAD_STALL: Duration = Duration::from_secs(60);
/// How long S3 may take to list, copy or delete.
const CHANGE_TIMEOUT: Duration = Duration::from_secs(600);

/// Retries are few, since a server tries a failed load again by itself and a publisher should hear
/// of a failure soon.
const RETRIES: usize = 4;
/// The region that `object_store` signs for if none is set.
const DEFAULT_REGION: &str = "us-east-1";

pub(crate) struct Remote {
    pub(crate) url: String,
    objects: Box<dyn ObjectStore>,
    /// `None` for a web server.
    bucket: Option<Bucket>,
    prefix: Path,
    access: Access,
    runtime: Runtime,
}

struct Download<'a> {
    runtime: &'a Runtime,
    chunks: BoxStream<'static, object_store::Result<Bytes>>,
    unread: Bytes,
}

impl Remote {
    pub(crate) fn new(url: &str, access: Access) -> io::Result<Self> {
        Self::with_s3(url, access, AmazonS3Builder::from_env())
    }

    /// An `s3://` URL gets its endpoint and its credentials from `s3`.
    pub(crate) fn with_s3(url: &str, access: Access, s3: AmazonS3Builder) -> io::Result<Self> {
        if without_credentials(url) != url {
            return Err(bad_setting("a store's URL cannot hold a password or a query"));
        }
        let retry = RetryConfig { max_retries: RETRIES, ..RetryConfig::default() };
        let options = ClientOptions::new().with_timeout_disabled().with_allow_http(true);
        let (objects, bucket, prefix): (Box<dyn ObjectStore>, _, _) = match url.split_once("://") {
            Some(("s3", rest)) => {
                let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
                let mut s3 = s3.with_bucket_name(bucket).with_retry(retry);
                let options = with_proxy_of(&s3, options);
                let client = match access.roots.pem() {
                    Some(pem) => {
                        let roots = || TrustedRoots::only(pem, HeaderMap::new());
                        s3 = s3.with_http_connector(roots());
                        roots().connect(&options)
                    }
                    None => ReqwestConnector::default().connect(&options),
                };
                let region = s3.get_config_value(&AmazonS3ConfigKey::Region);
                let bucket = Bucket {
                    s3: s3.with_client_options(options).build().map_err(bad_setting)?,
                    client: client.map_err(bad_setting)?,
                    region: region.unwrap_or_else(|| DEFAULT_REGION.to_owned()),
                };
                (Box::new(bucket.s3.clone()), Some(bucket), prefix)
            }
            Some(("http" | "https", _)) => {
                let token = access.authorization()?.map(|value| (AUTHORIZATION, value));
                let headers = HeaderMap::from_iter(token);
                let mut web = HttpBuilder::new().with_url(url).with_retry(retry);
                if let Some(pem) = access.roots.pem() {
                    web = web.with_http_connector(TrustedRoots::only(pem, headers.clone()));
                }
                let options = options.with_default_headers(headers);
                (Box::new(web.with_client_options(options).build().map_err(bad_setting)?), None, "")
            }
            _ => {
                Err(bad_setting("a store is a folder, or starts with s3://, http:// or https://"))?
            }
        };
        Ok(Self {
            url: url.trim_end_matches('/').to_owned(),
            objects,
            bucket,
            prefix: Path::parse(prefix).map_err(bad_setting)?,
            access,
            runtime: Builder::new_current_thread().enable_all().build()?,
        })
    }

    pub(crate) fn get(&self, name: &str) -> io::Result<impl Read + use<'_>> {
        let response =
            self.runtime.block_on(within(DOWNLOAD_STALL, self.objects.get(&self.path(name))))?;
        Ok(Download {
            runtime: &self.runtime,
            chunks: response.into_stream(),
            unread: Bytes::new(),
        })
    }

    pub(crate) fn put(&self, name: &str, mut content: impl Read) -> io::Result<()> {
        if self.bucket.is_none() {
            return self.web().put(name, content);
        }
        self.runtime.block_on(async {
            let upload = within(UPLOAD_STALL, self.objects.put_multipart(&self.path(name))).await?;
            let mut upload = WriteMultipart::new_with_chunk_size(upload, PART_BYTES);
            let sent = async {
                loop {
                    let mut part = Vec::new();
                    if content.by_ref().take(PART_BYTES as u64).read_to_end(&mut part)? == 0 {
                        return within(UPLOAD_STALL, upload.wait_for_capacity(1)).await;
                    }
                    within(UPLOAD_STALL, upload.wait_for_capacity(PARTS_IN_FLIGHT)).await?;
                    upload.put(part.into());
                }
            };
            match sent.await {
                Ok(()) => within(UPLOAD_STALL, upload.finish()).await.map(drop),
                Err(error) => within(UPLOAD_STALL, upload.abort()).await.and(Err(error)),
            }
        })
    }

    /// The names of all files, and the unfinished uploads.
    pub(crate) fn list(&self) -> io::Result<(Vec<String>, Vec<Unfinished>)> {
        let Some(bucket) = &self.bucket else { return Ok((self.web().list()?, Vec::new())) };
        let folder: String = self.prefix.parts().map(|it| format!("{}/", it.as_ref())).collect();
        // Another deployment's store may lie under a longer prefix.
        let name =
            |key: &str| key.strip_prefix(&folder).filter(|it| !it.contains('/')).map(str::to_owned);
        self.runtime.block_on(async {
            let current = self.objects.list_with_delimiter(Some(&self.prefix));
            let current = within(CHANGE_TIMEOUT, current).await?.objects;
            let (old, uploads) =
                (bucket.old_versions(&folder).await?, bucket.uploads(&folder).await?);
            let keys = current.iter().map(|it| it.location.as_ref());
            let keys = keys.chain(old.iter().map(|it| it.key.as_str()));
            let unfinished = |Entry { key, id, .. }| {
                let name = name(&key).filter(|name| name.ends_with(".shard"))?;
                Some(Unfinished { name, upload_id: Some(id) })
            };
            Ok((
                keys.filter_map(name).collect(),
                uploads.into_iter().filter_map(unfinished).collect(),
            ))
        })
    }

    /// The names of the objects that lie directly under the prefix.
    pub(crate) fn objects(&self) -> io::Result<Vec<String>> {
        let listing = self.objects.list_with_delimiter(Some(&self.prefix));
        let objects = self.runtime.block_on(within(CHANGE_TIMEOUT, listing))?.objects;
        // A console marks a folder with an empty object that has the prefix for its name.
        let inside = objects.iter().filter(|it| it.location != self.prefix);
        Ok(inside.filter_map(|it| it.location.filename().map(str::to_owned)).collect())
    }

    pub(crate) fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        if self.bucket.is_none() {
            return self.web().rename(from, to);
        }
        let (from, to) = (self.path(from), self.path(to));
        self.runtime.block_on(async {
            // Services differ in how they refuse to copy an object that is missing.
            within(CHANGE_TIMEOUT, self.objects.head(&from)).await?;
            within(CHANGE_TIMEOUT, self.objects.rename(&from, &to)).await
        })
    }

    pub(crate) fn delete(&self, name: &str) -> io::Result<()> {
        if self.bucket.is_none() {
            return self.web().delete(name);
        }
        self.runtime.block_on(within(CHANGE_TIMEOUT, self.objects.delete(&self.path(name))))
    }

    /// Deletes a bucket's old versions of every file whose name starts with this one.
    pub(crate) fn delete_old_versions(&self, name: &str) -> io::Result<()> {
        let Some(bucket) = &self.bucket else { return Ok(()) };
        self.runtime.block_on(async {
            for version in bucket.old_versions(self.path(name).as_ref()).await? {
                bucket.delete_version(&version).await?;
            }
            Ok(())
        })
    }

    pub(crate) fn abort_upload(&self, name: &str, id: &str) -> io::Result<()> {
        let Some(bucket) = &self.bucket else { return Ok(()) };
        self.runtime.block_on(bucket.abort_upload(&self.path(name), id))
    }

    fn web(&self) -> Web<'_> {
        Web { url: &self.url, access: &self.access }
    }

    fn path(&self, name: &str) -> Path {
        self.prefix.parts().chain([name.into()]).collect()
    }
}

impl Access {
    pub(crate) fn authorization(&self) -> io::Result<Option<HeaderValue>> {
        let Some(file) = &self.token_file else { return Ok(None) };
        let bad = |cause: &dyn Display| bad_setting(format!("{}: {cause}", file.display()));
        let token = std::fs::read_to_string(file).map_err(|error| bad(&error))?;
        let mut value = HeaderValue::try_from(format!("Bearer {}", token.trim()))
            .map_err(|error| bad(&error))?;
        value.set_sensitive(true);
        Ok(Some(value))
    }
}

impl Read for Download<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            let Some(chunk) =
                self.runtime.block_on(within(DOWNLOAD_STALL, self.chunks.try_next()))?
            else {
                return Ok(0);
            };
            self.unread = chunk;
        }
        (&mut self.unread).reader().read(buffer)
    }
}

/// Giving the builder options replaces those that it read from the environment. Only the proxy's are
/// carried over, since the others could turn off the check of certificates or cut a download short.
fn with_proxy_of(s3: &AmazonS3Builder, options: ClientOptions) -> ClientOptions {
    use ClientConfigKey::{ProxyCaCertificate, ProxyExcludes, ProxyUrl};
    [ProxyUrl, ProxyCaCertificate, ProxyExcludes]
        .into_iter()
        .filter_map(|key| Some((key, s3.get_config_value(&AmazonS3ConfigKey::Client(key))?)))
        .fold(options, |options, (key, value)| options.with_config(key, value))
}

/// The part of a URL that is safe to print.
pub(crate) fn without_credentials(url: &str) -> String {
    let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
    let rest = rest.split('?').next().unwrap_or_default();
    format!("{scheme}://{}", rest.rsplit('@').next().unwrap_or_default())
}

pub(crate) async fn within<T>(
    limit: Duration,
    step: impl Future<Output = object_store::Result<T>>,
) -> io::Result<T> {
    tokio::time::timeout(limit, step).await?.map_err(with_root_cause)
}

/// Adds the root cause, since the library's message leaves out why a connection failed.
fn with_root_cause(error: object_store::Error) -> io::Error {
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    let (root, error) = (causes.last().map(ToString::to_string), io::Error::from(error));
    match root.filter(|root| !error.to_string().contains(root)) {
        Some(root) => io::Error::new(error.kind(), format!("{error}: {root}")),
        None => error,
    }
}
