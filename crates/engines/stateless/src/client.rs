//! The client's side: `ipir-sp`'s own, and a check of every byte that it decrypts.

use ipir_sp::modulus_switch::recover_published_c1;
use ipir_sp::serialize::serialize_packing_keys;
use ipir_sp::{ClientSeed, IPIRClient, PublicQuerySetup};
use quoth_lattice::seal::FormatError;
use quoth_merkle_commit::{Digest, tree};
use quoth_sealpir::{Opening, ReplyError};
use zeroize::Zeroizing;

use crate::{C1_BYTES, C2_BYTES, DEGREE, FORMAT, MODULUS, Plan, QUERY_BITS, profile};

/// What is public about one version. It holds no key.
pub struct Client {
    plan: Plan,
    inner: IPIRClient,
    masks: PublicQuerySetup,
}

/// The secrets of one query. They are never used for another, and are wiped when dropped.
pub struct Pending {
    home: usize,
    seeds: Vec<ClientSeed>,
}

/// The operating system gave no randomness.
#[derive(Debug, thiserror::Error)]
#[error("the operating system gave no randomness")]
pub struct NoRandomness;

impl Client {
    /// Expands the masks from the plan's seed. They never come from a server.
    pub fn new(plan: Plan) -> Self {
        let inner = IPIRClient::new(&profile(plan.lines(), plan.blocks));
        let masks = inner.generate_public_query_setup_simplepir_from_seed(plan.seed().0);
        Self { plan, inner, masks }
    }

    /// The version's shape.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// A query for the rows from `home` on. It suits every shard.
    pub fn query(&self, home: usize) -> Result<(Vec<u8>, Pending), NoRandomness> {
        // `ipir-sp` would panic.
        getrandom::fill(&mut [0]).or(Err(NoRandomness))?;
        let (mut query, span) = (vec![FORMAT], self.plan.table.span());
        let mut seeds = Vec::with_capacity(span);
        for line in home..home + span {
            let (selector, keys, seed) =
                self.inner.generate_fresh_query_simplepir(&self.masks, line);
            let keys = serialize_packing_keys(self.inner.rlwe_params(), &keys);
            query.extend(keys.expect("fresh keys are well formed"));
            query.extend(selector.to_switched_bytes(MODULUS, QUERY_BITS));
            seeds.push(seed);
        }
        Ok((query, Pending { home, seeds }))
    }

    /// Decrypts one shard's reply, and checks each row's path at the position that was asked for.
    ///
    /// The whole reply, `c1` included, must be known to come from an honest evaluator.
    pub fn open(
        &self,
        pending: &Pending,
        shard: usize,
        reply: &[u8],
    ) -> Result<Opening, ReplyError> {
        let (table, blocks) = (&self.plan.table, self.plan.blocks);
        let (c1, bodies) = self.parse(reply)?.split_at(blocks * C1_BYTES);
        let c1 = recover_published_c1(c1, DEGREE, blocks, MODULUS);
        let room = |bytes| Zeroizing::new(Vec::with_capacity(table.span() * bytes));
        let mut opening =
            Opening { rows: room(table.row_bytes()), paths: room(table.longest_path_bytes()) };
        let mut padding = 0;
        let selections = pending.seeds.iter().zip(bodies.chunks_exact(blocks * C2_BYTES));
        for (index, (seed, body)) in (pending.home as u64..).zip(selections) {
            let words = Zeroizing::new(self.inner.decode_response_simplepir_raw(seed, &c1, body));
            let mut line = Zeroizing::new(Vec::with_capacity(self.plan.line_bytes()));
            line.extend(words.iter().flat_map(|&word| (word as u16).to_le_bytes()));
            let path_bytes = size_of::<Digest>() * tree::path_length(index, table.rows() as u64);
            let (row, rest) = line.split_at(table.row_bytes());
            let (path, rest) = rest.split_at(path_bytes);
            opening.rows.extend(row);
            opening.paths.extend(path);
            padding = rest.iter().fold(padding, |any, byte| any | byte);
        }
        // Paths differ in length. Were the padding ignored, a word that decrypts wrongly could fail
        // some rows and not others, and so tell which was asked for.
        let genuine = table.check(shard, pending.home, &opening).is_ok() & (padding == 0);
        genuine.then_some(opening).ok_or(ReplyError::Path)
    }

    fn parse<'a>(&self, reply: &'a [u8]) -> Result<&'a [u8], FormatError> {
        match reply {
            _ if reply.len() < self.plan.reply_bytes() => Err(FormatError::Truncated),
            _ if reply.len() > self.plan.reply_bytes() => Err(FormatError::TrailingBytes),
            [FORMAT, rest @ ..] => Ok(rest),
            _ => Err(FormatError::Field("format")),
        }
    }
}
