//! The publisher's side: members into bins and bundles, as rows to commit to.
//!
//! A row is one bundle of one bin: a fixed number of entries, each a tag and a sealed label. All of
//! it is pseudorandom, so neither the rows nor their root show anything of the items.

use quoth_merkle_commit::Digest;
use quoth_merkle_commit::tree::{Tree, leaf_hash};
use quoth_sets::oprf::{Output, PublicKey};
use quoth_sets::{Content, Members, NoRoom, label};
use rayon::prelude::*;
use sha3::digest::XofReader;

use crate::SettingsError;
use crate::tags::filler::Filler;
use crate::tags::member::{SEAL_BYTES, Spread};
use crate::tags::{ApsiFile, Member, Plan, Settings};

/// How many bundles may be added when the members do not fit the fewest that could hold them.
const EXTRA_BUNDLES: usize = 8;

/// One version of a set, after the OPRF.
#[derive(Clone, Copy)]
pub struct Version<'a> {
    /// Its number.
    pub number: u64,
    /// The key that gave the outputs.
    pub oprf_key: PublicKey,
    /// The output for [`Input::padding`](quoth_sets::oprf::Input::padding).
    pub padding: Output,
    /// The members.
    pub content: Content<'a>,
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
    #[error(transparent)]
    Label(#[from] label::TooLong),
    #[error("the parameters are refused: {0}")]
    Refused(SettingsError),
    #[error(transparent)]
    NoRoom(#[from] NoRoom),
}

/// Not derived, since the cause would then be printed twice.
impl From<SettingsError> for BuildError {
    fn from(error: SettingsError) -> Self {
        Self::Refused(error)
    }
}

/// The members in an order that does not depend on the source.
struct Entries<'a> {
    version: Version<'a>,
    members: Vec<(Member, Spread, usize)>,
    shards: usize,
}

impl Table {
    /// Builds with a file's parameters. The same arguments always give the same rows.
    pub fn build(
        version: Version,
        file: &ApsiFile,
        batch: Option<usize>,
        shards: usize,
    ) -> Result<Self, BuildError> {
        let largest =
            file.settings(batch, sealed_bytes(version.content.longest_label())?, shards)?;
        let entries = Entries::new(version, shards);
        let bins = entries.bins(&largest);
        let load = bins.iter().map(Vec::len).max().unwrap_or(0);
        let fewest = largest.fitted(load, 1).bundles;
        let mut tables = (fewest..=fewest + EXTRA_BUNDLES)
            .map(|bundles| entries.table(largest.fitted(load, bundles), &bins));
        tables.find(|it| !matches!(it, Err(BuildError::NoRoom(_)))).unwrap_or(Err(NoRoom.into()))
    }

    /// The settings that a build is likely to end with, known before the OPRF is paid for.
    pub fn likely_settings(
        members: usize,
        longest_label: Option<usize>,
        file: &ApsiFile,
        batch: Option<usize>,
        shards: usize,
    ) -> Result<Settings, BuildError> {
        let largest = file.settings(batch, sealed_bytes(longest_label)?, shards)?;
        let load = likely_load(members * largest.hashes, largest.bins * shards);
        let settings = largest.fitted(load, 1);
        settings.check(shards)?;
        Ok(settings)
    }

    /// Builds with the settings of a published version, as an auditor does.
    pub fn rebuild(version: Version, plan: &Plan) -> Result<Self, BuildError> {
        if sealed_bytes(version.content.longest_label())? > plan.settings.label_bytes {
            return Err(NoRoom.into());
        }
        let entries = Entries::new(version, plan.roots.len());
        entries.table(plan.settings.clone(), &entries.bins(&plan.settings))
    }
}

fn sealed_bytes(longest_label: Option<usize>) -> Result<usize, label::TooLong> {
    Ok(label::padded_bytes(longest_label)? + longest_label.map_or(0, |_| SEAL_BYTES))
}

/// About the most entries that any one bin gets, and seldom fewer.
fn likely_load(entries: usize, bins: usize) -> usize {
    let (mean, rarity) = (entries as f64 / bins as f64, (bins as f64).ln());
    ((mean + (2.0 * mean * rarity).sqrt() + rarity / 3.0).ceil() as usize).clamp(1, entries.max(1))
}

impl<'a> Entries<'a> {
    fn new(version: Version<'a>, shards: usize) -> Self {
        let entry = |(index, output)| {
            let member = Member::new(output, version.number);
            (member, member.spread(), index)
        };
        let mut members: Vec<_> =
            version.content.outputs.par_iter().enumerate().map(entry).collect();
        members.par_sort_unstable_by_key(|entry| entry.0);
        Self { version, members, shards }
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
        let Version { number, oprf_key, padding, .. } = self.version;
        let unbuilt = vec![Digest([0; 32]); self.shards];
        let plan = Plan::new(settings, oprf_key, number, unbuilt)?;
        let settings = &plan.settings;
        let filler = Filler::new(&padding, number);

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
        let shards = shards.ok_or(NoRoom)?;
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
                let text = self.version.content.label(source);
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
