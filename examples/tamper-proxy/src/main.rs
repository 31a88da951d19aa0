//! Stands between a client and a server and flips one bit of each reply. The receipt is genuine and
//! the reply is still a valid ciphertext, so only the transcript gives it away.

use anyhow::{Context, Result};
use quoth_proto::v1::quoth_client::QuothClient;
use quoth_proto::v1::quoth_server::{Quoth, QuothServer};
use quoth_proto::v1::{
    EvaluateOprfRequest, EvaluateOprfResponse, ExchangeRequest, ExchangeResponse,
    ListDatasetsRequest, ListDatasetsResponse,
};
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Server};
use tonic::{Request, Response, Status};

struct Tamperer(QuothClient<Channel>);

#[tonic::async_trait]
impl Quoth for Tamperer {
    async fn exchange(
        &self,
        request: Request<ExchangeRequest>,
    ) -> Result<Response<ExchangeResponse>, Status> {
        let mut response = self.0.clone().exchange(request.into_inner()).await?.into_inner();
        for reply in &mut response.replies {
            let mut bytes = reply.to_vec();
            if let Some(last_coefficient) = bytes.last_chunk_mut::<8>() {
                last_coefficient[0] ^= 1;
            }
            *reply = bytes.into();
        }
        Ok(Response::new(response))
    }

    async fn evaluate_oprf(
        &self,
        request: Request<EvaluateOprfRequest>,
    ) -> Result<Response<EvaluateOprfResponse>, Status> {
        self.0.clone().evaluate_oprf(request.into_inner()).await
    }

    async fn list_datasets(
        &self,
        request: Request<ListDatasetsRequest>,
    ) -> Result<Response<ListDatasetsResponse>, Status> {
        self.0.clone().list_datasets(request.into_inner()).await
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let upstream = std::env::args().nth(1).context("usage: quoth-tamper-proxy SERVER_URL")?;
    let upstream = QuothClient::connect(upstream)
        .await?
        .max_decoding_message_size(quoth_proto::MAX_RESPONSE_BYTES);
    let service = QuothServer::new(Tamperer(upstream))
        .max_decoding_message_size(quoth_proto::MAX_REQUEST_BYTES);
    let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into())?;
    println!("listening on {}", incoming.local_addr()?);
    Ok(Server::builder().serve_with_incoming(service, incoming).await?)
}
