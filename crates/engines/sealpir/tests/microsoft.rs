//! Our server and client against recorded output of Microsoft's SealPIR.

mod table;

use quoth_lattice::seal::read_secret_key;
use quoth_merkle_commit::tree::Tree;
use quoth_scheme::lookup::{LookupEngine, Options};
use quoth_sealpir::{Client, Database, Reply, parameters};
use sha3::Shake128;
use sha3::digest::ExtendableOutput;

use table::Table;

fn vector(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/vectors/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn agrees_with_microsoft(case: &str, count: usize, size: usize, sides: &[usize], index: usize) {
    let mut data = vec![0; count * size];
    Shake128::digest_xof(case, &mut data);
    let options = Options { shards: 1, dimensions: Some(sides.len()), ..Options::default() };
    let Table { plan, shards } = Table::microsoft(&data, size, options).unwrap();
    assert_eq!(plan.sides(), sides);
    let tree = Tree::of_rows(&shards[0], plan.table().row_bytes());
    let database = Database::new(plan.clone(), &shards[0], &tree).unwrap();

    let keys = database.parse_keys(&vector("galois.keys")).unwrap();
    let query = database.parse_query(&vector(&format!("{case}.query"))).unwrap();
    let theirs = vector(&format!("{case}.reply"));
    assert!(database.answer(&keys, query) == theirs, "our reply differs from Microsoft's");
    assert_eq!(theirs.len(), plan.reply_bytes());

    let client = Client::with_key(read_secret_key(parameters(), &vector("secret.key")).unwrap());
    let location = plan.table().locate(&(index as u64).to_be_bytes());
    let our_query = database.parse_query(&client.query(&plan, location.home).unwrap()).unwrap();
    for reply in [theirs, database.answer(&keys, our_query)] {
        let entries = client.decrypt(&plan, &Reply::parse(&plan, &reply).unwrap()).unwrap();
        let rows = plan.table().open(0, location.home, &entries).unwrap().rows;
        assert_eq!(plan.table().extract(&location, &rows).unwrap(), data[index * size..][..size]);
    }
}

#[test]
fn one_dimension() {
    agrees_with_microsoft("one-dimension", 1000, 128, &[14], 999);
}

#[test]
fn small() {
    agrees_with_microsoft("small", 4096, 288, &[11, 11], 2718);
}

#[test]
fn reference() {
    agrees_with_microsoft("reference", 1 << 20, 128, &[116, 116], 777_777);
}
