//! The client's side, which is `ipir-sp`'s own.

use ipir_sp::modulus_switch::recover_published_c1;
use ipir_sp::serialize::serialize_packing_keys;
use ipir_sp::{ClientSeed, IPIRClient, PublicQuerySetup};
use quoth_lattice::seal::FormatError;
use quoth_scheme::lookup::Entries;
use quoth_scheme::{Plan as _, QueryError, ReplyError};
use zeroize::Zeroizing;

use crate::{C1_BYTES, C2_BYTES, DEGREE, FORMAT, MODULUS, Plan, QUERY_BITS, profile};

/// What is public about one version. It holds no key.
pub struct Client {
    pub(crate) plan: Plan,
    inner: IPIRClient,
    masks: PublicQuerySetup,
}

/// The secrets of one query. They are never used for another, and are wiped when dropped.
pub struct Pending(Vec<ClientSeed>);

impl Client {
    /// Expands the masks from the plan's seed. They never come from a server.
    pub(crate) fn new(plan: Plan) -> Self {
        let inner = IPIRClient::new(&profile(plan.lines(), plan.blocks));
        let masks = inner.generate_public_query_setup_simplepir_from_seed(plan.seed().0);
        Self { plan, inner, masks }
    }

    /// A query for the rows from `home` on. It suits every shard.
    pub(crate) fn query(&self, home: usize) -> Result<(Vec<u8>, Pending), QueryError> {
        // `ipir-sp` would panic.
        getrandom::fill(&mut [0]).or(Err(QueryError::Randomness))?;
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
        Ok((query, Pending(seeds)))
    }

    /// Decrypts every word of each line, so that the padding is checked along with the paths.
    ///
    /// The whole reply, `c1` included, must be known to come from an honest evaluator.
    pub(crate) fn decrypt(&self, pending: &Pending, reply: &[u8]) -> Result<Entries, ReplyError> {
        let (blocks, body) = (self.plan.blocks, self.parse(reply).map_err(ReplyError::malformed)?);
        let (c1, bodies) = body.split_at(blocks * C1_BYTES);
        let c1 = recover_published_c1(c1, DEGREE, blocks, MODULUS);
        let line = |(seed, body)| {
            let words = Zeroizing::new(self.inner.decode_response_simplepir_raw(seed, &c1, body));
            let mut line = Zeroizing::new(Vec::with_capacity(self.plan.line_bytes()));
            line.extend(words.iter().flat_map(|&word| (word as u16).to_le_bytes()));
            line
        };
        Ok(pending.0.iter().zip(bodies.chunks_exact(blocks * C2_BYTES)).map(line).collect())
    }

    fn parse<'a>(&self, reply: &'a [u8]) -> Result<&'a [u8], FormatError> {
        match reply {
            _ if reply.len() < self.plan.sizes().reply_bytes => Err(FormatError::Truncated),
            _ if reply.len() > self.plan.sizes().reply_bytes => Err(FormatError::TrailingBytes),
            [FORMAT, rest @ ..] => Ok(rest),
            _ => Err(FormatError::Field("format")),
        }
    }
}
