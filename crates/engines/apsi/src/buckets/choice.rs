//! Chooses settings: the cheapest that pass every check.

use std::iter::successors;

use quoth_merkle_commit::{Manifest, tree};
use quoth_sets::{MAX_FALSE_POSITIVE_LOG2, Shape, Size, least, price};

use super::FORMAT;
use super::room::has_room;
use super::settings::{CUCKOO_COPIES, DEGREE, PLAIN_MODULI, Settings};
use crate::SettingsError;
use crate::messages::{MAX_BATCH, within};

const DEFAULT_BATCH: usize = 1024;

/// Every bin's bucket travels in every reply, so the default batch is kept to this many bytes of entries.
const DEFAULT_ENTRY_BYTES_PER_BATCH: usize = 64 << 10;

/// No query has room for more.
const MAX_POSITIONS: usize = 3000;

/// The settings of each shard, and the shape of the buckets, for queries of `batch` items. Fewer
/// are taken if that many would not fit in a message.
pub fn choose(
    size: Size,
    batch: Option<usize>,
    shards: usize,
) -> Result<(Settings, Shape), SettingsError> {
    within(shards, 1..=Manifest::MAX_SHARDS, "number of shards")?;
    let by_entries = Some(DEFAULT_ENTRY_BYTES_PER_BATCH / size.entry_bytes()).filter(|&n| n >= 32);
    let mut batch = batch.unwrap_or(by_entries.unwrap_or(1).min(DEFAULT_BATCH)).clamp(1, MAX_BATCH);
    loop {
        match cheapest(size, batch, shards) {
            Err(_) if batch > 1 => batch /= 2,
            chosen => return chosen,
        }
    }
}

/// Returns why the cheapest fails, if all do.
fn cheapest(size: Size, batch: usize, shards: usize) -> Result<(Settings, Shape), SettingsError> {
    let mut all = Vec::new();
    for table in tables(batch) {
        let shape = size.in_buckets(table.rows() as u64 * shards as u64);
        if shape.false_positive_log2(batch) > MAX_FALSE_POSITIVE_LOG2 {
            continue;
        }
        for plain_modulus in PLAIN_MODULI {
            let with_path = |path_levels| Settings {
                plain_modulus,
                row_bytes: shape.bucket_bytes(),
                path_levels,
                ..table
            };
            let paths = (0..=tree::depth(table.rows() as u64)).map(with_path);
            let settings = paths.min_by_key(Settings::reply_bytes).expect("0 is in the range");
            all.push((price(shape, &settings.cost(shards)), settings, shape));
        }
    }
    all.sort_by(|a, b| a.0.total_cmp(&b.0));
    let is_sound = |Settings { copies, bins, positions, .. }: &Settings| {
        *copies == 1 || has_room(batch, *bins, *positions)
    };
    let refusal = all.first().and_then(|(_, settings, _)| settings.check(shards).err());
    let chosen = all.into_iter().find(|(_, it, _)| it.check(shards).is_ok() && is_sound(it));
    chosen
        .map(|(_, settings, shape)| (settings, shape))
        .ok_or(refusal.unwrap_or(SettingsError::OutOfRange("size")))
}

/// The hash tables to try. What depends on the buckets' size is left at 0.
fn tables(batch: usize) -> impl Iterator<Item = Settings> {
    let table = move |copies, (bins, bin_slots), positions| Settings {
        format: FORMAT,
        plain_modulus: 0,
        batch,
        copies,
        bins,
        positions,
        bin_slots,
        row_bytes: 0,
        path_levels: 0,
    };
    let up_to =
        |most| successors(Some(1), |n| Some(n + 1 + n / 16)).take_while(move |&n| n <= most);

    // One copy is enough if no two rows compete for a bin: one is asked, or each has its own.
    let widths = (0..=DEGREE.ilog2() + 3).map(|log| (1 << log, (DEGREE >> log).max(1)));
    let most = if batch == 1 { MAX_POSITIONS } else { 1 };
    let direct = widths.flat_map(move |width| up_to(most).map(move |it| table(1, width, it)));

    // The bins are as wide as some whole strips allow, and as many as then fit.
    let fewest = CUCKOO_COPIES * least(1..MAX_BATCH, |bins| has_room(batch, bins, MAX_POSITIONS));
    let slots = (0..8).map(move |extra| (fewest.div_ceil(DEGREE) + extra) * DEGREE);
    let widths = slots.map(move |slots| {
        let bin_slots = (slots / fewest).min(DEGREE);
        (slots / bin_slots / CUCKOO_COPIES, bin_slots)
    });
    direct.chain(widths.flat_map(move |width| {
        up_to(MAX_POSITIONS).map(move |positions| table(CUCKOO_COPIES, width, positions))
    }))
}
