//! Compares a file's records and commitment with a published version's.

use std::io;

use quoth_merkle_commit::Manifest;
use quoth_records::{Normalization, Schema};
use quoth_rows::{RowPlan, Search};
use quoth_sets::Buckets;
use quoth_sets::oprf::Key;

use crate::keyed::split_line;
use crate::set::Published;
use crate::{Build, Content, Plan, SetOutputs, Sizing, SourceError, circuit};

/// The records in which a file and a published version disagree, each by its [`Record::line`].
///
/// [`Record::line`]: crate::Record::line
#[derive(Default, serde::Serialize)]
pub struct Differences<Line = u64> {
    /// The records that are only in the file.
    pub added: Vec<Line>,
    /// The records that were published with another value.
    pub changed: Vec<Line>,
    /// How many published records are not in the file. For a set, counting them takes its OPRF key.
    pub removed: Option<u64>,
}

impl Content {
    /// Builds in the shape of a published version. A set needs its OPRF's outputs.
    pub fn rebuild(
        &self,
        published: &Plan,
        outputs: Option<&SetOutputs>,
    ) -> Result<Build, SourceError> {
        match published {
            Plan::Set(plan) => {
                self.rebuild_set(plan, outputs.ok_or(SourceError::OprfNotAsked)?, None)
            }
            Plan::Lookup(plan) => {
                let (options, sizing) = (plan.options(), Sizing::Shards(plan.options().shards));
                self.build(self.pack(plan.engine(), options, sizing)?)
            }
            Plan::Circuit(_) | Plan::Outside(_) => Err(SourceError::NoRecords),
        }
    }

    /// Looks each record up in the published shards, which must hash to their roots.
    pub(crate) fn differences(
        &self,
        published: &Plan,
        outputs: Option<&SetOutputs>,
        oprf_key: Option<&Key>,
        shards: &[Vec<u8>],
    ) -> Result<Differences, SourceError> {
        let mut differences: Differences = Differences::default();
        let judge = |line, own: &[u8], published: Option<&[u8]>| {
            match published {
                None => differences.added.push(line),
                Some(value) if value != own => differences.changed.push(line),
                Some(_) => {}
            }
            Ok(())
        };
        let read = |shard: usize, start: u64, buffer: &mut [u8]| {
            buffer.copy_from_slice(&shards[shard][start as usize..][..buffer.len()]);
            Ok(())
        };
        let before = match published {
            Plan::Lookup(plan) => {
                self.look_up(plan.table(), read, judge)?;
                Some(plan.table().records())
            }
            Plan::Set(plan) => {
                let (set, outputs) =
                    (Published { plan, read: &read }, outputs.ok_or(SourceError::OprfNotAsked)?);
                set.look_up(self, outputs, judge)?;
                set.size(oprf_key, outputs.padding)?
            }
            Plan::Circuit(_) | Plan::Outside(_) => return Err(SourceError::NoRecords),
        };
        let kept = self.count() - differences.added.len() as u64;
        differences.removed = before.map(|before| before.saturating_sub(kept));
        differences.added.sort_unstable();
        differences.changed.sort_unstable();
        Ok(differences)
    }

    /// Gives `answer` each record's line and value, and the value that its key has in some rows.
    /// `read` fills a buffer with a shard's bytes from an offset on.
    fn look_up(
        &self,
        table: &RowPlan,
        read: impl Fn(usize, u64, &mut [u8]) -> io::Result<()>,
        mut answer: impl FnMut(u64, &[u8], Option<&[u8]>) -> io::Result<()>,
    ) -> io::Result<()> {
        if let Some(mut search) = Search::new(table) {
            self.scan(|hash, line, value| search.add(hash, &[&line.to_le_bytes(), value]))?;
            return search.run(read, |note, published| {
                let (line, value) = split_line(note);
                answer(line, value, published)
            });
        }
        // Records of one size go to the shards in turn, and a shard's next record is mostly in the
        // same rows as its last.
        let mut fetched = vec![(None, Vec::new()); table.roots().len()];
        self.scan(|_, number, value| {
            let location = table.locate(&Normalization::index_key(number));
            let (home, rows) = &mut fetched[location.shard];
            if home.replace(location.home) != Some(location.home) {
                rows.resize(table.span() * table.row_bytes(), 0);
                read(location.shard, (location.home * table.row_bytes()) as u64, rows)?;
            }
            answer(number, value, table.extract(&location, rows).as_deref())
        })
    }
}

impl Build {
    /// Says how a manifest's description of its rows differs from this build. How the file was
    /// saved is ignored.
    pub fn mismatches(&self, published: &Manifest) -> Vec<String> {
        let (built, mut mismatches) =
            (self.manifest(published.name.clone(), published.version), Vec::new());
        let meaning = |it: Schema| ((it.normalization, it.key_parts), it.values, it.duplicates);
        let (ours, theirs) =
            (meaning(self.schema.clone()), Schema::from_json(&published.records).ok().map(meaning));
        if let Plan::Circuit(_) | Plan::Outside(_) = self.plan {
            if let (Plan::Circuit(ours), Ok(Plan::Circuit(theirs))) =
                (&self.plan, Plan::from_manifest(published))
                && let Some(difference) = circuit::difference(ours, &theirs)
            {
                return vec![difference];
            }
            if built.records != published.records {
                mismatches.push("the sizes of the messages differ".to_owned());
            }
        } else if let Some(theirs) = theirs.as_ref().filter(|theirs| theirs.1 != ours.1) {
            mismatches.push(format!(
                "the columns differ: the file gives {:?}, and the manifest has {:?}",
                ours.1, theirs.1
            ));
        } else if theirs != Some(ours) {
            mismatches.push("the rules for keys differ".to_owned());
        }
        if (&built.scheme, &built.parameters) != (&published.scheme, &published.parameters)
            || (built.row_bytes, built.shards.len())
                != (published.row_bytes, published.shards.len())
        {
            mismatches.push("the layout of the rows differs".to_owned());
        }
        for (index, (ours, theirs)) in built.shards.iter().zip(&published.shards).enumerate() {
            if ours != theirs {
                mismatches.push(format!(
                    "shard {index} has the root {}, and {} was published",
                    ours.root, theirs.root
                ));
            }
        }
        // With the right rows under another salt, clients would find none of the items.
        if mismatches.is_empty()
            && built.records[Buckets::FIELD] != published.records[Buckets::FIELD]
        {
            mismatches.push("the items are hashed to their buckets in another way".to_owned());
        }
        mismatches
    }
}
