//! What web pages need: gRPC-Web, and CORS.

use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE};
use axum::http::{HeaderName, HeaderValue, Method};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use quoth_proto::{header, refusal};
use tonic::codegen::Service;
use tonic_web::GrpcWebLayer;
use tower_http::cors::{AllowOrigin, CorsLayer};

const PREFLIGHT_LIFETIME: Duration = Duration::from_secs(7200);

pub fn admit(router: Router, origins: Vec<HeaderValue>) -> Router {
    let translating = router.clone().layer(GrpcWebLayer::new());
    let router = router.layer(from_fn_with_state(translating, divert_grpc_web));
    if origins.is_empty() { router } else { router.layer(cors(origins)) }
}

/// The gRPC-Web layer refuses every other HTTP/1 request, so REST requests must bypass it.
async fn divert_grpc_web(
    State(mut translating): State<Router>,
    request: Request,
    next: Next,
) -> Response {
    let kind = request.headers().get(CONTENT_TYPE);
    if !kind.is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc-web")) {
        return next.run(request).await;
    }
    let Ok(response) = Service::<Request<Body>>::call(&mut translating, request).await;
    response
}

fn cors(origins: Vec<HeaderValue>) -> CorsLayer {
    let is_open = origins.iter().any(|origin| origin == "*");
    let sent = [
        header::DATASET,
        header::SHARD,
        header::PARTITION,
        header::KEYS,
        header::TIMEOUT,
        "x-grpc-web",
        "x-user-agent",
    ];
    let sent = sent.map(HeaderName::from_static).into_iter().chain([AUTHORIZATION, CONTENT_TYPE]);
    let read = ["grpc-status", "grpc-message"].into_iter().chain(refusal::ALL);
    CorsLayer::new()
        .allow_origin(if is_open { AllowOrigin::any() } else { origins.into() })
        .allow_methods([Method::GET, Method::POST])
        .allow_headers(sent.collect::<Vec<_>>())
        .expose_headers(read.map(HeaderName::from_static).collect::<Vec<_>>())
        .max_age(PREFLIGHT_LIFETIME)
}
