//! `quoth log watch`

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow};
use quoth_client::{Bundle, Config};
use quoth_merkle_commit::io::{LogSource, SyncError, now, write_atomically};
use quoth_merkle_commit::log::{Checkpoint, LogError, Reader, Trust, VerifiedLog};
use serde::Serialize;

use super::fields::Entries;
use super::show;
use crate::admin::options::parse_duration;
use crate::admin::{read_file, text};
use crate::output;
use crate::report::{self, Format};

#[derive(clap::Args)]
pub struct Arguments {
    /// Check the log once and exit, as from cron.
    #[arg(long)]
    once: bool,
    /// How often to check the log.
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = parse_duration)]
    interval: Duration,
    /// Where the last checkpoint, the entries and any evidence are kept [default: monitor, beside the configuration]
    #[arg(long)]
    dir: Option<PathBuf>,
    /// A checkpoint that someone else was served, or a bundle. It must be part of this log's history,
    /// and any state that was signed with it must be the true one.
    #[arg(long, value_name = "FILE")]
    compare: Vec<PathBuf>,
    #[command(flatten)]
    format: Format,
}

/// What a failure's report adds to its error.
#[derive(Default, Serialize)]
struct Saved {
    /// The folder of evidence.
    #[serde(skip_serializing_if = "Option::is_none")]
    evidence: Option<String>,
}

struct Monitor {
    source: LogSource,
    reader: Reader,
    /// The last checkpoint that this monitor accepted.
    last: Option<Seen>,
    /// Those that were given to compare, until they have been.
    others: Vec<Seen>,
}

struct Seen {
    signed: Vec<u8>,
    checkpoint: Checkpoint,
}

/// Named files that anyone with the log's public keys can check.
type Evidence = Vec<(&'static str, Vec<u8>)>;

pub fn run(config: &Config, arguments: &Arguments) -> Result<()> {
    let mut saved = Saved::default();
    let outcome = watch(config, arguments, &mut saved);
    arguments.format.or_failure(&saved, outcome)
}

fn watch(config: &Config, arguments: &Arguments, saved: &mut Saved) -> Result<()> {
    let dir = arguments.dir.clone().unwrap_or_else(|| config.folder.join("monitor"));
    let (state, read) = (dir.join("checkpoint"), |path: &PathBuf| Seen::read(path, &config.trust));
    let mut monitor = Monitor {
        source: config.log_source()?,
        reader: Reader::new(config.trust.clone()),
        last: state.try_exists()?.then(|| read(&state)).transpose()?,
        others: arguments.compare.iter().map(read).collect::<Result<_>>()?,
    };
    let mut fresh_until = None;
    loop {
        let mut evidence = Evidence::new();
        match (monitor.look(&mut evidence), fresh_until) {
            (Ok(log), _) => {
                monitor.accept(&log, &state, arguments.format)?;
                fresh_until = Some(log.fresh_until());
            }
            (Err(SyncError::Invalid(fault)), _) => return Err(alarm(&dir, fault, evidence, saved)),
            (Err(error), None) => return Err(error.into()),
            // An unreadable log becomes a fault once its last checkpoint is too old for clients.
            (Err(error), Some(fresh_until)) => {
                eprintln!("quoth: {error}");
                if let overdue_seconds @ 1.. = now().saturating_sub(fresh_until) {
                    return Err(alarm(&dir, LogError::Stale { overdue_seconds }, evidence, saved));
                }
            }
        }
        if arguments.once {
            return Ok(());
        }
        std::thread::sleep(arguments.interval);
    }
}

impl Monitor {
    fn look(&mut self, evidence: &mut Evidence) -> Result<VerifiedLog, SyncError> {
        evidence.extend(self.last.as_ref().map(Seen::exhibit));
        let signed = self.source.checkpoint()?;
        evidence.push(("offered.checkpoint", signed.clone()));
        let offered = self.reader.trust().open(&signed)?;
        // These faults show in two checkpoints alone, even if the log withholds all else.
        if let Some(seen) =
            self.seen().find(|it| it.size() >= offered.size && it.checkpoint != offered)
        {
            evidence.push(seen.exhibit());
            return Err(SyncError::Invalid(match seen.size() {
                seen if seen > offered.size => LogError::RolledBack { seen, offered: offered.size },
                _ => LogError::Forked,
            }));
        }
        let log = match self.source.sync_to(&mut self.reader, &signed, now()) {
            // It takes the whole of the other history to tell a fork from damage, and to prove it.
            Err(SyncError::Invalid(LogError::Forked | LogError::ForgedEntries)) => {
                self.reader = Reader::new(self.reader.trust().clone());
                self.source.sync_to(&mut self.reader, &signed, now())
            }
            outcome => outcome,
        }?;
        if let Some(seen) = self.seen().find(|seen| !log.passed_through(&seen.checkpoint)) {
            evidence.extend([seen.exhibit(), ("offered.log", log.export())]);
            return Err(LogError::Forked.into());
        }
        let is_new = self.last.as_ref().is_none_or(|last| last.signed != signed);
        let others = self.others.iter().map(|seen| &seen.signed);
        for claimed in others.chain(is_new.then_some(&signed)) {
            if let Err(fault) = log.check_state(self.reader.trust(), claimed) {
                evidence
                    .extend([("false.checkpoint", claimed.clone()), ("offered.log", log.export())]);
                return Err(fault.into());
            }
        }
        self.others.clear();
        Ok(log)
    }

    /// Prints before it saves, so that a crash may repeat an entry but never hides one.
    fn accept(&mut self, log: &VerifiedLog, state: &Path, format: Format) -> Result<()> {
        let new = self.last.as_ref().map_or(0, Seen::size)..log.checkpoint().size;
        let entries = Entries::new(log);
        // Clients that read by proof hold no entries, so `quoth log restore` may need these.
        let copy = state.with_file_name("entries.log");
        if !new.is_empty() || !copy.exists() {
            write_atomically(&copy, self.reader.save())?;
        }
        for record in new.filter_map(|index| log.record(index)) {
            let json = || quoth_printable::ascii(&report::json(&entries.fields(&record)));
            output::print(&if format.json { json() } else { show::line(&record) })?;
        }
        let signed = log.signed_checkpoint();
        if self.last.as_ref().is_none_or(|last| last.signed != signed) {
            write_atomically(state, signed)?;
            self.last =
                Some(Seen { signed: signed.to_vec(), checkpoint: log.checkpoint().clone() });
        }
        Ok(())
    }

    fn seen(&self) -> impl Iterator<Item = &Seen> {
        self.last.iter().chain(&self.others)
    }
}

impl Seen {
    /// A bad file is not the log's fault, so its error is turned into text, which exits as bad
    /// input.
    fn read(path: &Path, trust: &Trust) -> Result<Self> {
        let file = read_file(path)?;
        let bundle = Bundle::parse(&file).ok();
        let signed = bundle.as_ref().and_then(Bundle::signed_checkpoint).unwrap_or(&file).to_vec();
        let checkpoint = trust.open(&signed).map_err(|error| {
            anyhow!("{} is damaged, or is not a checkpoint of this log: {error}", path.display())
        })?;
        Ok(Self { signed, checkpoint })
    }

    fn size(&self) -> u64 {
        self.checkpoint.size
    }

    fn exhibit(&self) -> (&'static str, Vec<u8>) {
        ("earlier.checkpoint", self.signed.clone())
    }
}

/// Saves the evidence of a fault. If two files have the same name, the later one is kept.
fn alarm(dir: &Path, fault: LogError, mut evidence: Evidence, saved: &mut Saved) -> anyhow::Error {
    let now = now();
    evidence.push(("finding.txt", format!("{}: {fault}\n", text::date(now)).into()));
    let save = || -> Result<PathBuf> {
        fs::create_dir_all(dir)?;
        let folder =
            tempfile::Builder::new().prefix(&format!("evidence-{now}-")).tempdir_in(dir)?;
        for (name, content) in &evidence {
            write_atomically(&folder.path().join(name), content)?;
        }
        Ok(folder.keep())
    };
    anyhow::Error::new(fault).context(match save() {
        Ok(folder) => {
            format!("the evidence is in {}", saved.evidence.insert(folder.display().to_string()))
        }
        Err(error) => format!("the evidence could not be saved in {} ({error})", dir.display()),
    })
}
