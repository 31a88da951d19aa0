//! The transcripts that one call's receipts must vouch for.
//!
//! A call is one exchange, unless its circuit is cut into stages. Then it is a *chain*: the first stage,
//! a refresh, the second stage and so on, where each one's replies are the next one's queries. The client
//! sees only the digests of those in between, and rebuilds every transcript from them.

use quoth_merkle_commit::Digest;
use quoth_receipt::{Direction, Transcript};
use quoth_wire::{Outcome, kind};

use crate::{Call, Exchange, Response, VerifyError};

/// An exchange of a chain, other than its last.
#[derive(Clone, Debug, Default)]
pub struct Link {
    /// The digest of each reply.
    pub replies: Vec<Digest>,
    /// The evidence of that.
    pub receipt: Vec<u8>,
}

/// One exchange, as the client expects it to have gone.
pub(crate) struct Expected<'a> {
    pub receipt: &'a [u8],
    /// Whether the enclave must be one that was released as keyed, or else one that was not.
    pub is_keyed: bool,
    pub replies: Vec<Digest>,
    request: Vec<(u8, Digest)>,
}

impl Link {
    /// Takes the replies' digests laid end to end.
    pub(crate) fn parse(digests: &[u8], receipt: Vec<u8>) -> Result<Self, VerifyError> {
        let (replies, []) = digests.as_chunks() else { return Err(VerifyError::ReplyCount) };
        Ok(Self { replies: replies.iter().copied().map(Digest).collect(), receipt })
    }

    pub(crate) fn digests(&self) -> Vec<u8> {
        self.replies.iter().flat_map(|digest| digest.0).collect()
    }
}

impl Exchange {
    /// How many exchanges of each call come before its last.
    pub(crate) fn links_per_call(&self) -> usize {
        let plan = self.dataset.circuit().filter(|_| self.wrapped_key.is_some());
        plan.map_or(0, |plan| 2 * plan.refreshes())
    }

    /// Everything here is the client's own, but for the digests of the replies.
    pub(crate) fn expected<'a>(
        &self,
        call: &Call,
        response: &'a Response,
    ) -> Result<Vec<Expected<'a>>, VerifyError> {
        let links = self.links_per_call();
        if response.links.len() != links {
            return Err(VerifyError::Chain {
                found: response.links.len() + 1,
                expected: links + 1,
            });
        }
        let digest = |(kind, bytes)| {
            (kind, if kind == kind::KEYS { call.keys.digest() } else { Digest::of(bytes) })
        };
        let mut sent: Vec<_> = self.messages(call).map(digest).collect();
        let last = (
            response.replies.iter().map(|reply| Digest::of(reply)).collect(),
            &response.receipt[..],
        );
        if links == 0 {
            let (replies, receipt) = last;
            return Ok(vec![Expected {
                receipt,
                is_keyed: self.dataset.is_keyed(),
                replies,
                request: sent,
            }]);
        }
        let mut queries = sent.split_off(sent.len() - call.queries.len());
        // Only a bundle could claim a partition or a context for a circuit.
        let [keys, wrapped_key] = sent[..] else { return Err(VerifyError::DamagedBundle) };
        let all =
            response.links.iter().map(|it| (it.replies.clone(), &it.receipt[..])).chain([last]);
        let expect = |(index, (replies, receipt)): (u32, (Vec<Digest>, _))| {
            let is_keyed = index % 2 == 1;
            let opening = match is_keyed {
                true => [(kind::KEYS, Digest::of(&[])), wrapped_key],
                false => [keys, (kind::STAGE, Digest::of(&(index / 2).to_be_bytes()))],
            };
            let own = std::mem::replace(
                &mut queries,
                replies.iter().map(|&it| (kind::QUERY, it)).collect(),
            );
            Expected {
                receipt,
                is_keyed,
                replies,
                request: opening.into_iter().chain(own).collect(),
            }
        };
        Ok((0..).zip(all).map(expect).collect())
    }

    /// The leaf that a receipt from this enclave must lead to.
    pub(crate) fn leaf(&self, enclave: Digest, call: &Call, expected: &Expected) -> Digest {
        let mut transcript =
            Transcript::open(enclave, self.dataset.digest(), call.shard, &call.nonce);
        for &(kind, digest) in &expected.request {
            transcript.record(Direction::ToEnclave, kind, digest);
        }
        for &reply in &expected.replies {
            transcript.record(Direction::FromEnclave, kind::REPLY, reply);
        }
        transcript.close(Outcome::Answered.status())
    }
}
