//! Reads a file's footer, once its schema is known to be of a sane shape.
//!
//! The parquet crate follows the schema's nesting on the stack, and copies each group's name into
//! every column under it. It has no limit for either.

use std::fs::File;

use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{FooterTail, ParquetMetaData, ParquetMetaDataReader};
use parquet::file::reader::{ChunkReader, Length};

use super::survey::{varint, zigzag};
use super::{FORMAT, Oversized, read_error};
use crate::ReadError;

pub(super) const MAX_DEPTH: usize = 100;
/// For the full names of all fields together.
const MAX_PATH_BYTES: usize = 64 << 20;

/// The numbers of the fields `FileMetaData.schema`, `SchemaElement.name` and `.num_children`.
const SCHEMA: i32 = 2;
const NAME: i32 = 4;
const CHILDREN: i32 = 5;

/// The types of Thrift's compact protocol that a footer has up to the end of its schema.
const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
const I64: u8 = 6;
const BINARY: u8 = 8;
const STRUCT: u8 = 12;

pub(super) fn read(file: &File) -> Result<ParquetMetaData, ReadError> {
    let damaged = || ReadError::damaged(FORMAT, "its footer is malformed");
    let end = file.len().checked_sub(FOOTER_SIZE as u64).ok_or_else(damaged)?;
    let tail = file.get_bytes(end, FOOTER_SIZE).and_then(|tail| FooterTail::try_from(&tail[..]));
    let tail = tail.map_err(read_error)?;
    if tail.is_encrypted_footer() {
        return Err(ReadError::Unsupported("encrypted Parquet; write it again without encryption"));
    }
    let start = end.checked_sub(tail.metadata_length() as u64).ok_or_else(damaged)?;
    let footer = file.get_bytes(start, tail.metadata_length()).map_err(read_error)?;
    if !schema_fits(&footer).ok_or_else(damaged)? {
        return Err(Oversized::Schema.into());
    }
    ParquetMetaDataReader::decode_metadata(&footer).map_err(read_error)
}

/// The schema is a list of its fields, depth first, each with its number of children.
fn schema_fits(mut footer: &[u8]) -> Option<bool> {
    let (bytes, mut id) = (&mut footer, 0);
    while let Some(kind) = next_field(bytes, &mut id)?.filter(|_| id != SCHEMA) {
        skip(bytes, kind, 0)?;
    }
    let count = match bytes.split_off_first()? >> 4 {
        15 => varint(bytes)?,
        short => short.into(),
    };
    // Each open group has its children that are still to come, and the size of its full name.
    let (mut open, mut total): (Vec<(i32, usize)>, _) = (Vec::new(), 0);
    for _ in 0..count {
        let (mut id, mut name_bytes, mut children) = (0, 0, 0);
        while let Some(kind) = next_field(bytes, &mut id)? {
            match id {
                NAME => name_bytes = binary(bytes)?.len(),
                CHILDREN => children = zigzag(bytes)?,
                _ => skip(bytes, kind, 0)?,
            }
        }
        while open.pop_if(|(left, _)| *left <= 0).is_some() {}
        let mut path_bytes = size_of::<String>() + name_bytes;
        if let Some((left, parent_bytes)) = open.last_mut() {
            (*left, path_bytes) = (*left - 1, path_bytes + *parent_bytes);
        }
        open.push((children, path_bytes));
        total += path_bytes;
        if open.len() > MAX_DEPTH || total > MAX_PATH_BYTES {
            return Some(false);
        }
    }
    Some(true)
}

/// Moves `id` on to a struct's next field, and gives that field's type unless the struct ends here.
fn next_field(bytes: &mut &[u8], id: &mut i32) -> Option<Option<u8>> {
    let header = *bytes.split_off_first()?;
    *id = match (header >> 4, header & 15) {
        (_, 0) => return Some(None),
        (0, _) => zigzag(bytes)?,
        (step, _) => id.checked_add(step.into())?,
    };
    Some(Some(header & 15))
}

fn skip(bytes: &mut &[u8], kind: u8, depth: usize) -> Option<()> {
    match kind {
        TRUE | FALSE => Some(()),
        BYTE => bytes.split_off_first().map(drop),
        I16..=I64 => varint(bytes).map(drop),
        BINARY => binary(bytes).map(drop),
        STRUCT if depth < MAX_DEPTH => {
            while let Some(kind) = next_field(bytes, &mut 0)? {
                skip(bytes, kind, depth + 1)?;
            }
            Some(())
        }
        _ => None,
    }
}

fn binary<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = varint(bytes)?.try_into().ok()?;
    bytes.split_off(..length)
}
