//! `ipir-sp-as-shipped BYTES`: that crate's own server on so many random bytes, with no paths and no
//! receipts, in the narrowest lines that keep to the 32,768 that Quoth allows.
//!
//! It prints the CPU seconds of loading and the bytes up and down. Then for every line of its input
//! it answers one fresh query, checks the answer, and prints the server's CPU seconds.

use std::error::Error;

use inspiring::TopKeyImages;
use ipir_sp::modulus_switch::{recover_published_c1, response_body_len};
use ipir_sp::serialize::{
    deserialize_packing_keys, serialize_packing_keys, serialized_fresh_query_len,
};
use ipir_sp::server::{build_pack_preprocessed_blocks_with_top, published_c1_rows};
use ipir_sp::{IPIRClient, IPIRServer, ProductionSimplePirParams, SimplePirProfile};
use quoth_bench_programs::timed;

const BLOCK_BYTES: u64 = 4096;
const MAX_LINES: u64 = 1 << 15;

fn main() -> Result<(), Box<dyn Error>> {
    let bytes: u64 = std::env::args().nth(1).ok_or("usage: ipir-sp-as-shipped BYTES")?.parse()?;
    let line_bytes = bytes.div_ceil(MAX_LINES).next_multiple_of(BLOCK_BYTES);
    let lines = bytes.div_ceil(line_bytes);
    let profile = ProductionSimplePirParams::new(lines, 8 * line_bytes, SimplePirProfile::P16Q49)?;
    let (ring, shape, client) = (profile.rlwe(), profile.ypir(), IPIRClient::new(&profile));
    let masks = client.generate_public_query_setup_simplepir_from_seed([1; 32]);

    let ((server, top, blocks), load) = timed(|| {
        let words = std::iter::repeat_with(|| fastrand::u16(..));
        let server = IPIRServer::new_auto_kernel_from_profile(&profile, words, false, true);
        let hint = server.perform_offline_precomputation_simplepir(ring, masks.polys());
        let top = TopKeyImages::build(ring);
        let blocks = build_pack_preprocessed_blocks_with_top(ring, &hint.crs_blocks, &top);
        (server, top, blocks)
    });
    let blocks = blocks?;
    let c1 =
        recover_published_c1(&published_c1_rows(&blocks, ring.q), ring.d, blocks.len(), ring.q);
    let down = blocks.len() * response_body_len(ring.d, shape.q_prime_1);
    println!("{load} {} {down}", serialized_fresh_query_len(ring, shape));

    for _ in std::io::stdin().lines() {
        let line = fastrand::usize(..shape.db_rows);
        let (query, keys, secret) = client.generate_fresh_query_simplepir(&masks, line);
        let query = query.to_switched_bytes(ring.q, shape.query_bits);
        let keys = serialize_packing_keys(ring, &keys)?;
        let (answered, seconds) = timed(|| {
            let keys = deserialize_packing_keys(ring, &keys)?;
            server.perform_full_online_computation_simplepir_measured(
                ring, &query, &keys, &top, &blocks,
            )
        });
        let words = client.decode_response_simplepir_raw(&secret, &c1, &answered?.0);
        if !words.into_iter().eq(server.get_row(line).into_iter().map(u64::from)) {
            return Err(format!("line {line} came back wrong").into());
        }
        println!("{seconds}");
    }
    Ok(())
}
