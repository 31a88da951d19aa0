//! What someone who has a table's rows, and can apply its OPRF, may read from them in the clear.

use quoth_sets::Membership;
use rayon::prelude::*;
use sha3::digest::XofReader;

use crate::tags::filler::Filler;
use crate::tags::{Member, Plan};
use quoth_sets::oprf::Output;

/// A filler's tag is drawn again if it clashes with another, which is seldom.
const FILLER_DRAWS: usize = 16;

impl Plan {
    /// Looks a member up in a table's rows, in the clear, as an auditor may.
    pub fn find_in_rows(&self, shards: &[Vec<u8>], member: &Member) -> Membership<Vec<u8>> {
        let (settings, spread, tag) = (&self.settings, member.spread(), member.tag());
        let bins =
            shards[spread.shard(shards.len())].chunks(settings.bundles * settings.row_bytes());
        let in_bin = |bin| {
            let mut entries = bins.clone().nth(bin)?.chunks(settings.entry_bytes());
            let sealed =
                entries.find_map(|entry| entry.strip_prefix(&tag[..settings.tag_bytes()]))?;
            if settings.is_labeled() { member.open(sealed).map(Some) } else { Some(None) }
        };
        let labels: Option<Vec<_>> =
            spread.bins(settings.hashes, settings.bins).map(in_bin).collect();
        labels.and_then(|mut labels| labels.pop()).map_or(Membership::Absent, Membership::Found)
    }

    /// The number of members, given the OPRF's output for the padding.
    pub fn count_members(&self, shards: &[Vec<u8>], padding: &Output) -> u64 {
        let (settings, filler) = (&self.settings, Filler::new(padding, self.version));
        let in_row = |shard: usize, (index, row): (usize, &[u8])| {
            let is_filler = |(entry, bytes): &(usize, &[u8])| {
                let mut stream = filler.stream([
                    shard,
                    index / settings.bundles,
                    index % settings.bundles,
                    *entry,
                ]);
                let mut tag = vec![0; settings.tag_bytes()];
                (0..FILLER_DRAWS).any(|_| {
                    stream.read(&mut tag);
                    bytes.starts_with(&tag)
                })
            };
            // Members come first.
            let entries: Vec<_> = row.chunks(settings.entry_bytes()).enumerate().collect();
            entries.partition_point(|entry| !is_filler(entry))
        };
        let in_shard = |(shard, rows): (usize, &Vec<u8>)| -> usize {
            rows.par_chunks(settings.row_bytes()).enumerate().map(|row| in_row(shard, row)).sum()
        };
        (shards.iter().enumerate().map(in_shard).sum::<usize>() / settings.hashes) as u64
    }
}
