//! The publisher's side: members into bins and bundles, as rows to commit to.
//!
//! A row is one bundle of one bin: a fixed number of entries, each a tag and a sealed label. All of
//! it is pseudorandom, so neither the rows nor their root show anything of the items.

use quoth_merkle_commit::tree::{Tree, leaf_hash};
use quoth_merkle_commit::{Digest, Manifest};
use rayon::prelude::*;
use sha3::digest::XofReader;

use crate::choice::{Options, candidates, likely_load};
use crate::filler::Filler;
use crate::member::{LABEL_OVERHEAD, MAX_LABEL_BYTES, Spread};
use crate::oprf::{Output, PublicKey};
use crate::{Member, Plan, Settings, SettingsError};

/// How many bundles may be added to a layout before the next is tried.
const EXTRA_BUNDLES: usize = 8;

/// A set after the OPRF.
pub struct Content<'a> {
    /// The key that gave the outputs.
    pub oprf_key: PublicKey,
    /// The version to build.
    pub version: u64,
    /// The output for [`Input::padding`](crate::oprf::Input::padding).
    pub padding: Output,
    /// The outputs of different items, in any order.
    pub outputs: &'a [Output],
    /// One for each of them, if the set has labels.
    pub labels: Option<&'a [&'a [u8]]>,
}

/// A set's rows and their commitment.
pub struct Table {
    /// What the manifest will say.
    pub plan: Plan,
    /// Each shard's rows, laid end to end.
    pub shards: Vec<Vec<u8>>,
}

/// Why a set was not built.
#[derive(Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
pub enum BuildError {
    #[error("a label is over {MAX_LABEL_BYTES} bytes")]
    LabelTooLong,
    #[error("a set has 1 to {} shards", Manifest::MAX_SHARDS)]
    Shards,
    #[error("the parameters are refused: {0}")]
    Refused(SettingsError),
    #[error("no parameters fit this set, so use more shards or shorter labels: {0}")]
    NoParameters(SettingsError),
    #[error("the members do not fit the table's bundles")]
    NoRoom,
}

/// Not derived, since the cause would then be printed twice.
impl From<SettingsError> for BuildError {
    fn from(error: SettingsError) -> Self {
        Self::Refused(error)
    }
}

/// The members in an order that does not depend on the source, with what every layout needs of them.
struct Entries<'a> {
    content: &'a Content<'a>,
    members: Vec<(Member, Spread, usize)>,
    shards: usize,
}

impl Table {
    /// Chooses settings and builds. The same content and options always give the same rows.
    pub fn build(content: &Content, options: &Options) -> Result<Self, BuildError> {
        let entries = Entries::new(content, options.shards);
        let mut refusal = None;
        for candidate in candidates(content.outputs.len(), content.label_bytes()?, options)? {
            let bins = entries.bins(&candidate);
            let load = bins.iter().map(Vec::len).max().unwrap_or(0);
            let fewest = candidate.fitted(load, candidate.bundles).bundles;
            // Adding bundles is the last resort, for parameters that the publisher chose.
            let extra = if options.apsi_file.is_some() { EXTRA_BUNDLES } else { 0 };
            for bundles in fewest..=fewest + extra {
                match entries.table(candidate.fitted(load, bundles), &bins) {
                    Err(error @ BuildError::NoRoom) => refusal = Some(error),
                    Err(error) => {
                        refusal = Some(error);
                        break;
                    }
                    built => return built,
                }
            }
        }
        Err(refusal.unwrap_or(BuildError::NoRoom))
    }

    /// The settings that a build is likely to end with, known before the OPRF is paid for.
    pub fn likely_settings(
        members: usize,
        longest_label: Option<usize>,
        options: &Options,
    ) -> Result<Settings, BuildError> {
        let best = &candidates(members, sealed_bytes(longest_label)?, options)?[0];
        let Settings { hashes, bins, bundles, .. } = *best;
        let settings = best.fitted(likely_load(members * hashes, bins * options.shards), bundles);
        settings.check(options.shards)?;
        Ok(settings)
    }

    /// Builds with the settings of a published version, as an auditor does.
    pub fn rebuild(content: &Content, plan: &Plan) -> Result<Self, BuildError> {
        if content.label_bytes()? > plan.settings.label_bytes {
            return Err(BuildError::NoRoom);
        }
        let entries = Entries::new(content, plan.roots.len());
        entries.table(plan.settings.clone(), &entries.bins(&plan.settings))
    }
}

impl Content<'_> {
    fn label_bytes(&self) -> Result<usize, BuildError> {
        let longest = |labels: &[&[u8]]| labels.iter().map(|label| label.len()).max().unwrap_or(0);
        sealed_bytes(self.labels.map(longest))
    }
}

fn sealed_bytes(longest_label: Option<usize>) -> Result<usize, BuildError> {
    match longest_label {
        None => Ok(0),
        Some(longest @ ..=MAX_LABEL_BYTES) => Ok(longest + LABEL_OVERHEAD),
        Some(_) => Err(BuildError::LabelTooLong),
    }
}

impl<'a> Entries<'a> {
    fn new(content: &'a Content, shards: usize) -> Self {
        let entry = |(index, output)| {
            let member = Member::new(output, content.version);
            (member, member.spread(), index)
        };
        let mut members: Vec<_> = content.outputs.par_iter().enumerate().map(entry).collect();
        members.par_sort_unstable_by_key(|entry| entry.0);
        Self { content, members, shards }
    }

    /// The members of each bin of each shard. A member is in all its bins, as a client may use any.
    fn bins(&self, settings: &Settings) -> Vec<Vec<u32>> {
        let mut bins = vec![Vec::new(); self.shards * settings.bins];
        for (index, (_, spread, _)) in (0..).zip(&self.members) {
            let shard = &mut bins[spread.shard(self.shards) * settings.bins..];
            spread.bins(settings.hashes, settings.bins).for_each(|bin| shard[bin].push(index));
        }
        bins
    }

    fn table(&self, settings: Settings, bins: &[Vec<u32>]) -> Result<Table, BuildError> {
        let Content { oprf_key, version, padding, .. } = *self.content;
        let unbuilt = vec![Digest([0; 32]); self.shards];
        let plan = Plan::new(settings, oprf_key, version, unbuilt)?;
        let settings = &plan.settings;
        let filler = Filler::new(&padding, version);

        let bin_bytes = settings.bundles * settings.row_bytes();
        let shard = |(shard, bins): (usize, &[Vec<u32>])| {
            let mut rows = vec![0; bins.len() * bin_bytes];
            rows.par_chunks_mut(bin_bytes).zip(bins).enumerate().try_for_each(
                |(bin, (rows, members))| {
                    self.fill(
                        settings,
                        members,
                        |bundle, entry| filler.stream([shard, bin, bundle, entry]),
                        rows,
                    )
                },
            )?;
            Some(rows)
        };
        let shards: Option<Vec<_>> = bins.chunks(settings.bins).enumerate().map(shard).collect();
        let shards = shards.ok_or(BuildError::NoRoom)?;
        let root = |rows: &Vec<u8>| {
            Tree::new(rows.par_chunks(settings.row_bytes()).map(leaf_hash).collect()).root()
        };
        Ok(Table { plan: Plan { roots: shards.iter().map(root).collect(), ..plan }, shards })
    }

    /// Deals one bin's members to its bundles in turn, and fills those up. `None` if one fits none.
    fn fill<Stream: XofReader>(
        &self,
        settings: &Settings,
        members: &[u32],
        filler: impl Fn(usize, usize) -> Stream,
        rows: &mut [u8],
    ) -> Option<()> {
        let bundle =
            |row| Bundle { settings, row, slots: vec![Vec::new(); settings.tag_slots], length: 0 };
        let mut bundles: Vec<Bundle> = rows.chunks_mut(settings.row_bytes()).map(bundle).collect();
        for (turn, &index) in members.iter().enumerate() {
            let (member, _, source) = self.members[index as usize];
            let (tag, count) = (member.tag(), bundles.len());
            let chosen = (turn..turn + count).find(|i| bundles[i % count].admits(&tag))?;
            let label = bundles[chosen % count].push(&tag);
            if settings.is_labeled() {
                let text = self.content.labels.map_or(&[][..], |labels| labels[source]);
                label.copy_from_slice(&member.seal(text, settings.label_bytes));
            }
        }
        let mut tag = vec![0; settings.tag_bytes()];
        for (index, bundle) in bundles.iter_mut().enumerate() {
            for entry in bundle.length..settings.bundle_size {
                let mut stream = filler(index, entry);
                stream.read(&mut tag);
                while !bundle.admits(&tag) {
                    stream.read(&mut tag);
                }
                stream.read(bundle.push(&tag));
            }
        }
        Some(())
    }
}

/// A row that is being filled.
struct Bundle<'a> {
    settings: &'a Settings,
    row: &'a mut [u8],
    /// In a labeled set, the values that each slot of a tag has had.
    slots: Vec<Vec<u32>>,
    length: usize,
}

impl Bundle<'_> {
    /// A polynomial has one value at each point, so labeled entries must differ in every slot.
    fn admits(&self, tag: &[u8]) -> bool {
        let is_new = |(slot, taken): (usize, &Vec<u32>)| {
            !taken.contains(&(self.settings.tag_slot(tag, slot) as u32))
        };
        self.length < self.settings.bundle_size && self.slots.iter().enumerate().all(is_new)
    }

    /// Returns the place for the label.
    fn push(&mut self, tag: &[u8]) -> &mut [u8] {
        let settings = self.settings;
        for (slot, taken) in self.slots.iter_mut().enumerate().filter(|_| settings.is_labeled()) {
            taken.push(settings.tag_slot(tag, slot) as u32);
        }
        let entry = &mut self.row[self.length * settings.entry_bytes()..][..settings.entry_bytes()];
        let (stored_tag, label) = entry.split_at_mut(settings.tag_bytes());
        stored_tag.copy_from_slice(&tag[..stored_tag.len()]);
        self.length += 1;
        label
    }
}
