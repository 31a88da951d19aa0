//! What lookups and intersections have in common: an engine fetches something for each key or item,
//! and that is read into an answer and, for a bundle, a claim.

use quoth_records::Value;
use quoth_rows::{Location, Opening, RowPlan};
use quoth_sets::oprf::{Evidence, Output};
use quoth_sets::{Buckets, Membership as Stored};

use crate::groups::Order;
use crate::question::{Outline, Part, Question, VerifiedReply, Workload};
use crate::{
    Bundle, Dataset, EvaluationKeys, Matches, Membership, Partition, Proof, RequestError,
    VerifyError,
};

/// The secret side of a lookup or an intersection.
pub struct Search<F: ?Sized> {
    outline: Outline,
    order: Order,
    /// For each part, its engine, until the part is released.
    fetches: Vec<Option<Box<F>>>,
    findings: Vec<Findings>,
    /// For a set's bundle, what proves the OPRF outputs.
    oprf: Vec<Evidence>,
}

/// An engine's work on one part of a search. The other methods are described in [`Question`].
///
/// A search may have thousands of parts, so one holds little until its keys are asked for.
pub trait Fetch: Send {
    fn workload(&self) -> Workload;
    fn keys(&mut self) -> Result<EvaluationKeys, RequestError>;
    fn encrypt(&mut self, query: usize) -> Result<Vec<u8>, RequestError>;
    fn decrypt(&mut self, reply: VerifiedReply) -> Result<(), VerifyError>;
    fn collect(&mut self, findings: &mut Findings);
}

/// What has been found so far in one part.
pub struct Findings {
    /// For each key, its value as it is stored. Decoding waits until nothing more is sent.
    stored: Vec<Stored<Vec<u8>>>,
    /// In a set a record is a bucket, in which each item is then found by its OPRF output.
    set: Option<(Buckets, Vec<Output>)>,
    /// For a bundle, the rows that prove each key's answer.
    claims: Option<Vec<Option<Opening>>>,
}

impl<F: Fetch + ?Sized> Search<F> {
    /// The caller then adds a part for each of the groups, in order.
    pub(crate) fn new(outline: Outline, order: Order, oprf: Vec<Evidence>) -> Self {
        Self { outline, order, fetches: Vec::new(), findings: Vec::new(), oprf }
    }

    pub(crate) fn add(&mut self, partition: Option<Partition>, fetch: Box<F>, findings: Findings) {
        self.outline.parts.push(Part { partition, workload: fetch.workload() });
        self.fetches.push(Some(fetch));
        self.findings.push(findings);
    }
}

impl Findings {
    /// Each key is unresolved until its answer is taken. A bundle `claims` answers that rows prove.
    pub(crate) fn new(keys: usize, claims: bool) -> Self {
        let claims = claims.then(|| vec![None; keys]);
        Self { stored: vec![Stored::Unresolved; keys], set: None, claims }
    }

    /// For a set's items.
    pub(crate) fn in_buckets(buckets: Buckets, outputs: &[Output], claims: bool) -> Self {
        Self { set: Some((buckets, outputs.to_vec())), ..Self::new(outputs.len(), claims) }
    }

    /// The number of keys.
    pub(crate) fn count(&self) -> usize {
        self.stored.len()
    }

    /// Takes an answer that no rows prove.
    pub(crate) fn take(&mut self, index: usize, stored: Stored<Vec<u8>>) {
        self.stored[index] = stored;
    }

    /// Takes an answer out of the rows that were fetched for it.
    pub(crate) fn read(&mut self, index: usize, table: &RowPlan, at: &Location, opening: &Opening) {
        let item = self.set.as_ref().map(|(buckets, outputs)| (buckets, &outputs[index]));
        self.stored[index] = read_record(table.extract(at, &opening.rows), item);
        if let Some(claims) = &mut self.claims {
            claims[index] = Some(opening.clone());
        }
    }
}

/// What a record says of the key that it was fetched for or, in a set, of this item.
pub(crate) fn read_record(
    record: Option<Vec<u8>>,
    item: Option<(&Buckets, &Output)>,
) -> Stored<Vec<u8>> {
    match (record, item) {
        (Some(bucket), Some((buckets, output))) => buckets.find(output, &bucket),
        (record, _) => record.into(),
    }
}

/// Decodes a stored value or label. One that is malformed counts as absent, since an error would
/// tell its publisher who asked for it.
pub(crate) fn decode(dataset: &Dataset, stored: Stored<Vec<u8>>) -> Membership<Value> {
    match stored {
        Stored::Found(Some(bytes)) => dataset.schema().decode(&bytes).ok().into(),
        Stored::Found(None) => Membership::Found(None),
        Stored::Absent => Membership::Absent,
        Stored::Unresolved => Membership::Unresolved,
    }
}

impl<F: Fetch + ?Sized> Question for Search<F> {
    type Output = Matches;

    fn outline(&self) -> &Outline {
        &self.outline
    }

    fn keys(&mut self, part: usize) -> Result<EvaluationKeys, RequestError> {
        unreleased(&mut self.fetches[part]).keys()
    }

    fn encrypt(&mut self, part: usize, query: usize) -> Result<Vec<u8>, RequestError> {
        unreleased(&mut self.fetches[part]).encrypt(query)
    }

    fn decrypt(&mut self, part: usize, reply: VerifiedReply) -> Result<(), VerifyError> {
        unreleased(&mut self.fetches[part]).decrypt(reply)
    }

    fn collect(&mut self, part: usize) {
        unreleased(&mut self.fetches[part]).collect(&mut self.findings[part]);
    }

    fn release(&mut self, part: usize) {
        self.fetches[part] = None;
    }

    fn finish(self, proof: Proof, bundle: Option<&mut Bundle>) -> Matches {
        let Self { outline, order, findings, oprf, .. } = self;
        let (stored, claims): (Vec<_>, Vec<_>) =
            findings.into_iter().map(|it| (it.stored, it.claims)).unzip();
        if let Some((bundle, claims)) = bundle.zip(claims.into_iter().collect::<Option<Vec<_>>>()) {
            let claims = order.in_callers_order(claims.into_iter().flatten());
            let claim = |(name, opening): (Option<&str>, _)| name.map(str::to_owned).zip(opening);
            bundle.claim(order.asked.names().zip(claims).filter_map(claim), oprf);
        }
        let stored = order.in_callers_order(stored.into_iter().flatten()).into_iter();
        order.asked.answer(stored.map(|stored| decode(&outline.dataset, stored)), proof)
    }
}

fn unreleased<F: ?Sized>(fetch: &mut Option<Box<F>>) -> &mut F {
    fetch.as_mut().expect("a part is released after its last query")
}
