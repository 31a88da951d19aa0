//! A dishonest server, which stands between a client and an honest one.

mod recorder;
mod root;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::routing::post;
use axum::{Json, Router};
use clap::Parser;
use quoth_proto::v1::quoth_client::QuothClient;
use quoth_proto::v1::quoth_server::{Quoth, QuothServer};
use quoth_proto::v1::{
    DescribePartitionRequest, DescribePartitionResponse, EvaluateOprfRequest, EvaluateOprfResponse,
    ExchangeRequest, ExchangeResponse, ListDatasetsRequest, ListDatasetsResponse,
    UploadKeysRequest, UploadKeysResponse,
};
use tokio::net::TcpListener;
use tonic::service::Routes;
use tonic::transport::Channel;
use tonic::{Request, Response, Status};
use tonic_web::GrpcWebLayer;
use tower_http::services::ServeDir;

use crate::recorder::Connection;
use crate::root::Root;

/// Flips one bit of each reply. The receipt is genuine and the reply is still a valid ciphertext,
/// so only the transcript gives it away.
#[derive(Parser)]
struct Arguments {
    /// The honest server's URL.
    server: String,
    /// Act instead as root on the node of the `quoth dev` in this folder: forge the first row of
    /// each shard, or all of a set, and have the TPM sign. Also serve the log at /log, and all requests at /recording.
    #[arg(long, value_name = "DIR")]
    as_root: Option<PathBuf>,
    /// Hold each exchange for this long.
    #[arg(long, value_name = "MS", default_value_t = 0)]
    delay: u64,
}

struct Tamperer {
    server: QuothClient<Channel>,
    root: Option<Root>,
    delay: Duration,
}

#[tonic::async_trait]
impl Quoth for Tamperer {
    async fn exchange(
        &self,
        request: Request<ExchangeRequest>,
    ) -> Result<Response<ExchangeResponse>, Status> {
        tokio::time::sleep(self.delay).await;
        let request = request.into_inner();
        let honest = self.server.clone().exchange(request.clone()).await?.into_inner();
        let Some(root) = &self.root else { return Ok(Response::new(with_a_bit_flipped(honest))) };
        let forged = root.forge(&request, &honest).await;
        forged.map(Response::new).map_err(|error| Status::internal(format!("{error:#}")))
    }

    async fn evaluate_oprf(
        &self,
        request: Request<EvaluateOprfRequest>,
    ) -> Result<Response<EvaluateOprfResponse>, Status> {
        self.server.clone().evaluate_oprf(request.into_inner()).await
    }

    async fn describe_partition(
        &self,
        request: Request<DescribePartitionRequest>,
    ) -> Result<Response<DescribePartitionResponse>, Status> {
        self.server.clone().describe_partition(request.into_inner()).await
    }

    async fn upload_keys(
        &self,
        request: Request<UploadKeysRequest>,
    ) -> Result<Response<UploadKeysResponse>, Status> {
        if let Some(root) = &self.root {
            root.note_keys(&request.get_ref().evaluation_keys).await;
        }
        self.server.clone().upload_keys(request.into_inner()).await
    }

    async fn list_datasets(
        &self,
        request: Request<ListDatasetsRequest>,
    ) -> Result<Response<ListDatasetsResponse>, Status> {
        self.server.clone().list_datasets(request.into_inner()).await
    }
}

fn with_a_bit_flipped(mut response: ExchangeResponse) -> ExchangeResponse {
    for reply in &mut response.replies {
        let mut bytes = reply.to_vec();
        if let Some(last_coefficient) = bytes.last_chunk_mut::<8>() {
            last_coefficient[0] ^= 1;
        }
        *reply = bytes.into();
    }
    response
}

async fn exchange_over_rest(
    State(tamperer): State<Arc<Tamperer>>,
    Path((dataset, shard)): Path<(String, u32)>,
    Json(request): Json<ExchangeRequest>,
) -> axum::response::Result<Json<ExchangeResponse>> {
    let answering = tamperer.exchange(Request::new(ExchangeRequest { dataset, shard, ..request }));
    Ok(Json(answering.await.map_err(bad_gateway)?.into_inner()))
}

async fn describe_partition_over_rest(
    State(tamperer): State<Arc<Tamperer>>,
    Json(request): Json<DescribePartitionRequest>,
) -> axum::response::Result<Json<DescribePartitionResponse>> {
    let answering = tamperer.describe_partition(Request::new(request));
    Ok(Json(answering.await.map_err(bad_gateway)?.into_inner()))
}

async fn upload_keys_over_rest(
    State(tamperer): State<Arc<Tamperer>>,
    Json(request): Json<UploadKeysRequest>,
) -> axum::response::Result<Json<UploadKeysResponse>> {
    Ok(Json(tamperer.upload_keys(Request::new(request)).await.map_err(bad_gateway)?.into_inner()))
}

fn bad_gateway(status: Status) -> (axum::http::StatusCode, String) {
    (axum::http::StatusCode::BAD_GATEWAY, status.to_string())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let Arguments { server, as_root, delay } = Arguments::parse();
    let server = QuothClient::connect(server).await?;
    let tamperer = Arc::new(Tamperer {
        server: server.max_decoding_message_size(quoth_proto::MAX_RESPONSE_BYTES),
        root: as_root.clone().map(Root::new).transpose()?,
        delay: Duration::from_millis(delay),
    });
    let grpc = QuothServer::from_arc(tamperer.clone())
        .max_decoding_message_size(quoth_proto::MAX_REQUEST_BYTES);
    let mut router = Router::new()
        .route("/v1/datasets/{dataset}/shards/{shard}/exchange", post(exchange_over_rest))
        .route("/v1/datasets/{dataset}/partition", post(describe_partition_over_rest))
        .route("/v1/datasets/{dataset}/keys", post(upload_keys_over_rest))
        .layer(DefaultBodyLimit::disable())
        .with_state(tamperer)
        .merge(Routes::new(grpc).into_axum_router().layer(GrpcWebLayer::new()));
    if let Some(folder) = as_root {
        router = recorder::around(router.nest_service("/log", ServeDir::new(folder.join("log"))));
    }
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("listening on {}", listener.local_addr()?);
    Ok(axum::serve(listener, router.into_make_service_with_connect_info::<Connection>()).await?)
}
