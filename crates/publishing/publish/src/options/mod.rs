//! The options that say how a file is read and laid out, and which of them go together.

mod changes;
mod engine;
mod inherit;
mod long_values;
mod partitions;
mod rejects;
mod whole;

use std::error::Error;
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use clap::ValueEnum;
use quoth_ingest::{FileOptions, ReadError, one_of};
use quoth_merkle_commit::Name;
use quoth_merkle_commit::io::TlsRoots;
use quoth_records::{ChosenRule, Columns, Duplicates, Normalization};
use quoth_registry::Engine;

use crate::publish_error::{refuse, require};
use crate::{Content, Cost, Files, Mode, Progress, PublishError, Sizing, Source};

/// A file, and how to publish it. Each field is the option of `quoth publish` with the same name.
#[derive(Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Options {
    /// CSV, TSV, JSON Lines, Parquet, xlsx, a list, raw records or a circuit: a file, a folder, an https:// or s3:// URL, or `-` for standard input. Several are read as one.
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// What records are looked up by, `set` for intersections, or `circuit` [default: keyword; index with --record-size; circuit for FILE.circuit]
    #[arg(long, value_enum)]
    pub mode: Option<DatasetMode>,
    /// The file's format and columns.
    #[command(flatten)]
    pub reading: FileOptions,
    /// What is done to keys, here and in every client: text, exact, casefold, email, domain, e164:REGION, hex, sha1 or ntlm [default: text]
    #[arg(long, value_name = "RULE")]
    pub normalize: Option<ChosenRule>,
    /// What to do with records that share a key and differ [default: error]
    #[arg(long, value_parser = one_of::<Duplicates>(&["error", "first", "last", "all"]))]
    pub duplicates: Option<Duplicates>,
    /// Go on without rows that are bad, and write them to this CSV file.
    #[arg(long, value_name = "FILE")]
    pub rejects: Option<PathBuf>,
    /// Accept a few values that are so long that they make every reply several times larger.
    #[arg(long)]
    pub allow_long_values: bool,
    /// The file is raw records of this size.
    #[arg(long, value_name = "BYTES")]
    pub record_size: Option<usize>,
    /// Pack raw records in Microsoft's layout, for its SealPIR clients. Replies then carry no Merkle paths.
    #[arg(long, value_enum)]
    pub layout: Option<Layout>,
    /// The number of sides of the matrix, 1 or 2 [default: by size]
    #[arg(long)]
    pub dimensions: Option<usize>,
    /// Cut the dataset into this many partitions, a power of two up to 65536. A client asks only its key's, so the server learns log2 N bits of the key's hash [default: 1]
    #[arg(long, value_name = "N", value_parser = partitions::parse)]
    pub partitions: Option<u32>,
    /// How many enclaves share the rows, or each partition's [default: as few as --memory allows; 1 with --partitions]
    #[arg(long, value_name = "N")]
    pub shards: Option<usize>,
    /// About the most memory that one enclave may take [default: 4 GiB]
    #[arg(long, value_name = "SIZE", conflicts_with = "shards")]
    pub memory: Option<ByteSize>,
    /// The scheme that answers queries. `quoth plan` compares them [default: sealpir; apsi for a set; circuit for a circuit]
    #[arg(long, value_parser = engine::parser())]
    pub engine: Option<Engine>,
    /// For a circuit that is too deep, or that rounds: cut it into stages, between which an enclave that holds the client's key refreshes.
    #[arg(long)]
    pub refresh: bool,
    /// For lookups: also answer this many keys at once, for three times the memory. For a set: the number of client items that one query is sized for [default: up to 1024]. With --scheme: the most queries in a call [default: 1]
    #[arg(long, value_name = "N")]
    pub batch: Option<NonZeroUsize>,
    /// For a set: use this parameter file of Microsoft's APSI; answers then carry no proof. With --scheme: a JSON file, for the manifest's parameters.
    #[arg(long, value_name = "FILE")]
    pub params: Option<PathBuf>,
    /// Publish the file's bytes as they are, for a scheme that was written with the enclave kit.
    #[arg(long, value_name = "NAME", conflicts_with = "mode")]
    pub scheme: Option<Name>,
    /// With --scheme: the most bytes in the reply to one query.
    #[arg(long, value_name = "BYTES")]
    pub reply_size: Option<usize>,
    /// The authorities under which a URL is fetched.
    #[arg(skip)]
    pub roots: TlsRoots,
    #[arg(skip)]
    inherited: Inherited,
}

/// What the latest version hands down that no option can say.
#[derive(Debug, Default)]
struct Inherited {
    /// Whether `--encoding` was left out, and is the last file's.
    is_encoding: bool,
    /// The rule for keys, whose version a name without one keeps.
    rule: Option<Normalization>,
    /// The last number of shards. More are taken if the dataset has outgrown them.
    fewest_shards: Option<usize>,
    /// The bytes in the replies to one query, which the publisher has already accepted.
    reply_bytes: usize,
    /// An outside scheme's parameters.
    parameters: Option<serde_json::Value>,
}

/// The values of `--mode`.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
#[allow(missing_docs)]
pub enum DatasetMode {
    Keyword,
    Index,
    Set,
    Circuit,
}

/// The values of `--layout`. `Sealpir` is Microsoft's layout.
#[derive(Clone, Copy, Debug, ValueEnum)]
#[allow(missing_docs)]
pub enum Layout {
    Sealpir,
}

impl Options {
    /// A file, with every option left out.
    pub fn new(file: impl Into<PathBuf>) -> Self {
        Self { files: vec![file.into()], ..Self::default() }
    }

    /// Whether the file is to be a set.
    pub fn is_set(&self) -> bool {
        self.mode == Some(DatasetMode::Set)
    }

    /// Reads the file's records and says what they would cost, without building anything.
    pub fn estimate(&self, progress: &dyn Progress) -> Result<(Content, Cost), PublishError> {
        self.check_partitions(None)?;
        let content = self.read(progress)?;
        if let Some(refusal) = self.long_values(&content)? {
            progress.note(&format!("warning: {refusal}"));
        }
        let cost = self.cost(&self.engine(), &content)?;
        if let Err(refusal) = self.check_memory(&cost) {
            progress.note(&format!("warning: {refusal}"));
        }
        Ok((content, cost))
    }

    pub(crate) fn sizing(&self) -> Sizing {
        if self.partitions() > 1 {
            return Sizing::Shards(self.shards_per_partition());
        }
        let fewest_shards = self.inherited.fewest_shards.unwrap_or(1);
        self.shards.map_or(Sizing::Memory { limit: self.memory(), fewest_shards }, Sizing::Shards)
    }

    fn memory(&self) -> u64 {
        self.memory.map_or(Sizing::DEFAULT_MEMORY_BYTES, |memory| memory.0)
    }

    fn source_files(&self) -> Result<Files, PublishError> {
        Ok(Files::new(&self.files, self.roots.clone())?)
    }

    pub(crate) fn read(&self, progress: &dyn Progress) -> Result<Content, PublishError> {
        let source = self.source()?;
        self.read_files(&self.source_files()?, &source, progress)
    }

    fn read_files(
        &self,
        files: &Files,
        source: &Source,
        progress: &dyn Progress,
    ) -> Result<Content, PublishError> {
        let stop = |rejected| Err(ReadError::from(rejected).into());
        let read = || match &self.rejects {
            Some(path) => rejects::read_into(path, files, source, progress),
            None => Content::read_with(files, source, stop).map_err(|error| files.blame(error)),
        };
        let content = progress.step(&format!("reading {}", files.name().display()), read)?;
        content.notes().for_each(|note| progress.note(&note));
        Ok(content)
    }

    fn source(&self) -> Result<Source, PublishError> {
        require(!self.refresh, "--refresh is for circuits")?;
        self.check_engine()?;
        let columns = self.reading.columns();
        let mode = match (self.mode, self.record_size, self.layout) {
            (_, None, Some(_)) => return refuse("--layout needs --record-size"),
            _ if self.reply_size.is_some() => return refuse("--reply-size is for --scheme"),
            (Some(DatasetMode::Circuit), ..) => return refuse("a circuit has no records"),
            (Some(DatasetMode::Set), None, _) if self.dimensions.is_none() => Mode::Set,
            (Some(DatasetMode::Set), ..) => {
                return refuse("--record-size and --dimensions are not for sets");
            }
            _ if self.params.is_some() => return refuse("--params is for --mode set"),
            (None | Some(DatasetMode::Keyword), None, _) => Mode::Keyword,
            (Some(DatasetMode::Index), None, _) => Mode::Index,
            (Some(DatasetMode::Keyword), Some(_), _) => {
                return refuse("raw records are looked up by index, not by keyword");
            }
            (_, Some(size), None) => Mode::Fixed(size),
            (_, Some(size), Some(Layout::Sealpir)) => Mode::Microsoft(size),
        };
        let has_rules_for_keys =
            !columns.keys.is_empty() || self.normalize.is_some() || self.duplicates.is_some();
        if has_rules_for_keys && !matches!(mode, Mode::Keyword | Mode::Set) {
            return refuse("--key, --normalize and --duplicates are for keyword datasets and sets");
        }
        require(
            self.record_size.is_none() || columns == Columns::default(),
            "raw records have no columns, so --record-size cannot be used with options for them",
        )?;

        let mut source = Source::new(mode);
        let rule = self.normalize.map(|chosen| chosen.for_dataset(self.inherited.rule));
        source.normalization = rule.unwrap_or(source.normalization);
        source.duplicates = self.duplicates.unwrap_or_default();
        source.max_bytes = self.reading.max_bytes.unwrap_or(source.max_bytes);
        source.columns = columns;
        source.is_encoding_inherited = self.inherited.is_encoding;
        Ok(source)
    }
}

fn parse_file<T, E: Error + Send + Sync + 'static>(
    path: &Path,
    parse: impl FnOnce(&[u8]) -> Result<T, E>,
) -> Result<T, PublishError> {
    let bytes = fs::read(path).map_err(PublishError::in_file(path))?;
    parse(&bytes).map_err(PublishError::in_file(path))
}
