//! Circuits, and schemes that were written with the enclave kit.

mod agreement;
mod commands;
mod dishonest;
mod kit;
mod random;

const SCORING: &str = include_str!("../../../../examples/circuits/scoring.circuit");

fn values<const COUNT: usize>(fields: [(&str, i64); COUNT]) -> quoth_client::Values {
    fields.map(|(name, number)| (name.to_owned(), vec![number])).into()
}
