//! JSON Lines. The fields of the first objects are the columns, and numbers stay as written.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;

use quoth_printable::excerpt;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::cells::Cells;
use crate::{Fault, Purpose, ReadError, Reading};

/// Putting the fields in order takes quadratic time, so their number is limited.
const MAX_SAMPLED_FIELDS: usize = 1024;

pub(super) struct Objects {
    columns: HashMap<String, usize>,
    folded: HashMap<String, usize>,
    /// Whether every field is to be published, in which case one that has no column would be lost.
    takes_all: bool,
}

pub(crate) fn recognises(sample: &[&str]) -> Result<bool, ReadError> {
    let marks = sample.iter().flat_map(|line| line.chars()).filter(|c| !c.is_whitespace());
    match marks.take(3).collect::<Vec<_>>()[..] {
        ['{', '"', ..] => Ok(true),
        ['[', '{', '"'] => Err(ReadError::Unsupported(
            "one JSON array; write each object on a line of its own, as `jq -c '.[]'` does",
        )),
        _ => Ok(2 * sample.iter().filter(|line| line.starts_with("{\"")).count() > sample.len()),
    }
}

/// The columns that any of the first objects has.
pub(super) fn names(sample: &[&str], reading: &Reading) -> Result<Vec<String>, ReadError> {
    let objects: Vec<Object> = sample.iter().flat_map(|line| serde_json::from_str(line)).collect();
    let names = in_order(&objects);
    let is_moved = |Object(fields): &Object| {
        fields.iter().position(|(name, _)| Some(name) == names.first()).is_some_and(|at| at > 0)
    };
    let key_is_first = reading.purpose != Purpose::Index && reading.columns.keys.is_empty();
    if names.is_empty() && !sample.is_empty() {
        return Err(ReadError::Unsupported("not JSON Lines, which has one object on each line"));
    }
    if key_is_first && objects.iter().any(is_moved) {
        return Err(ReadError::UnchosenKey);
    }
    Ok(names)
}

/// Objects leave fields out, so this finds an order that agrees with each of them. Ties are broken
/// by the alphabet, so that the order of the lines does not matter.
fn in_order(objects: &[Object]) -> Vec<String> {
    let mut spellings: HashMap<String, &str> = HashMap::new();
    let mut earlier: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for Object(fields) in objects {
        let mut before = None;
        let mut folded_here = HashSet::new();
        for (name, _) in fields.iter().take(MAX_SAMPLED_FIELDS) {
            // Names that differ only in letter case are two columns only if one object has both.
            let name = match folded_here.insert(name.to_lowercase()) {
                true => *spellings.entry(name.to_lowercase()).or_insert(name),
                false => name,
            };
            if earlier.len() < MAX_SAMPLED_FIELDS || earlier.contains_key(name) {
                earlier.entry(name).or_default().extend(before.replace(name));
            }
        }
    }
    let mut names = Vec::new();
    while let Some(&first) = earlier.keys().next() {
        let is_ready = |before: &[&str]| !before.iter().any(|name| earlier.contains_key(name));
        let ready = earlier.iter().find(|(_, before)| is_ready(before));
        let name = ready.map_or(first, |(&name, _)| name);
        earlier.remove(name);
        names.push(name.to_owned());
    }
    names
}

impl Objects {
    pub(super) fn new(names: &[String], reading: &Reading) -> Self {
        let takes_all = reading.purpose != Purpose::Set && reading.columns.values.is_empty();
        let folded = names.iter().map(|name| name.to_lowercase()).zip(0..).collect();
        Self { folded, columns: names.iter().cloned().zip(0..).collect(), takes_all }
    }

    pub(super) fn split(&self, line: &str, row: &mut Cells) -> Result<(), Fault> {
        let mut cells = vec![None; self.columns.len()];
        for (name, value) in serde_json::from_str::<Object>(line).map_err(not_json)?.0 {
            let in_any_case = || self.folded.get(&name.to_lowercase());
            match self.columns.get(&name).or_else(in_any_case) {
                Some(&column) if cells[column].is_none() => cells[column] = Some(text(value)?),
                Some(_) => return Err(Fault::RepeatedField(excerpt(&name))),
                None if self.takes_all => return Err(Fault::NewField(excerpt(&name))),
                None => {}
            }
        }
        cells.iter().for_each(|cell| row.push(cell.as_deref().unwrap_or("")));
        Ok(())
    }
}

fn text(value: &RawValue) -> Result<String, Fault> {
    match value.get() {
        "null" => Ok(String::new()),
        string if string.starts_with('"') => serde_json::from_str(string).map_err(not_json),
        other => Ok(without_spaces(other)),
    }
}

/// Strips white space as text, since parsing the JSON and writing it again would reorder fields and
/// round numbers.
fn without_spaces(json: &str) -> String {
    let (mut in_string, mut is_escaped) = (false, false);
    let is_kept = |&c: &char| {
        in_string ^= c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        in_string || !c.is_ascii_whitespace()
    };
    json.chars().filter(is_kept).collect()
}

fn not_json(error: serde_json::Error) -> Fault {
    Fault::NotJson(excerpt(&error.to_string().replace(" at line 1 column ", " at column ")))
}

/// Fields in their order, with any that repeat.
struct Object<'a>(Vec<(String, &'a RawValue)>);

impl<'a> Deserialize<'a> for Object<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Object(Vec::new()))
    }
}

impl<'a> Visitor<'a> for Object<'a> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some(field) = map.next_entry()? {
            self.0.push(field);
        }
        Ok(self)
    }
}
