//! What lookups and intersections have in common: an engine fetches something for each key or item,
//! and that is read into an answer and, for a bundle, a claim.

use quoth_records::Value;
use quoth_rows::{Location, Opening, RowPlan};
use quoth_sets::oprf::{Evidence, Output};
use quoth_sets::{Buckets, Membership as Stored};

use crate::asked::Asked;
use crate::question::{Outline, Question, VerifiedReply};
use crate::{Bundle, Dataset, Matches, Membership, Proof, RequestError, VerifyError};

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
    asked: Asked,
    /// For each key, its value as it is stored. Decoding waits until nothing more is sent.
    stored: Vec<Stored<Vec<u8>>>,
    /// In a set a record is a bucket, in which each item is then found by its OPRF output.
    set: Option<(Buckets, Vec<Output>)>,
    /// For a bundle, the rows that prove each key's answer.
    claims: Option<Vec<Option<Opening>>>,
    /// For a set's bundle, what proves the OPRF outputs.
    oprf: Vec<Evidence>,
}

impl Findings {
    /// Each key is unresolved until its answer is taken. A bundle `claims` answers that rows prove.
    pub(crate) fn new(asked: Asked, claims: bool) -> Self {
        Self {
            stored: vec![Stored::Unresolved; asked.key_count()],
            set: None,
            claims: claims.then(|| vec![None; asked.key_count()]),
            oprf: Vec::new(),
            asked,
        }
    }

    /// For a set's items.
    pub(crate) fn in_buckets(
        self,
        buckets: Buckets,
        outputs: Vec<Output>,
        oprf: Vec<Evidence>,
    ) -> Self {
        Self { set: Some((buckets, outputs)), oprf, ..self }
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
        let Findings { asked, stored, claims, oprf, .. } = self.findings;
        if let Some((bundle, claims)) = bundle.zip(claims) {
            let claim = |(name, opening): (Option<&str>, _)| name.map(str::to_owned).zip(opening);
            bundle.claim(asked.names().zip(claims).filter_map(claim), oprf);
        }
        let dataset = proof.dataset.clone();
        asked.answer(stored.into_iter().map(|stored| decode(&dataset, stored)), proof)
    }
}
