//! Queries out and replies back, as opaque bytes, under one receipt for each call.

use std::sync::Arc;

use quoth_merkle_commit::Digest;
use quoth_merkle_commit::log::pieces::{pause, without_pauses};
use quoth_merkle_commit::log::{Level, LogView};
use quoth_wire::kind;

use crate::{
    Attested, Dataset, EvaluationKeys, Link, Partition, RequestError, Verifier, VerifyError,
};

/// Half a mebibyte less than a server takes.
const MAX_CALL_BYTES: usize = 63 << 19;

/// The calls that take some queries to every shard. How many there are, and how large, follows
/// from the manifest and the number and size of the queries alone.
pub struct Exchange {
    pub(crate) dataset: Dataset,
    pub(crate) context: Option<Digest>,
    pub(crate) wrapped_key: Option<Arc<[u8]>>,
    /// What a gateway is to choose the replica by, in place of the keys' digest.
    pub(crate) affinity: Option<Digest>,
    pub(crate) calls: Vec<Call>,
    pub(crate) answers: Answers,
}

/// What the caller will get out of an exchange's replies.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Answers {
    /// Answers whose Merkle paths are checked.
    Proven,
    /// Answers, or the replies themselves, for which there is only the node's word.
    Unproven,
    /// Nothing. The exchange is only evidence of what the node signed.
    None,
}

impl Answers {
    /// For replies that the client decrypts itself.
    pub(crate) fn of(dataset: &Dataset) -> Self {
        if dataset.has_paths() { Self::Proven } else { Self::Unproven }
    }
}

/// One request to send.
#[non_exhaustive]
pub struct Call {
    /// The shard to ask.
    pub shard: u32,
    /// Makes the receipt this call's and no other's.
    pub nonce: [u8; 32],
    /// The ciphertexts.
    pub queries: Vec<Arc<[u8]>>,
    pub(crate) partition: Option<Partition>,
    partition_message: Option<[u8; 4]>,
    pub(crate) keys: EvaluationKeys,
}

/// What the server sent back for one call.
#[derive(Clone, Debug, Default)]
pub struct Response {
    /// One for each query, if the server is honest.
    pub replies: Vec<Vec<u8>>,
    /// The evidence of that.
    pub receipt: Vec<u8>,
    /// For a circuit with refreshes, the exchanges that led to this one.
    pub links: Vec<Link>,
}

/// Replies that passed every check.
pub struct VerifiedExchange {
    replies: Vec<Vec<Vec<u8>>>,
    /// For each call, the exchanges before its last.
    pub(crate) links: Vec<Vec<Link>>,
    proof: Proof,
    /// The transcript that each receipt vouches for.
    leaves: Vec<Digest>,
    pub(crate) request: Exchange,
    pub(crate) log: LogView,
    pub(crate) verified_at: u64,
}

/// What the receipts of an operation proved.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Proof {
    /// The version that answered.
    pub dataset: Dataset,
    /// The lowest level among the receipts.
    pub level: Level,
    /// Whether Merkle paths prove the answers against the publisher's root. If so, they hold even
    /// against root on a node. If not, they are as good as the level.
    pub proven: bool,
    /// How many bits the server could learn about each key or item from the partitions that were
    /// asked for it, in this version or in any that was tried before. Without partitions it is 0,
    /// as it is for a probe. A bundle gives the bits of each key, and a host with parents has eight.
    pub revealed_bits: u32,
    /// Whether the secret key went to an enclave. If so, the inputs are as private as that node is sound.
    pub key_shared: bool,
    /// The number of log entries that they were checked against.
    pub log_size: u64,
    /// One for each call, or with refreshes one for each stage and each refresh of each call.
    pub receipts: Vec<Attested>,
}

impl Proof {
    /// The number of the version that answered.
    pub fn version(&self) -> u64 {
        self.dataset.manifest().version
    }
}

impl Call {
    /// The calls that take some queries to every shard of a partition, or of a dataset that has none.
    /// A call has fewer than `per_call` queries if those would be too large for a server.
    pub(crate) fn to_every_shard(
        dataset: &Dataset,
        partition: Option<&Partition>,
        keys: &EvaluationKeys,
        queries: Vec<Vec<u8>>,
        per_call: usize,
    ) -> Result<Vec<Self>, RequestError> {
        if partition.is_none() {
            dataset.ensure_whole()?;
        }
        let largest = queries.iter().map(Vec::len).fold(1, usize::max);
        let that_fit = MAX_CALL_BYTES.saturating_sub(keys.bytes().len()) / largest;
        let queries: Vec<Arc<[u8]>> = queries.into_iter().map(Arc::from).collect();
        let mut calls = Vec::new();
        for queries in queries.chunks(per_call.min(that_fit.max(1))) {
            for shard in 0..dataset.manifest().shards.len() as u32 {
                let mut nonce = [0; 32];
                getrandom::fill(&mut nonce).map_err(|_| RequestError::Randomness)?;
                calls.push(Self::new(
                    partition.cloned(),
                    shard,
                    nonce,
                    keys.clone(),
                    queries.to_vec(),
                ));
            }
        }
        Ok(calls)
    }

    pub(crate) fn new(
        partition: Option<Partition>,
        shard: u32,
        nonce: [u8; 32],
        keys: EvaluationKeys,
        queries: Vec<Arc<[u8]>>,
    ) -> Self {
        let partition_message = partition.as_ref().map(|it| it.number().to_be_bytes());
        Self { shard, nonce, queries, partition, partition_message, keys }
    }
}

impl Exchange {
    /// Every shard gets every query, since a choice of shard would tell of the key. A dataset with
    /// partitions is refused, since each has parameters of its own.
    pub fn new(
        dataset: Dataset,
        keys: EvaluationKeys,
        queries: Vec<Vec<u8>>,
    ) -> Result<Self, RequestError> {
        let calls =
            Call::to_every_shard(&dataset, None, &keys, queries, dataset.queries_per_call()?)?;
        Self::of_calls(dataset, calls)
    }

    pub(crate) fn of_calls(dataset: Dataset, calls: Vec<Call>) -> Result<Self, RequestError> {
        if calls.is_empty() {
            return Err(RequestError::Empty);
        }
        Ok(Self {
            dataset,
            context: None,
            wrapped_key: None,
            affinity: None,
            calls,
            answers: Answers::Unproven,
        })
    }

    /// The version to ask.
    pub fn dataset(&self) -> &Dataset {
        &self.dataset
    }

    /// The keys that go with every call.
    pub fn keys(&self) -> &EvaluationKeys {
        &self.calls[0].keys
    }

    /// What goes with every call to APSI: the digest of the OPRF round.
    pub fn context(&self) -> Option<Digest> {
        self.context
    }

    /// What goes with every call to a keyed circuit: the secret key, which only its enclave can unwrap.
    pub fn wrapped_key(&self) -> Option<&Arc<[u8]>> {
        self.wrapped_key.as_ref()
    }

    /// What to send. A call may be sent again until this exchange is verified.
    pub fn calls(&self) -> &[Call] {
        &self.calls
    }

    /// What an honest server passes to the enclave for a call that is one exchange, each message with its kind.
    pub fn messages<'a>(&'a self, call: &'a Call) -> impl Iterator<Item = (u8, &'a [u8])> {
        let context = self.context.as_ref().map(|context| (kind::CONTEXT, &context.0[..]));
        let queries = call.queries.iter().map(|query| (kind::QUERY, &query[..]));
        let partition = call.partition_message.iter().map(|it| (kind::PARTITION, &it[..]));
        let wrapped_key = self.wrapped_key.iter().map(|key| (kind::WRAPPED_KEY, &key[..]));
        let keys = [(kind::KEYS, &call.keys.bytes()[..])];
        partition.chain(keys).chain(context).chain(wrapped_key).chain(queries)
    }

    /// Checks the responses, given in the order of the calls. All pass, or none is released.
    pub fn verify(
        self,
        responses: Vec<Response>,
        verifier: &Verifier,
    ) -> Result<VerifiedExchange, VerifyError> {
        without_pauses(self.verify_in_pieces(responses, verifier))
    }

    pub(crate) async fn verify_in_pieces(
        self,
        responses: Vec<Response>,
        verifier: &Verifier<'_>,
    ) -> Result<VerifiedExchange, VerifyError> {
        verifier.check_still_live(&self.dataset)?;
        let answered = responses.len();
        let mut replies = vec![Vec::new(); self.dataset.manifest().shards.len()];
        let (mut receipts, mut leaves, mut links) = (Vec::new(), Vec::new(), Vec::new());
        for (call, response) in self.calls.iter().zip(responses) {
            for expected in self.expected(call, &response)? {
                pause().await;
                let leaf = |enclave| *leaves.push_mut(self.leaf(enclave, call, &expected));
                receipts.push(verifier.check_receipt(
                    &self.dataset,
                    (call.partition.clone(), call.shard),
                    (expected.receipt, expected.is_keyed),
                    leaf,
                )?);
                if expected.replies.len() != call.queries.len() {
                    return Err(VerifyError::ReplyCount);
                }
            }
            replies[call.shard as usize].extend(response.replies);
            links.push(response.links);
        }
        let expected = self.calls.len();
        let lowest =
            receipts.iter().map(|attested| attested.level).min().filter(|_| answered == expected);
        let level = lowest.ok_or(VerifyError::Incomplete { answered, expected })?;
        verifier.check_basis(self.answers, level)?;
        let (log, verified_at) = (verifier.log.clone(), verifier.now);
        let proof = Proof {
            dataset: self.dataset.clone(),
            level,
            proven: self.answers == Answers::Proven,
            revealed_bits: self.dataset.revealed_bits(),
            key_shared: self.wrapped_key.is_some(),
            log_size: log.checkpoint().size,
            receipts,
        };
        Ok(VerifiedExchange { replies, links, proof, leaves, request: self, log, verified_at })
    }
}

impl VerifiedExchange {
    /// For each shard, its reply to each query.
    pub fn replies(&self) -> &[Vec<Vec<u8>>] {
        &self.replies
    }

    /// What was proved.
    pub fn proof(&self) -> &Proof {
        &self.proof
    }

    /// Puts this step of an operation after the earlier ones. With `keep_messages` false, only the
    /// receipts are kept, so that memory does not grow.
    pub(crate) fn after(mut self, earlier: Option<Self>, keep_messages: bool) -> Self {
        if !keep_messages {
            self.request.calls.clear();
            self.replies.clear();
            self.links.clear();
        }
        let Some(mut all) = earlier else { return self };
        all.replies.iter_mut().zip(self.replies).for_each(|(all, more)| all.extend(more));
        all.request.calls.extend(self.request.calls);
        all.links.extend(self.links);
        all.leaves.extend(self.leaves);
        all.proof.receipts.extend(self.proof.receipts);
        all.proof.level = all.proof.level.min(self.proof.level);
        all.proof.log_size = self.proof.log_size;
        Self { log: self.log, verified_at: self.verified_at, ..all }
    }

    /// Checks the receipts against a later log, which may have revoked a node or an enclave.
    pub(crate) async fn check_again(&mut self, verifier: &Verifier<'_>) -> Result<(), VerifyError> {
        let Proof { dataset, level, receipts, .. } = &mut self.proof;
        for (attested, &leaf) in receipts.iter_mut().zip(&self.leaves) {
            pause().await;
            let receipt = attested.receipt.to_bytes();
            let asked = (attested.partition.clone(), attested.shard);
            *attested =
                verifier.check_receipt(dataset, asked, (&receipt, attested.is_keyed), |_| leaf)?;
            *level = attested.level.min(*level);
        }
        verifier.check_basis(self.request.answers, *level)
    }
}
