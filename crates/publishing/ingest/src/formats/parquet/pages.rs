//! Hands the parquet crate's row reader only pages that fit the budget.
//!
//! The crate parses each page's header, but is told that the page is not compressed. So no size
//! that a header states is ever allocated.

use std::fs::File;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::Compression;
use parquet::bloom_filter::Sbbf;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::reader::{Length, RowGroupReader, SerializedPageReader};
use parquet::record::reader::RowIter;
use parquet::schema::types::{ColumnDescPtr, Type};

use super::FORMAT;
use super::budget::{self, Budget, Lease, Oversized};
use super::codec::Compressed;
use super::survey::Survey;
use crate::ReadError;

/// About what a decoded value takes for each level of nesting, apart from its text.
const VALUE_BYTES: usize = 64;

pub(super) struct RowGroup<'a> {
    pub(super) file: &'a Arc<File>,
    pub(super) metadata: &'a RowGroupMetaData,
    pub(super) budget: &'a Arc<Budget>,
}

/// The pages of one column in one row group.
struct Pages {
    stored: SerializedPageReader<File>,
    codec: Compression,
    column: ColumnDescPtr,
    budget: Arc<Budget>,
    survey: Survey,
    /// These cover what the crate builds from the pages.
    dictionary: Option<Lease>,
    lengths: Option<Lease>,
    rows: Option<Lease>,
}

impl RowGroupReader for RowGroup<'_> {
    fn metadata(&self) -> &RowGroupMetaData {
        self.metadata
    }

    fn num_columns(&self) -> usize {
        self.metadata.num_columns()
    }

    fn get_column_page_reader(&self, index: usize) -> Result<Box<dyn PageReader>> {
        let chunk = self.metadata.column(index);
        // The crate keeps each page within its column, so none is larger than the file.
        let (start, length) = chunk.byte_range();
        if length > 0 && start + length > self.file.len() {
            return Err(refusal(ReadError::damaged(FORMAT, "a column runs past the file's end")));
        }
        let stored = chunk.clone().into_builder().set_compression(Compression::UNCOMPRESSED);
        let rows = self.metadata.num_rows().try_into()?;
        Ok(Box::new(Pages {
            stored: SerializedPageReader::new(self.file.clone(), &stored.build()?, rows, None)?,
            codec: chunk.compression(),
            column: chunk.column_descr_ptr(),
            budget: self.budget.clone(),
            survey: Survey::default(),
            dictionary: None,
            lengths: None,
            rows: None,
        }))
    }

    fn get_column_bloom_filter(&self, _: usize) -> Option<&Sbbf> {
        None
    }

    fn get_row_iter(&self, projection: Option<Type>) -> Result<RowIter<'_>> {
        RowIter::from_row_group(projection, self)
    }
}

impl Pages {
    fn admit(&mut self, mut page: Page) -> Result<Page, ReadError> {
        let (buffer, plain_bytes) = match &mut page {
            Page::DataPageV2 { buf, is_compressed: false, .. } => (buf, None),
            Page::DataPageV2 { buf, rep_levels_byte_len, def_levels_byte_len, .. } => {
                (buf, Some(*rep_levels_byte_len as usize + *def_levels_byte_len as usize))
            }
            Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => (buf, Some(0)),
        };
        *buffer = self.decompress(buffer, plain_bytes.unwrap_or(buffer.len()))?;

        let tables = self.survey.add(&page, &self.column);
        let tables = tables.ok_or_else(|| self.damaged("its counts do not fit its content"))?;
        let tables = Some(self.lease(tables)?);
        if page.is_dictionary_page() {
            self.dictionary = tables;
        } else {
            self.lengths = tables;
            self.lease_rows()?;
        }
        Ok(page)
    }

    /// The first `plain_bytes` are not compressed.
    fn decompress(&self, stored: &Bytes, plain_bytes: usize) -> Result<Bytes, ReadError> {
        let parts = stored.split_at_checked(plain_bytes);
        let (plain, rest) = parts.ok_or_else(|| self.damaged("its levels run past its end"))?;
        let Some(rest) = Compressed::new(self.codec, rest).map_err(|it| self.damaged(it))? else {
            self.budget.count_page(stored.len())?;
            return Ok(self.lease(stored.len())?.attach(stored.clone()));
        };
        let limit = budget::page_limit(stored.len());
        let size = plain.len() + rest.size(limit).map_err(|it| self.damaged(it))?;
        if size > limit {
            return Err(Oversized::Page { column: self.name(), limit }.into());
        }
        self.budget.count_page(size)?;
        let (lease, mut content) = (self.lease(size)?, Vec::new());
        // The process may be allowed less memory than the budget.
        let refused = |_| Oversized::Page { column: self.name(), limit: size };
        content.try_reserve_exact(size).map_err(refused)?;
        content.extend(plain);
        content.resize(size, 0);
        rest.decompress(&mut content[plain.len()..]).map_err(|it| self.damaged(it))?;
        Ok(lease.attach(content))
    }

    /// Covers the worst case, in which the longest row repeats the longest value.
    fn lease_rows(&mut self) -> Result<(), Oversized> {
        let Survey { longest_row, longest_copy, .. } = self.survey;
        let names = self.column.path().parts().iter().map(|name| VALUE_BYTES + name.len());
        let bytes = longest_row.saturating_mul(longest_copy + names.sum::<usize>());
        self.rows = None;
        self.rows = Some(match self.lease(bytes) {
            Err(_) if longest_row > 1 => Err(Oversized::List { column: self.name() }),
            lease => lease,
        }?);
        Ok(())
    }

    fn lease(&self, bytes: usize) -> Result<Lease, Oversized> {
        let limit = self.budget.limit;
        self.budget.lease(bytes).ok_or_else(|| Oversized::Pages { column: self.name(), limit })
    }

    fn damaged(&self, cause: impl std::fmt::Display) -> ReadError {
        ReadError::damaged(FORMAT, format!("in a page of {:?}, {cause}", self.name()))
    }

    /// The top-level field, which is what a publisher knows as the column.
    fn name(&self) -> String {
        quoth_printable::excerpt(&self.column.path().parts()[0])
    }
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        self.stored.get_next_page()?.map(|page| self.admit(page).map_err(refusal)).transpose()
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.stored.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.get_next_page().map(drop)
    }

    fn at_record_boundary(&mut self) -> Result<bool> {
        self.stored.at_record_boundary()
    }
}

impl Iterator for Pages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

/// Wraps an error for its way through the crate.
fn refusal(error: ReadError) -> ParquetError {
    ParquetError::External(error.into())
}
