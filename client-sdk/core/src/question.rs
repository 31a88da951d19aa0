//! What lookups, intersections and circuits have in common: queries that are encrypted, answered,
//! verified and decrypted, a step at a time.
//!
//! A question has a *part* for each partition that it asks, or a single one if there are none.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use quoth_merkle_commit::Digest;
use quoth_merkle_commit::log::pieces::{pause, without_pauses};

use crate::exchange::Answers;
use crate::forgery::Forgery;
use crate::keyed::WrappedKey;
use crate::{
    AttestedKey, Bundle, Call, Dataset, EvaluationKeys, Exchange, Keys, Partition, Proof,
    RequestError, Response, VerifiedExchange, Verifier, VerifyError,
};

/// The secret side of a request. Only this crate can name the trait, so only it can call these.
pub trait Question: Send {
    /// What the caller gets.
    type Output;

    fn outline(&self) -> &Outline;

    /// Wraps the secret key for an enclave. Only a circuit is ever asked to.
    fn share_key(&mut self, _: &AttestedKey) -> Result<(), VerifyError> {
        Ok(())
    }

    /// The keys that go with a part's queries. The part's secrets may be made only now.
    fn keys(&mut self, part: usize) -> Result<EvaluationKeys, RequestError>;

    /// Queries are encrypted in order.
    fn encrypt(&mut self, part: usize, query: usize) -> Result<Vec<u8>, RequestError>;

    /// Decrypts one reply, in a time that depends neither on its content nor on whether it is forged.
    fn decrypt(&mut self, part: usize, reply: VerifiedReply) -> Result<(), VerifyError>;

    /// Takes what was asked for out of the replies that were decrypted, and frees those. The time
    /// depends on what is found.
    fn collect(&mut self, _part: usize) {}

    /// Frees the secrets of a part whose last reply has been collected.
    fn release(&mut self, _part: usize) {}

    /// Gives the result once every reply has passed, and adds what proves it to the bundle.
    fn finish(self, proof: Proof, bundle: Option<&mut Bundle>) -> Self::Output;
}

/// The public side of a request. It follows from the manifest and from how much is asked of each partition.
pub struct Outline {
    pub dataset: Dataset,
    /// For a set, the digest of its OPRF round.
    pub context: Option<Digest>,
    /// For a keyed circuit, once its enclave has been attested.
    pub wrapped_key: Option<WrappedKey>,
    pub parts: Vec<Part>,
    /// Keys that may outlive the request, and so must be destroyed after a forgery.
    pub lasting_keys: Option<Arc<Keys>>,
}

/// What is sent to one partition, or to a dataset that has none.
pub struct Part {
    pub partition: Option<Partition>,
    pub workload: Workload,
}

/// How many queries a part has, and what each takes.
#[derive(Clone, Copy)]
pub struct Workload {
    pub queries: usize,
    pub queries_per_call: usize,
    /// Well over what [`Question::collect`] takes for one query, in WebAssembly too.
    pub time_to_collect: Duration,
}

/// Some queries of one part. A step has a span for each part that it asks.
#[derive(Clone)]
pub(crate) struct Span {
    pub part: usize,
    pub queries: Range<usize>,
}

/// One reply of a [`VerifiedExchange`]. There is no other way to make one.
pub struct VerifiedReply<'a> {
    pub query: usize,
    pub shard: usize,
    bytes: &'a [u8],
}

/// A request in a single step, whose queries await their replies.
pub struct Encrypted<Q> {
    question: Q,
    exchange: Exchange,
}

/// Replies that passed every check, and may be decrypted.
pub struct Verified<Q> {
    question: Q,
    exchange: VerifiedExchange,
}

impl Outline {
    fn in_one_step(&self) -> Vec<Span> {
        let span = |(part, it): (usize, &Part)| Span { part, queries: 0..it.workload.queries };
        self.parts.iter().enumerate().map(span).collect()
    }
}

impl VerifiedReply<'_> {
    pub fn bytes(&self) -> &[u8] {
        self.bytes
    }
}

/// Encrypts one step's queries.
pub(crate) async fn encrypt(
    question: &mut impl Question,
    step: &[Span],
) -> Result<Exchange, RequestError> {
    let mut calls = Vec::new();
    for &Span { part, ref queries } in step {
        let (keys, mut encrypted) = (question.keys(part)?, Vec::new());
        for query in queries.clone() {
            encrypted.push(question.encrypt(part, query)?);
            pause().await;
        }
        let Outline { dataset, parts, .. } = question.outline();
        let (partition, per_call) =
            (parts[part].partition.as_ref(), parts[part].workload.queries_per_call);
        calls.extend(Call::to_every_shard(dataset, partition, &keys, encrypted, per_call)?);
    }
    let Outline { dataset, context, wrapped_key, .. } = question.outline();
    let (wrapped_key, affinity) = wrapped_key.clone().map(|it| (it.bytes, it.affinity)).unzip();
    let exchange = Exchange::of_calls(dataset.clone(), calls)?;
    Ok(Exchange {
        context: *context,
        wrapped_key,
        affinity: affinity.flatten(),
        answers: Answers::of(dataset),
        ..exchange
    })
}

/// Decrypts one step's replies. Every reply is opened, wanted or not, and none is skipped after a
/// failure. Otherwise a forger could spoil one reply and learn whether the client needed it.
pub(crate) async fn decrypt(
    question: &mut impl Question,
    step: &[Span],
    exchange: &VerifiedExchange,
    mut on_failure: impl FnMut(VerifyError),
) {
    let queries = step.iter().flat_map(|span| span.queries.clone().map(|query| (span.part, query)));
    for (position, (part, query)) in Vec::from_iter(queries).into_iter().enumerate() {
        for (shard, replies) in exchange.replies().iter().enumerate() {
            pause().await;
            let reply = VerifiedReply { query, shard, bytes: &replies[position] };
            question.decrypt(part, reply).unwrap_or_else(&mut on_failure);
        }
    }
}

impl<Q: Question> Encrypted<Q> {
    pub(crate) fn whole(mut question: Q) -> Result<Self, RequestError> {
        let all = question.outline().in_one_step();
        Ok(Self { exchange: without_pauses(encrypt(&mut question, &all))?, question })
    }

    /// What to send.
    pub fn exchange(&self) -> &Exchange {
        &self.exchange
    }

    /// See [`Exchange::verify`].
    pub fn verify(
        self,
        responses: Vec<Response>,
        verifier: &Verifier,
    ) -> Result<Verified<Q>, VerifyError> {
        Ok(Verified {
            exchange: self.exchange.verify(responses, verifier)?,
            question: self.question,
        })
    }
}

impl<Q: Question> Verified<Q> {
    /// Decrypts, and checks each row's Merkle path.
    ///
    /// A failure means that someone who controls the node's TPM forged a reply, perhaps to learn
    /// the secret key from how the client reacts. The key is then destroyed, and a
    /// [`KeyHolder`](crate::KeyHolder) that kept it stops the dataset. Do not try again.
    pub fn decrypt(self) -> Result<Q::Output, VerifyError> {
        self.open(None)
    }

    /// Decrypts, and also returns a bundle of evidence. After a failure, that holds the exchange alone.
    pub fn decrypt_and_save(self) -> (Result<Q::Output, VerifyError>, Bundle) {
        let mut bundle = self.exchange.bundle();
        (self.open(Some(&mut bundle)), bundle)
    }

    fn open(mut self, bundle: Option<&mut Bundle>) -> Result<Q::Output, VerifyError> {
        let outline = self.question.outline();
        let keys = Vec::from_iter(outline.lasting_keys.clone());
        let (mut forgery, all) = (Forgery { failure: None, keys }, outline.in_one_step());
        without_pauses(decrypt(&mut self.question, &all, &self.exchange, |error| {
            forgery.failure.get_or_insert(error);
        }));
        forgery.conclude().map_or(Ok(()), Err)?;
        all.iter().for_each(|span| self.question.collect(span.part));
        Ok(self.question.finish(self.exchange.proof().clone(), bundle))
    }
}
