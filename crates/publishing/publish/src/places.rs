//! Any number of places in a source, kept on disk.

use std::{fmt, io};

use quoth_spool::{Sorter, Spool};
use serde::ser::{Error, Serialize, SerializeSeq, Serializer};

use crate::files::PLACES_SHOWN;
use crate::{Files, Place};

/// Some of a source's lines, in any order.
#[derive(Default)]
pub(crate) struct Lines(Sorter<8>);

/// Places in the order of their source. As text they are the first few, and in JSON all of them.
pub struct Places {
    files: Files,
    lines: Spool,
    /// One more than is shown, so that the text can say whether there are others.
    first: Vec<u64>,
}

impl Lines {
    pub(crate) fn add(&mut self, line: u64) -> io::Result<()> {
        self.0.push(&line.to_be_bytes(), &[])
    }

    pub(crate) fn finish(self, files: &Files) -> io::Result<Places> {
        let (mut sorted, mut places) = (self.0.finish(), Places::none(files));
        while let Some((line, _)) = sorted.read()? {
            places.lines.append(&line)?;
            if places.first.len() <= PLACES_SHOWN {
                places.first.push(u64::from_be_bytes(line));
            }
        }
        Ok(places)
    }
}

impl Places {
    pub(crate) fn none(files: &Files) -> Self {
        Self { files: files.clone(), lines: Spool::default(), first: Vec::new() }
    }

    /// How many there are.
    pub fn count(&self) -> u64 {
        self.lines.len() / size_of::<u64>() as u64
    }

    /// Reads them back.
    pub fn iter(&self) -> impl Iterator<Item = io::Result<Place>> {
        let mut reader = self.lines.reader(0..self.lines.len());
        (0..self.count()).map(move |_| Ok(self.files.place(u64::from_be_bytes(reader.array()?))))
    }
}

impl fmt::Display for Places {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.files.places(&self.first))
    }
}

impl Serialize for Places {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(None)?;
        for place in self.iter() {
            list.serialize_element(&place.map_err(S::Error::custom)?)?;
        }
        list.end()
    }
}
