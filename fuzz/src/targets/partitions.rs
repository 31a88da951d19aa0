//! A partition's proof, the list in the store, and the descriptions that a publisher may commit to.

use std::sync::LazyLock;

use quoth_merkle_commit::{Manifest, PartitionList, PartitionProof};

use crate::fixtures::{read, tagged};
use crate::targets::manifests;

const FOLDER: &str = "e2e/tests/fixtures/v2-partitions";

/// An input's second byte chooses one.
static DATASETS: LazyLock<[(Manifest, PartitionList); 4]> = LazyLock::new(|| {
    ["raw", "sealpir", "set", "stateless"].map(|name| {
        let whole = Manifest::parse(&read(&format!("{FOLDER}/{name}.manifest"))).unwrap();
        let partitions = whole.partitions.unwrap();
        let file = read(&format!("{FOLDER}/store/{}.shard", partitions.root));
        let (_, text) = str::from_utf8(&file).unwrap().split_once('\n').unwrap();
        (whole, PartitionList::parse(text, partitions).unwrap())
    })
});

pub fn seeds() -> Vec<Vec<u8>> {
    let of_dataset = |(which, (whole, list)): (u8, &(Manifest, PartitionList))| {
        let inputs = [
            list.prove(1).unwrap().to_bytes(),
            list.to_text().into(),
            whole.to_description().into(),
        ];
        (0..).zip(inputs).map(move |(tag, input)| tagged(tag, &tagged(which, &input)))
    };
    (0..).zip(&*DATASETS).flat_map(of_dataset).collect()
}

pub fn run(input: &[u8]) -> bool {
    let &[tag, which, ref bytes @ ..] = input else { return false };
    let Some((whole, list)) = DATASETS.get(usize::from(which)) else { return false };
    match (tag, str::from_utf8(bytes)) {
        (0, _) => PartitionProof::parse(bytes).is_ok_and(|proof| {
            assert_eq!(proof.to_bytes(), bytes);
            let is_real = list.prove(proof.number()).is_some_and(|it| it.to_bytes() == bytes);
            assert_eq!(proof.verify(whole, proof.number()).is_ok(), is_real);
            is_real
        }),
        (1, Ok(text)) => PartitionList::parse(text, whole.partitions.unwrap())
            .map(|read| assert_eq!(read.to_text(), list.to_text()))
            .is_ok(),
        (2, Ok(text)) => whole.with_description(text).is_ok_and(|it| manifests::is_usable(&it)),
        _ => false,
    }
}
