//! Our server and client against recorded output of Microsoft's SealPIR.

use quoth_lattice::seal::read_secret_key;
use quoth_merkle_commit::tree::{Tree, leaf_hash};
use quoth_sealpir::{Client, Database, Options, Reply, Table, parameters};
use sha3::Shake128;
use sha3::digest::ExtendableOutput;

fn vector(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/vectors/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn agrees_with_microsoft(case: &str, count: usize, size: usize, sides: &[usize], index: usize) {
    let mut data = vec![0; count * size];
    Shake128::digest_xof(case, &mut data);
    let options = Options { shards: 1, dimensions: Some(sides.len()) };
    let Table { plan, shards } = Table::for_microsoft_clients(&data, size, options).unwrap();
    assert_eq!(plan.sides(), sides);
    let tree = Tree::new(shards[0].chunks(plan.row_bytes()).map(leaf_hash).collect());
    let database = Database::new(plan.clone(), &shards[0], &tree).unwrap();

    let keys = database.parse_keys(&vector("galois.keys")).unwrap();
    let query = database.parse_query(&vector(&format!("{case}.query"))).unwrap();
    let theirs = vector(&format!("{case}.reply"));
    assert!(database.answer(&keys, query) == theirs, "our reply differs from Microsoft's");
    assert_eq!(theirs.len(), plan.reply_bytes());

    let client = Client::with_key(read_secret_key(parameters(), &vector("secret.key")).unwrap());
    let location = plan.locate(&(index as u64).to_be_bytes());
    let our_query = database.parse_query(&client.query(&plan, location.home).unwrap()).unwrap();
    for reply in [theirs, database.answer(&keys, our_query)] {
        let rows = client
            .open(&plan, 0, location.home, &Reply::parse(&plan, &reply).unwrap())
            .unwrap()
            .rows;
        assert_eq!(plan.extract(&location, &rows).unwrap(), data[index * size..][..size]);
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
