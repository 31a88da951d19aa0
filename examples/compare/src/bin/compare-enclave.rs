//! The measured program that compares encrypted numbers.

use std::process::ExitCode;

use bincode::Options;
use quoth_compare::{BITS, PARAMETERS, check, read_bits, write_bits};
use quoth_enclave::{CommittedShard, Error, Manifest, Message, Program};
use quoth_enclave::{parse_queries, replies, split_keys};
use tfhe::boolean::prelude::{BinaryBooleanGates, Ciphertext, ServerKey};
use tfhe::boolean::server_key::CompressedServerKey;
use tfhe::core_crypto::prelude::PBSOrder;

const MAX_QUERIES: usize = 8;

struct Compare;

impl Program for Compare {
    fn load(manifest: &Manifest, _no_data: CommittedShard) -> Result<Self, Error> {
        check(manifest).map(|()| Self)
    }

    fn answer(&self, request: &[Message]) -> Result<Vec<Message>, Error> {
        let (keys, queries) = split_keys(request)?;
        let queries = parse_queries(queries, MAX_QUERIES, |query| read_bits(query, 2 * BITS))?;
        // `tfhe` panics on some malformed keys, which must not end the enclave.
        let key = std::panic::catch_unwind(|| server_key(keys)).ok().flatten();
        let key = key.ok_or("bad evaluation keys")?;
        Ok(replies(queries.iter().map(|bits| write_bits(compare(&key, bits.split_at(BITS))))))
    }
}

/// Less, and equal. The highest bit in which the numbers differ decides.
fn compare(key: &ServerKey, (a, b): (&[Ciphertext], &[Ciphertext])) -> [Ciphertext; 2] {
    let lowest = [key.and(&key.not(&a[0]), &b[0]), key.xnor(&a[0], &b[0])];
    a.iter().zip(b).skip(1).fold(lowest, |[less, equal], (a, b)| {
        let same = key.xnor(a, b);
        [key.mux(&same, &less, b), key.and(&same, &equal)]
    })
}

/// Checks the key's shape first, since that decides how much memory it expands to.
fn server_key(bytes: &[u8]) -> Option<ServerKey> {
    let key: CompressedServerKey =
        bincode::options().with_fixint_encoding().deserialize(bytes).ok()?;
    let (bootstrap, switch, order) = key.into_raw_parts();
    let has_the_shape = bootstrap.input_lwe_dimension() == PARAMETERS.lwe_dimension
        && bootstrap.glwe_size() == PARAMETERS.glwe_dimension.to_glwe_size()
        && bootstrap.polynomial_size() == PARAMETERS.polynomial_size
        && bootstrap.decomposition_base_log() == PARAMETERS.pbs_base_log
        && bootstrap.decomposition_level_count() == PARAMETERS.pbs_level
        && bootstrap.ciphertext_modulus().is_native_modulus()
        && switch.input_key_lwe_dimension() == bootstrap.output_lwe_dimension()
        && switch.output_key_lwe_dimension() == PARAMETERS.lwe_dimension
        && switch.decomposition_base_log() == PARAMETERS.ks_base_log
        && switch.decomposition_level_count() == PARAMETERS.ks_level
        && switch.ciphertext_modulus().is_native_modulus()
        && order == PBSOrder::BootstrapKeyswitch;
    has_the_shape
        .then(|| CompressedServerKey::from_raw_parts(bootstrap, switch, order).decompress())
}

fn main() -> ExitCode {
    quoth_enclave::run::<Compare>()
}
