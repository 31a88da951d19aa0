//! Options that were left out, taken from the dataset's latest version.

use std::fmt::{Debug, Display};
use std::num::NonZeroUsize;

use quoth_ingest::FileOptions;
use quoth_merkle_commit::Manifest;
use quoth_records::{Columns, Duplicates, Format, Normalization, Opaque};
use quoth_registry::{CircuitPlan, Engines};
use quoth_scheme::lookup::LookupPlan;

use super::long_values::reply_bytes;
use super::{DatasetMode, Layout, Options};
use crate::{CircuitEngine, Mode, Plan, Source};

/// Fills options in, and keeps a list of them as they would be typed.
struct Filler<'a> {
    unset: &'a [String],
    taken: Vec<String>,
}

impl Options {
    /// The options whose default cannot be asked for by giving a value.
    pub const UNSETTABLE: [&str; 17] = [
        "batch",
        "comment",
        "delimiter",
        "dimensions",
        "encoding",
        "format",
        "header-line",
        "key",
        "layout",
        "no-header",
        "params",
        "partitions",
        "record-size",
        "refresh",
        "sheet",
        "totals",
        "value",
    ];

    /// Returns the options that were taken.
    pub(crate) fn inherit(&mut self, latest: &Manifest, unset: &[String]) -> Vec<String> {
        let filler = &mut Filler { unset, taken: Vec::new() };
        let Ok(plan) = Plan::from_manifest(latest) else { return Vec::new() };
        match (&plan, Source::of(latest)) {
            (Plan::Outside(_), _) => self.inherit_outside(filler, latest),
            (Plan::Circuit(plan), _) => self.inherit_circuit(filler, plan),
            (_, Ok(old)) => {
                match old.mode {
                    Mode::Keyword => {}
                    Mode::Set => self.inherit_mode(filler, DatasetMode::Set),
                    _ => self.inherit_mode(filler, DatasetMode::Index),
                }
                if !self.is_whole() {
                    self.inherit_records(filler, &old);
                    let partitions = latest.partitions.map(|it| it.count);
                    filler.take("partitions", &mut self.partitions, partitions);
                    self.inherit_shape(filler, &plan, partitions.unwrap_or(1));
                }
            }
            (_, Err(_)) => {}
        }
        std::mem::take(&mut filler.taken)
    }

    /// Whether an option says what kind of dataset it is.
    pub(crate) fn names_a_mode(&self) -> bool {
        self.mode.is_some() || self.is_whole() || self.record_size.is_some()
    }

    fn inherit_mode(&mut self, filler: &mut Filler, mode: DatasetMode) {
        if !self.names_a_mode() {
            filler.take_named("mode", &mut self.mode, Some(mode));
        }
    }

    fn inherit_circuit(&mut self, filler: &mut Filler, plan: &CircuitPlan) {
        self.inherit_mode(filler, DatasetMode::Circuit);
        if !self.is_whole() || self.scheme.is_some() || self.refresh {
            return;
        }
        let has_other_engine = self.engine.is_some_and(|it| it.scheme == quoth_sequestered::SCHEME);
        match CircuitEngine::of(plan) {
            CircuitEngine::Sequestered => {
                let engine = Engines::BUILT_IN.get(quoth_sequestered::SCHEME).copied();
                filler.take_with("engine", &mut self.engine, engine, |it| it.scheme.to_owned());
            }
            CircuitEngine::Refresh if !has_other_engine && filler.may_take("refresh") => {
                self.refresh = true;
                filler.taken.push("--refresh".into());
            }
            _ => {}
        }
    }

    fn inherit_outside(&mut self, filler: &mut Filler, latest: &Manifest) {
        if self.mode.is_none() && !self.is_whole() {
            filler.take("scheme", &mut self.scheme, Some(latest.scheme.clone()));
        }
        let messages = Opaque::from_json(&latest.records);
        let Some(messages) = messages.filter(|_| self.scheme.as_ref() == Some(&latest.scheme))
        else {
            return;
        };
        filler.take("reply-size", &mut self.reply_size, Some(messages.reply_bytes()));
        filler.take("batch", &mut self.batch, NonZeroUsize::new(messages.queries_per_call()));
        // A single row is the whole file, whose size is no option.
        let has_rows = latest.shards.iter().any(|shard| shard.rows > 1);
        let row_bytes = has_rows.then_some(latest.row_bytes as usize);
        filler.take("record-size", &mut self.record_size, row_bytes);
        if self.params.is_none() {
            filler.take("params", &mut self.inherited.parameters, Some(latest.parameters.clone()));
        }
    }

    /// Takes the options that say how the file is read.
    fn inherit_records(&mut self, filler: &mut Filler, old: &Source) {
        let is_index = self.mode == Some(DatasetMode::Index);
        if let Mode::Fixed(size) | Mode::Microsoft(size) = old.mode
            && is_index
        {
            filler.take("record-size", &mut self.record_size, Some(size));
        }
        if self.record_size.is_some() {
            return;
        }
        let mut columns = old.columns.as_given();
        if is_index {
            columns.keys.clear();
        } else if matches!(old.mode, Mode::Keyword | Mode::Set) {
            let rule = Some(old.normalization).filter(|&rule| rule != Normalization::Text);
            self.inherited.rule = rule;
            let unversioned = rule.and_then(|rule| rule.to_string().parse().ok());
            filler.take("normalize", &mut self.normalize, unversioned);
            let policy = Some(old.duplicates).filter(|&policy| policy != Duplicates::Error);
            filler.take_named("duplicates", &mut self.duplicates, policy);
        }
        filler.take_columns(&mut self.reading, &columns);
        // Any bytes decode as UTF-16, so a later file in UTF-8 would go unnoticed.
        let encoding = columns.encoding.filter(|label| !label.starts_with("utf-16"));
        self.inherited.is_encoding = self.reading.encoding.is_none();
        filler.take("encoding", &mut self.reading.encoding, encoding);
    }

    /// Takes the options that say how the rows are laid out. Sets and lookups share none of them.
    fn inherit_shape(&mut self, filler: &mut Filler, plan: &Plan, partitions: u32) {
        match plan {
            Plan::Set(plan) if self.is_set() => {
                self.inherit_engine(filler, plan.scheme_and_shards().0);
                let is_for_apsi = plan.scheme_and_shards().0 == quoth_apsi::SCHEME;
                if is_for_apsi && self.has_default_engine() && self.params.is_none() {
                    filler.take("batch", &mut self.batch, NonZeroUsize::new(plan.cost().batch));
                }
            }
            Plan::Lookup(plan) if !self.is_set() => {
                self.inherit_engine(filler, plan.engine().scheme);
                self.inherit_layout(filler, &**plan);
            }
            _ => return,
        }
        self.inherited.reply_bytes = reply_bytes(&plan.cost());
        // Partitions of another size need another number of shards. Memory chooses it only without them.
        let is_chosen = self.shards.is_some() || (self.memory.is_some() && partitions == 1);
        if !is_chosen && self.partitions() == partitions {
            let shards = Some(plan.cost().shards).filter(|&shards| shards > 1);
            filler.take("shards", &mut self.inherited.fewest_shards, shards);
        }
    }

    /// Takes an engine other than the default, unless the options that were given rule it out.
    fn inherit_engine(&mut self, filler: &mut Filler, scheme: &str) {
        let engine = Engines::BUILT_IN.get(scheme).copied();
        let engine = engine.filter(|it| scheme != self.default_engine().scheme && self.suit(it));
        filler.take_with("engine", &mut self.engine, engine, |it| it.scheme.to_owned());
    }

    /// Takes those of a lookup engine's options that the chosen engine takes.
    fn inherit_layout(&mut self, filler: &mut Filler, plan: &dyn LookupPlan) {
        if !self.engine().lookup.is_some_and(|engine| engine.takes_layout_options) {
            return;
        }
        let old = plan.options();
        if old.microsoft_layout && self.record_size.is_some() {
            filler.take_named("layout", &mut self.layout, Some(Layout::Sealpir));
            // Microsoft's clients are set up for one shape. Quoth's read it from the manifest.
            filler.take("dimensions", &mut self.dimensions, self.layout.and(old.dimensions));
        }
        let batch = old.batch.and_then(|batch| NonZeroUsize::new(batch.keys()));
        filler.take("batch", &mut self.batch, batch.filter(|_| self.layout.is_none()));
    }
}

impl Filler<'_> {
    fn take_columns(&mut self, options: &mut FileOptions, old: &Columns) {
        let given = options.columns();
        let mut named = given.keys.iter().chain(&given.values);
        let is_table = named.clone().next().is_some() || given.delimiter.is_some();
        if given.format.is_none() {
            let format = old.format.filter(|&format| !(is_table && format == Format::Lines));
            self.take("format", &mut options.format, format);
        }
        if options.columns().format != Some(Format::Lines) {
            self.take_all("key", &mut options.key, &old.keys);
            self.take_all("value", &mut options.value, &old.values);
            self.take("delimiter", &mut options.delimiter, old.delimiter);
        }
        // Only a header can give a column a name.
        let are_numbered = named.all(|column| column.parse::<usize>().is_ok());
        if old.no_header && !given.no_header && are_numbered && self.may_take("no-header") {
            options.no_header = true;
            self.taken.push("--no-header".into());
        }
        self.take("header-line", &mut options.header_line, old.header_line);
        self.take("comment", &mut options.comment, old.comment);
        self.take_named("totals", &mut options.totals, old.totals);
        self.take("sheet", &mut options.sheet, old.sheet.clone());
    }

    fn may_take(&self, name: &str) -> bool {
        !self.unset.iter().any(|unset| unset == name)
    }

    fn take<T: Display>(&mut self, name: &str, option: &mut Option<T>, old: Option<T>) {
        self.take_with(name, option, old, T::to_string);
    }

    /// For an option that may be repeated.
    fn take_all(&mut self, name: &str, option: &mut Vec<String>, old: &[String]) {
        if option.is_empty() && self.may_take(name) {
            *option = old.to_vec();
            self.taken.extend(old.iter().map(|value| format!("--{name} {value}")));
        }
    }

    /// For an option whose values are the names of an enum's variants, in lower case.
    fn take_named<T: Debug>(&mut self, name: &str, option: &mut Option<T>, old: Option<T>) {
        self.take_with(name, option, old, |value| format!("{value:?}").to_lowercase());
    }

    fn take_with<T>(
        &mut self,
        name: &str,
        option: &mut Option<T>,
        old: Option<T>,
        show: impl Fn(&T) -> String,
    ) {
        if let Some(old) = old.filter(|_| option.is_none() && self.may_take(name)) {
            self.taken.push(format!("--{name} {}", show(&old)));
            *option = Some(old);
        }
    }
}
