//! The files of the state map. Each is named by its SHA-256.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::bytes::Input;
use crate::Digest;
use crate::log::{Entry, Lapse, Subject, tiles};

const LEAF: u8 = 0;
const BRANCH: u8 = 1;
/// A branch has up to 64 children. At 256, the branches alone would cost a new client too much.
const DIGIT_BITS: usize = 6;
/// The first digit of every dataset's position.
pub(super) const DATASETS: u8 = 1;
/// A leaf's status is its index here.
const STATUSES: [Option<Lapse>; 4] =
    [None, Some(Lapse::Revoked), Some(Lapse::NotUnderstood), Some(Lapse::BrokenHistory)];

/// One file of the state map.
#[derive(Clone, Debug, PartialEq)]
pub enum MapFile {
    /// The hash of each child, by the next digit of its position.
    Branch(BTreeMap<u8, Digest>),
    /// The only subject whose position starts with the digits so far.
    Leaf(Leaf),
}

/// All that still matters of one subject's history.
#[derive(Clone, Debug, PartialEq)]
pub struct Leaf {
    /// The subject.
    pub subject: Subject,
    /// How many entries its history has.
    pub length: u64,
    /// Why it was revoked or disabled, if it was. It then has no items.
    pub ended: Option<Lapse>,
    /// Until this Unix time, a dataset has live versions that are older than those listed here.
    pub older_until: u64,
    /// Its latest reset, if any. Then its current statement, or a dataset's newest versions in order.
    pub items: Vec<Item>,
}

/// An entry in a [`Leaf`].
#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    /// Its place in the log.
    pub index: u64,
    /// The Unix time from which a version is retired, or else `u64::MAX`.
    pub retired_at: u64,
    /// Its inclusion path, as far as one of the tree's partial tiles.
    pub path: Vec<Digest>,
    /// The signed entry.
    pub signed: Arc<[u8]>,
}

impl MapFile {
    /// `None` unless the bytes are exactly one file.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let mut input = Input(bytes);
        let file = match input.u8()? {
            LEAF => Self::Leaf(Leaf::read(&mut input)?),
            BRANCH => {
                let bitmap = input.u64()?;
                let digits = (0..1 << DIGIT_BITS).filter(|digit| bitmap >> digit & 1 == 1);
                Self::Branch(
                    digits.map(|digit| Some((digit, input.digest()?))).collect::<Option<_>>()?,
                )
            }
            _ => return None,
        };
        input.0.is_empty().then_some(file)
    }

    /// The file's content.
    pub fn to_bytes(&self) -> Vec<u8> {
        match self {
            Self::Leaf(leaf) => leaf.to_bytes(),
            Self::Branch(children) => {
                let bitmap: u64 = children.keys().map(|digit| 1 << digit).sum();
                let hashes = children.values().flat_map(|hash| hash.0);
                [BRANCH].into_iter().chain(bitmap.to_be_bytes()).chain(hashes).collect()
            }
        }
    }
}

impl Leaf {
    /// The items that have the form of an entry. Nothing is checked.
    pub(in crate::log) fn entries(&self) -> impl Iterator<Item = (&Item, Entry)> {
        self.items.iter().filter_map(|item| Some((item, Entry::of_note_unchecked(&item.signed)?)))
    }

    fn read(input: &mut Input) -> Option<Self> {
        let subject = Subject::parse(str::from_utf8(input.short()?).ok()?)?;
        let (length, ended) = (input.u64()?, *STATUSES.get(usize::from(input.u8()?))?);
        let older_until = input.u64()?;
        let items: Vec<_> = (0..input.u8()?).map(|_| Item::read(input)).collect::<Option<_>>()?;
        (ended.is_none() || items.is_empty()).then_some(Self {
            subject,
            length,
            ended,
            older_until,
            items,
        })
    }

    fn to_bytes(&self) -> Vec<u8> {
        let status = STATUSES.iter().position(|status| *status == self.ended);
        let mut bytes = vec![LEAF];
        bytes.extend(tiles::encode_bundle(&[self.subject.to_string()]));
        bytes.extend(self.length.to_be_bytes());
        bytes.push(status.expect("replay ends a subject in no other way") as u8);
        bytes.extend(self.older_until.to_be_bytes());
        bytes.push(self.items.len() as u8);
        for Item { index, retired_at, path, signed } in &self.items {
            bytes.extend(index.to_be_bytes());
            bytes.extend(retired_at.to_be_bytes());
            bytes.push(path.len() as u8);
            bytes.extend(path.iter().flat_map(|hash| hash.0));
            bytes.extend(tiles::encode_bundle(&[signed]));
        }
        bytes
    }
}

impl Item {
    fn read(input: &mut Input) -> Option<Self> {
        let (index, retired_at, hashes) = (input.u64()?, input.u64()?, input.u8()?);
        let path = input.digests(hashes.into())?;
        Some(Self { index, retired_at, path, signed: input.short()?.into() })
    }
}

/// The digits that lead to a subject. Its kind comes first, so that the datasets can be listed, and
/// so that many nodes do not make the way to a key longer.
pub(super) fn position(subject: &Subject) -> Vec<u8> {
    let kind = match subject {
        Subject::Key(_) => 0,
        Subject::Dataset(_) => DATASETS,
        Subject::Audit(..) => 2,
        Subject::Enclave(_) => 3,
        Subject::Platform(_) => 4,
        Subject::Node(_) => 5,
        Subject::Retirement(_) => 6,
    };
    let hash = Digest::of(subject.to_string().as_bytes()).0;
    let bits: Vec<u8> = (0..256).map(|bit| hash[bit / 8] >> (7 - bit % 8) & 1).collect();
    let digit = |bits: &[u8]| bits.iter().fold(0, |digit, bit| digit << 1 | bit);
    [kind].into_iter().chain(bits.chunks_exact(DIGIT_BITS).map(digit)).collect()
}
