//! The portable kernels against plain arithmetic, and the fastest ones against the portable.

use bytemuck::Zeroable;
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::cells::BLOCK;
use super::*;

/// Runs one kernel on two buffers.
type Call<'a> = &'a dyn Fn(&dyn Kernels, &mut [u64], &mut [u64]);

/// The largest prime of this size that has an NTT of this degree.
fn ring(bits: u32, degree: usize) -> Ring {
    (1..)
        .map(|k| (1u64 << bits) - k * 2 * degree as u64 + 1)
        .find_map(|q| Ring::new(Modulus::new(q)?, degree, Backend::Fastest))
        .unwrap()
}

/// Each set of kernels that this CPU runs for the ring. One without AVX-512 gives AVX2 twice.
fn backends(ring: &Ring) -> [Arc<dyn Kernels>; 3] {
    let degree = ring.constant_time.twiddles.len();
    [Backend::Fastest, Backend::Avx2, Backend::Portable]
        .map(|backend| Ring::new(ring.modulus, degree, backend).unwrap().fast)
}

/// Random residues, then the patterns that push sums and products to their bounds.
fn samples(q: u64, length: usize, rng: &mut StdRng) -> Vec<Vec<u64>> {
    let extremes = [0, 1, q / 2, q / 2 + 1, q - 1];
    let mut samples = vec![
        (0..length).map(|_| rng.random_range(0..q)).collect(),
        (0..length).map(|_| extremes[rng.random_range(0..extremes.len())]).collect(),
    ];
    samples.extend(extremes.map(|x| vec![x; length]));
    samples
}

#[test]
fn the_ntt_evaluates_at_odd_powers_of_the_smallest_root() {
    let (degree, ring) = (1024, ring(60, 1024));
    let q = ring.modulus;
    let root = q.smallest_root_vartime(2 * degree as u64).unwrap();
    let coefficients = &samples(q.value(), degree, &mut StdRng::seed_from_u64(1))[0];
    let mut values = coefficients.clone();
    ring.constant_time.forward(&mut values);
    for (i, &value) in values.iter().enumerate() {
        let point = q.pow_vartime(root, 2 * bit_reverse(i, degree) as u64 + 1);
        assert_eq!(value, coefficients.iter().rev().fold(0, |sum, &c| q.add(q.mul(sum, point), c)));
    }
    ring.constant_time.inverse(&mut values);
    assert_eq!(&values, coefficients);
}

#[cfg(target_arch = "x86_64")]
#[test]
fn avx2_is_chosen_exactly_when_it_can_be() {
    let cpu = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
    let vectorised =
        |ring: Ring| !std::ptr::addr_eq(Arc::as_ptr(&ring.fast), Arc::as_ptr(&ring.constant_time));
    assert_eq!(vectorised(ring(45, 1024)), cpu);
    assert!(!vectorised(ring(46, 1024)));
    assert!(!vectorised(Ring::new(ring(36, 1024).modulus, 1024, Backend::Portable).unwrap()));
}

#[test]
fn the_fastest_kernels_agree_with_the_portable_ones() {
    let mut rng = StdRng::seed_from_u64(2);
    for (bits, degree) in [(21, 4096), (27, 1024), (30, 2048), (36, 4096), (37, 8192), (45, 32768)]
    {
        let ring = ring(bits, degree);
        let (q, [fastest, avx2, portable]) = (ring.modulus.value(), backends(&ring));
        let inputs = samples(q, degree, &mut rng);
        for (a, b) in inputs.iter().flat_map(|a| inputs.iter().map(move |b| (a, b))) {
            let agree = |name: &str, kernel: Call| {
                let run = |kernels: &dyn Kernels| {
                    let (mut a, mut b) = (a.clone(), b.clone());
                    kernel(kernels, &mut a, &mut b);
                    (a, b)
                };
                let expected = run(&*portable);
                assert!(run(&*avx2) == expected, "{name}, {bits} bits, without AVX-512");
                assert!(run(&*fastest) == expected, "{name}, {bits} bits");
            };
            agree("forward", &|k, a, _| k.forward(a));
            agree("inverse", &|k, a, _| k.inverse(a));
            agree("convert_forward", &|k, a, b| k.convert_forward(a, b, q, Lift::Centred));
            agree("add_switch", &|k, x, _| {
                k.add_switch(x, &Switch { pairs: &[[&a[..], b]; 31], remainder: a, inverse: b[0] })
            });
            agree("butterfly", &|k, x, y| k.butterfly(x, y, b));
            agree("add", &|k, a, b| k.add(a, b));
            agree("multiply_add", &|k, x, y| k.multiply_add(x, y, a));
            agree("multiply_add_many", &|k, x, y| k.multiply_add_many(x, &[[&*y, a]; 9]));
            agree("scan_narrow", &|k, x, _| {
                let cells: Vec<_> = a.as_chunks().0.iter().map(NarrowCell::pack).collect();
                let vector = &bytemuck::cast_slice(b)[..33];
                k.scan_narrow(&cells, vector, bytemuck::cast_slice_mut(x));
            });
            agree("combine", &|k, x, y| k.combine(x, &[(&*y, a[0]); 32], q));
            agree("combine wide", &|k, x, y| {
                y.iter_mut().for_each(|word| *word <<= 45 - bits);
                k.combine(x, &[(y, a[0]), (a, q - 1)], (1 << 45) - 1);
            });
            agree("subtract_scale", &|k, x, y| k.subtract_scale(x, y, a[0]));
        }
    }
}

#[test]
fn conversion_keeps_the_lifted_integer() {
    let mut rng = StdRng::seed_from_u64(3);
    let ring = ring(36, 1024);
    let all = backends(&ring);
    for from in [2_056_193, 0xf_fffc_4001, 0x1f_fffe_0001, (1 << 45) - 1, (1 << 60) - 1] {
        for source in samples(from, 1024, &mut rng) {
            for lift in [Lift::Unsigned, Lift::Centred] {
                let expected: Vec<u64> = source
                    .iter()
                    .map(|&x| {
                        x as i64
                            - if lift == Lift::Centred && x > from / 2 { from as i64 } else { 0 }
                    })
                    .map(|x| x.rem_euclid(ring.modulus.value() as i64) as u64)
                    .collect();
                for kernels in &all {
                    let mut target = vec![0; 1024];
                    kernels.convert(&mut target, &source, from, lift);
                    assert!(target == expected, "from {from}, {lift:?}");
                    kernels.convert_forward(&mut target, &source, from, lift);
                    kernels.inverse(&mut target);
                    assert!(target == expected, "from {from}, {lift:?}, through the NTT");
                }
            }
        }
    }
}

#[test]
fn the_scan_is_exact_up_to_its_overflow_bound() {
    let mut rng = StdRng::seed_from_u64(4);
    let ring = ring(Cell::BITS, 4096);
    let (q, all) = (ring.modulus, backends(&ring));
    for rows in [2, 126, 128, 130, 512, 4098] {
        let mut inputs = samples(q.value(), rows * 2 * BLOCK, &mut rng);
        // Large products with random low bits make the doubles round the most.
        inputs.push(
            (0..rows * 2 * BLOCK).map(|_| q.value() / 2 - rng.random_range(0..1 << 20)).collect(),
        );
        for (plain, vector) in inputs.iter().flat_map(|a| inputs.iter().map(move |b| (a, b))) {
            let plain: &[[u64; BLOCK]] = plain.as_chunks().0;
            let vector: &[CiphertextBlock] = bytemuck::cast_slice(vector);
            let expected = [0, 1].map(|column| {
                [0, 1].map(|half| {
                    std::array::from_fn(|slot| {
                        let terms = plain[column * rows..].iter().zip(vector);
                        terms.fold(0, |sum, (p, v)| q.add(sum, q.mul(p[slot], v[half][slot])))
                    })
                })
            });
            for kernels in &all {
                let mut cells = vec![Cell::zeroed(); rows];
                for (cell, [a, b]) in cells.chunks_mut(1).zip(plain.as_chunks().0) {
                    kernels.pack(cell, [a, b]);
                }
                let low_words =
                    [0, 1].map(|row| Vec::from_iter(cells.iter().map(|it| it.low_words[row])));
                let columns = Columns {
                    low_words: [&low_words[0], &low_words[1]],
                    high_nibbles: &Vec::from_iter(cells.iter().map(|it| it.high_nibbles)),
                    stride: rows / 2,
                    block_stride: rows,
                };
                let mut products = [[[1; BLOCK]; 2]; 2];
                kernels.scan(columns, vector, &mut products);
                assert_eq!(products, expected, "{rows} rows");
            }
        }
    }
}
