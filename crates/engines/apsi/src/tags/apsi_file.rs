//! The JSON parameter files of Microsoft's APSI.

use quoth_lattice::ntt_primes;
use quoth_merkle_commit::Manifest;
use quoth_sets::least;
use serde::Deserialize;

use crate::SettingsError;
use crate::messages::{MAX_BATCH, within};
use crate::tags::Settings;
use crate::tags::cuckoo::has_room;
use crate::tags::member::MAX_HASHES;
use crate::tags::settings::MAX_BUNDLE_SIZE;

/// Parameters that a publisher chose. They are checked like any others, once the set is known.
#[derive(Clone, Debug)]
pub struct ApsiFile(Settings);

/// Why bytes are not a parameter file.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("not an APSI parameter file: {0}")]
pub struct ApsiFileError(String);

#[derive(Deserialize)]
struct File {
    table_params: TableParams,
    item_params: ItemParams,
    query_params: QueryParams,
    seal_params: SealParams,
}

#[derive(Deserialize)]
struct TableParams {
    hash_func_count: u8,
    table_size: u32,
    max_items_per_bin: u32,
}

#[derive(Deserialize)]
struct ItemParams {
    felts_per_item: u8,
}

#[derive(Deserialize)]
struct QueryParams {
    ps_low_degree: u32,
    query_powers: Vec<usize>,
}

#[derive(Deserialize)]
struct SealParams {
    plain_modulus: Option<u64>,
    plain_modulus_bits: Option<u32>,
    poly_modulus_degree: u32,
    coeff_modulus_bits: Vec<u32>,
}

impl ApsiFile {
    /// Reads a file.
    pub fn parse(json: &[u8]) -> Result<Self, ApsiFileError> {
        let refuse = |cause: &str| ApsiFileError(cause.to_owned());
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        let File { table_params: table, item_params, query_params: query, seal_params: seal } =
            serde_json::from_slice(json).map_err(|error| refuse(&error.to_string()))?;
        let (degree, max_bundle_size) =
            (seal.poly_modulus_degree as usize, table.max_items_per_bin as usize);
        if !(1..=MAX_BUNDLE_SIZE).contains(&max_bundle_size) {
            return Err(refuse(&format!("max_items_per_bin is not from 1 to {MAX_BUNDLE_SIZE}")));
        }
        let plain_modulus = match (seal.plain_modulus, seal.plain_modulus_bits) {
            (Some(modulus), None) => Some(modulus),
            (None, Some(bits)) => ntt_primes(degree, bits).next(),
            _ => return Err(refuse("it needs one of plain_modulus and plain_modulus_bits")),
        };
        let bits = Some(&seal.coeff_modulus_bits).filter(|bits| bits.len() <= 64);
        let primes = bits.and_then(|bits| primes_of_sizes(degree, bits));
        let (primes, plain_modulus) = primes
            .zip(plain_modulus)
            .ok_or_else(|| refuse("there are no primes of those sizes for that degree"))?;
        // APSI always sends the first power, listed or not.
        let mut source_powers = [vec![1], query.query_powers].concat();
        source_powers.sort_unstable();
        source_powers.dedup();
        let low_degree = match query.ps_low_degree {
            0 => max_bundle_size,
            low => low as usize,
        };
        Ok(Self(Settings {
            degree,
            primes,
            plain_modulus,
            hashes: table.hash_func_count.into(),
            bins: table.table_size as usize,
            bin_slots: item_params.felts_per_item.into(),
            tag_slots: item_params.felts_per_item.into(),
            bundles: 1,
            bundle_size: max_bundle_size,
            low_degree,
            source_powers,
            ..Settings::default()
        }))
    }

    /// Its settings for a set, with bundles as large as the file allows. By default the batch is the
    /// largest that the table has room for.
    pub(crate) fn settings(
        &self,
        batch: Option<usize>,
        label_bytes: usize,
        shards: usize,
    ) -> Result<Settings, SettingsError> {
        within(shards, 1..=Manifest::MAX_SHARDS, "number of shards")?;
        let Self(file) = self;
        let too_many = |batch| file.hashes != MAX_HASHES || !has_room(batch, file.bins);
        let batch = batch.unwrap_or_else(|| least(2..MAX_BATCH, too_many) - 1);
        let settings = Settings { batch, label_bytes, ..file.clone() };
        // The members cannot be hashed until the table is known to be sound.
        settings.fitted(1, 1).check(shards).map(|_| settings)
    }
}

/// As SEAL chooses them: the largest of each size, and the smallest of those first.
pub(crate) fn primes_of_sizes(degree: usize, bits: &[u32]) -> Option<Vec<u64>> {
    let prime = |(index, &size): (usize, &u32)| {
        ntt_primes(degree, size)
            .nth(bits[index + 1..].iter().filter(|&&later| later == size).count())
    };
    bits.iter().enumerate().map(prime).collect()
}
