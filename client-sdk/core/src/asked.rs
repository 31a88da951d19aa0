//! From the caller's items to the keys that are fetched for them, and from those keys' answers back.
//!
//! Every item takes the same number of keys, whether or not the dataset's rule refuses it, and
//! however many parent domains it has. So a request shows only how many items there are.

use quoth_merkle_commit::Digest;
use quoth_records::{BadKey, Lineage, Normalization, Region, Schema, Value};

use crate::{Dataset, Matches, Membership, Proof, RequestError};

/// Fills the place of a key that there is no need to fetch. Encrypted, it looks like any other.
pub(crate) const STAND_IN: [u8; 8] = [0; 8];

/// How the caller's items are meant.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    /// Where phone numbers without a calling code are from. Without a region they are invalid.
    pub region: Option<Region>,
    /// Each item is a domain or a URL, and is found if its host or a parent domain is listed.
    pub parents: bool,
}

/// The items of one request.
#[derive(Default)]
pub(crate) struct Asked {
    items: Vec<Result<Item, Invalid>>,
    reading: Reading,
}

struct Invalid {
    cause: BadKey,
    text: String,
}

struct Item {
    /// Each key as a bundle names it, and as it is stored.
    keys: Vec<(String, Vec<u8>)>,
    /// Whether the item is absent if all of those are.
    is_whole: bool,
}

impl Reading {
    /// How many bits the server learns of an item: those of each key that is fetched for it.
    pub(crate) fn revealed_bits(self, dataset: &Dataset) -> u32 {
        dataset.revealed_bits() * self.keys_per_item() as u32
    }

    fn keys_per_item(self) -> usize {
        if self.parents { Lineage::NAMES } else { 1 }
    }
}

impl Asked {
    pub(crate) fn new(
        schema: &Schema,
        items: &[impl AsRef<str>],
        reading: Reading,
    ) -> Result<Self, RequestError> {
        let Reading { region, parents } = reading;
        if parents && (schema.normalization, schema.key_parts) != (Normalization::Domain, 1) {
            return Err(RequestError::NoParents);
        }
        let read = |text: &str| {
            let Lineage { names, is_whole } = match parents {
                true => Lineage::of(text)?,
                false => Lineage { names: vec![schema.spell_out(text, region)?], is_whole: true },
            };
            let key = |name: String| schema.stored_key(&name).map(|stored| (name, stored));
            Ok(Item { keys: names.into_iter().map(key).collect::<Result<_, _>>()?, is_whole })
        };
        let item = |text: &str| read(text).map_err(|cause| Invalid { cause, text: text.into() });
        Ok(Self { items: items.iter().map(|text| item(text.as_ref())).collect(), reading })
    }

    /// The keys to fetch, as they are stored.
    pub(crate) fn stored_keys(&self) -> Vec<Vec<u8>> {
        self.places().map(|key| key.map_or(&STAND_IN[..], |(_, stored)| stored).to_vec()).collect()
    }

    /// The hashes that choose those keys' partitions.
    ///
    /// A stand-in's follows from its item, so that it looks like a key's. A fixed one would show
    /// that it is a stand-in, and so would a random one when the item is asked again.
    pub(crate) fn hashes(&self) -> impl Iterator<Item = Digest> {
        let hash = |item: &Result<Item, Invalid>, place: usize| {
            let seed = match item {
                Ok(item) if let Some((_, stored)) = item.keys.get(place) => {
                    return Digest::of(stored);
                }
                Ok(item) => &item.keys[0].1[..],
                Err(invalid) => invalid.text.as_bytes(),
            };
            Digest::tagged("stand-in", &[seed, &(place as u64).to_be_bytes()])
        };
        let places = 0..self.reading.keys_per_item();
        self.items.iter().flat_map(move |item| places.clone().map(move |place| hash(item, place)))
    }

    /// The same keys as a bundle names them. A stand-in has no name.
    pub(crate) fn names(&self) -> impl Iterator<Item = Option<&str>> {
        self.places().map(|key| key.map(|(name, _)| &name[..]))
    }

    /// Takes what became of each key that was fetched.
    pub(crate) fn answer(
        self,
        mut fetched: impl Iterator<Item = Membership<Value>>,
        proof: Proof,
    ) -> Matches {
        let (keys_per_item, parents) = (self.reading.keys_per_item(), self.reading.parents);
        let answer = |item: Result<Item, Invalid>| {
            let answers: Vec<_> = fetched.by_ref().take(keys_per_item).collect();
            match item {
                Ok(item) => item.answer(answers),
                Err(Invalid { cause, .. }) => (Membership::Invalid(cause), None),
            }
        };
        let answers = self.items.into_iter().map(answer);
        let (items, matched) = answers.map(|(it, name)| (it, name.filter(|_| parents))).unzip();
        Matches { items, matched, proof }
    }

    fn places(&self) -> impl Iterator<Item = Option<&(String, Vec<u8>)>> {
        self.items.iter().flat_map(|item| {
            (0..self.reading.keys_per_item()).map(move |place| item.as_ref().ok()?.keys.get(place))
        })
    }
}

impl Item {
    /// The answer to the first key that was found, and that key.
    fn answer(self, answers: Vec<Membership<Value>>) -> (Membership<Value>, Option<String>) {
        let mut is_absent = self.is_whole;
        for ((name, _), answer) in self.keys.into_iter().zip(answers) {
            match answer {
                Membership::Found(_) => return (answer, Some(name)),
                _ => is_absent &= answer == Membership::Absent,
            }
        }
        (if is_absent { Membership::Absent } else { Membership::Unresolved }, None)
    }
}
