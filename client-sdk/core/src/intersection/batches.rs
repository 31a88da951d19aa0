//! Cuts an intersection's items into APSI's queries. Their number follows from the number of items.

use std::collections::HashMap;
use std::hash::Hash;
use std::time::Duration;

use quoth_scheme::Sizes;

use crate::question::Workload;
use crate::{EvaluationKeys, RequestError};

/// Allowed for finding one item in a reply, beside what its bytes take.
const TIME_PER_ITEM: Duration = Duration::from_micros(20);

pub(super) struct Batches<Placement> {
    batch: usize,
    /// For each item, its place among the different things that its query asks.
    places: Vec<usize>,
    /// For each query, the bins of those things. They are chosen before any step, since the time
    /// that this takes depends on the items.
    pub(super) placements: Vec<Placement>,
}

/// An engine's client, with its evaluation keys. It is large, so a part makes it when its turn comes.
/// Only a search's first part may keep one that placed its items.
pub(super) struct Secret<Client>(Option<(Client, EvaluationKeys)>);

impl<Client> Secret<Client> {
    pub(super) fn new(kept: Option<(Client, EvaluationKeys)>) -> Self {
        Self(kept)
    }

    pub(super) fn keys(
        &mut self,
        generate: impl FnOnce() -> Result<(Client, EvaluationKeys), RequestError>,
    ) -> Result<EvaluationKeys, RequestError> {
        let made = self.0.take().map_or_else(generate, Ok)?;
        Ok(self.0.insert(made).1.clone())
    }

    pub(super) fn client(&self) -> &Client {
        &self.0.as_ref().expect("a part's keys are asked for before its queries").0
    }
}

impl<Placement> Batches<Placement> {
    /// Takes what each item asks for. Items of one query that ask for the same thing ask once.
    pub(super) fn new<Asked: Copy + Eq + Hash>(
        asked: impl Iterator<Item = Asked>,
        batch: usize,
        place: impl Fn(&[Asked]) -> Result<Placement, RequestError>,
    ) -> Result<Self, RequestError> {
        let (asked, mut places, mut placements) = (Vec::from_iter(asked), Vec::new(), Vec::new());
        // Even no items make one query.
        for of_one_query in asked.chunks(batch).chain(asked.is_empty().then_some(&[][..])) {
            let (mut different, mut seen) = (Vec::new(), HashMap::new());
            for &thing in of_one_query {
                places.push(*seen.entry(thing).or_insert_with(|| {
                    different.push(thing);
                    different.len() - 1
                }));
            }
            placements.push(place(&different)?);
        }
        Ok(Self { batch, places, placements })
    }

    /// Each item of a query, with its place among the things that the query asks.
    pub(super) fn items_of(&self, query: usize) -> impl Iterator<Item = (usize, usize)> {
        self.places.iter().copied().enumerate().skip(query * self.batch).take(self.batch)
    }

    /// `per_item` is the time to allow for an item's bytes.
    pub(super) fn workload(&self, sizes: Sizes, per_item: Duration) -> Workload {
        Workload {
            queries: self.placements.len(),
            queries_per_call: sizes.queries_per_call,
            time_to_collect: (TIME_PER_ITEM + per_item) * self.batch as u32,
        }
    }
}
