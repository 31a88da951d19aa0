//! HTTP requests, whose bodies say when they move.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io::Read;
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use http_body::{Frame, SizeHint};
use http_body_util::BodyExt;
use quoth_client_core::{Error, Event, Request, RequestKind};
use quoth_merkle_commit::io::TlsRoots;
use reqwest::header::{CONTENT_ENCODING, HeaderMap, LOCATION};
use reqwest::{Body, Certificate, Client, Response, Url, redirect};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_REDIRECTS: usize = 10;
const UPLOAD_CHUNK_BYTES: usize = 64 << 10;

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Dropping this closes its connections, once their requests have ended.
pub struct Connections {
    roots: TlsRoots,
    /// The number of the pool, and its clients.
    pool: Mutex<(u32, HashMap<Needs, Client>)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Needs {
    grpc: bool,
    tls: bool,
}

/// A body that the connection takes a chunk at a time, as it has room.
struct Upload {
    rest: Bytes,
    bytes_moved: Arc<AtomicUsize>,
}

pub fn check_url(url: &str) -> Result<(), Error> {
    let bad = |cause| Error::BadInput(format!("the server's URL {url:?} is unusable: {cause}"));
    Url::parse(url).map(drop).map_err(bad)
}

impl Connections {
    pub fn new(roots: TlsRoots) -> Arc<Self> {
        Arc::new(Self { roots, pool: Mutex::default() })
    }

    pub async fn send(&self, request: Request, bytes_moved: Arc<AtomicUsize>) -> Event {
        self.try_send(request, bytes_moved).await.unwrap_or_else(|error| {
            let causes = std::iter::successors(error.source(), |&cause| cause.source());
            Event::Failed(causes.last().map_or_else(|| error.to_string(), ToString::to_string))
        })
    }

    async fn try_send(
        &self,
        request: Request,
        bytes_moved: Arc<AtomicUsize>,
    ) -> Result<Event, Failure> {
        let Request { url, headers, body, limit, kind, pool } = request;
        let url = Url::parse(&url)?;
        let client = self.client(pool, kind, &url)?;
        let request = match body {
            Some(body) => {
                let upload = Upload { rest: body.into(), bytes_moved: bytes_moved.clone() };
                client.post(url).body(Body::wrap(upload))
            }
            None => client.get(url),
        };
        let request = headers.into_iter().fold(request, |it, (name, value)| it.header(name, value));
        let mut response = request.send().await?;
        if kind == RequestKind::Log {
            response = self.follow_redirects(response, pool).await?;
        }

        let (status, mut headers) = (response.status().as_u16(), response.headers().clone());
        let (mut frames, mut body) = (Body::from(response), Vec::new());
        while body.len() <= limit
            && let Some(frame) = frames.frame().await.transpose()?
        {
            bytes_moved.fetch_add(frame.data_ref().map_or(0, Bytes::len), Ordering::Relaxed);
            match frame.into_data() {
                Ok(bytes) => body.extend_from_slice(&bytes),
                Err(frame) => headers.extend(frame.into_trailers().unwrap_or_default()),
            }
        }
        if kind == RequestKind::Log && headers.get(CONTENT_ENCODING).is_some_and(|it| it == "gzip")
        {
            let packed = std::mem::take(&mut body);
            MultiGzDecoder::new(&packed[..]).take(limit as u64 + 1).read_to_end(&mut body)?;
        }
        Ok(Event::Response { status, headers: as_text(&headers), body })
    }

    /// A client cannot follow them by itself, since one for plain HTTP has no authorities.
    async fn follow_redirects(
        &self,
        mut response: Response,
        pool: u32,
    ) -> Result<Response, Failure> {
        for _ in 0..MAX_REDIRECTS {
            let location = response.headers().get(LOCATION);
            let Some(location) = location.filter(|_| response.status().is_redirection()) else {
                break;
            };
            let url = response.url().join(location.to_str()?)?;
            response = self.client(pool, RequestKind::Log, &url)?.get(url).send().await?;
        }
        Ok(response)
    }

    fn client(&self, number: u32, kind: RequestKind, url: &Url) -> reqwest::Result<Client> {
        let mut pool = self.pool.lock().unwrap_or_else(PoisonError::into_inner);
        if pool.0 != number {
            *pool = (number, HashMap::new());
        }
        let needs = Needs { grpc: kind == RequestKind::Grpc, tls: url.scheme() == "https" };
        if let Some(client) = pool.1.get(&needs) {
            return Ok(client.clone());
        }
        // Reading the system's authorities takes milliseconds, so it is done only where they are used.
        let mut builder = Client::builder()
            .connect_timeout(CONNECT_TIMEOUT)
            .redirect(redirect::Policy::none())
            .tls_built_in_root_certs(needs.tls && self.roots.pem().is_none());
        for root in Certificate::from_pem_bundle(self.roots.pem().unwrap_or_default())? {
            builder = builder.add_root_certificate(root);
        }
        if needs.grpc {
            builder = builder.http2_prior_knowledge().no_proxy();
        }
        Ok(pool.1.entry(needs).or_insert(builder.build()?).clone())
    }
}

fn as_text(headers: &HeaderMap) -> Vec<(String, String)> {
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    headers.iter().map(|(name, value)| (name.to_string(), text(value.as_bytes()))).collect()
}

impl http_body::Body for Upload {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let length = self.rest.len().min(UPLOAD_CHUNK_BYTES);
        self.bytes_moved.fetch_add(length, Ordering::Relaxed);
        Poll::Ready((length > 0).then(|| Ok(Frame::data(self.rest.split_to(length)))))
    }

    fn is_end_stream(&self) -> bool {
        self.rest.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.rest.len() as u64)
    }
}
