//! What a dataset's clients rely on from one version to the next: its mode, its rule and its columns.

use std::fmt;

use quoth_merkle_commit::{Manifest, Name};
use quoth_records::{Column, Columns, Duplicates, Normalization, Schema, ValueFormat};

use crate::{Content, Mode, Plan, Source};

/// A change to any of these can disclose a private set, or turn a member into a verified "absent".
#[derive(Clone, Debug)]
pub enum Settings {
    /// A dataset for lookups, or a set.
    Records(Mode, Box<Schema>),
    /// A circuit, and whether its clients must give their keys to an enclave.
    Circuit(bool),
    /// A dataset of this outside scheme.
    Outside(Name),
    /// A dataset that this release cannot read.
    Unknown,
}

/// The columns that make up a key.
struct Key(Vec<Column>);

/// The columns that a dataset returns.
enum Values {
    /// One column, returned as a text.
    One(Column),
    /// Several columns, returned as an object whose names clients see.
    Fields(Vec<String>),
}

impl Settings {
    /// The settings of a published version.
    pub fn of(manifest: &Manifest) -> Self {
        match (Source::of(manifest), Schema::from_json(&manifest.records)) {
            (Ok(source), Ok(schema)) => Self::Records(source.mode, schema.into()),
            _ => match Plan::from_manifest(manifest) {
                Ok(Plan::Circuit(plan)) => Self::Circuit(plan.is_keyed()),
                Ok(Plan::Outside(_)) => Self::Outside(manifest.scheme.clone()),
                _ => Self::Unknown,
            },
        }
    }

    /// Whether its content is private.
    pub fn is_set(&self) -> bool {
        matches!(self, Self::Records(Mode::Set, _))
    }

    /// Says how `new` differs. The engine, and the way in which a file was saved, are ignored.
    pub(crate) fn changes(&self, new: &Self) -> Vec<String> {
        let mut changes = Vec::new();
        let mut compare =
            |setting, is_same: bool, old: &dyn fmt::Display, new: &dyn fmt::Display| {
                if !is_same {
                    changes.push(format!("{setting}: was {old}, and would be {new}"));
                }
            };
        compare("mode", self.mode() == new.mode(), &self.mode(), &new.mode());
        let (Self::Records(_, old), Self::Records(_, new)) = (self, new) else { return changes };
        if let (Some(old_key), Some(new_key)) = (Key::of(old), Key::of(new)) {
            let [old_rule, new_rule] = [old.normalization, new.normalization];
            let differ_in_name = old_rule.to_string() != new_rule.to_string();
            let shown =
                |rule: Normalization| if differ_in_name { rule.to_string() } else { rule.into() };
            compare("rule", old_rule == new_rule, &shown(old_rule), &shown(new_rule));
            compare("key", old_key.is_same_as(&new_key), &old_key, &new_key);
            // If the old manifest has no `found`, its delimiter may have been given by hand. A
            // wrong guess now would go unnoticed, since no column has a name.
            if let (None, None) = (&old.columns.found, &new_key.0[0].name)
                && new.columns.as_given().delimiter.is_none()
                && let (Some(old), Some(new)) = (old.columns.delimiter, new.columns.delimiter)
            {
                compare("delimiter", old == new, &format!("{old:?}"), &format!("{new:?}"));
            }
        }
        if let (Some(old), Some(new)) = (Values::of(old), Values::of(new)) {
            compare("values", old.are_same_as(&new), &old, &new);
        }
        let [old, new] = [old, new].map(|schema| match schema.duplicates {
            Duplicates::All => "a list of values for each key",
            Duplicates::Error | Duplicates::First | Duplicates::Last => "one value for each key",
        });
        compare("duplicates", old == new, &old, &new);
        changes
    }

    /// Who can read the content, in a sentence.
    pub fn readers(&self) -> &'static str {
        match self {
            Self::Records(Mode::Set, _) => {
                "private: a client has to guess an item to learn of it, and the store holds no plaintext"
            }
            Self::Records(..) => {
                "PUBLIC: any client can download all of it, and the store holds it in the clear"
            }
            Self::Circuit(_) => "PUBLIC: anyone who reads the log can read the circuit",
            Self::Outside(_) | Self::Unknown => {
                "the scheme decides what clients learn, and the store holds the rows in the clear"
            }
        }
    }

    fn mode(&self) -> String {
        match self {
            Self::Records(Mode::Keyword, _) => "keyword".into(),
            Self::Records(Mode::Index, _) => "index".into(),
            Self::Records(Mode::Set, _) => "set".into(),
            Self::Records(Mode::Fixed(size), _) => format!("index of {size}-byte records"),
            Self::Records(Mode::Microsoft(size), _) => {
                format!("index of {size}-byte records in Microsoft's layout")
            }
            Self::Circuit(false) => "circuit".into(),
            Self::Circuit(true) => "circuit with a keyed enclave".into(),
            Self::Outside(scheme) => format!("outside scheme {scheme}"),
            Self::Unknown => "unknown to this release".into(),
        }
    }
}

impl Content {
    /// The settings that it would be published with.
    pub fn settings(&self) -> Settings {
        Settings::Records(self.mode, self.schema.clone().into())
    }
}

/// Says how two files of one source differ in their columns. Even the fields' order counts, since
/// values are stored in it.
pub(crate) fn column_changes(first: &Schema, other: &Schema) -> Vec<String> {
    let mut changes = Vec::new();
    if let (Some(first), Some(other)) = (Key::of(first), Key::of(other))
        && !first.is_same_as(&other)
    {
        changes.push(format!("its key is {other}, and theirs {first}"));
    }
    if let (Some(theirs), Some(its)) = (Values::of(first), Values::of(other))
        && (first.values != other.values || !theirs.are_same_as(&its))
    {
        changes.push(format!("its values are {its}, and theirs {theirs}"));
    }
    changes
}

impl Key {
    /// `None` in an index. If the manifest does not say which columns were found, these are the ones
    /// that the options named.
    fn of(schema: &Schema) -> Option<Self> {
        let Columns { keys, found, .. } = &schema.columns;
        let columns = match found.as_ref().map(|found| &found.keys[..]) {
            Some(found @ [_, ..]) => found.to_vec(),
            _ if keys.is_empty() => vec![Column::given("1")],
            _ => keys.iter().map(|key| Column::given(key)).collect(),
        };
        (schema.normalization != Normalization::Index).then_some(Self(columns))
    }

    fn is_same_as(&self, Self(other): &Self) -> bool {
        self.0.len() == other.len() && self.0.iter().zip(other).all(|(a, b)| a.is_same_as(b))
    }
}

impl Values {
    /// `None` for raw records.
    fn of(schema: &Schema) -> Option<Self> {
        let found = schema.columns.found.as_ref().and_then(|found| found.value.clone());
        // With no column named, a text is a pair's label, or a whole line of an index.
        let unnamed = if Key::of(schema).is_some() { "2" } else { "1" };
        Some(match (&schema.values, &schema.columns.values[..]) {
            (ValueFormat::Raw, _) => return None,
            (_, [given]) => Self::One(found.unwrap_or_else(|| Column::given(given))),
            (ValueFormat::Text, _) => Self::One(Column::given(unnamed)),
            // An empty set has no fields, whichever were asked for.
            (ValueFormat::Fields(names), given) if names.is_empty() => Self::Fields(given.to_vec()),
            (ValueFormat::Fields(names), _) => Self::Fields(names.clone()),
        })
    }

    fn are_same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::One(one), Self::One(other)) => one.is_same_as(other),
            (Self::Fields(one), Self::Fields(other)) => {
                one.len() == other.len() && one.iter().all(|name| other.contains(name))
            }
            _ => false,
        }
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "mode: {}", self.mode())?;
        let Self::Records(_, schema) = self else { return Ok(()) };
        if let Some(key) = Key::of(schema) {
            write!(f, "; key: {key}; rule: {}", schema.normalization)?;
        }
        Values::of(schema).map_or(Ok(()), |values| write!(f, "; values: {values}"))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Column::to_string).collect::<Vec<_>>().join(", "))
    }
}

impl fmt::Display for Values {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::One(column) => column.fmt(f),
            Self::Fields(names) if names.is_empty() => f.write_str("none"),
            Self::Fields(names) => write!(f, "the fields {names:?}"),
        }
    }
}
