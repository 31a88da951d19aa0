//! Takes a request through its enclave, or through the stages of a circuit and the refreshes between them.

use bytes::Bytes;
use quoth_merkle_commit::Digest;
use quoth_proto::v1::{ExchangeResponse, Link};
use quoth_wire::{Cancellation, Outcome, RunningEnclave, Timings, kind};
use tonic::Status;

use crate::catalog::Served;

/// What a client sent for one call.
pub struct Call {
    pub nonce: [u8; 32],
    pub partition: Option<[u8; 4]>,
    pub keys: Bytes,
    pub context: Bytes,
    pub wrapped_key: Bytes,
    pub queries: Vec<Bytes>,
}

impl Call {
    /// About the most bytes that it holds at once.
    pub fn bytes(&self, served: &Served) -> usize {
        let each = served.refresh.as_ref().map_or(0, |(_, stages)| stages.peak_bytes);
        let queries = self.queries.iter().map(|query| query.len().max(each));
        self.keys.len() + self.context.len() + self.wrapped_key.len() + queries.sum::<usize>()
    }

    /// Each exchange joins the back of its enclave's queue, so the calls that are under way take turns.
    pub fn run(
        &self,
        served: &Served,
        cancellation: &Cancellation,
        mut observe: impl FnMut(Timings),
    ) -> Result<ExchangeResponse, Status> {
        let mut exchange = |enclave: &RunningEnclave,
                            opening: &[(u8, &[u8])],
                            queries: &[Bytes]| {
            let queries = queries.iter().map(|query| (kind::QUERY, &query[..]));
            let (replies, attestation) = enclave
                .exchange(cancellation, self.nonce, opening.iter().copied().chain(queries))
                .map_err(|error| Status::unavailable(format!("the attester failed: {error}")))?;
            observe(attestation.timings);
            if let Outcome::Rejected(reason) = attestation.outcome {
                return Err(Status::invalid_argument(reason));
            }
            let replies = replies.into_iter().map(|reply| reply.bytes.into()).collect();
            Ok(ExchangeResponse { replies, receipt: attestation.receipt.into(), links: Vec::new() })
        };
        let (refresher, stages) = match &served.refresh {
            Some((refresher, stages)) if !self.wrapped_key.is_empty() => (refresher, stages.count),
            // Without a wrapped key, a client is asking for the public key to wrap one to.
            Some((refresher, _)) => return exchange(refresher, &self.opening(), &self.queries),
            None => return exchange(&served.enclave, &self.opening(), &self.queries),
        };
        let keys = (kind::KEYS, &self.keys[..]);
        let refresh = [(kind::KEYS, &[][..]), (kind::WRAPPED_KEY, &self.wrapped_key[..])];
        let first = [keys, (kind::STAGE, &0u32.to_be_bytes())];
        let (mut links, mut last) = (Vec::new(), exchange(&served.enclave, &first, &self.queries)?);
        for number in 1..stages {
            let stage = [keys, (kind::STAGE, &number.to_be_bytes())];
            for (enclave, opening) in [(refresher, refresh), (&served.enclave, stage)] {
                let next = exchange(enclave, &opening, &last.replies)?;
                links.push(link(std::mem::replace(&mut last, next)));
            }
        }
        Ok(ExchangeResponse { links, ..last })
    }

    /// The keys are sent even if they came from the cache, so that the receipt covers them.
    fn opening(&self) -> Vec<(u8, &[u8])> {
        let partition = self.partition.iter().map(|number| (kind::PARTITION, &number[..]));
        let optional =
            [(kind::CONTEXT, &self.context[..]), (kind::WRAPPED_KEY, &self.wrapped_key[..])];
        let given = optional.into_iter().filter(|(_, bytes)| !bytes.is_empty());
        partition.chain([(kind::KEYS, &self.keys[..])]).chain(given).collect()
    }
}

/// A client needs only the digests of what passed from one enclave to the next.
fn link(ExchangeResponse { replies, receipt, .. }: ExchangeResponse) -> Link {
    let digests = replies.iter().flat_map(|reply| Digest::of(reply).0);
    Link { replies_sha256: digests.collect(), receipt }
}
