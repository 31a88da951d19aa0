//! Chooses settings: the cheapest that pass every check.

mod apsi_file;
pub(crate) mod built_in;
mod cost;

use quoth_merkle_commit::Manifest;

use crate::cuckoo::{has_room, least};
use crate::member::MAX_HASHES;
use crate::settings::MAX_BATCH;
use crate::{BuildError, Settings, SettingsError};
pub use apsi_file::{ApsiFile, ApsiFileError};

const DEFAULT_BATCH: usize = 1024;

/// Every bin's label travels in every reply, so the default batch is kept to this many bytes of them.
const DEFAULT_LABEL_BYTES_PER_BATCH: usize = 256 << 10;

/// What a publisher may ask for. The default leaves everything to Quoth.
#[derive(Clone, Debug)]
pub struct Options {
    /// The number of client items to choose for. Fewer are taken if its messages would not fit.
    pub batch: Option<usize>,
    /// How many enclaves share the set.
    pub shards: usize,
    /// Use these parameters.
    pub apsi_file: Option<ApsiFile>,
}

impl Default for Options {
    fn default() -> Self {
        Self { batch: None, shards: 1, apsi_file: None }
    }
}

/// Settings to try, the cheapest first. There is at least one. Their bundles are as large as their
/// circuits allow, until they are [fitted](Settings::fitted) to the members.
pub(crate) fn candidates(
    members: usize,
    label_bytes: usize,
    options: &Options,
) -> Result<Vec<Settings>, BuildError> {
    if !(1..=Manifest::MAX_SHARDS).contains(&options.shards) {
        return Err(BuildError::Shards);
    }
    if let Some(ApsiFile(file)) = &options.apsi_file {
        let too_many = |batch| file.hashes != MAX_HASHES || !has_room(batch, file.bins);
        let batch = options.batch.unwrap_or_else(|| least(2..MAX_BATCH, too_many) - 1);
        let candidate = Settings { batch, label_bytes, ..file.clone() };
        // The members cannot be hashed until the table is known to be sound.
        candidate.fitted(1, 1).check(options.shards)?;
        return Ok(vec![candidate]);
    }
    let by_labels = Some(DEFAULT_LABEL_BYTES_PER_BATCH / label_bytes.max(1)).filter(|&n| n >= 8);
    let mut batch =
        options.batch.unwrap_or(by_labels.unwrap_or(1).min(DEFAULT_BATCH)).min(MAX_BATCH);
    loop {
        match ranked(members, label_bytes, batch, options) {
            Err(_) if batch > 1 => batch /= 2,
            ranked => return ranked.map_err(BuildError::NoParameters),
        }
    }
}

/// Returns why the cheapest fails, if all do.
fn ranked(
    members: usize,
    label_bytes: usize,
    batch: usize,
    options: &Options,
) -> Result<Vec<Settings>, SettingsError> {
    let (hashes, min_bins) = match batch {
        0 | 1 => (1, 1),
        _ => (MAX_HASHES, least(0..4 * MAX_BATCH, |bins| has_room(batch, bins))),
    };
    let shards = options.shards;
    let mut all = Vec::new();
    for circuit in built_in::circuits() {
        for tag_slots in 3..=12 {
            let tagged = Settings { batch, hashes, tag_slots, label_bytes, ..circuit.clone() };
            for bin_slots in tagged.bin_widths() {
                let bins = min_bins.next_multiple_of(circuit.degree / bin_slots);
                let frame = Settings { bins, bin_slots, ..tagged.clone() };
                let load = likely_load(members * hashes, bins * shards);
                let fewest = frame.fewest_bundles(load, members * hashes);
                let counts = std::iter::successors(Some(fewest), |&n| Some(n + 1 + n / 8));
                for bundles in counts.take_while(|&n| n <= load).take(40) {
                    let fitted = frame.fitted(load, bundles);
                    if fitted.false_positive_log2(shards) <= -40.0 {
                        let candidate = Settings { bundles, ..frame.clone() };
                        all.push((fitted.price(), fitted.check_shape(shards), candidate));
                    }
                }
            }
        }
    }
    all.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut passed, mut refusal) = (Vec::new(), None);
    for (_, verdict, candidate) in all {
        match verdict {
            Ok(()) => passed.push(candidate),
            Err(error) => refusal = refusal.or(Some(error)),
        }
    }
    if passed.is_empty() {
        Err(refusal.unwrap_or(SettingsError::OutOfRange("size")))
    } else {
        Ok(passed)
    }
}

impl Settings {
    /// Wider bins carry more of a label in each ciphertext, and leave room for fewer bins.
    fn bin_widths(&self) -> impl Iterator<Item = usize> {
        let widest = self.answer_slots().min(self.degree);
        let widths = std::iter::successors(Some(self.tag_slots), |&width| Some(width * 3 / 2));
        widths.take_while(move |&width| width < widest).chain([widest])
    }

    /// The settings with the smallest bundles that hold the fullest bin, in at least this many.
    pub(crate) fn fitted(&self, load: usize, bundles: usize) -> Self {
        let bundles = bundles.max(load.div_ceil(self.bundle_size));
        let bundle_size = load.div_ceil(bundles).max(1);
        let mut settings = Self { bundles, bundle_size, ..self.clone() };
        settings.low_degree = settings.low_degree.min(bundle_size);
        settings.source_powers.retain(|&power| power <= bundle_size);
        settings
    }

    /// Labels are interpolated, so two entries of a bundle cannot agree in any slot of their tags.
    /// With enough bundles, every entry is likely to find one that it can join.
    fn fewest_bundles(&self, load: usize, entries: usize) -> usize {
        let are_enough = |&bundles: &usize| {
            let rivals = self.tag_slots * (load.div_ceil(bundles) - 1);
            let clash = rivals as f64 / f64::from(self.slot_bits()).exp2();
            !self.is_labeled() || entries as f64 * clash.powf(bundles as f64) < 1.0
        };
        (load.div_ceil(self.bundle_size)..load).find(are_enough).unwrap_or(load)
    }
}

/// About the most entries that any one bin gets, and seldom fewer.
pub(crate) fn likely_load(entries: usize, bins: usize) -> usize {
    let (mean, rarity) = (entries as f64 / bins as f64, (bins as f64).ln());
    ((mean + (2.0 * mean * rarity).sqrt() + rarity / 3.0).ceil() as usize).clamp(1, entries.max(1))
}
