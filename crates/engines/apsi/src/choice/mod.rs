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
use built_in::Circuit;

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

/// A layout whose bundles are not yet fitted to the members.
pub(crate) struct Candidate {
    pub(crate) settings: Settings,
    max_bundle_size: usize,
}

/// Layouts to try, the cheapest first. There is at least one.
pub(crate) fn candidates(
    members: usize,
    label_bytes: usize,
    options: &Options,
) -> Result<Vec<Candidate>, BuildError> {
    if !(1..=Manifest::MAX_SHARDS).contains(&options.shards) {
        return Err(BuildError::Shards);
    }
    if let Some(file) = &options.apsi_file {
        let ApsiFile { circuit, hashes, bins, tag_slots } = file;
        let too_many = |batch| *hashes != MAX_HASHES || !has_room(batch, *bins);
        let batch = options.batch.unwrap_or_else(|| least(2..MAX_BATCH, too_many) - 1);
        let shape =
            Shape { batch, hashes: *hashes, bins: *bins, tag_slots: *tag_slots, label_bytes };
        let candidate = shape.with(circuit, *tag_slots);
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
) -> Result<Vec<Candidate>, SettingsError> {
    let (hashes, min_bins) = match batch {
        0 | 1 => (1, 1),
        _ => (MAX_HASHES, least(0..4 * MAX_BATCH, |bins| has_room(batch, bins))),
    };
    let shards = options.shards;
    let mut all = Vec::new();
    for circuit in built_in::circuits() {
        for tag_slots in 3..=12 {
            let shape = Shape { batch, hashes, bins: min_bins, tag_slots, label_bytes };
            for bin_slots in shape.bin_widths(&circuit) {
                let bins = min_bins.next_multiple_of(circuit.degree / bin_slots);
                let frame = Shape { bins, ..shape }.with(&circuit, bin_slots);
                let load = likely_load(members * hashes, bins * shards);
                let fewest = frame.fewest_bundles(load, members * hashes);
                let counts = std::iter::successors(Some(fewest), |&n| Some(n + 1 + n / 8));
                for bundles in counts.take_while(|&n| n <= load).take(40) {
                    let fitted = frame.fitted(load, bundles);
                    if fitted.false_positive_log2(shards) <= -40.0 {
                        let settings = Settings { bundles, ..frame.settings.clone() };
                        all.push((
                            fitted.price(),
                            fitted.check_shape(shards),
                            Candidate { settings, ..frame },
                        ));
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

#[derive(Clone, Copy)]
struct Shape {
    batch: usize,
    hashes: usize,
    bins: usize,
    tag_slots: usize,
    label_bytes: usize,
}

impl Shape {
    fn with(self, circuit: &Circuit, bin_slots: usize) -> Candidate {
        let Self { batch, hashes, bins, tag_slots, label_bytes } = self;
        let Circuit { degree, primes, plain_modulus, max_bundle_size, low_degree, source_powers } =
            circuit.clone();
        let (bundles, bundle_size) = (1, max_bundle_size);
        let settings = Settings {
            degree,
            primes,
            plain_modulus,
            batch,
            hashes,
            bins,
            bin_slots,
            tag_slots,
            label_bytes,
            bundles,
            bundle_size,
            low_degree,
            source_powers,
        };
        Candidate { settings, max_bundle_size }
    }

    /// Wider bins carry more of a label in each ciphertext, and leave room for fewer bins.
    fn bin_widths(self, circuit: &Circuit) -> Vec<usize> {
        let widest = self.with(circuit, self.tag_slots).settings.answer_slots().min(circuit.degree);
        let widths = std::iter::successors(Some(self.tag_slots), |&width| Some(width * 3 / 2));
        widths.take_while(|&width| width < widest).chain([widest]).collect()
    }
}

impl Candidate {
    /// The settings with the smallest bundles that hold the fullest bin, in at least this many.
    pub(crate) fn fitted(&self, load: usize, bundles: usize) -> Settings {
        let bundles = bundles.max(load.div_ceil(self.max_bundle_size));
        let bundle_size = load.div_ceil(bundles).max(1);
        let mut settings = Settings { bundles, bundle_size, ..self.settings.clone() };
        settings.low_degree = settings.low_degree.min(bundle_size);
        settings.source_powers.retain(|&power| power <= bundle_size);
        settings
    }

    /// Labels are interpolated, so two entries of a bundle cannot agree in any slot of their tags.
    /// With enough bundles, every entry is likely to find one that it can join.
    fn fewest_bundles(&self, load: usize, entries: usize) -> usize {
        let settings = &self.settings;
        let are_enough = |&bundles: &usize| {
            let rivals = settings.tag_slots * (load.div_ceil(bundles) - 1);
            let clash = rivals as f64 / f64::from(settings.slot_bits()).exp2();
            !settings.is_labeled() || entries as f64 * clash.powf(bundles as f64) < 1.0
        };
        (load.div_ceil(self.max_bundle_size)..load).find(are_enough).unwrap_or(load)
    }
}

/// About the most entries that any one bin gets, and seldom fewer.
pub(crate) fn likely_load(entries: usize, bins: usize) -> usize {
    let (mean, rarity) = (entries as f64 / bins as f64, (bins as f64).ln());
    ((mean + (2.0 * mean * rarity).sqrt() + rarity / 3.0).ceil() as usize).clamp(1, entries.max(1))
}
