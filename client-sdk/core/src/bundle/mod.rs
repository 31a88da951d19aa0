//! Evidence that outlives an operation: the log as it was, the exchange, and the rows that were opened.

mod claims;
mod format;
mod partitions;

use std::collections::BTreeMap;

use quoth_merkle_commit::Digest;
use quoth_merkle_commit::log::{LogView, Trust};
use quoth_records::Value;
use quoth_rows::Opening;
use quoth_sets::oprf::Evidence;
use quoth_wire::{Message, kind};

use crate::exchange::Answers;
use crate::{
    Attested, Call, EvaluationKeys, Exchange, Link, Membership, Partition, Policy, Proof, Response,
    VerifiedExchange, Verifier, VerifyError,
};
pub use format::BundleError;
use format::{Claim, Stored, StoredCall, StoredLink, StoredOprf};
use partitions::SavedPartitions;

/// A saved exchange, not yet checked. It holds no secret key, but it names the keys or items that were asked.
pub struct Bundle(Stored);

/// A bundle that passed the client's checks, as of the time that it was saved.
#[non_exhaustive]
pub struct VerifiedBundle {
    /// That time, in Unix seconds. The witnesses' own times keep it within the log's maximum age.
    pub saved_at: u64,
    /// Each key or item, and what became of it. There are none unless Merkle paths prove them.
    pub answers: Vec<(String, Membership<Value>)>,
    exchange: VerifiedExchange,
}

/// What a node signed in one call.
#[non_exhaustive]
pub struct SavedCall<'a> {
    /// The enclave that the node said it ran.
    pub enclave: Digest,
    /// The shard that it said it held.
    pub shard: u32,
    /// The partition that the shard is of, if the dataset has any.
    pub partition: Option<&'a Partition>,
    /// The messages that went in.
    pub request: Vec<(u8, &'a [u8])>,
    replies: &'a [Vec<u8>],
}

impl VerifiedExchange {
    /// The exchange and the log that it was checked against.
    pub fn bundle(&self) -> Bundle {
        let (manifest, request) = (self.proof().dataset.manifest(), &self.request);
        let (mut keys, mut numbers) = (Vec::new(), BTreeMap::new());
        for Call { keys: own, .. } in &request.calls {
            numbers.entry(own.digest()).or_insert_with(|| {
                keys.push(own.bytes().to_vec());
                keys.len() as u32 - 1
            });
        }
        let partitions = request.calls.iter().filter_map(|call| call.partition.as_ref());
        let partitions = BTreeMap::from_iter(partitions.map(|it| (it.number(), it.proof())));
        let calls = self.calls().zip(&self.links).map(|((call, replies, attested), links)| {
            let link =
                |it: &Link| StoredLink { replies: it.digests(), receipt: it.receipt.clone() };
            StoredCall {
                partition: call.partition.as_ref().map(Partition::number),
                keys: numbers[&call.keys.digest()],
                shard: call.shard,
                nonce: call.nonce.to_vec(),
                queries: call.queries.iter().map(|query| query.to_vec()).collect(),
                replies: replies.to_vec(),
                receipt: attested.receipt.to_bytes(),
                links: links.iter().map(link).collect(),
            }
        });
        Bundle(Stored {
            saved_at: self.verified_at,
            log: self.log.export(),
            dataset: manifest.name.to_string(),
            version: manifest.version,
            keys: keys.remove(0),
            more_keys: keys,
            partitions: partitions.into_values().map(|proof| proof.to_bytes()).collect(),
            context: request.context.map(|context| context.0.to_vec()),
            wrapped_key: request.wrapped_key.as_deref().map(<[u8]>::to_vec),
            calls: calls.collect(),
            claims: Vec::new(),
            oprf: Vec::new(),
        })
    }

    /// Each call, with its replies and the receipt for those.
    fn calls(&self) -> impl Iterator<Item = (&Call, &[Vec<u8>], &Attested)> {
        let links = self.request.links_per_call();
        let receipts = self.proof().receipts.iter().skip(links).step_by(links + 1);
        let mut unread: Vec<_> = self.replies().iter().map(Vec::as_slice).collect();
        self.request.calls.iter().zip(receipts).map(move |(call, attested)| {
            let replies = unread[call.shard as usize].split_off(..call.queries.len());
            (call, replies.expect("every query was seen to have a reply"), attested)
        })
    }
}

impl Bundle {
    /// How a bundle's file starts, in each version of the format.
    pub const STARTS: [&[u8]; 4] = format::HEADERS;

    /// Reads a file's bytes.
    pub fn parse(bytes: &[u8]) -> Result<Self, BundleError> {
        Stored::parse(bytes).map(Self)
    }

    /// What to write to a file.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.to_bytes()
    }

    /// The signed checkpoint that it rests on, unchecked. A monitor compares that with the log.
    pub fn signed_checkpoint(&self) -> Option<&[u8]> {
        LogView::checkpoint_in(&self.0.log)
    }

    pub(crate) fn claim(
        &mut self,
        opened: impl Iterator<Item = (String, Opening)>,
        oprf: Vec<Evidence>,
    ) {
        let claim = |(key, Opening { rows, paths })| Claim {
            key,
            rows: rows.to_vec(),
            paths: paths.to_vec(),
        };
        let store = |Evidence { blinded_inputs, response }| StoredOprf { blinded_inputs, response };
        self.0.claims.extend(opened.map(claim));
        self.0.oprf.extend(oprf.into_iter().map(store));
    }

    /// Makes every check again, with no network. What was revoked later does not show here.
    pub fn verify(self, trust: Trust, policy: &Policy) -> Result<VerifiedBundle, VerifyError> {
        let Stored { saved_at, log, dataset, version, keys, context, calls, claims, oprf, .. } =
            self.0;
        let log = LogView::import(trust, &log, saved_at)?;
        let verifier = Verifier::new(&log, policy, saved_at)?;
        let live = verifier.live_versions(&dataset.parse().or(Err(VerifyError::DamagedBundle))?)?;
        let dataset = live.into_iter().find(|live| live.manifest().version == version);
        let dataset = dataset.ok_or(VerifyError::Retired)?;

        let thirty_two = |bytes: Vec<u8>| bytes.try_into().or(Err(VerifyError::DamagedBundle));
        let partitions = SavedPartitions::verify(&dataset, &self.0.partitions, &policy.engines)?;
        let all_keys =
            Vec::from_iter([keys].into_iter().chain(self.0.more_keys).map(EvaluationKeys::new));
        let restore =
            |StoredCall { shard, nonce, queries, replies, receipt, partition, keys, links }| {
                let link = |it: StoredLink| Link::parse(&it.replies, it.receipt);
                let links = Vec::into_iter(links).map(link).collect::<Result<_, _>>()?;
                let partition = partitions.named(partition)?.cloned();
                let keys = all_keys.get(keys as usize).ok_or(VerifyError::DamagedBundle)?.clone();
                let queries = queries.into_iter().map(Into::into).collect();
                Ok((
                    Call::new(partition, shard, thirty_two(nonce)?, keys, queries),
                    Response { replies, receipt, links },
                ))
            };
        check_coverage(&calls, dataset.manifest().shards.len())?;
        let (calls, responses) =
            calls.into_iter().map(restore).collect::<Result<_, VerifyError>>()?;
        let context = context.map(thirty_two).transpose()?.map(Digest);
        // A bundle gives no answer that it cannot prove, so it needs no trust in the node's root.
        let answers = if claims.is_empty() { Answers::None } else { Answers::Proven };
        let wrapped_key = self.0.wrapped_key.map(Into::into);
        if wrapped_key.is_some() != dataset.is_keyed() {
            return Err(VerifyError::DamagedBundle);
        }
        let exchange = Exchange { dataset, context, wrapped_key, affinity: None, calls, answers };
        let exchange = exchange.verify(responses, &verifier)?;
        let answers = claims::check(&exchange.proof().dataset, &partitions, claims, oprf)?;
        Ok(VerifiedBundle { saved_at, answers, exchange })
    }
}

/// Every shard must have answered every query. Whole rounds of queries can still be left out.
fn check_coverage(calls: &[StoredCall], shards: usize) -> Result<(), VerifyError> {
    let is_round = |round: &[StoredCall]| {
        round
            .iter()
            .map(|call| (call.shard as usize, call.partition, &call.queries))
            .eq((0..shards).map(|shard| (shard, round[0].partition, &round[0].queries)))
    };
    let (answered, expected) = (calls.len(), calls.len().max(1).next_multiple_of(shards));
    calls
        .chunks(shards)
        .all(is_round)
        .then_some(())
        .ok_or(VerifyError::Incomplete { answered, expected })
}

impl VerifiedBundle {
    /// What the receipts proved.
    pub fn proof(&self) -> &Proof {
        self.exchange.proof()
    }

    /// The calls, in order. Without refreshes, each is one exchange and has one of the proof's receipts.
    pub fn calls(&self) -> impl Iterator<Item = SavedCall<'_>> {
        self.exchange.calls().map(|(call, replies, attested)| SavedCall {
            enclave: attested.receipt.enclave,
            shard: call.shard,
            partition: call.partition.as_ref(),
            request: self.exchange.request.messages(call).collect(),
            replies,
        })
    }
}

impl SavedCall<'_> {
    /// Whether these are the replies that the node signed.
    pub fn signed(&self, replies: &[Message]) -> bool {
        replies
            .iter()
            .map(Message::parts)
            .eq(self.replies.iter().map(|reply| (kind::REPLY, &reply[..])))
    }
}
