//! The BFV scheme over `Z_Q[x]/(x^N + 1)`, computing the same bytes as Microsoft SEAL 4.x.
//!
//! [`Parameters`] owns the tables and evaluates; [`SecretKey`] encrypts and decrypts; [`seal`]
//! reads and writes SEAL's serialisation, and [`packed`] a smaller one. Whether a polynomial holds
//! [`Coefficients`] or [`Ntt`] values is part of its type.
//!
//! Public data goes through the fastest kernels that the CPU has. Secret data goes through the
//! portable integer kernels alone, which neither branch on a value nor index by one.

mod batching;
pub mod cuckoo;
mod evaluate;
mod galois;
mod interpolation;
mod kernels;
mod key_switching;
mod levelled;
mod matrix;
mod modulus;
mod narrow;
pub mod packed;
mod parameters;
mod poly;
mod prime_ring;
mod product;
mod sampling;
pub mod seal;
mod secret_key;

pub use batching::BatchEncoder;
pub use galois::{GaloisKey, SeededGaloisKey};
pub use interpolation::{LANES, Lanes};
pub use kernels::{Backend, Lift};
pub use key_switching::{RelinKey, SeededRelinKey};
pub use levelled::{Addend, Levelled};
pub use matrix::{MatrixError, PlaintextMatrix};
pub use narrow::NarrowMatrix;
pub use parameters::{ParameterError, Parameters, is_prime, ntt_primes, secure_modulus_bits};
pub use poly::{Ciphertext, Coefficients, Ntt, Plaintext, Poly, SeededCiphertext};
pub use prime_ring::PrimeRing;
pub use product::{Factor, Multiplier, Product};
pub use sampling::{RandomnessUnavailable, below as random_below};
pub use secret_key::SecretKey;
