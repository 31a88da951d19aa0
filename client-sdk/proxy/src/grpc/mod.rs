//! The calls over gRPC.

mod messages;

use std::sync::Arc;

use axum::Router;
use quoth_client_json::{Base64, Call, Evidence, Reply, Spelling};
use tonic::service::Routes;
use tonic::{Request, Response, Status};

use crate::calls::Calls;
use crate::intake::MAX_BUNDLE_BYTES;
use v1::proxy_server::{Proxy, ProxyServer};

#[allow(clippy::all)]
mod v1 {
    tonic::include_proto!("quoth.proxy.v1");
}

type Answered<T> = Result<Response<T>, Status>;

pub fn router(calls: Arc<Calls>) -> Router {
    let (_, health) = tonic_health::server::health_reporter();
    let proxy = ProxyServer::from_arc(calls).max_decoding_message_size(MAX_BUNDLE_BYTES);
    Routes::new(proxy).add_service(health).into_axum_router()
}

impl Calls {
    async fn answer_grpc<Asked, Given: From<Reply>>(
        &self,
        request: Request<Asked>,
        call: impl FnOnce(Asked) -> Result<Call, Status>,
    ) -> Answered<Given> {
        let (metadata, extensions, message) = request.into_parts();
        let call = call(message).map_err(|status| self.refuse(status))?;
        Ok(Response::new(self.answer(call, metadata.as_ref(), &extensions).await?.into()))
    }
}

#[tonic::async_trait]
impl Proxy for Calls {
    async fn get(&self, request: Request<v1::KeysRequest>) -> Answered<v1::Matches> {
        self.answer_grpc(request, |keys| keys.try_into().map(Call::Get)).await
    }

    async fn intersect(&self, request: Request<v1::KeysRequest>) -> Answered<v1::Matches> {
        self.answer_grpc(request, |keys| keys.try_into().map(Call::Intersect)).await
    }

    async fn eval(&self, request: Request<v1::EvalRequest>) -> Answered<v1::Evaluated> {
        self.answer_grpc(request, |inputs| Ok(Call::Eval(inputs.into()))).await
    }

    async fn verify(&self, request: Request<v1::VerifyRequest>) -> Answered<v1::VerifiedBundle> {
        let call = |v1::VerifyRequest { bundle }| Call::Verify(Evidence { bundle: Base64(bundle) });
        self.answer_grpc(request, |message| Ok(call(message))).await
    }

    async fn normalize(&self, request: Request<v1::NormalizeRequest>) -> Answered<v1::Normalized> {
        let call = |v1::NormalizeRequest { rule, key }| Ok(Call::Normalize(Spelling { rule, key }));
        self.answer_grpc(request, call).await
    }

    async fn list_datasets(
        &self,
        request: Request<v1::ListDatasetsRequest>,
    ) -> Answered<v1::Datasets> {
        self.answer_grpc(request, |_| Ok(Call::Datasets {})).await
    }

    async fn rotate_keys(&self, request: Request<v1::RotateKeysRequest>) -> Answered<v1::Rotated> {
        self.answer_grpc(request, |_| Ok(Call::RotateKeys {})).await
    }
}
