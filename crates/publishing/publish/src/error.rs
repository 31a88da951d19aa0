//! What can stop a build. Text from the file is quoted with escapes.

use std::path::{Path, PathBuf};

use quoth_rows::{BuildError, MAX_VALUE_BYTES};

use crate::Place;

/// Why a file was not built.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum SourceError {
    #[error(transparent)]
    Read(#[from] quoth_ingest::ReadError),
    #[error("the file has no records")]
    Empty,
    #[error("{}", path.display())]
    InFile { path: PathBuf, source: Box<SourceError> },
    #[error("there are no files to read")]
    NoFiles,
    #[error("{0:?} in this folder is not a file; name the files that you mean")]
    NotAFile(String),
    #[error("a circuit, or an outside scheme's rows, must be one file on this machine")]
    NotOneFile,
    #[error("give one file, and not a folder")]
    SeveralFiles,
    #[error("raw records must be in one file")]
    SeveralRawFiles,
    #[error(
        "its columns are not those of the files before it ({0}); name the columns that they share with --key and --value"
    )]
    OtherColumns(String),
    #[error(
        "{lines} give the key {key:?} different values, {:?} and {:?}; choose with --duplicates first, last or all",
        values[0], values[1]
    )]
    Conflict { key: String, lines: String, values: [String; 2] },
    #[error("{0}: the values of this key come to over {MAX_VALUE_BYTES} bytes")]
    ListTooLong(Place),
    #[error("{line}: {cause}")]
    BadList { line: Place, cause: quoth_records::BadValue },
    #[error(
        "{lines}: values of up to {longest} bytes, where the others have at most {usual}, make every reply {factor} times as large; shorten them, or give --allow-long-values"
    )]
    LongValues { lines: String, longest: usize, usual: usize, factor: usize },
    #[error("{0}; choose fewer columns with --value")]
    Unloggable(String),
    #[error("no number of shards fits each in {} MiB of memory", .0 >> 20)]
    TooLittleMemory(u64),
    #[error(transparent)]
    Table(BuildError),
    #[error(transparent)]
    Label(#[from] quoth_sets::label::TooLong),
    #[error("no parameters fit this set, so use more shards or shorter labels: {0}")]
    NoParameters(quoth_apsi::SettingsError),
    #[error(transparent)]
    NoRoom(#[from] quoth_sets::NoRoom),
    #[error(
        "one partition has {items} items, and each has room for {room}, so the items were probably chosen to collide; a larger table would show that, so give fewer --partitions"
    )]
    CrowdedPartition { items: u64, room: u64 },
    #[error("APSI's own layout, which --params gives, is one table and cannot be partitioned")]
    ApsiFilePartitions,
    #[error("the OPRF was not applied to all that this layout needs")]
    OprfNotAsked,
    #[error(transparent)]
    Tags(#[from] quoth_apsi::tags::BuildError),
    #[error(transparent)]
    Circuit(#[from] quoth_language::CircuitError),
    #[error("{0} is one of Quoth's own schemes; give yours another name")]
    BuiltInScheme(quoth_merkle_commit::Name),
    #[error("{bytes} bytes are not a whole number of rows of {row_bytes}")]
    PartialRow { bytes: usize, row_bytes: usize },
    #[error("{0}; shorten the parameters")]
    Parameters(String),
    #[error("Microsoft's layout has no partitions")]
    MicrosoftPartitions,
    #[error("the dataset is not made of records")]
    NoRecords,
    #[error("this release cannot rebuild that manifest: {0}")]
    UnknownManifest(String),
    #[error("cannot write to a temporary file (see TMPDIR), or to the file of rejected rows")]
    Scratch(#[from] std::io::Error),
}

impl From<BuildError> for SourceError {
    fn from(cause: BuildError) -> Self {
        match cause {
            BuildError::Scratch(cause) => Self::Scratch(std::io::Error::other(cause)),
            cause => Self::Table(cause),
        }
    }
}

impl From<quoth_scheme::PlanError> for SourceError {
    fn from(cause: quoth_scheme::PlanError) -> Self {
        Self::unknown(cause)
    }
}

impl SourceError {
    pub(crate) fn in_file(self, path: &Path) -> Self {
        Self::InFile { path: path.to_owned(), source: self.into() }
    }

    pub(crate) fn unknown(cause: impl ToString) -> Self {
        Self::UnknownManifest(cause.to_string())
    }
}
