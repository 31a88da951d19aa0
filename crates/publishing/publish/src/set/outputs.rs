//! A set's items through the OPRF, into a file that builds then read beside the items.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use quoth_merkle_commit::Digest;
use quoth_merkle_commit::io::FileError;
use quoth_sets::oprf::{Input, Key, Output, PublicKey};
use quoth_sets::{Members, WholeSet};
use rayon::prelude::*;

use super::cache::{Cache, OutputFile, OutputWriter};
use crate::{Content, OprfFolder, Progress, PublishError, Record, SourceError};

/// How many items all cores work on at a time. A kill loses the OPRF's work on no more than these.
pub(super) const BATCH: usize = 1 << 14;
/// A batch ends sooner if its labels come to this many bytes.
pub(super) const BATCH_LABEL_BYTES: usize = 4 << 20;
/// How many items a server is given in one call.
const ASKED_AT_A_TIME: usize = 1 << 20;

/// The OPRF's outputs for a set's items, which are kept on disk.
#[derive(Clone)]
pub struct SetOutputs {
    pub(super) key: PublicKey,
    pub(super) file: Arc<OutputFile>,
    /// APSI's own layout needs the output for the padding.
    pub(crate) padding: Option<Output>,
    /// Partitions need the output for the whole set's input.
    whole_set: Option<(Input, Output)>,
    cached: u64,
}

/// One pass of items through the OPRF.
pub(super) struct Evaluation<'a> {
    pub(super) cache: Cache,
    /// Where the outputs go, if not to a temporary file.
    pub(super) to: Option<(File, PathBuf)>,
    /// Called once for each item.
    pub(super) done: &'a (dyn Fn() + Sync),
}

/// A set's records, or a partition's, with their outputs.
pub(super) struct Evaluated<'a> {
    pub(super) content: &'a Content,
    pub(super) outputs: &'a SetOutputs,
}

impl SetOutputs {
    /// How many of them came from the cache.
    pub fn cached(&self) -> u64 {
        self.cached
    }

    pub(super) fn whole_set(&self) -> Result<Output, SourceError> {
        self.whole_set.map(|(_, output)| output).ok_or(SourceError::OprfNotAsked)
    }
}

impl Content {
    /// Applies the OPRF to a whole set on every core. It takes what it can from an `earlier` reading
    /// of the file and from the key's cache, and changes neither. A damaged cache only costs time.
    pub fn apply_oprf(
        &self,
        key: &Key,
        folder: &OprfFolder,
        earlier: Option<&SetOutputs>,
        progress: &dyn Progress,
    ) -> Result<SetOutputs, PublishError> {
        let cache = Cache::open(folder, key.public(), Vec::new());
        let mut cache = cache.or_version_1(folder, key.public(), self.hashes());
        cache.0.extend(earlier.filter(|it| it.key == key.public()).map(|it| it.file.clone()));
        let done = progress.start("applying the OPRF", Some(self.count() as usize));
        Evaluation { cache, to: None, done: &done }.with_key(key, self, self.hashes())
    }

    /// Has `ask` apply the OPRF to each item of a whole set, and to one more input. What an `earlier`
    /// reading of the file has asked is not asked again.
    pub fn ask_oprf<E: From<PublishError>>(
        &self,
        key: PublicKey,
        is_partitioned: bool,
        earlier: Option<&SetOutputs>,
        mut ask: impl FnMut(&[Input]) -> Result<Vec<Output>, E>,
    ) -> Result<SetOutputs, E> {
        let earlier = earlier.filter(|it| it.key == key);
        let (extra, mut answer) = if is_partitioned {
            let input = self.whole_set_input()?;
            let asked = earlier.and_then(|it| it.whole_set).filter(|it| it.0 == input);
            (input, asked.map(|(_, output)| output))
        } else {
            (Input::padding(), earlier.and_then(|it| it.padding))
        };
        // The extra input goes with the first items, so that a small set takes one call.
        let mut ask_with_extra = |inputs: &[Input]| match (answer, inputs) {
            (Some(_), []) => Ok(Vec::new()),
            (Some(_), _) => ask(inputs),
            (None, _) => ask(&[inputs, &[extra]].concat()).map(|mut outputs| {
                answer = outputs.pop();
                outputs
            }),
        };
        let cache = Cache(earlier.iter().map(|it| it.file.clone()).collect());
        let evaluation = Evaluation { cache, to: None, done: &|| () };
        let outputs = evaluation.run(key, self.hashes(), ASKED_AT_A_TIME, &mut ask_with_extra)?;
        ask_with_extra(&[])?;
        Ok(match is_partitioned {
            true => SetOutputs { whole_set: answer.map(|output| (extra, output)), ..outputs },
            false => SetOutputs { padding: answer, ..outputs },
        })
    }

    /// The SHA-256 of each item, in order.
    pub(super) fn hashes(&self) -> impl Iterator<Item = io::Result<Digest>> {
        self.records().map(|record| Ok(record?.hash))
    }

    fn whole_set_input(&self) -> Result<Input, PublishError> {
        let mut whole_set = WholeSet::default();
        self.scan(|hash, _, label| -> Result<(), SourceError> {
            whole_set.add(hash, label);
            Ok(())
        })?;
        Ok(whole_set.input())
    }
}

impl Evaluation<'_> {
    /// `items` are the hashes of the `whole` set's items, or of those in a range of its partitions.
    pub(super) fn with_key(
        self,
        key: &Key,
        whole: &Content,
        items: impl Iterator<Item = io::Result<Digest>>,
    ) -> Result<SetOutputs, PublishError> {
        let evaluate = |inputs: &[Input]| -> Result<_, PublishError> {
            Ok(inputs.par_iter().map(|input| key.evaluate(input)).collect())
        };
        let (outputs, input) =
            (self.run(key.public(), items, BATCH, evaluate)?, whole.whole_set_input()?);
        let (padding, whole_set) = (key.evaluate(&Input::padding()), (input, key.evaluate(&input)));
        Ok(SetOutputs { padding: Some(padding), whole_set: Some(whole_set), ..outputs })
    }

    fn run<E: From<PublishError>>(
        self,
        key: PublicKey,
        items: impl Iterator<Item = io::Result<Digest>>,
        at_a_time: usize,
        mut evaluate: impl FnMut(&[Input]) -> Result<Vec<Output>, E>,
    ) -> Result<SetOutputs, E> {
        let scratch = |error| PublishError::from(SourceError::Scratch(error));
        let (file, path) = match self.to {
            Some((file, path)) => (file, Some(path)),
            None => (tempfile::tempfile().map_err(scratch)?, None),
        };
        let unwritten = |error| match &path {
            Some(path) => FileError::at(path)(error).into(),
            None => scratch(error),
        };
        let mut writer = OutputWriter::new(file, key).map_err(unwritten)?;
        let (mut items, mut cached) = (items.peekable(), 0);
        let first =
            items.peek().and_then(|it| it.as_ref().ok().copied()).unwrap_or(Digest([0; 32]));
        let mut known = self.cache.pairs_from(first).filter_map(Result::ok).peekable();
        while items.peek().is_some() {
            let (mut batch, mut missing) = (Vec::new(), Vec::new());
            for hash in items.by_ref().take(at_a_time) {
                let hash = hash.map_err(scratch)?;
                while known.next_if(|&(other, _)| other < hash).is_some() {}
                let output = known.next_if(|&(other, _)| other == hash).map(|(_, output)| output);
                missing.extend(output.is_none().then(|| Input::hashed_item(hash)));
                batch.push((hash, output));
            }
            cached += (batch.len() - missing.len()) as u64;
            let mut fresh = evaluate(&missing)?.into_iter();
            for (hash, output) in batch {
                let output = output.or_else(|| fresh.next()).expect("each input has an output");
                writer.push((hash, output)).map_err(unwritten)?;
                (self.done)();
            }
        }
        let file = Arc::new(writer.finish().map_err(unwritten)?);
        Ok(SetOutputs { key, file, padding: None, whole_set: None, cached })
    }
}

impl Evaluated<'_> {
    /// Passes every record and its output to `visit`, a batch at a time.
    pub(super) fn batches(
        &self,
        mut visit: impl FnMut(&[Record], &[Output]) -> io::Result<()>,
    ) -> io::Result<()> {
        let (mut records, mut outputs, mut label_bytes) = (Vec::new(), Vec::new(), 0);
        let mut pairs = None;
        for record in self.content.records() {
            let record = record?;
            let pairs = pairs.get_or_insert_with(|| self.outputs.file.pairs_from(record.hash));
            let pair = pairs.next().transpose()?.filter(|&(hash, _)| hash == record.hash);
            outputs.push(pair.ok_or_else(|| io::Error::other("an item has no OPRF output"))?.1);
            label_bytes += record.value.len();
            records.push(record);
            if records.len() == BATCH || label_bytes >= BATCH_LABEL_BYTES {
                visit(&records, &outputs)?;
                records.clear();
                outputs.clear();
                label_bytes = 0;
            }
        }
        visit(&records, &outputs)
    }
}

impl Members for Evaluated<'_> {
    fn count(&self) -> u64 {
        self.content.count()
    }

    fn longest_label(&self) -> Option<usize> {
        self.content.longest_label()
    }

    fn scan(&self, visit: &mut dyn FnMut(quoth_sets::Content) -> io::Result<()>) -> io::Result<()> {
        self.batches(|records, outputs| {
            let labels: Vec<&[u8]> = records.iter().map(|record| &record.value[..]).collect();
            let labels = self.content.is_labeled().then_some(&labels[..]);
            visit(quoth_sets::Content { outputs, labels })
        })
    }
}
