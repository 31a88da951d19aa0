//! The client's side: rows into a query, and a reply into rows whose paths hold.

use quoth_lattice::cuckoo::place_vartime;
use quoth_lattice::{RandomnessUnavailable, SecretKey, packed, random_below};
use quoth_merkle_commit::Digest;
use quoth_merkle_commit::tree::Tree;
use quoth_rows::Opening;
use quoth_scheme::ReplyError;
use rayon::prelude::*;
use zeroize::Zeroizing;

use super::FORMAT;
use super::plan::{Engine, Plan};
use super::settings::DEGREE;

/// A secret key for one version of one set.
pub struct Client {
    plan: Plan,
    engine: Engine,
    pub(super) key: SecretKey,
}

/// What one query asks. It stays with the client.
pub struct Placement {
    /// For each bin, the position that it asks for.
    positions: Zeroizing<Vec<i64>>,
    /// For each wanted row, its bin.
    bins: Vec<Option<usize>>,
}

/// One shard's reply, opened. It holds its rows even after a fault, since wiping them sooner would
/// show the fault in the client's timing.
#[must_use]
pub struct Fetched {
    /// Each bin's row, if its path held.
    rows: Vec<Option<Opening>>,
    is_genuine: bool,
}

impl Client {
    /// Draws a fresh key.
    pub fn generate(plan: Plan) -> Result<Self, RandomnessUnavailable> {
        let engine = plan.engine();
        Ok(Self { key: SecretKey::generate(&engine.bfv)?, engine, plan })
    }

    /// What opens every request.
    pub fn evaluation_keys(&self) -> Vec<u8> {
        vec![FORMAT]
    }

    /// Finds bins for different rows, in a time that depends on them. Every other bin asks for one
    /// of its rows at random, so a failure that root provokes need not be for a wanted row.
    pub fn place(&self, rows: &[usize]) -> Result<Placement, RandomnessUnavailable> {
        let (settings, table) = (&self.plan.settings, &self.engine.bins);
        let choices = |index: usize| table.of_row(rows[index]).map(|(bin, _)| bin);
        let bins = place_vartime(rows.len(), settings.all_bins(), choices);
        let mut positions = random_below(settings.positions as u64, settings.all_bins())?;
        for (&row, &chosen) in rows.iter().zip(&bins) {
            for (bin, position) in table.of_row(row).filter(|&(bin, _)| Some(bin) == chosen) {
                positions[bin] = position as i64;
            }
        }
        Ok(Placement { positions, bins })
    }

    /// Makes a query. It has the same size for any rows, or for none.
    pub fn encrypt(&self, placement: &Placement) -> Result<Vec<u8>, RandomnessUnavailable> {
        let (settings, Engine { bfv, encoder, .. }) = (&self.plan.settings, &self.engine);
        let selector = |index: usize| {
            let (strip, position) =
                (index / settings.positions, (index % settings.positions) as i64);
            let asked = |slot| placement.positions.get(slot / settings.bin_slots);
            let slots =
                (strip * DEGREE..(strip + 1) * DEGREE).map(|slot| asked(slot) == Some(&position));
            let plaintext =
                encoder.encode(&Zeroizing::new(slots.map(u64::from).collect::<Vec<_>>()));
            let ciphertext = self.key.encrypt_unbiased(&plaintext.expect("these are 0 and 1"))?;
            let mut bytes = Vec::new();
            packed::write_seeded(bfv, &ciphertext, &mut bytes);
            Ok(bytes)
        };
        let selectors = (0..settings.selectors()).into_par_iter().map(selector);
        Ok(selectors.collect::<Result<Vec<_>, _>>()?.concat())
    }

    /// Decrypts one shard's reply, whose receipt has held, and checks all of it: the top of the tree,
    /// the path of every bin's row whether it was wanted or not, and the zeros around those. Nothing
    /// stops early.
    pub fn open(&self, placement: &Placement, shard: usize, reply: &[u8]) -> Fetched {
        let Plan { settings, table } = &self.plan;
        if reply.len() != settings.reply_bytes() {
            return Fetched { rows: Vec::new(), is_genuine: false };
        }
        let (ciphertexts, top) =
            reply.split_at(settings.reply_ciphertexts() * settings.rounded_bytes());
        let top = Tree::new(top.as_chunks().0.iter().copied().map(Digest).collect());
        let slots: Vec<_> =
            ciphertexts.par_chunks(settings.rounded_bytes()).map(|it| self.decrypt(it)).collect();

        let open_bin = |(bin, &position): (usize, &i64)| {
            let row = self.engine.bins.row_at(bin, position as usize);
            let mut entry = self.entry(&slots, bin);
            let upper =
                top.inclusion_path((row >> settings.path_levels) as u64).flat_map(|it| it.0);
            let end_of_lower = settings.row_bytes + settings.lower_path_bytes(row);
            entry.splice(end_of_lower..end_of_lower, upper);
            table.open(shard, row, &[entry]).ok()
        };
        let rows: Vec<_> = placement.positions.par_iter().enumerate().map(open_bin).collect();
        let is_genuine = (top.root() == table.roots()[shard])
            & (self.stray_bits(&slots) == 0)
            & (rows.iter().flatten().count() == rows.len());
        Fetched { rows, is_genuine }
    }

    fn decrypt(&self, bytes: &[u8]) -> Zeroizing<Vec<u64>> {
        let ciphertext =
            packed::read_rounded(&self.engine.bfv, bytes, self.plan.settings.reply_bits());
        self.engine.encoder.decode(&self.key.decrypt(&ciphertext.expect("the length was checked")))
    }

    /// A bin's slots, layer after layer, as bytes.
    fn entry(&self, slots: &[Zeroizing<Vec<u64>>], bin: usize) -> Zeroizing<Vec<u8>> {
        let settings = &self.plan.settings;
        let (layers, own) =
            (settings.layers(), bin * settings.bin_slots..(bin + 1) * settings.bin_slots);
        let in_layer = |layer: usize| {
            own.clone().map(move |slot| slots[slot / DEGREE * layers + layer][slot % DEGREE])
        };
        // There is room for the whole path too, so that no copy is left behind unwiped.
        let room =
            2 * layers * settings.bin_slots + self.plan.table.entry_bytes() - settings.row_bytes;
        let mut entry = Zeroizing::new(Vec::with_capacity(room));
        packed::pack((0..layers).flat_map(in_layer), settings.slot_bits(), &mut entry);
        entry
    }

    /// The bits that no entry holds: those above a slot's own, and the slots after the last bin.
    fn stray_bits(&self, slots: &[Zeroizing<Vec<u64>>]) -> u64 {
        let settings = &self.plan.settings;
        let (mut stray, bits) = (0, settings.slot_bits());
        for (strip, layers) in slots.chunks(settings.layers()).enumerate() {
            let used = (settings.all_bins() * settings.bin_slots - strip * DEGREE).min(DEGREE);
            for (in_bins, after) in layers.iter().map(|layer| layer.split_at(used)) {
                stray = in_bins.iter().fold(stray, |stray, slot| stray | slot >> bits);
                stray = after.iter().fold(stray, |stray, slot| stray | slot);
            }
        }
        stray
    }
}

impl Fetched {
    /// Whether the whole reply passed. Every fault gives the same error.
    pub fn verdict(&self) -> Result<(), ReplyError> {
        self.is_genuine.then_some(()).ok_or(ReplyError::Path)
    }

    /// The `index`th of the rows that were placed. `None` if there was no room for it, or if any
    /// part of the reply failed.
    pub fn row(&self, placement: &Placement, index: usize) -> Option<&Opening> {
        self.verdict().ok().and_then(|()| self.rows[placement.bins[index]?].as_ref())
    }
}
