//! Sets, from items through the OPRF to rows, in memory that does not grow with them.

mod builder;
mod cache;
mod inspection;
mod layout;
mod live;
mod next;
mod oprf_folder;
mod outputs;
mod pending;

use quoth_apsi::tags;
use quoth_records::ValueFormat;
use quoth_sets::Size;

use crate::{Content, Cost, Sizing, SourceError};
pub use builder::SetBuilder;
pub(crate) use inspection::Published;
use layout::Layout;
pub use layout::{SetEngine, SetOptions};
pub(crate) use live::live_items;
pub use next::SetOprf;
pub(crate) use next::{KeyChoice, NextSet};
pub use oprf_folder::OprfFolder;
pub use outputs::SetOutputs;

/// An enclave holds each byte of an entry at least this many times, with any engine.
const LEAST_EXPANSION: u64 = 2;

/// The budget of each sort. A sorter takes up to three times as much.
const SORT_BYTES: usize = 32 << 20;

impl Content {
    /// Whether a set's items have labels.
    pub fn is_labeled(&self) -> bool {
        self.schema.values != ValueFormat::Fields(Vec::new())
    }

    /// Settles the number of shards, and refuses options that would fail, before the OPRF is paid for.
    /// The cost is that of one partition.
    pub fn size_set(
        &self,
        sizing: Sizing,
        options: &SetOptions,
    ) -> Result<(SetOptions, Cost), SourceError> {
        let size = self.table_size(options)?;
        let shape = |shards| {
            let options = SetOptions { shards, ..options.clone() };
            let cost = match &options.engine {
                SetEngine::File(file) => {
                    self.likely_tags(file, options.batch, shards)?.cost(shards)
                }
                _ => Layout::choose(size, &options)?.1,
            };
            Ok((options, cost))
        };
        let least_bytes = LEAST_EXPANSION * size.items() * size.entry_bytes() as u64;
        sizing.fit(least_bytes, shape, |(_, cost)| cost.memory_bytes)
    }

    fn likely_tags(
        &self,
        file: &tags::ApsiFile,
        batch: Option<usize>,
        shards: usize,
    ) -> Result<tags::Settings, tags::BuildError> {
        tags::Table::likely_settings(
            self.count() as usize,
            self.longest_label(),
            file,
            batch,
            shards,
        )
    }

    fn longest_label(&self) -> Option<usize> {
        self.is_labeled().then(|| self.longest_value())
    }

    /// What the table is built for, or else that of every partition. A partition that has more is
    /// refused, since a larger shape would show it.
    fn table_size(&self, options: &SetOptions) -> Result<Size, SourceError> {
        let size = Size::new(self.count() as usize, self.longest_label())?;
        if options.partitions == 1 {
            return Ok(size);
        }
        if let SetEngine::File(_) = options.engine {
            return Err(SourceError::ApsiFilePartitions);
        }
        let size = size.of_partition(options.partitions);
        let fullest = self.partitioned(options.partitions)?.iter().map(|it| it.count()).max();
        match fullest.filter(|&items| items > size.items()) {
            Some(items) => Err(SourceError::CrowdedPartition { items, room: size.items() }),
            None => Ok(size),
        }
    }
}
