//! The S3 calls that `object_store` lacks, for a bucket's old versions and unfinished uploads.
//! Both hold data that no ordinary listing shows.

use std::collections::BTreeSet;
use std::io;
use std::time::Duration;

use object_store::aws::{AmazonS3, AwsAuthorizer};
use object_store::client::{HttpClient, HttpRequestBody};
use object_store::path::Path;
use object_store::signer::Signer;
use serde::Deserialize;
use ureq::http::{Method, Request, StatusCode};

use crate::remote::within;

const CALL_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct Bucket {
    pub(crate) s3: AmazonS3,
    pub(crate) client: HttpClient,
    pub(crate) region: String,
}

/// An answer to `ListObjectVersions` or to `ListMultipartUploads`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Page {
    version: Vec<Entry>,
    delete_marker: Vec<Entry>,
    upload: Vec<Entry>,
    is_truncated: bool,
    next_key_marker: String,
    #[serde(alias = "NextVersionIdMarker", alias = "NextUploadIdMarker")]
    next_id_marker: String,
}

/// A version of an object, a delete marker or an upload.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct Entry {
    pub(crate) key: String,
    #[serde(alias = "VersionId", alias = "UploadId")]
    pub(crate) id: String,
    #[serde(default)]
    is_latest: bool,
}

impl Bucket {
    /// The versions that are not current, and then the delete markers. Deleting them in this order
    /// never makes an old version current again.
    pub(crate) async fn old_versions(&self, prefix: &str) -> io::Result<Vec<Entry>> {
        let all = self.list("versions", "version-id-marker", prefix).await?;
        // SeaweedFS calls an object from before versioning the latest, even behind a delete marker.
        let hidden: BTreeSet<_> =
            all.delete_marker.iter().filter(|it| it.is_latest).map(|it| it.key.clone()).collect();
        let old = all.version.into_iter().filter(|it| !it.is_latest || hidden.contains(&it.key));
        Ok(old.chain(all.delete_marker).collect())
    }

    pub(crate) async fn uploads(&self, prefix: &str) -> io::Result<Vec<Entry>> {
        Ok(self.list("uploads", "upload-id-marker", prefix).await?.upload)
    }

    pub(crate) async fn delete_version(&self, version: &Entry) -> io::Result<()> {
        let path = Path::parse(&version.key).map_err(io::Error::other)?;
        self.call(Method::DELETE, &path, &[("versionId", &version.id)]).await.map(drop)
    }

    pub(crate) async fn abort_upload(&self, path: &Path, id: &str) -> io::Result<()> {
        self.call(Method::DELETE, path, &[("uploadId", id)]).await.map(drop)
    }

    async fn list(&self, what: &str, id_marker: &str, prefix: &str) -> io::Result<Page> {
        let mut all = Page::default();
        loop {
            let mut query = vec![(what, ""), ("prefix", prefix)];
            if !all.next_key_marker.is_empty() {
                query.push(("key-marker", &all.next_key_marker));
                query.push((id_marker, &all.next_id_marker));
            }
            let page: Page = match self.call(Method::GET, &Path::default(), &query).await {
                Ok(xml) => quick_xml::de::from_str(&xml).map_err(io::Error::other)?,
                // A service that has no such listing keeps no such things.
                Err(error) if error.kind() == io::ErrorKind::Unsupported => return Ok(all),
                Err(error) => return Err(error),
            };
            all.version.extend(page.version);
            all.delete_marker.extend(page.delete_marker);
            all.upload.extend(page.upload);
            if !page.is_truncated {
                return Ok(all);
            }
            let markers = (page.next_key_marker, page.next_id_marker);
            if markers == (all.next_key_marker, all.next_id_marker) {
                return Err(io::Error::other(format!("S3's listing of {what} does not advance")));
            }
            (all.next_key_marker, all.next_id_marker) = markers;
        }
    }

    async fn call(
        &self,
        method: Method,
        path: &Path,
        query: &[(&str, &str)],
    ) -> io::Result<String> {
        // Only a signed URL shows where the library sends its own calls.
        let url = self.s3.signed_url(method.clone(), path, CALL_TIMEOUT);
        let mut url = within(CALL_TIMEOUT, url).await?;
        url.query_pairs_mut().clear().extend_pairs(query);
        let request = Request::builder().method(&method).uri(url.as_str());
        let mut request = request.body(HttpRequestBody::empty()).map_err(io::Error::other)?;
        let credential = within(CALL_TIMEOUT, self.s3.credentials().get_credential()).await?;
        AwsAuthorizer::new(&credential, "s3", &self.region).authorize(&mut request, None);

        let exchange = async {
            let (head, body) = self.client.execute(request).await?.into_parts();
            body.bytes().await.map(|body| (head.status, String::from_utf8_lossy(&body).into()))
        };
        let answer = tokio::time::timeout(CALL_TIMEOUT, exchange).await?;
        let (status, body) = answer.map_err(io::Error::other)?;
        let kind = match status {
            _ if status.is_success() => return Ok(body),
            StatusCode::NOT_IMPLEMENTED => io::ErrorKind::Unsupported,
            StatusCode::NOT_FOUND => io::ErrorKind::NotFound,
            _ => io::ErrorKind::Other,
        };
        Err(io::Error::new(
            kind,
            format!("S3 answered {method} ?{} with {status}: {body}", query[0].0),
        ))
    }
}
