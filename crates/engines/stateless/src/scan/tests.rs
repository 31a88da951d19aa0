//! Every kernel against plain 128-bit arithmetic.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

const INPUTS: usize = 2 * CHUNK;
const OUTPUTS: usize = 2 * BAND * STRIP;

#[test]
fn every_kernel_is_exact_on_random_and_extreme_values_in_passes_of_any_size() {
    let mut random = StdRng::seed_from_u64(0);
    // The first outputs have the largest words throughout.
    let word = |index| match index % OUTPUTS {
        0 => i16::MIN,
        1 => i16::MAX,
        _ => random.random(),
    };
    let words: Vec<i16> = (0..INPUTS * OUTPUTS).map(word).collect();
    let lowest_digits = (0..4).map(|place| RADIX.pow(place) * RADIX / 2).sum::<i64>() as u64;
    let extremes = [0, MODULUS - 1, MODULUS / 2, MODULUS / 2 + 1, MODULUS - lowest_digits];
    let mut residues = extremes.map(|residue| vec![residue; INPUTS]).to_vec();
    residues.extend((0..3).map(|_| (0..INPUTS).map(|_| random.random_range(0..MODULUS)).collect()));
    let product = |residues: &Vec<u64>| {
        let term = |input: usize, output| {
            i128::from(words[input * OUTPUTS + output]) * i128::from(centred(residues[input]))
        };
        (0..OUTPUTS).map(|output| (0..INPUTS).map(|input| term(input, output)).sum()).collect()
    };
    let expected: Vec<Vec<i128>> = residues.iter().map(product).collect();

    let mut matrix = Matrix::new(INPUTS, OUTPUTS).unwrap();
    for chunk in 0..INPUTS / CHUNK {
        matrix.fill(chunk, |input, first| {
            std::array::from_fn(|i| words[(chunk * CHUNK + input) * OUTPUTS + first + i])
        });
    }
    let vectors: Vec<_> = residues.iter().map(|residues| Vector::new(residues)).collect();
    let vectors: Vec<_> = vectors.iter().collect();
    println!("this CPU runs {} kernels", kernels().len());
    for kernel in kernels() {
        matrix.kernel = kernel;
        for size in [1, 3, 8] {
            let products = vectors.chunks(size).flat_map(|pass| matrix.multiply(pass));
            assert!(products.eq(expected.iter().cloned()), "in passes of {size}");
        }
    }
}
