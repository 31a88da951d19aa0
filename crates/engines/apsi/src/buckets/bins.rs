//! Which rows each bin holds. Each copy shuffles the rows and cuts them into bins of one size.

use quoth_merkle_commit::Digest;
use sha3::Shake128;
use sha3::digest::{ExtendableOutput, Update, XofReader};

use super::Settings;

/// The rows in the order of their *places*: copy after copy, and within each, bin after bin.
pub(super) struct Bins {
    rows: Vec<u32>,
    /// For each row, its place in each copy.
    places: Vec<u32>,
    copies: usize,
    positions: usize,
}

impl Bins {
    /// Shuffles after Fisher and Yates. All shards share the result, so one query suits them all.
    pub(super) fn new(settings: &Settings, roots: &[Digest]) -> Self {
        let Settings { copies, positions, .. } = *settings;
        let seed = Digest::tagged("set-bins", &[&Digest::of_parts(roots).0]);
        let (mut stream, mut draw) = (Shake128::default().chain(seed).finalize_xof(), [0; 8]);
        let (mut rows, mut places) = (Vec::new(), vec![0; copies * settings.rows()]);
        for copy in 0..copies {
            let mut order: Vec<u32> = (0..settings.rows() as u32).collect();
            for last in 1..order.len() {
                stream.read(&mut draw);
                order.swap(last, (u64::from_be_bytes(draw) % (last as u64 + 1)) as usize);
            }
            for row in order {
                places[row as usize * copies + copy] = rows.len() as u32;
                rows.push(row);
            }
        }
        Self { rows, places, copies, positions }
    }

    pub(super) fn row_at(&self, bin: usize, position: usize) -> usize {
        self.rows[bin * self.positions + position] as usize
    }

    /// A row's bin in each copy, with its position there.
    pub(super) fn of_row(&self, row: usize) -> impl Iterator<Item = (usize, usize)> {
        let places = self.places[row * self.copies..][..self.copies].iter();
        places.map(|&place| (place as usize / self.positions, place as usize % self.positions))
    }
}
