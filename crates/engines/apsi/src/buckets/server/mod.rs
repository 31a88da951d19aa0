//! The enclave's side: rows into plaintexts, and their products with a query's selectors.

use std::io;

use quoth_lattice::{Coefficients, NarrowMatrix, SeededCiphertext, packed};
use quoth_merkle_commit::tree::Tree;
use quoth_rows::row_and_path;
use rayon::prelude::*;

use super::FORMAT;
use super::plan::{Engine, Plan};
use super::settings::{DEGREE, selector_bytes};
use crate::RequestError;

/// One shard, ready to answer.
pub struct Database {
    plan: Plan,
    engine: Engine,
    /// Each has a line for each position, and a column for each layer.
    strips: Vec<NarrowMatrix>,
    /// The level of the tree above the entries' paths.
    top: Vec<u8>,
}

/// For each strip, a selector for each position.
pub struct Query(Vec<SeededCiphertext<Coefficients>>);

impl Database {
    /// Builds the plaintexts on the current thread pool. `tree` is the tree over the rows. Any bytes
    /// are buckets, so this fails only if there is no memory.
    ///
    /// # Panics
    /// If the rows do not have the plan's size.
    pub fn new(plan: Plan, rows: &[u8], tree: &Tree) -> io::Result<Self> {
        let (settings, engine) = (&plan.settings, plan.engine());
        assert_eq!(rows.len(), settings.rows() * settings.row_bytes);
        let entry = |row: usize| {
            let bytes = &rows[row * settings.row_bytes..][..settings.row_bytes];
            let mut entry = row_and_path(bytes, row, tree);
            entry.truncate(settings.row_bytes + settings.lower_path_bytes(row));
            entry
        };
        let (width, bits, Engine { bfv, encoder, bins }) =
            (settings.bin_slots, settings.slot_bits(), &engine);
        let layers = |strip: usize, position: usize| {
            let slots = strip * DEGREE..((strip + 1) * DEGREE).min(settings.all_bins() * width);
            let in_strip = slots.start / width..slots.end.div_ceil(width);
            let entries: Vec<_> =
                in_strip.clone().map(|bin| entry(bins.row_at(bin, position))).collect();
            // For each slot, its entry and its place in the bin.
            let sources: Vec<_> =
                slots.map(|slot| (slot / width - in_strip.start, slot % width)).collect();
            let layer = |layer: usize| {
                let mut words = vec![0; DEGREE];
                for (word, &(entry, offset)) in words.iter_mut().zip(&sources) {
                    *word = packed::word(&entries[entry], bits, layer * width + offset);
                }
                bfv.lift_plaintext(&encoder.encode_vartime(&words).expect("the words are below t"))
            };
            (0..settings.layers()).map(layer).collect()
        };
        let shape = [settings.positions, settings.layers()];
        let strip = |strip| NarrowMatrix::new(bfv, shape, |position| layers(strip, position));
        let strips = (0..settings.strips()).map(strip).collect::<io::Result<_>>()?;
        let top = tree.level(settings.path_levels).iter().flat_map(|node| node.0).collect();
        Ok(Self { plan, engine, strips, top })
    }

    /// The shard's shape.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// A request's evaluation keys only name the format.
    pub fn parse_keys(&self, bytes: &[u8]) -> Result<(), RequestError> {
        (bytes == [FORMAT]).then_some(()).ok_or(RequestError::Format)
    }

    /// Reads a query.
    pub fn parse_query(&self, bytes: &[u8]) -> Result<Query, RequestError> {
        packed::expect_length(bytes, self.plan.settings.query_bytes())?;
        let selectors =
            bytes.chunks(selector_bytes()).map(|it| packed::read_seeded(&self.engine.bfv, it));
        Ok(Query(selectors.collect::<Result<_, _>>()?))
    }

    /// Each strip's layers, and then the top of the tree. The bytes follow from the query alone.
    pub fn answer(&self, Query(selectors): Query) -> Vec<u8> {
        let (settings, bfv) = (&self.plan.settings, &self.engine.bfv);
        let selectors: Vec<_> = selectors
            .into_par_iter()
            .map(|selector| bfv.to_ntt(bfv.expand_seed(selector)))
            .collect();
        let mut reply = vec![0; settings.reply_bytes()];
        let (ciphertexts, top) = reply.split_at_mut(settings.reply_bytes() - self.top.len());
        top.copy_from_slice(&self.top);
        let places = ciphertexts.chunks_mut(settings.layers() * settings.rounded_bytes());
        for ((strip, vector), places) in
            self.strips.iter().zip(selectors.chunks(settings.positions)).zip(places)
        {
            let places = places.par_chunks_mut(settings.rounded_bytes());
            strip.multiply(vector).zip(places).for_each(|(sum, place)| {
                let mut bytes = Vec::with_capacity(place.len());
                packed::write_rounded(
                    bfv,
                    bfv.to_coefficients(sum),
                    settings.reply_bits(),
                    &mut bytes,
                );
                place.copy_from_slice(&bytes);
            });
        }
        reply
    }
}

#[cfg(test)]
mod tests;
