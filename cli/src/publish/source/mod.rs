//! The options that say how a file is read and laid out, and which of them go together.

mod inherit;
mod whole;

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;
use clap::ValueEnum;
use quoth_apsi::ApsiFile;
use quoth_ingest::{FileOptions, RejectsFile};
use quoth_merkle_commit::Name;
use quoth_publish::{Content, Sizing, Source};
use quoth_records::{Columns, Duplicates, Normalization};
use quoth_sealpir::Batch;

use super::engines::Engine;
use crate::{output, progress};
pub use inherit::UNSETTABLE;

#[derive(clap::Args)]
pub struct SourceArguments {
    /// CSV, TSV, JSON Lines, Parquet, xlsx, a list, raw records or a circuit; `-` is standard input.
    pub file: PathBuf,
    /// What records are looked up by, `set` for intersections, or `circuit` [default: keyword; index with --record-size; circuit for FILE.circuit]
    #[arg(long, value_enum)]
    mode: Option<Mode>,
    #[command(flatten)]
    reading: FileOptions,
    /// What is done to keys, here and in every client: text, exact, casefold, email, domain, e164:REGION, hex or sha1 [default: text]
    #[arg(long, value_name = "RULE")]
    normalize: Option<Normalization>,
    /// What to do with records that share a key and differ [default: error]
    #[arg(long, value_enum)]
    duplicates: Option<Policy>,
    /// Go on without rows that are bad, and write them to this CSV file.
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,
    /// The file is raw records of this size.
    #[arg(long, value_name = "BYTES")]
    record_size: Option<usize>,
    /// Pack raw records for Microsoft's SealPIR clients, without Merkle paths.
    #[arg(long, value_enum)]
    layout: Option<Layout>,
    /// The number of sides of the matrix, 1 or 2 [default: by size]
    #[arg(long)]
    pub dimensions: Option<usize>,
    /// How many enclaves share the rows [default: as few as --memory allows]
    #[arg(long, value_name = "N")]
    shards: Option<usize>,
    /// About the most memory that one enclave may take [default: 4 GiB]
    #[arg(long, value_name = "SIZE", conflicts_with = "shards")]
    memory: Option<ByteSize>,
    /// The scheme that answers lookups. `quoth plan` compares the two [default: sealpir]
    #[arg(long, value_enum)]
    engine: Option<Engine>,
    /// For lookups: also answer this many keys at once, for three times the memory. For a set: the number of client items that one query is sized for [default: up to 1024]. With --scheme: the most queries in a call [default: 1]
    #[arg(long, value_name = "N")]
    batch: Option<NonZeroUsize>,
    /// For a set: use this parameter file of Microsoft's APSI. With --scheme: a JSON file, for the manifest's parameters.
    #[arg(long, value_name = "FILE")]
    params: Option<PathBuf>,
    /// Publish the file's bytes as they are, for a scheme that was written with the enclave kit.
    #[arg(long, value_name = "NAME", conflicts_with = "mode")]
    scheme: Option<Name>,
    /// With --scheme: the most bytes in the reply to one query.
    #[arg(long, value_name = "BYTES")]
    reply_size: Option<usize>,
    #[arg(skip)]
    inherited: Inherited,
}

/// What the latest version hands down that no option can say.
#[derive(Default)]
struct Inherited {
    /// A file that has since become UTF-8 must not be read in it.
    encoding: Option<String>,
    /// More are taken if the dataset has outgrown them.
    fewest_shards: Option<usize>,
    /// An outside scheme's.
    parameters: Option<serde_json::Value>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Mode {
    Keyword,
    Index,
    Set,
    Circuit,
}

#[derive(Clone, Copy, ValueEnum)]
enum Policy {
    Error,
    First,
    Last,
    All,
}

#[derive(Clone, Copy, ValueEnum)]
enum Layout {
    Sealpir,
}

impl SourceArguments {
    pub fn is_set(&self) -> bool {
        self.mode == Some(Mode::Set)
    }

    /// Whether an option was given that only SealPIR has.
    pub fn needs_sealpir(&self) -> bool {
        self.layout.is_some() || self.dimensions.is_some() || self.batch.is_some()
    }

    pub fn engine(&self) -> Engine {
        self.engine.unwrap_or(Engine::Sealpir)
    }

    pub fn sizing(&self) -> Sizing {
        let fewest_shards = self.inherited.fewest_shards.unwrap_or(1);
        self.shards.map_or(Sizing::Memory { limit: self.memory(), fewest_shards }, Sizing::Shards)
    }

    fn memory(&self) -> u64 {
        self.memory.map_or(Sizing::DEFAULT_MEMORY_BYTES, |memory| memory.0)
    }

    /// The batches that a dataset for lookups is to answer.
    pub fn lookup_batch(&self) -> Result<Option<Batch>> {
        self.batch.map(|keys| Batch::new(keys.get())).transpose().context("--batch")
    }

    pub fn set_options(&self) -> Result<quoth_apsi::Options> {
        let read = |path: &Path| {
            let parsed = || -> Result<_> { Ok(ApsiFile::parse(&fs::read(path)?)?) };
            parsed().with_context(|| path.display().to_string())
        };
        let apsi_file = self.params.as_deref().map(read).transpose()?;
        Ok(quoth_apsi::Options {
            batch: self.batch.map(NonZeroUsize::get),
            apsi_file,
            ..Default::default()
        })
    }

    /// Names the file in an error.
    pub fn in_file<T>(&self, outcome: Result<T, impl Into<anyhow::Error>>) -> Result<T> {
        outcome.map_err(|error| error.into().context(self.file.display().to_string()))
    }

    pub fn read(&self) -> Result<Content> {
        let (source, doing) = (self.source()?, format!("reading {}", self.file.display()));
        let Some(path) = &self.rejects else {
            return self.in_file(progress::step(&doing, || Content::read(&self.file, &source)));
        };
        let is_the_source = path
            .canonicalize()
            .is_ok_and(|path| self.file.canonicalize().is_ok_and(|file| file == path));
        ensure!(!is_the_source, "--rejects names the file that is being read");
        output::ensure_replaceable(path, quoth_ingest::REJECTS_START.as_bytes())?;
        // Only its owner can read it, and it takes an earlier one's place only at the end.
        let unwritable = || format!("cannot write {}", path.display());
        let file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))
            .with_context(unwritable)?;
        let (mut rejects, mut count) = (RejectsFile::new(file), 0);
        let content = progress::step(&doing, || {
            Content::read_with(&self.file, &source, |rejected| {
                count += 1;
                Ok(rejects.add(&rejected)?)
            })
        });
        rejects.finish().and_then(|file| Ok(file.persist(path)?)).with_context(unwritable)?;
        eprintln!("{count} rejected rows are in {}", path.display());
        self.in_file(content)
    }

    fn source(&self) -> Result<Source> {
        use quoth_publish::Mode as Kind;
        ensure!(
            self.engine() == Engine::Sealpir || !(self.is_set() || self.needs_sealpir()),
            "--engine stateless is for lookups, without --layout, --dimensions or --batch"
        );
        let columns = self.reading.columns();
        let mode = match (self.mode, self.record_size, self.layout) {
            (_, None, Some(_)) => bail!("--layout needs --record-size"),
            _ if self.reply_size.is_some() => bail!("--reply-size is for --scheme"),
            (Some(Mode::Circuit), ..) => bail!("a circuit has no records"),
            (Some(Mode::Set), None, _) if self.dimensions.is_none() => Kind::Set,
            (Some(Mode::Set), ..) => bail!("--record-size and --dimensions are not for sets"),
            _ if self.params.is_some() => bail!("--params is for --mode set"),
            (None | Some(Mode::Keyword), None, _) => Kind::Keyword,
            (Some(Mode::Index), None, _) => Kind::Index,
            (Some(Mode::Keyword), Some(_), _) => {
                bail!("raw records are looked up by index, not by keyword")
            }
            (_, Some(size), None) => Kind::Fixed(size),
            (_, Some(size), Some(Layout::Sealpir)) => Kind::Sealpir(size),
        };
        let has_rules_for_keys =
            columns.key.is_some() || self.normalize.is_some() || self.duplicates.is_some();
        if has_rules_for_keys && !matches!(mode, Kind::Keyword | Kind::Set) {
            bail!("--key, --normalize and --duplicates are for keyword datasets and sets");
        }
        ensure!(
            self.record_size.is_none() || columns == Columns::default(),
            "raw records have no columns, so --record-size cannot be used with options for them"
        );

        let mut source = Source::new(mode);
        source.normalization = self.normalize.unwrap_or(source.normalization);
        source.duplicates = match self.duplicates {
            None | Some(Policy::Error) => Duplicates::Error,
            Some(Policy::First) => Duplicates::First,
            Some(Policy::Last) => Duplicates::Last,
            Some(Policy::All) => Duplicates::All,
        };
        (source.columns, source.max_bytes) = (columns, self.reading.max_bytes);
        source.usual_encoding = self.inherited.encoding.clone();
        Ok(source)
    }
}
