//! What lookups and intersections have in common: an engine fetches something for each key or item,
//! and that is read into an answer and, for a bundle, a claim.

use quoth_records::Value;
use quoth_rows::{Location, Opening, RowPlan};
use quoth_sets::oprf::{Evidence, Output};
use quoth_sets::{Buckets, Membership};

use crate::question::{Outline, Question, VerifiedReply};
use crate::{Bundle, Dataset, Proof, RequestError, VerifyError};

/// The result of a lookup or an intersection.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Matches {
    /// For each key or item, in order, what became of it.
    pub items: Vec<Membership<Value>>,
    /// What the receipts proved.
    pub proof: Proof,
}

/// The secret side of a lookup or an intersection.
pub struct Search<F: ?Sized> {
    pub(crate) fetch: Box<F>,
    pub(crate) findings: Findings,
}

/// An engine's part in a search. The methods are described in [`Question`].
pub trait Fetch: Send {
    fn outline(&self) -> &Outline;
    fn encrypt(&mut self, query: usize) -> Result<Vec<u8>, RequestError>;
    fn decrypt(&mut self, reply: VerifiedReply) -> Result<(), VerifyError>;
    fn collect(&mut self, findings: &mut Findings);
}

/// What has been found so far.
pub struct Findings {
    /// For each key or item, its value as it is stored. Decoding waits until nothing more is sent.
    stored: Vec<Membership<Vec<u8>>>,
    /// In a set a record is a bucket, in which each item is then found by its OPRF output.
    set: Option<(Buckets, Vec<Output>)>,
    /// For a bundle, each key or item and the rows that prove its answer.
    claims: Option<Vec<(String, Option<Opening>)>>,
    /// For a set's bundle, what proves the OPRF outputs.
    oprf: Vec<Evidence>,
}

impl Findings {
    /// Each of so many keys or items is unresolved until its answer is taken.
    pub(crate) fn new(count: usize) -> Self {
        Self {
            stored: vec![Membership::Unresolved; count],
            set: None,
            claims: None,
            oprf: Vec::new(),
        }
    }

    /// For a set's items.
    pub(crate) fn in_buckets(buckets: Buckets, outputs: Vec<Output>, oprf: Vec<Evidence>) -> Self {
        let unresolved = Self::new(outputs.len());
        Self { set: Some((buckets, outputs)), oprf, ..unresolved }
    }

    /// The number of keys or items.
    pub(crate) fn count(&self) -> usize {
        self.stored.len()
    }

    /// Keeps the rows that prove each answer, under the key or item as it was asked.
    pub(crate) fn claim(&mut self, asked: &[impl AsRef<str>]) {
        self.claims = Some(asked.iter().map(|it| (it.as_ref().to_owned(), None)).collect());
    }

    /// Takes an answer that no rows prove.
    pub(crate) fn take(&mut self, index: usize, stored: Membership<Vec<u8>>) {
        self.stored[index] = stored;
    }

    /// Takes an answer out of the rows that were fetched for it.
    pub(crate) fn read(&mut self, index: usize, table: &RowPlan, at: &Location, opening: &Opening) {
        let item = self.set.as_ref().map(|(buckets, outputs)| (buckets, &outputs[index]));
        self.stored[index] = read_record(table.extract(at, &opening.rows), item);
        if let Some(claims) = &mut self.claims {
            claims[index].1 = Some(opening.clone());
        }
    }
}

/// What a record says of the key that it was fetched for or, in a set, of this item.
pub(crate) fn read_record(
    record: Option<Vec<u8>>,
    item: Option<(&Buckets, &Output)>,
) -> Membership<Vec<u8>> {
    match (record, item) {
        (Some(bucket), Some((buckets, output))) => buckets.find(output, &bucket),
        (record, _) => record.into(),
    }
}

/// Decodes a stored value or label. One that is malformed counts as absent, since an error would
/// tell its publisher who asked for it.
pub(crate) fn decode(dataset: &Dataset, stored: Membership<Vec<u8>>) -> Membership<Value> {
    match stored {
        Membership::Found(Some(bytes)) => dataset.schema().decode(&bytes).ok().into(),
        Membership::Found(None) => Membership::Found(None),
        Membership::Absent => Membership::Absent,
        Membership::Unresolved => Membership::Unresolved,
    }
}

impl<F: Fetch + ?Sized> Question for Search<F> {
    type Output = Matches;

    fn outline(&self) -> &Outline {
        self.fetch.outline()
    }

    fn encrypt(&mut self, query: usize) -> Result<Vec<u8>, RequestError> {
        self.fetch.encrypt(query)
    }

    fn decrypt(&mut self, reply: VerifiedReply) -> Result<(), VerifyError> {
        self.fetch.decrypt(reply)
    }

    fn collect(&mut self) {
        self.fetch.collect(&mut self.findings);
    }

    fn finish(self, proof: Proof, bundle: Option<&mut Bundle>) -> Matches {
        let Findings { stored, claims, oprf, .. } = self.findings;
        if let Some((bundle, claims)) = bundle.zip(claims) {
            bundle
                .claim(claims.into_iter().filter_map(|(key, opening)| Some((key, opening?))), oprf);
        }
        let items = stored.into_iter().map(|stored| decode(&proof.dataset, stored)).collect();
        Matches { items, proof }
    }
}
