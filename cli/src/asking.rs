//! What `get` and `intersect` have in common: their options, their items and how answers are printed.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use quoth_client::{Client, Config, Kind, Matches, Membership, Region, Value};
use quoth_client_json::Answer;
use quoth_ingest::{DEFAULT_MAX_BYTES, FileOptions};
use quoth_publish::Files;

use crate::{block_on, output};

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
#[command(mut_arg("key", |it| it.help(
    "The table's column that holds the items, by name or by number from 1, or a vCard's property. Repeat it for several"
)))]
#[command(mut_arg("value", |it| it.hide(true)), mut_arg("totals", |it| it.hide(true)))]
pub struct Options {
    /// Where your phone numbers are from, such as US, if they have no calling code [default: the setting `region`]
    #[arg(long)]
    region: Option<Region>,
    /// Take each item as a domain or a URL, and find it if its host or a parent domain is listed.
    #[arg(long)]
    parents: bool,
    /// How many bits of each key's hash the server may learn, if the dataset has partitions [default: the setting `max_revealed_bits`, or 0]
    #[arg(long, value_name = "BITS")]
    max_revealed_bits: Option<u32>,
    /// Print one JSON object a line, for every item.
    #[arg(long)]
    pub json: bool,
    /// Say what the proofs and receipts proved, on standard error.
    #[arg(long)]
    explain: bool,
    /// Write a bundle that proves the answers offline. It names what was asked.
    #[arg(long, value_name = "FILE")]
    pub save: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Reading a file")]
    file_options: FileOptions,
}

/// One thing to ask.
pub struct Item {
    text: String,
    /// `None` for an argument.
    line: Option<u64>,
    /// What is wrong with its row of the file. It is still sent, so that traffic does not show that.
    fault: Option<String>,
}

impl Options {
    pub fn client(&self, config: &Config) -> Result<Client> {
        let mut config = config.clone();
        config.region = self.region.or(config.region);
        config.max_revealed_bits = self.max_revealed_bits.unwrap_or(config.max_revealed_bits);
        let client = Client::new(config)?;
        Ok(if self.parents { client.with_parents() } else { client })
    }

    pub fn items_of_arguments(&self, keys: &[String]) -> Result<Vec<Item>> {
        let has_no_options = self.file_options.columns() == Default::default();
        ensure!(
            has_no_options,
            "--key and the other options for files need --file, or `-` for the keys"
        );
        Ok(keys.iter().map(|key| Item { text: key.clone(), line: None, fault: None }).collect())
    }

    /// The file may be a URL, or `-` for standard input. How it is read depends on the dataset's rule.
    pub fn items_of_file(
        &self,
        path: &Path,
        config: &Config,
        client: &Client,
        dataset: &str,
        kind: Kind,
    ) -> Result<Vec<Item>> {
        let options = &self.file_options;
        ensure!(
            options.value.is_empty() && options.totals.is_none(),
            "--value and --totals are for publishing"
        );
        let files = Files::new(&[path.to_owned()], config.tls_roots()?)?;
        let name = || {
            if path == "-" { "standard input".into() } else { files.name().display().to_string() }
        };
        let file =
            files.open_only(options.max_bytes.unwrap_or(DEFAULT_MAX_BYTES)).with_context(name)?;
        let latest = block_on(client.versions(dataset))?.remove(0);
        latest.ensure_kind(kind)?;
        let (rule, parts) = (latest.rule().unwrap_or_default(), latest.key_parts());
        let item = |it: quoth_ingest::Item| Item {
            text: it.text,
            line: Some(it.line),
            fault: it.fault.map(|fault| fault.to_string()),
        };
        Ok(quoth_ingest::items(file, options, rule, parts)
            .with_context(name)?
            .into_iter()
            .map(item)
            .collect())
    }

    /// Prints the answers that are `shown`, and then says on standard error which items got none.
    /// Returns each item's answer, if it has one.
    pub fn print<'a>(
        &self,
        items: &'a [Item],
        matches: &'a Matches,
        is_shown: impl Fn(&Answer) -> bool,
    ) -> Result<Vec<Answer<'a>>> {
        let answer = |(index, item): (usize, &'a Item)| {
            let answer = item.answer(&matches.items[index]);
            Answer {
                matched: matches.matched[index].as_deref().filter(|_| answer.is_found()),
                ..answer
            }
        };
        let answers: Vec<_> = items.iter().enumerate().map(answer).collect();
        for answer in answers.iter().filter(|answer| is_shown(answer)) {
            output::print_answer(answer, &matches.proof, self.json)?;
        }
        if self.explain {
            output::explain(output::BEFORE_DECRYPTING, &matches.proof);
        } else if let Some(revealed) = output::revealed(&matches.proof).filter(|_| !self.json) {
            eprintln!("{revealed}");
        }
        for (position, answer) in (1..).zip(&answers).filter(|(_, it)| !it.is_answered()) {
            let place =
                answer.line.map_or(format!("key {position}"), |line| format!("line {line}"));
            let no_room = "the request had no room for it, and the server would see a second one";
            eprintln!(
                "{place} is {}: {}",
                answer.status,
                answer.cause.as_deref().unwrap_or(no_room)
            );
        }
        if matches.items.contains(&Membership::Invalid(quoth_client::BadKey::NoRegion)) {
            eprintln!(
                "Say where your numbers are from with --region, or with `region` in the configuration."
            );
        }
        Ok(answers)
    }
}

impl Item {
    fn answer<'a>(&'a self, outcome: &'a Membership<Value>) -> Answer<'a> {
        let answer = match &self.fault {
            Some(fault) => Answer::invalid(&self.text, fault.clone()),
            None => Answer::new(&self.text, outcome),
        };
        Answer { line: self.line, ..answer }
    }
}

impl AsRef<str> for Item {
    fn as_ref(&self) -> &str {
        &self.text
    }
}
