//! The enclave's side: rows into polynomials, and polynomials evaluated on a query.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use quoth_lattice::packed;
use quoth_lattice::{
    Ciphertext, Coefficients, Factor, Lift, Multiplier, Ntt, RelinKey, SeededCiphertext,
};
use rayon::prelude::*;

use crate::RequestError;
use crate::tags::polynomials::{self, Polynomial};
use crate::tags::powers::{Step, high_powers};
use crate::tags::{Plan, WIRE_FORMAT};

/// One shard, ready to answer.
pub struct Database {
    plan: Plan,
    /// For each strip, a polynomial for each layer of each bundle.
    strips: Vec<Vec<Polynomial>>,
    /// The power 0, which lets a constant term be treated like any other.
    one: Ciphertext<Ntt>,
    multiplier: Multiplier,
}

/// A relinearisation key, if the set's circuit multiplies ciphertexts.
pub struct EvaluationKeys(Option<RelinKey>);

/// For each strip, its source powers.
pub struct Query(Vec<SeededCiphertext<Coefficients>>);

/// Why rows cannot be served.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum LoadError {
    #[error("the shard's size does not agree with the set's parameters")]
    Size,
    #[error("two labeled entries of a bundle agree in a slot of their tags")]
    RepeatedPoint,
}

/// A power of the query, extended only if a product needs it.
struct Power {
    ciphertext: Ciphertext<Ntt>,
    factor: OnceLock<Factor>,
}

impl Database {
    /// Builds the polynomials on the current thread pool. Slots are cut from the rows' bits, so
    /// every value lies in the plaintext space.
    pub fn new(plan: Plan, rows: &[u8]) -> Result<Self, LoadError> {
        let (settings, bfv) = (&plan.settings, &plan.engine.bfv);
        let bin_bytes = settings.bundles * settings.row_bytes();
        if rows.len() != settings.bins * bin_bytes {
            return Err(LoadError::Size);
        }
        let strip = |bins: &[u8]| {
            let bundles = (0..settings.bundles).into_par_iter().map(|bundle| {
                let rows = bins.chunks(bin_bytes).map(|bin| &bin[bundle * settings.row_bytes()..]);
                polynomials::for_bundle(&plan, &rows.collect::<Vec<_>>())
            });
            Some(bundles.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
        };
        let strips = rows.par_chunks(settings.bins_per_strip() * bin_bytes).map(strip);
        let ones = plan.engine.encoder.encode_vartime(&vec![1; settings.degree]);
        Ok(Self {
            strips: strips.collect::<Option<_>>().ok_or(LoadError::RepeatedPoint)?,
            one: bfv.to_ntt(bfv.trivial_ciphertext(&ones.expect("1 is in the plaintext space"))),
            multiplier: Multiplier::new(bfv, settings.high_count().max(1)),
            plan,
        })
    }

    /// The set's shape.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Reads a request's evaluation keys.
    pub fn parse_keys(&self, bytes: &[u8]) -> Result<EvaluationKeys, RequestError> {
        let (settings, bfv) = (&self.plan.settings, &self.plan.engine.bfv);
        let key = bytes.strip_prefix(&[WIRE_FORMAT]).ok_or(RequestError::Format)?;
        packed::expect_length(bytes, settings.keys_bytes())?;
        let key = settings.multiplies().then(|| packed::read_relin_key(bfv, key)).transpose()?;
        Ok(EvaluationKeys(key.map(|key| bfv.expand_relin_key(key))))
    }

    /// Reads a query.
    pub fn parse_query(&self, bytes: &[u8]) -> Result<Query, RequestError> {
        let (settings, bfv) = (&self.plan.settings, &self.plan.engine.bfv);
        packed::expect_length(bytes, settings.query_bytes())?;
        let powers =
            bytes.chunks(settings.power_bytes()).map(|power| packed::read_seeded(bfv, power));
        Ok(Query(powers.collect::<Result<_, _>>()?))
    }

    /// The reply, in the order strip, bundle, layer. Its bytes follow from the arguments alone.
    pub fn answer(&self, keys: &EvaluationKeys, Query(sources): Query) -> Vec<u8> {
        let (settings, bfv) = (&self.plan.settings, &self.plan.engine.bfv);
        let sources = sources.into_par_iter().chunks(settings.source_powers.len());
        let strips = sources.zip(&self.strips).map(|(sources, polynomials)| {
            let powers = self.powers(sources, keys);
            let replies = polynomials.par_iter().map(|polynomial| {
                let value = bfv.to_coefficients(self.evaluate(polynomial, &powers, keys));
                let mut bytes = Vec::new();
                packed::write_rounded(bfv, value, settings.reply_bits(), &mut bytes);
                bytes
            });
            replies.collect::<Vec<_>>().concat()
        });
        strips.collect::<Vec<_>>().concat()
    }

    fn powers(
        &self,
        sources: Vec<SeededCiphertext<Coefficients>>,
        keys: &EvaluationKeys,
    ) -> BTreeMap<usize, Power> {
        let bfv = &self.plan.engine.bfv;
        let new = |ciphertext| Power { ciphertext, factor: OnceLock::new() };
        let sources =
            sources.into_par_iter().map(|source| new(bfv.to_ntt(bfv.expand_seed(source))));
        let mut powers: BTreeMap<_, _> =
            self.plan.settings.source_powers.par_iter().copied().zip(sources).collect();
        powers.insert(0, new(self.one.clone()));
        for round in &self.plan.engine.rounds {
            let make = |&Step { power, left, right }: &Step| {
                let factors = [left, right].map(|power| self.factor(&powers[&power]));
                (power, new(self.sum_of_products(&[factors], keys)))
            };
            let made: Vec<_> = round.par_iter().map(make).collect();
            powers.extend(made);
        }
        powers
    }

    /// The blocks' products with the high powers are summed before they are scaled and
    /// relinearised, so a polynomial costs those steps once.
    fn evaluate(
        &self,
        polynomial: &Polynomial,
        powers: &BTreeMap<usize, Power>,
        keys: &EvaluationKeys,
    ) -> Ciphertext<Ntt> {
        let (settings, bfv) = (&self.plan.settings, &self.plan.engine.bfv);
        let block = |start: usize| {
            let low = powers.range(..=settings.low_degree).map(|(_, power)| &power.ciphertext);
            let mut sum = bfv.zero_ciphertext();
            bfv.multiply_add(&mut sum, low.zip(&polynomial[start..]));
            sum
        };
        let mut sum = block(0);
        let highs: Vec<usize> = high_powers(settings.low_degree, settings.bundle_size).collect();
        if !highs.is_empty() {
            let blocks: Vec<_> =
                highs.par_iter().map(|&high| self.multiplier.factor(block(high))).collect();
            let pairs =
                blocks.iter().zip(highs).map(|(block, high)| [block, self.factor(&powers[&high])]);
            bfv.add(&mut sum, &self.sum_of_products(&pairs.collect::<Vec<_>>(), keys));
        }
        sum
    }

    fn factor<'a>(&self, power: &'a Power) -> &'a Factor {
        power.factor.get_or_init(|| self.multiplier.factor(power.ciphertext.clone()))
    }

    fn sum_of_products(&self, pairs: &[[&Factor; 2]], keys: &EvaluationKeys) -> Ciphertext<Ntt> {
        let key = keys.0.as_ref().expect("these keys were parsed for a circuit that multiplies");
        self.plan.engine.bfv.relinearise(self.multiplier.sum_of_products(pairs), key, Lift::Centred)
    }
}

#[cfg(test)]
mod released;
#[cfg(test)]
mod tests;
