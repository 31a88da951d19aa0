//! Looks for secrets in running times. Give a word, such as `refresh`, to run only the lines that have it.

mod dudect;
mod keyed;

use std::hint::black_box;
use std::process::ExitCode;

use dudect::measure;
use quoth_apsi::buckets;
use quoth_lattice::seal::{self, Version};
use quoth_lattice::{BatchEncoder, SecretKey};
use quoth_merkle_commit::tree::Tree;
use quoth_rows::Records;
use quoth_scheme::lookup::{LookupEngine, Options, Wanted};
use quoth_sealpir::{Client, Plan, parameters};
use quoth_sets::oprf::{Blinded, Input, Key, Weights};
use rand::RngExt;

const POOL: usize = 16;

fn main() -> ExitCode {
    let bfv = parameters();
    let (degree, modulus) = (bfv.degree(), bfv.plain_modulus());
    // Both classes draw from a pool, so that they meet the cache alike.
    let pools = [false, true].map(|is_random| [(); POOL].map(|()| saved_key(is_random)));
    let key = |is_random: bool| {
        let saved = &pools[usize::from(is_random)][rand::random_range(..POOL)];
        seal::read_secret_key(bfv, saved).unwrap()
    };
    let values = |is_random: bool| -> Vec<u64> {
        let mut rng = rand::rng();
        (0..degree).map(|_| rng.random_range(..modulus) * u64::from(is_random)).collect()
    };
    let message = |is_random| bfv.plaintext(values(is_random)).unwrap();
    let ciphertext = bfv.expand_seed(key(true).encrypt(&message(true)).unwrap());
    let (encoder, client) = (BatchEncoder::new(bfv).unwrap(), Client::generate().unwrap());
    let records = Records::Fixed { bytes: 1 << 22, record_bytes: 128 };
    let (plan, _) = Plan::pack(records, Options::default()).unwrap();
    let home = |is_random| rand::random_range(..plan.table().rows()) * usize::from(is_random);
    let scalar = |is_random| {
        let mut bytes = rand::random::<[u8; 32]>().map(|byte| byte * u8::from(is_random));
        (bytes[0], bytes[31]) = (bytes[0] | 1, 0);
        Key::from_bytes(&bytes).unwrap()
    };
    // The proof's weights are public and take variable time. They would repeat with the request.
    let request = || Blinded::new(vec![Input::padding()]).requests()[0].clone();
    let control = |is_random| 4000 * (1 + usize::from(is_random & rand::random::<bool>()));

    println!("{:<44}{:>10}{:>12}{:>8}", "", "pairs", "median", "|t|");
    let leaks = [
        measure("decrypt, by key", key, |key| key.decrypt(&ciphertext)),
        measure(
            "encrypt, by key and message",
            |it| (key(it), message(it)),
            |(key, it)| key.encrypt(it),
        ),
        measure("make a Galois key, by key", key, |key| key.galois_key(3)),
        measure("make a relinearisation key, by key", key, SecretKey::relin_key),
        measure("encode slots, by value", values, |values| encoder.encode(values)),
        measure("decode slots, by value", message, |message| encoder.decode(message)),
        measure("make a query, by row", home, |&home| {
            client.compact_query(&plan, Wanted::alone(home))
        }),
        measure(
            "answer the OPRF, by key",
            |it| (scalar(it), request()),
            |(key, request)| key.answer(request, Weights::WholeBatch),
        ),
        opening_by_verdict(),
        keyed::refresh(),
        keyed::sequestered(),
    ];
    // The test must notice 4,000 more multiplications, for every other secret, beside a decryption.
    let is_sharp = measure(
        "control: decrypt, and a planted leak",
        |it| (key(true), control(it)),
        |(key, steps)| {
            (
                key.decrypt(&ciphertext),
                (0..*steps).fold(3usize, |x, _| black_box(x.wrapping_mul(x))),
            )
        },
    );
    let is_sharp = is_sharp && keyed::control();
    if is_sharp && !leaks.contains(&true) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// The secret is whether root's spoilt bucket was among those that came back.
fn opening_by_verdict() -> bool {
    let size = quoth_sets::Size::new(20_000, None).unwrap();
    let (settings, _) = buckets::choose(size, Some(100), 1).unwrap();
    let rows: Vec<u8> = rand::random_iter().take(settings.rows() * settings.row_bytes).collect();
    let tree = Tree::of_rows(&rows, settings.row_bytes);
    let plan = buckets::Plan::new(settings, &[tree.root()]);
    let client = buckets::Client::generate(plan.clone()).unwrap();
    let placement = client.place(&[0]).unwrap();
    let query = client.encrypt(&placement).unwrap();
    let replies = [false, true].map(|is_spoilt| {
        let rows = [&[rows[0] ^ u8::from(is_spoilt)], &rows[1..]].concat();
        let database = buckets::Database::new(plan.clone(), &rows, &tree).unwrap();
        let reply = database.answer(database.parse_query(&query).unwrap());
        assert_eq!(client.open(&placement, 0, &reply).verdict().is_err(), is_spoilt);
        reply
    });
    let reply = |is_spoilt: bool| replies[usize::from(is_spoilt)].clone();
    measure("open a set's reply, by its verdict", reply, |it| client.open(&placement, 0, it))
}

/// The fixed key is zero, which is as far from a random one as a key can be.
fn saved_key(is_random: bool) -> Vec<u8> {
    let bfv = parameters();
    let key = SecretKey::generate(bfv).unwrap();
    let mut saved = seal::write_secret_key(&key, Version::DEFAULT).to_vec();
    if !is_random {
        let words = saved.len() - 8 * bfv.degree() * bfv.primes().count();
        saved[words..].fill(0);
    }
    saved
}
