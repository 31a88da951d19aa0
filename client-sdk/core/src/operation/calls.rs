//! The API's methods: what each call holds, and how many are in flight.

use std::collections::{BTreeMap, BTreeSet};

use prost::bytes::Bytes;
use quoth_merkle_commit::log::pieces::side_by_side;
use quoth_merkle_commit::{Digest, Manifest, PartitionProof};
use quoth_proto::header;
use quoth_proto::v1::exchange_request::Keys;
use quoth_proto::v1::{
    DescribePartitionRequest, DescribePartitionResponse, EvaluateOprfRequest, EvaluateOprfResponse,
    ExchangeRequest, ExchangeResponse, ListDatasetsRequest, ListDatasetsResponse,
    UploadKeysRequest, UploadKeysResponse,
};
use quoth_receipt::Receipt;

use super::Operation;
use super::encoding::Method;
use super::setback::{Remedy, Setback};
use super::transport::Route;
use crate::groups::Group;
use crate::{Call, Dataset, EvaluationKeys, Exchange, Link, Partition, Response, VerifyError};

/// An enclave answers one call at a time, so more would only wait in its queue. Each partition's
/// shards count, since their calls are short and can share a round trip and a quote.
const CALLS_IN_FLIGHT_PER_SHARD: usize = 2;
const OPRF_CALLS_IN_FLIGHT: usize = 6;

/// A driver cannot see small uploads move once buffers have swallowed them. This bounds those, so
/// that answers keep coming on a slow link. A few calls may always be in flight, whatever their size.
const UPLOAD_BYTES_IN_FLIGHT: usize = 12 << 20;
const CALLS_OF_ANY_SIZE_IN_FLIGHT: usize = 8;

/// Room for a link's receipt and its framing, beside the digest of each reply.
const LINK_BYTES: usize = Receipt::MAX_BYTES + 64;

/// Keys that are larger are worth a round trip, to send them only once.
const SMALL_KEYS_BYTES: usize = 16 << 10;

impl Operation {
    /// Returns the responses in the order of the calls.
    pub(super) async fn send(&self, exchange: &Exchange) -> Result<Vec<Response>, Setback> {
        let calls = exchange.calls();
        let mut uses = BTreeMap::new();
        for Call { keys, .. } in calls.iter().filter(|it| it.keys.bytes().len() > SMALL_KEYS_BYTES)
        {
            uses.entry(keys.digest()).or_insert((keys, 0)).1 += 1;
        }
        for (keys, _) in uses.into_values().filter(|(keys, uses)| *uses > 1 && !keys.are_uploaded())
        {
            self.upload(exchange.dataset().manifest(), keys).await?;
        }
        let bytes = |call: &Call| {
            let is_named = call.keys.are_uploaded();
            let all: usize = exchange.messages(call).map(|(_, bytes)| bytes.len()).sum();
            all - if is_named { call.keys.bytes().len() } else { 0 }
        };
        let shard = |call: &Call| (call.partition.as_ref().map(Partition::number), call.shard);
        let shards = calls.iter().map(shard).collect::<BTreeSet<_>>().len();
        let in_flight = (UPLOAD_BYTES_IN_FLIGHT / calls.iter().map(bytes).fold(1, usize::max))
            .max(CALLS_OF_ANY_SIZE_IN_FLIGHT)
            .min(CALLS_IN_FLIGHT_PER_SHARD * shards)
            .min(self.session.host.max_requests);
        let calls = calls.iter().map(|call| self.send_call(exchange, call)).collect();
        side_by_side(in_flight, calls).await
    }

    /// Each group's partition, once it has passed its check.
    pub(super) async fn describe_all(
        &self,
        version: &Dataset,
        groups: &[Group],
    ) -> Result<Vec<Option<Partition>>, Setback> {
        let calls = groups.iter().map(|group| self.describe(version, group.partition)).collect();
        side_by_side(self.session.host.max_requests, calls).await
    }

    /// Returns the responses in the order of the requests.
    pub(super) async fn send_to_oprf(
        &self,
        manifest: &Manifest,
        requests: &[Vec<u8>],
    ) -> Result<Vec<Vec<u8>>, Setback> {
        let calls = requests.iter().map(|blinded| self.evaluate(manifest, blinded)).collect();
        side_by_side(OPRF_CALLS_IN_FLIGHT, calls).await
    }

    /// This only saves bytes. If no server takes the keys, each call carries them.
    async fn upload(&self, manifest: &Manifest, keys: &EvaluationKeys) -> Result<(), Setback> {
        let message = UploadKeysRequest {
            dataset: manifest.name.to_string(),
            version: manifest.version,
            evaluation_keys: Bytes::from_owner(keys.bytes().clone()),
        };
        let rest_path = format!("/v1/datasets/{}/keys", manifest.name);
        let route = Route {
            manifest,
            method: Method { grpc_name: "UploadKeys", rest_path, is_post: true },
            headers: vec![
                (header::SHARD, 0.to_string()),
                (header::KEYS, keys.digest().to_string()),
            ],
            response_bytes: 0,
        };
        match self.call_patiently(&route, &message).await {
            Ok(UploadKeysResponse {}) => keys.note_upload(),
            Err(Setback { remedy: Remedy::NextVersion | Remedy::SendKeys, .. }) => {}
            Err(setback) => return Err(setback),
        }
        Ok(())
    }

    async fn send_call(&self, exchange: &Exchange, call: &Call) -> Result<Response, Setback> {
        let keys = &call.keys;
        if keys.are_uploaded() {
            let digest = Keys::EvaluationKeysSha256(Bytes::from_owner(keys.digest()));
            match self.send_with(digest, exchange, call).await {
                Err(Setback { remedy: Remedy::SendKeys, .. }) => {}
                outcome => return outcome,
            }
        }
        let whole = Keys::EvaluationKeys(Bytes::from_owner(keys.bytes().clone()));
        let response = self.send_with(whole, exchange, call).await?;
        keys.note_upload();
        Ok(response)
    }

    async fn send_with(
        &self,
        keys: Keys,
        exchange: &Exchange,
        call: &Call,
    ) -> Result<Response, Setback> {
        let (manifest, shard) = (exchange.dataset().manifest(), call.shard);
        let partition = call.partition.as_ref().map(Partition::number);
        let message = ExchangeRequest {
            partition,
            dataset: manifest.name.to_string(),
            version: manifest.version,
            shard,
            nonce: Bytes::copy_from_slice(&call.nonce),
            keys: Some(keys),
            context: exchange.context().map(Bytes::from_owner).unwrap_or_default(),
            wrapped_key: exchange.wrapped_key().cloned().map(Bytes::from_owner).unwrap_or_default(),
            queries: call.queries.iter().cloned().map(Bytes::from_owner).collect(),
        };
        let mut headers = routing(manifest, shard, partition.unwrap_or(0));
        // With no keys every client has the same digest, and a gateway would pick one replica for all.
        let keys_digest = Some(call.keys.digest()).filter(|_| !call.keys.bytes().is_empty());
        headers.extend(exchange.affinity.or(keys_digest).map(|it| (header::KEYS, it.to_string())));
        let rest_path = format!("/v1/datasets/{}/shards/{shard}/exchange", manifest.name);
        let method = Method { grpc_name: "Exchange", rest_path, is_post: true };
        let sizes = exchange.dataset().plan_of(call.partition.as_ref()).sizes();
        let link_bytes = LINK_BYTES + call.queries.len() * size_of::<Digest>();
        let response_bytes =
            call.queries.len() * sizes.reply_bytes + exchange.links_per_call() * link_bytes;
        let route = Route { manifest, method, headers, response_bytes };
        let ExchangeResponse { replies, receipt, links } =
            match self.call_patiently(&route, &message).await {
                // The enclave that the key was wrapped for may have been started again since.
                Err(Setback { remedy: Remedy::MendRequest, error })
                    if exchange.wrapped_key.is_some() =>
                {
                    return Err(Setback { remedy: Remedy::Restart, error });
                }
                outcome => outcome?,
            };
        // A flood of empty replies is small to send and large to hold.
        if replies.len() > call.queries.len() {
            return Err(VerifyError::ReplyCount.into());
        }
        let replies = replies.into_iter().map(Vec::from).collect();
        let links = links.into_iter().map(|it| Link::parse(&it.replies_sha256, it.receipt.into()));
        Ok(Response { replies, receipt: receipt.into(), links: links.collect::<Result<_, _>>()? })
    }

    async fn evaluate(&self, manifest: &Manifest, blinded: &[u8]) -> Result<Vec<u8>, Setback> {
        let message = EvaluateOprfRequest {
            dataset: manifest.name.to_string(),
            version: manifest.version,
            blinded: Bytes::copy_from_slice(blinded),
        };
        let rest_path = format!("/v1/datasets/{}/oprf", manifest.name);
        let method = Method { grpc_name: "EvaluateOprf", rest_path, is_post: true };
        let route = Route { manifest, method, headers: Vec::new(), response_bytes: blinded.len() };
        let EvaluateOprfResponse { evaluated } = self.call_patiently(&route, &message).await?;
        Ok(evaluated.into())
    }

    async fn describe(
        &self,
        version: &Dataset,
        partition: Option<u32>,
    ) -> Result<Option<Partition>, Setback> {
        let (manifest, Some(number)) = (version.manifest(), partition) else { return Ok(None) };
        let message = DescribePartitionRequest {
            dataset: manifest.name.to_string(),
            version: manifest.version,
            partition: number,
        };
        let rest_path = format!("/v1/datasets/{}/partition", manifest.name);
        let route = Route {
            manifest,
            method: Method { grpc_name: "DescribePartition", rest_path, is_post: true },
            headers: routing(manifest, 0, number),
            response_bytes: PartitionProof::MAX_BYTES,
        };
        let DescribePartitionResponse { proof } = self.call_patiently(&route, &message).await?;
        let proof = PartitionProof::parse(&proof).map_err(VerifyError::from)?;
        let engines = &self.session.policy.engines;
        Ok(Some(Partition::verify(version, number, proof, engines)?))
    }

    pub(super) async fn list(
        &self,
        manifest: &Manifest,
        shard: u32,
        partition: u32,
    ) -> Result<ListDatasetsResponse, Setback> {
        let rest_path = "/v1/datasets".to_owned();
        let route = Route {
            manifest,
            method: Method { grpc_name: "ListDatasets", rest_path, is_post: false },
            headers: routing(manifest, shard, partition),
            response_bytes: quoth_proto::MAX_RESPONSE_BYTES,
        };
        self.call(&route, &ListDatasetsRequest {}).await
    }
}

/// What a gateway routes by, beside the dataset. The partition counts only if the version has any.
fn routing(manifest: &Manifest, shard: u32, partition: u32) -> Vec<(&'static str, String)> {
    let prefix = manifest.partitions.map(|partitions| partitions.prefix(partition));
    let prefix = prefix.map(|prefix| (header::PARTITION, format!("{prefix:04x}")));
    [(header::SHARD, shard.to_string())].into_iter().chain(prefix).collect()
}
