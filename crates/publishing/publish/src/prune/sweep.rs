//! The pruning of one kind of file.

use quoth_store::{Aside, Listing, Store, StoreError};

use super::retention::Retention;
use super::{FileKind, PruneRequest, Pruned, Reason};
use crate::{Progress, PublishError};

/// At least this many files are set aside for each reading of the log, and there are about this many
/// readings at most.
const BATCH: usize = 16;

pub(super) struct Sweep<'a> {
    pub(super) progress: &'a dyn Progress,
    pub(super) request: &'a PruneRequest,
    /// Reads the log afresh.
    pub(super) retention: &'a dyn Fn() -> Result<Retention, PublishError>,
    pub(super) kind: FileKind,
    pub(super) store: &'a Store,
    pub(super) report: &'a mut Vec<Pruned>,
}

impl Sweep<'_> {
    pub(super) fn run(&mut self, listing: &Listing) -> Result<(), PublishError> {
        // The log is read second, so that it names every listed file whose publisher has finished.
        let retention = &(self.retention)()?;
        let (request, mut doomed, mut lists) = (self.request, Vec::new(), Vec::new());
        // A prune that was killed may have set aside a file that some dataset has needed since.
        for aside in listing.set_aside.iter().filter(|it| retention.is_needed(&it.name)) {
            if !request.dry_run {
                self.put_back(aside, Some(retention))?;
            }
        }
        for pruned in listing.files.iter().filter_map(|it| request.judge(retention, self.kind, it))
        {
            if pruned.left.is_none() && !request.dry_run {
                match pruned.kind {
                    FileKind::PartitionList => lists.push(pruned.file),
                    _ => doomed.push(pruned.file),
                }
            } else {
                self.report.push(pruned);
            }
        }
        if !doomed.is_empty() || !lists.is_empty() {
            let doing = format!("deleting {}s", self.kind.noun());
            // A list goes last, so that a prune which is cut short can still find its partitions.
            let batches =
                [&doomed, &lists].map(|it| it.chunks(BATCH.max(it.len().div_ceil(BATCH))));
            let batches: Vec<_> = batches.into_iter().flatten().collect();
            let done = self.progress.start(&doing, Some(batches.len()));
            for batch in batches {
                self.delete(batch, &listing.set_aside)?;
                done();
            }
            self.confirm()?;
        }
        for unfinished in &listing.unfinished {
            if request.orphans && !request.dry_run {
                self.store.discard(unfinished)?;
            }
            self.report.extend(request.judge(retention, FileKind::Unfinished, &unfinished.name));
        }
        Ok(())
    }

    /// Also erases what other prunes have set aside of these files, before the log is read here.
    fn delete(&mut self, files: &[String], earlier: &[Aside]) -> Result<(), PublishError> {
        let asides: Vec<_> = files.iter().map(|file| Aside::new(file)).collect();
        let set_aside = asides.iter().try_for_each(|aside| self.store.set_aside(aside));
        let retention = set_aside.map_err(PublishError::from).and_then(|()| (self.retention)());
        // Without a second reading of the log, any of the files may be needed.
        let judge = |file: &str| self.request.judge(retention.as_ref().ok()?, self.kind, file);
        let mut doomed = Vec::new();
        for aside in &asides {
            let mut copies = earlier.iter().filter(|it| it.name == aside.name).chain([aside]);
            match judge(&aside.name) {
                Some(pruned) if pruned.left.is_none() => doomed.push((pruned, copies)),
                needed => {
                    copies.try_for_each(|copy| self.put_back(copy, retention.as_ref().ok()))?;
                    self.report.extend(needed);
                }
            }
        }
        for (pruned, mut copies) in doomed {
            copies.try_for_each(|copy| self.store.erase(copy))?;
            self.report.push(pruned);
        }
        retention.map(drop)
    }

    /// The dataset needs an OPRF cache only if the right one is in place, so a copy that was set aside
    /// is of other rows, and must not replace it. Any other file's name fixes its content.
    fn put_back(&self, aside: &Aside, retention: Option<&Retention>) -> Result<(), StoreError> {
        let reason = retention.and_then(|it| it.of(&aside.name)?.reason.as_ref());
        match (self.kind, reason) {
            (FileKind::OprfCache, Some(Reason::Needed(_))) => self.store.erase(aside),
            _ => self.store.put_back(aside),
        }
    }

    /// An erasure must not rest on the store's word alone that each deletion has succeeded.
    fn confirm(&mut self) -> Result<(), PublishError> {
        let present = self.store.list()?.files;
        let remains = |it: &mut Pruned| it.left.is_none() && present.contains(&it.file);
        let remaining = self.report.extract_if(.., remains).last();
        remaining.map_or(Ok(()), |it| Err(PublishError::NotDeleted(it.file)))
    }
}
