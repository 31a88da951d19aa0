//! The client's side: makes keys and queries, and turns replies into rows.

use quoth_lattice::packed;
use quoth_lattice::seal::{self, Version};
use quoth_lattice::{
    BatchEncoder, Ciphertext, Coefficients, Plaintext, RandomnessUnavailable, SecretKey,
};
use quoth_rows::Layout;
use quoth_scheme::ReplyError;
use quoth_scheme::lookup::{Entries, Wanted};
use subtle::{ConditionallySelectable, ConstantTimeEq, ConstantTimeGreater};
use zeroize::Zeroizing;

use crate::keys::{KeyedRounds, galois_element};
use crate::plan::rounds;
use crate::{DEGREE, PLAIN_MODULUS, Plan, compact, packing, parameters};

/// A secret key. It keeps nothing about past queries.
pub struct Client {
    pub(crate) secret: SecretKey,
}

/// A reply of the right shape, still encrypted.
pub struct Reply(Vec<Ciphertext<Coefficients>>);

impl Reply {
    /// Parses the reply to a compact query, without a key.
    pub fn parse_compact(plan: &Plan, bytes: &[u8]) -> Result<Self, ReplyError> {
        compact::read_reply(plan, bytes).map(Self).map_err(ReplyError::malformed)
    }

    /// Parses a reply in SEAL's format, without a key.
    pub fn parse(plan: &Plan, bytes: &[u8]) -> Result<Self, ReplyError> {
        let count = plan.table.span() * plan.ciphertexts_per_row();
        let read = seal::read_ciphertexts(parameters(), bytes, count, 1);
        read.map(|(ciphertexts, _)| Self(ciphertexts)).map_err(ReplyError::malformed)
    }
}

impl Client {
    /// A client with a fresh key.
    pub fn generate() -> Result<Self, RandomnessUnavailable> {
        SecretKey::generate(parameters()).map(Self::with_key)
    }

    /// A client with a key made under [`parameters`].
    pub fn with_key(secret: SecretKey) -> Self {
        Self { secret }
    }

    /// SEAL `GaloisKeys` for every plan with at most this many [`Plan::expansion_rounds`].
    pub fn evaluation_keys(&self, rounds: usize) -> Result<Vec<u8>, RandomnessUnavailable> {
        let keys: Result<Vec<_>, _> =
            (0..rounds).map(|round| self.secret.galois_key(galois_element(round))).collect();
        Ok(seal::write_galois_keys(parameters(), &keys?, Version::DEFAULT))
    }

    /// A query for the rows from `home` on. It suits every shard.
    pub fn query(&self, plan: &Plan, home: usize) -> Result<Vec<u8>, RandomnessUnavailable> {
        let mut query = Vec::new();
        for (side, position) in plan.positions(Wanted::alone(home)) {
            let ciphertext = self.secret.encrypt(&selection(position, side))?;
            seal::write_seeded_ciphertext(parameters(), &ciphertext, Version::DEFAULT, &mut query);
        }
        Ok(query)
    }

    /// Keys in the compact format, for every plan whose [`Plan::keyed_rounds`] are among these.
    pub fn compact_keys(&self, rounds: KeyedRounds) -> Result<Vec<u8>, RandomnessUnavailable> {
        let mut keys = compact::keys_header(rounds);
        for round in rounds.iter() {
            let key = self.secret.galois_key(galois_element(round))?;
            packed::write_galois_key(parameters(), &key, &mut keys);
        }
        Ok(keys)
    }

    /// [`Client::query`], in the compact format.
    pub fn compact_query(
        &self,
        plan: &Plan,
        wanted: Wanted,
    ) -> Result<Vec<u8>, RandomnessUnavailable> {
        let mut query = compact::header(wanted.bucket.map_or(0, |bucket| bucket + 1));
        for (side, position) in plan.positions(wanted) {
            let ciphertext = self.secret.encrypt(&selection(position, side))?;
            packed::write_seeded(parameters(), &ciphertext, &mut query);
        }
        Ok(query)
    }

    /// Decrypts one shard's reply. Nothing is known of the entries until their paths are checked.
    ///
    /// The reply must be known to come from an honest evaluator: see [`SecretKey::decrypt`].
    pub fn decrypt(&self, plan: &Plan, reply: &Reply) -> Result<Entries, ReplyError> {
        reply.decrypt(plan, |ciphertext| Ok(self.secret.decrypt(ciphertext)))
    }
}

pub(crate) type Decrypted = Result<Zeroizing<Plaintext>, ReplyError>;

impl Reply {
    pub(crate) fn decrypt(
        &self,
        plan: &Plan,
        decrypt: impl Fn(&Ciphertext<Coefficients>) -> Decrypted,
    ) -> Result<Entries, ReplyError> {
        let (table, length) = (&plan.table, plan.table.entry_bytes());
        let entry = |ciphertexts| {
            let plaintext = decrypt_layers(ciphertexts, &decrypt)?;
            let mut entry = Zeroizing::new(Vec::with_capacity(length));
            if let Layout::Microsoft { record_bytes, .. } = table.layout() {
                let encoder =
                    BatchEncoder::new(parameters()).expect("the plaintext modulus allows batching");
                let slots = encoder.decode(&plaintext);
                let records = slots.chunks_exact(packing::values_for(record_bytes));
                entry.extend(records.flat_map(|it| packing::unpack(it, record_bytes)).take(length));
            } else {
                entry.extend(packing::unpack(plaintext.coefficients(), length));
            }
            Ok(entry)
        };
        self.0.chunks_exact(self.0.len() / table.span()).map(entry).collect()
    }
}

fn decrypt_layers(
    ciphertexts: &[Ciphertext<Coefficients>],
    decrypt: impl Fn(&Ciphertext<Coefficients>) -> Decrypted,
) -> Decrypted {
    let inner = match ciphertexts {
        [a, b, c, d] => {
            packing::compose([&*decrypt(a)?, &*decrypt(b)?, &*decrypt(c)?, &*decrypt(d)?])
        }
        [a, b, c] => compact::compose([&*decrypt(a)?, &*decrypt(b)?, &*decrypt(c)?]),
        _ => return decrypt(&ciphertexts[0]),
    };
    // The server would recognise this ciphertext as the column that was chosen.
    decrypt(&Zeroizing::new(inner))
}

impl Plan {
    /// Each side of the matrix or the bucket, and the place of the home along it.
    pub(crate) fn positions(&self, wanted: Wanted) -> impl Iterator<Item = (usize, usize)> {
        let (window, stride) = (self.window(wanted.bucket), self.stride());
        let offset = wanted.home - self.first_home(&window);
        // Counted, since the time that a division takes can depend on the home.
        let is_reached = |line: usize| (offset as u64 + 1).ct_gt(&((line * stride) as u64));
        let line: usize =
            (1..window.lines.len()).map(|line| usize::from(is_reached(line).unwrap_u8())).sum();
        window.sides().into_iter().zip([line, offset - line * stride]).take(self.sides.len())
    }
}

/// `x^position`, divided by the factor that expansion will multiply it by.
pub(crate) fn selection(position: usize, side: usize) -> Zeroizing<Plaintext> {
    let scale = selection_scale(side);
    let coefficient = |i: usize| u64::conditional_select(&0, &scale, i.ct_eq(&position));
    Zeroizing::new(packing::plaintext((0..DEGREE).map(coefficient).collect()))
}

pub(crate) fn selection_scale(side: usize) -> u64 {
    let half = PLAIN_MODULUS.div_ceil(2);
    (0..rounds(side)).fold(1, |scale, _| scale * half % PLAIN_MODULUS)
}
