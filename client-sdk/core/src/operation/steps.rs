//! Works through a request in steps of bounded size, and verifies each before it decrypts it.
//!
//! A later step is sent after an earlier one was decrypted, so nothing about it may depend on what
//! that gave: neither its bytes, nor whether it is sent, nor when.

use std::time::Duration;

use quoth_merkle_commit::log::pieces::pause;

use super::recent::RecentLog;
use super::setback::Setback;
use super::{Operation, Outcome};
use crate::forgery::Forgery;
use crate::question::{self, Outline, Part, Question, Span, Workload};
use crate::{
    AttestedKey, Dataset, Error, Exchange, KeyRequest, Proof, RequestError, VerifiedExchange,
};

/// Allowed for collecting a step's answers, beside the time for each query.
const TIME_PER_STEP: Duration = Duration::from_millis(1);
/// How late a timer may fire.
const TIMER_SLACK: Duration = Duration::from_millis(3);

/// What an operation's attempts have met. Each exchange joins the steps that were verified.
#[derive(Default)]
pub(super) struct History {
    forgery: Forgery,
    latest_attempt: Option<VerifiedExchange>,
    /// An earlier attempt that met a forgery, which is the one that a bundle should hold.
    forged_attempt: Option<VerifiedExchange>,
    /// The most that any attempt revealed. Its bits include those of every other.
    revealed_bits: u32,
}

impl History {
    pub(super) fn note_revealed(&mut self, bits: u32) {
        self.revealed_bits = self.revealed_bits.max(bits);
    }
}

impl Operation {
    /// Sends the calls, and checks their receipts against a log that is still recent.
    pub(super) async fn send_and_verify(
        &self,
        exchange: Exchange,
        recent: &mut RecentLog,
        is_last: bool,
    ) -> Result<VerifiedExchange, Setback> {
        let responses = self.send(&exchange).await?;
        self.read_for_receipts(recent, &responses).await?;
        if is_last {
            self.io.disconnect();
        }
        Ok(exchange.verify_in_pieces(responses, &self.verifier(&recent.log)?).await?)
    }

    /// One attempt at one version. A forged reply does not end it, and is only noted.
    pub(super) async fn ask_in_steps<Q: Question>(
        &self,
        mut question: Q,
        recent: &mut RecentLog,
        History { forgery, latest_attempt: so_far, forged_attempt, .. }: &mut History,
    ) -> Result<Q, Setback> {
        self.ensure_room_to_save(question.outline())?;
        if question.outline().dataset.is_keyed() {
            let enclave = self.attest_key(question.outline().dataset.clone(), recent).await?;
            question.share_key(&enclave)?;
        }
        let was_forged = forgery.failure.is_some();
        *forged_attempt = forged_attempt.take().or(so_far.take().filter(|_| was_forged));
        let workloads = Vec::from_iter(question.outline().parts.iter().map(|part| part.workload));
        let mut keys = question.outline().lasting_keys.clone();
        let steps = steps(question.outline(), self.session.host.step_bytes);
        for (number, step) in (1..).zip(&steps) {
            let is_last = number == steps.len();
            let exchange = question::encrypt(&mut question, step).await?;
            let verified = self.send_and_verify(exchange, recent, is_last).await?;
            if let Some(earlier) = so_far.as_mut().filter(|_| is_last) {
                earlier.check_again(&self.verifier(&recent.log)?).await?;
            }
            forgery.keys.extend(keys.take());
            question::decrypt(&mut question, step, &verified, |error| {
                forgery.failure.get_or_insert(error);
            })
            .await;
            *so_far = Some(verified.after(so_far.take(), self.options.save));
            let mut collect = || step.iter().for_each(|span| question.collect(span.part));
            if is_last {
                collect();
            } else {
                let time =
                    |span: &Span| workloads[span.part].time_to_collect * span.queries.len() as u32;
                self.in_fixed_time(
                    TIME_PER_STEP + step.iter().map(time).sum::<Duration>(),
                    collect,
                )
                .await;
            }
            for span in step.iter().filter(|span| span.queries.end == workloads[span.part].queries)
            {
                question.release(span.part);
            }
        }
        Ok(question)
    }

    /// Gets the public key of a keyed circuit's enclave, if that may be given a secret.
    async fn attest_key(
        &self,
        dataset: Dataset,
        recent: &mut RecentLog,
    ) -> Result<AttestedKey, Setback> {
        let KeyRequest(exchange) = KeyRequest::new(dataset, &self.session.policy)?;
        let verified = self.send_and_verify(exchange, recent, false).await?;
        Ok(AttestedKey::new(verified, &self.verifier(&recent.log)?)?)
    }

    fn ensure_room_to_save(&self, Outline { dataset, parts, .. }: &Outline) -> Result<(), Error> {
        let of_part = |it: &Part| bytes_per_query(dataset, it).saturating_mul(it.workload.queries);
        let bytes = parts.iter().map(of_part).fold(0, usize::saturating_add);
        match self.options.max_saved_bytes {
            Some(limit) if self.options.save && bytes > limit => Err(Error::BadInput(format!(
                "the bundle would take {bytes} bytes, and the limit is {limit}; ask for less at once"
            ))),
            _ => Ok(()),
        }
    }

    /// Hides how long some work took, by waiting out the rest of the allowance. On a machine that
    /// is too slow for it, the time is a whole number of allowances.
    async fn in_fixed_time(&self, allowance: Duration, work: impl FnOnce()) {
        // Each pause brings a new reading of the clock.
        pause().await;
        let start = self.io.now().monotonic;
        work();
        pause().await;
        let taken = self.io.now().monotonic.saturating_sub(start);
        let into_the_last = Duration::from_nanos((taken.as_nanos() % allowance.as_nanos()) as u64);
        let end = start + taken - into_the_last + allowance;
        // A timer counts whole milliseconds from when it is set, which would show the fraction.
        self.io.sleep((allowance - into_the_last).saturating_sub(TIMER_SLACK)).await;
        while self.io.now().monotonic < end {
            pause().await;
        }
    }

    /// Releases the result if no step of any attempt met a forgery. If one did, that is the error,
    /// whatever else went wrong later.
    pub(super) fn conclude<Q: Question>(
        &self,
        answered: Result<Q, Error>,
        mut history: History,
    ) -> Result<Outcome<Q::Output>, Error> {
        let answered = match history.forgery.conclude() {
            Some(failure) => Err(failure),
            None => Ok(answered?),
        };
        let exchange = history.forged_attempt.or(history.latest_attempt);
        let Some(exchange) = exchange else {
            return Err(answered.map_or_else(Error::Unverified, |_| RequestError::Empty.into()));
        };
        let mut bundle = self.options.save.then(|| exchange.bundle());
        let proof = Proof { revealed_bits: history.revealed_bits, ..exchange.proof().clone() };
        let result = answered.map(|it| it.finish(proof, bundle.as_mut()));
        Ok(Outcome { result: result.map_err(Error::Unverified), bundle })
    }
}

/// The queries of each step. Small parts share a step, so that their partitions are asked side by
/// side. Where a step has room for whole calls of a large part, it is made of those.
fn steps(Outline { dataset, parts, .. }: &Outline, step_bytes: usize) -> Vec<Vec<Span>> {
    let (mut steps, mut room_left) = (Vec::<Vec<Span>>::new(), 0);
    for (part, whole) in parts.iter().enumerate() {
        let Workload { queries, queries_per_call, .. } = whole.workload;
        let query_bytes = bytes_per_query(dataset, whole);
        let size = match (step_bytes / query_bytes).max(1) {
            room if room >= queries => room,
            room if room >= queries_per_call => room - room % queries_per_call,
            room => room,
        };
        for start in (0..queries).step_by(size) {
            let span = Span { part, queries: start..(start + size).min(queries) };
            let bytes = query_bytes.saturating_mul(span.queries.len());
            match steps.last_mut() {
                Some(step) if start == 0 && bytes <= room_left => step.push(span),
                _ => {
                    steps.push(vec![span]);
                    room_left = step_bytes;
                }
            }
            room_left = room_left.saturating_sub(bytes);
        }
    }
    steps
}

/// With its reply from every shard.
fn bytes_per_query(dataset: &Dataset, part: &Part) -> usize {
    let sizes = dataset.plan_of(part.partition.as_ref()).sizes();
    let replies = sizes.reply_bytes.saturating_mul(dataset.manifest().shards.len());
    replies.saturating_add(sizes.query_bytes)
}
