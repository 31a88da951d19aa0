//! The tree against RFC 6962's recursive definitions, for every small size.

use quoth_merkle_commit::Digest;
use quoth_merkle_commit::tree::{self, Tree, leaf_hash};

fn leaves(count: u64) -> Vec<Digest> {
    (0..count).map(|i| leaf_hash(&i.to_be_bytes())).collect()
}

fn defined_root(leaves: &[Digest]) -> Digest {
    match leaves {
        [] => Digest::of(&[]),
        [leaf] => *leaf,
        _ => {
            let (left, right) = leaves.split_at(leaves.len().next_power_of_two() / 2);
            Digest::of(&[&[1][..], &defined_root(left).0, &defined_root(right).0].concat())
        }
    }
}

#[test]
fn roots_are_as_defined() {
    assert_eq!(
        leaf_hash(b"").to_string(),
        "6e340b9cffb37a989ca544e6bb780a2c78901d3fb33738768511a30617afa01d"
    );
    for size in 0..70 {
        assert_eq!(Tree::new(leaves(size)).root(), defined_root(&leaves(size)));
    }
}

#[test]
fn a_path_holds_at_its_own_position_only() {
    for size in 1..40 {
        let (leaves, tree) = (leaves(size), Tree::new(leaves(size)));
        for index in 0..size {
            let path: Vec<Digest> = tree.inclusion_path(index).collect();
            assert!(path.len() <= tree::depth(size));
            for claimed in (0..=size).chain([u64::MAX]) {
                let root = tree::root_from_path(leaves[index as usize], claimed, size, &path);
                assert_eq!(root == Ok(tree.root()), claimed == index);
            }
        }
    }
    assert!(tree::root_from_path(leaf_hash(b""), u64::MAX - 1, u64::MAX, &[]).is_err());
}

#[test]
fn a_consistency_proof_holds_for_a_prefix_only() {
    for new_size in 1..40 {
        let tree = Tree::new(leaves(new_size));
        for old_size in 1..=new_size {
            let (old, new) = ((old_size, defined_root(&leaves(old_size))), (new_size, tree.root()));
            let (proof, wrong) = (tree.consistency_proof(old_size), Digest([0; 32]));
            assert_eq!(tree::verify_consistency(old, new, &proof), Ok(()));
            assert!(tree::verify_consistency((old_size, wrong), new, &proof).is_err());
            assert!(tree::verify_consistency(old, (new_size, wrong), &proof).is_err());
            assert!(tree::verify_consistency(old, new, &[&proof[..], &[wrong]].concat()).is_err());
        }
    }
}
