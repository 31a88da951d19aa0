//! Secrets and errors from the operating system, and public masks from SEAL's seeded generator.

use blake2b_simd::many::{HashManyJob, hash_many};
use blake2b_simd::{OUTBYTES, Params};
use zeroize::Zeroizing;

use crate::kernels::Ring;
use crate::poly::{Poly, Seed};

/// The operating system gave no random bytes.
#[derive(Debug, thiserror::Error)]
#[error("the operating system gave no randomness: {0}")]
pub struct RandomnessUnavailable(getrandom::Error);

pub(crate) fn seed() -> Result<Seed, RandomnessUnavailable> {
    let mut seed = [0; size_of::<Seed>()];
    getrandom::fill(&mut seed).map_err(RandomnessUnavailable)?;
    Ok(seed)
}

/// Uniform over -1, 0 and 1, to within `2^-64`. Rejection would be exact but not constant time.
pub(crate) fn ternary(count: usize) -> Result<Zeroizing<Vec<i64>>, RandomnessUnavailable> {
    from_random_words(count, |word| scale(word, 3) - 1)
}

/// Uniform from 0 to `bound - 1`, each to within `2^-64`.
pub fn below(bound: u64, count: usize) -> Result<Zeroizing<Vec<i64>>, RandomnessUnavailable> {
    from_random_words(count, |word| scale(word, bound))
}

fn scale(word: u64, bound: u64) -> i64 {
    ((u128::from(word) * u128::from(bound)) >> 64) as i64
}

/// SEAL's error: 21 coin flips minus 21 more, with variance 10.5.
pub(crate) fn error(count: usize) -> Result<Zeroizing<Vec<i64>>, RandomnessUnavailable> {
    // Counting the second 21 as tails gives the same distribution from one count.
    from_random_words(count, |word| i64::from((word >> 22).count_ones()) - 21)
}

fn from_random_words(
    count: usize,
    sample: impl Fn(u64) -> i64,
) -> Result<Zeroizing<Vec<i64>>, RandomnessUnavailable> {
    let mut words = Zeroizing::new(vec![0i64; count]);
    getrandom::fill(bytemuck::cast_slice_mut(&mut words)).map_err(RandomnessUnavailable)?;
    words.iter_mut().for_each(|word| *word = sample(*word as u64));
    Ok(words)
}

/// The uniform polynomial that SEAL derives from a seed.
pub(crate) fn uniform_vartime<Form>(seed: &Seed, degree: usize, rings: &[Ring]) -> Poly<Form> {
    let mut stream = (0..).flat_map(|counter| blake2xb_block(seed, counter));
    let mut poly = Poly::from_words(degree, stream.by_ref().take(degree * rings.len()).collect());
    for (limb, ring) in poly.limbs_mut().zip(rings) {
        let unbiased = u64::MAX - ring.modulus.reduce(u64::MAX) - 1;
        for word in limb {
            if *word >= unbiased {
                *word = stream.find(|&word| word < unbiased).expect("the stream is endless");
            }
            *word = ring.modulus.reduce(*word);
        }
    }
    poly
}

/// 4,096 bytes of BLAKE2Xb, keyed by the seed, over the counter.
fn blake2xb_block(seed: &Seed, counter: u64) -> Vec<u64> {
    const BYTES: u64 = 4096;
    // BLAKE2X keeps the output length in the upper half of BLAKE2b's node offset.
    let root = Params::new().key(seed).node_offset(BYTES << 32).hash(&counter.to_le_bytes());
    let mut leaf = Params::new();
    leaf.fanout(0).max_depth(0).max_leaf_length(OUTBYTES as u32).inner_hash_length(OUTBYTES);
    let mut jobs: Vec<HashManyJob> = (0..BYTES / OUTBYTES as u64)
        .map(|index| HashManyJob::new(leaf.node_offset(BYTES << 32 | index), root.as_bytes()))
        .collect();
    hash_many(&mut jobs);
    let mut words = Vec::with_capacity(BYTES as usize / 8);
    for job in jobs {
        words.extend(
            job.to_hash().as_array().as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)),
        );
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLES: usize = 1 << 20;

    fn moment(samples: &[i64], power: u32) -> f64 {
        samples.iter().map(|x| x.pow(power) as f64).sum::<f64>() / samples.len() as f64
    }

    // Every tolerance is over ten standard deviations.
    #[test]
    fn secrets_are_uniform_over_three_values() {
        let secret = ternary(SAMPLES).unwrap();
        assert!(secret.iter().all(|x| x.abs() <= 1));
        assert!(moment(&secret, 1).abs() < 0.01);
        assert!((moment(&secret, 2) - 2.0 / 3.0).abs() < 0.005);
    }

    #[test]
    fn errors_have_the_variance_that_the_security_table_assumes() {
        let error = error(SAMPLES).unwrap();
        assert!(error.iter().all(|x| x.abs() <= 21));
        assert!(moment(&error, 1).abs() < 0.04);
        assert!((moment(&error, 2) - 10.5).abs() < 0.16);
    }
}
