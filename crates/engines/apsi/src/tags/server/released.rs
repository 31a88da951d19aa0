//! The circuits that the first release chose from. Stored sets use them, with bundles up to these sizes.

use crate::tags::apsi_file::primes_of_sizes;
use crate::tags::{Settings, powers};

/// A degree, the sizes of the primes, and a plaintext modulus.
type Ring = (usize, &'static [u32], u64);

const NO_PRODUCTS: Ring = (2048, &[45], 40_961);
const ONE_PRODUCT: Ring = (4096, &[38, 37, 34], 65_537);
const THREE_PRODUCTS: Ring = (8192, &[44, 44, 44, 44, 42], 4_079_617);

/// A ring, the largest bundle, the low degree, and the source powers, or none if the client sends
/// all that are needed. Listed sources are solutions of the postage stamp problem.
const CIRCUITS: [(Ring, usize, usize, &[usize]); 9] = [
    (NO_PRODUCTS, 96, 96, &[]),
    (ONE_PRODUCT, 48, 6, &[]),
    (ONE_PRODUCT, 99, 9, &[]),
    (ONE_PRODUCT, 168, 12, &[]),
    (ONE_PRODUCT, 40, 40, &[1, 3, 4, 9, 11, 16, 17, 19, 20]),
    (ONE_PRODUCT, 64, 64, &[1, 3, 4, 9, 11, 16, 21, 23, 28, 29, 31, 32]),
    (
        ONE_PRODUCT,
        152,
        152,
        &[1, 3, 4, 5, 8, 14, 20, 26, 32, 38, 44, 50, 56, 62, 68, 71, 72, 73, 75, 76],
    ),
    (THREE_PRODUCTS, 782, 26, &[1, 5, 8, 27, 135]),
    (THREE_PRODUCTS, 1304, 44, &[1, 3, 11, 18, 45, 225]),
];

/// Each circuit's ring, powers and largest bundle. The settings of the hash table are left at 0.
pub(crate) fn circuits() -> impl Iterator<Item = Settings> {
    CIRCUITS.into_iter().map(|(ring, max_bundle_size, low_degree, sources)| {
        let (degree, bits, plain_modulus) = ring;
        let primes = primes_of_sizes(degree, bits).expect("there are primes of these sizes");
        let source_powers = match sources {
            [] => powers::needed(low_degree, max_bundle_size).collect(),
            listed => listed.to_vec(),
        };
        let ring = Settings { degree, primes, plain_modulus, ..Settings::default() };
        Settings { bundle_size: max_bundle_size, low_degree, source_powers, ..ring }
    })
}
