//! The client's side: makes keys and queries, and turns replies into rows.

use quoth_lattice::packed;
use quoth_lattice::seal::{self, FormatError, Version};
use quoth_lattice::{
    BatchEncoder, Ciphertext, Coefficients, Plaintext, RandomnessUnavailable, SecretKey,
};
use quoth_merkle_commit::{Digest, tree};
use subtle::{ConditionallySelectable, ConstantTimeEq, ConstantTimeGreater};
use zeroize::Zeroizing;

use crate::expansion::galois_element;
use crate::plan::rounds;
use crate::{
    DEGREE, ExternalError, Layout, PLAIN_MODULUS, Plan, Wanted, compact, packing, parameters,
};

/// A secret key. It keeps nothing about past queries.
pub struct Client {
    pub(crate) secret: SecretKey,
}

/// A reply of the right shape, still encrypted.
pub struct Reply(Vec<Ciphertext<Coefficients>>);

/// The rows from one home on, with what ties them to their shard's root.
#[derive(Clone)]
pub struct Opening {
    /// Laid end to end.
    pub rows: Zeroizing<Vec<u8>>,
    /// Each row's Merkle path in turn. The `sealpir` layout has none.
    pub paths: Zeroizing<Vec<u8>>,
}

/// Why a reply gave no rows.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum ReplyError {
    #[error("the reply is malformed: {0}")]
    Format(#[from] FormatError),
    #[error("a decrypted row is not the one that the dataset's commitment holds")]
    Path,
    #[error(transparent)]
    External(#[from] ExternalError),
}

impl Reply {
    /// Parses the reply to a compact query, without a key.
    pub fn parse_compact(plan: &Plan, bytes: &[u8]) -> Result<Self, ReplyError> {
        Ok(Self(compact::read_reply(plan, bytes)?))
    }

    /// The same in SEAL's format.
    pub fn parse(plan: &Plan, mut bytes: &[u8]) -> Result<Self, ReplyError> {
        let ciphertexts = (0..plan.span * plan.ciphertexts_per_row())
            .map(|_| {
                seal::read_ciphertext(parameters(), &mut bytes, 1).map(|(ciphertext, _)| ciphertext)
            })
            .collect::<Result<_, _>>()?;
        if bytes.is_empty() {
            Ok(Self(ciphertexts))
        } else {
            Err(FormatError::TrailingBytes.into())
        }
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

    /// [`Client::evaluation_keys`], in the compact format.
    pub fn compact_keys(&self, rounds: usize) -> Result<Vec<u8>, RandomnessUnavailable> {
        let mut keys = compact::header(rounds);
        for round in 0..rounds {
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

    /// Decrypts one shard's reply to a query for `home`, and checks each row's path at the position
    /// that was asked for.
    ///
    /// The reply must be known to come from an honest evaluator: see [`SecretKey::decrypt`].
    pub fn open(
        &self,
        plan: &Plan,
        shard: usize,
        home: usize,
        reply: &Reply,
    ) -> Result<Opening, ReplyError> {
        reply.open(plan, shard, home, |ciphertext| Ok(self.secret.decrypt(ciphertext)))
    }
}

pub(crate) type Decrypted = Result<Zeroizing<Plaintext>, ReplyError>;

impl Reply {
    pub(crate) fn open(
        &self,
        plan: &Plan,
        shard: usize,
        home: usize,
        decrypt: impl Fn(&Ciphertext<Coefficients>) -> Decrypted,
    ) -> Result<Opening, ReplyError> {
        let mut rows = Zeroizing::new(Vec::with_capacity(plan.span * plan.row_bytes));
        let longest_path = size_of::<Digest>() * tree::depth(plan.rows as u64);
        let mut paths = Zeroizing::new(Vec::with_capacity(plan.span * longest_path));
        for (index, ciphertexts) in (home..).zip(self.0.chunks_exact(self.0.len() / plan.span)) {
            let plaintext = decrypt_layers(ciphertexts, &decrypt)?;
            if let Layout::Sealpir { record_bytes, .. } = plan.layout {
                let encoder =
                    BatchEncoder::new(parameters()).expect("the plaintext modulus allows batching");
                let slots = encoder.decode(&plaintext);
                let records = slots.chunks_exact(packing::values_for(record_bytes));
                rows.extend(
                    records
                        .flat_map(|record| packing::unpack(record, record_bytes))
                        .take(plan.row_bytes),
                );
            } else {
                let length = plan.row_bytes + plan.path_bytes(index);
                let mut bytes = Zeroizing::new(Vec::with_capacity(length));
                bytes.extend(packing::unpack(plaintext.coefficients(), length));
                let (row, path) = bytes.split_at(plan.row_bytes);
                rows.extend(row);
                paths.extend(path);
            }
        }
        let opening = Opening { rows, paths };
        if plan.has_paths() {
            plan.check(shard, home, &opening)?;
        }
        Ok(opening)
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

    /// Checks that these are the committed rows from `home` on. A bad path stops nothing early.
    pub fn check(&self, shard: usize, home: usize, opening: &Opening) -> Result<(), ReplyError> {
        let (mut paths, size) = (&opening.paths[..], self.rows as u64);
        let mut genuine = opening.rows.len() == self.span * self.row_bytes;
        for (index, row) in (home..).zip(opening.rows.chunks(self.row_bytes)).take(self.span) {
            let path = paths.split_off(..self.path_bytes(index)).unwrap_or_default();
            let path: Vec<Digest> = path.as_chunks().0.iter().copied().map(Digest).collect();
            genuine &= tree::root_from_path(tree::leaf_hash(row), index as u64, size, &path)
                == Ok(self.roots[shard]);
        }
        (genuine && paths.is_empty()).then_some(()).ok_or(ReplyError::Path)
    }

    fn path_bytes(&self, row: usize) -> usize {
        size_of::<Digest>() * tree::path_length(row as u64, self.rows as u64)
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
