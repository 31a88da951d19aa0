//! Phone numbers in E.164 form.
//!
//! A full numbering-plan library is revised every few weeks and would change stored keys under a
//! publisher. This rule knows only prefixes and lengths, from a table that is frozen with it.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::BadKey;

static PLANS: LazyLock<Vec<Plan>> = LazyLock::new(|| {
    let lines = include_str!("dialling_plans_v1.txt").lines();
    lines.filter(|line| !line.starts_with('#')).map(Plan::parse).collect()
});

/// What may stand between a number and its extension. A phone dials a pause for the last four.
const EXTENSION_MARKS: [&str; 10] =
    [";ext=", "extension", "extn", "ext", "доб", "x", ",", ";", "p", "w"];
/// More digits than this may be a second number, which must not be dropped silently.
const MAX_EXTENSION_DIGITS: usize = 6;
const MEXICO: &str = "52";
/// What was dialled before a number's ten digits in Mexico until 2019.
const OLD_MEXICAN_PREFIXES: [&str; 5] = ["521", "044", "045", "01", "1"];

/// A version of the rule `e164`, with the region of the publisher's own numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PhoneRule {
    pub(crate) region: Region,
    /// Version 2 drops extensions, and knows Mexico's old prefixes.
    pub(crate) version: u8,
}

/// Where numbers without a calling code are dialled from, by its ISO 3166 code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Region(&'static Plan);

/// A code is not that of a region with phone numbers.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no region {0:?}; give a country's two letters by ISO 3166, such as US or GB")]
pub struct UnknownRegion(String);

#[derive(Debug, PartialEq, Eq)]
struct Plan {
    region: &'static str,
    calling_code: &'static str,
    /// Longest first, as are the next.
    trunk_prefixes: Vec<&'static str>,
    exit_prefixes: Vec<&'static str>,
    lengths: Vec<usize>,
    usual_lengths: Vec<usize>,
}

impl PhoneRule {
    pub(crate) const LATEST: u8 = 2;

    pub(crate) fn apply(self, written: &str) -> Result<String, BadKey> {
        let plain = self.plain(written)?;
        let mut digits = without_trunk_zero(&match plain.strip_prefix('+') {
            Some(digits) => digits.to_owned(),
            None => self.with_calling_code(&plain, self.region)?,
        });
        if self.version >= 2 && digits.len() == 13 && digits.starts_with("521") {
            digits.remove(MEXICO.len());
        }
        let is_whole = (7..=15).contains(&digits.len()) && !digits.starts_with('0');
        is_whole.then(|| format!("+{digits}")).ok_or(BadKey::Phone)
    }

    /// The number with a `+`. One that has none was dialled in the `caller`'s region.
    pub(crate) fn spell_out(self, written: &str, caller: Option<Region>) -> Result<String, BadKey> {
        let plain = self.plain(written.trim())?;
        if plain.starts_with('+') {
            return Ok(written.to_owned());
        }
        Ok(format!("+{}", self.with_calling_code(&plain, caller.ok_or(BadKey::NoRegion)?)?))
    }

    /// The digits, after a `+` if there is one.
    fn plain(self, written: &str) -> Result<String, BadKey> {
        if is_rounded(written) {
            return Err(BadKey::Rounded);
        }
        let mut text: String = written.nfkc().filter(|&c| !is_punctuation(c)).collect();
        if self.version >= 2 {
            text = without_extension(&text.to_lowercase()).to_owned();
        }
        let plain = text.strip_prefix("tel:").unwrap_or(&text);
        is_number(plain.strip_prefix('+').unwrap_or(plain))
            .then(|| plain.to_owned())
            .ok_or(BadKey::Phone)
    }

    fn with_calling_code(self, digits: &str, Region(plan): Region) -> Result<String, BadKey> {
        let after = |prefix: &&str| digits.strip_prefix(prefix);
        if let Some(abroad) = plan.exit_prefixes.iter().find_map(after) {
            return Ok(abroad.to_owned());
        }
        let old_mexican = || {
            let applies = self.version >= 2 && plan.calling_code == MEXICO;
            OLD_MEXICAN_PREFIXES.iter().filter_map(after).find(|rest| applies && rest.len() == 10)
        };
        let national = plan.national(digits).or_else(old_mexican).ok_or(BadKey::Phone)?;
        Ok([plan.calling_code, national].concat())
    }
}

impl FromStr for Region {
    type Err = UnknownRegion;

    fn from_str(code: &str) -> Result<Self, UnknownRegion> {
        let plan = PLANS.iter().find(|plan| plan.region.eq_ignore_ascii_case(code));
        plan.map(Self).ok_or_else(|| UnknownRegion(code.to_owned()))
    }
}

impl TryFrom<String> for Region {
    type Error = UnknownRegion;

    fn try_from(code: String) -> Result<Self, UnknownRegion> {
        code.parse()
    }
}

impl From<Region> for String {
    fn from(region: Region) -> Self {
        region.to_string()
    }
}

impl fmt::Display for Region {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.0.region)
    }
}

impl Plan {
    fn parse(line: &'static str) -> Self {
        let mut fields = line.split(' ').map(|list| list.split(',').filter(|&item| item != "-"));
        let mut next = || fields.next().expect("a plan has six fields").collect::<Vec<_>>();
        let numbers = |list: Vec<&str>| list.iter().flat_map(|item| item.parse()).collect();
        Self {
            region: next()[0],
            calling_code: next()[0],
            trunk_prefixes: next(),
            exit_prefixes: next(),
            lengths: numbers(next()),
            usual_lengths: numbers(next()),
        }
    }

    /// What follows the calling code. Spreadsheets drop a leading `0` or `+`, so the digits may
    /// start with the trunk prefix, the calling code or neither, and their length has to tell.
    fn national<'a>(&self, digits: &'a str) -> Option<&'a str> {
        let is_possible = |number: &&str| {
            self.lengths.contains(&number.len())
                && !(self.trunk_prefixes == ["0"] && number.starts_with('0'))
        };
        let after = |prefix| digits.strip_prefix(prefix).filter(is_possible);
        if let Some(number) = self.trunk_prefixes.iter().copied().find_map(after) {
            return Some(number);
        }
        match (Some(digits).filter(is_possible), after(self.calling_code)) {
            (Some(whole), Some(rest)) => {
                let is_usual = |number: &str| self.usual_lengths.contains(&number.len());
                (is_usual(whole) != is_usual(rest))
                    .then(|| if is_usual(whole) { whole } else { rest })
            }
            (whole, rest) => whole.or(rest),
        }
    }
}

/// People write `+44 (0)20 …` for `+44 20 …`.
fn without_trunk_zero(digits: &str) -> String {
    let shortened = PLANS.iter().filter(|plan| plan.trunk_prefixes == ["0"]).find_map(|plan| {
        let number = digits.strip_prefix(plan.calling_code)?.strip_prefix('0')?;
        Some([plan.calling_code, number].concat())
    });
    shortened.unwrap_or_else(|| digits.to_owned())
}

/// `2025550143` of `2025550143x12`, of `2025550143#12` and of `2025550143,,12#`.
fn without_extension(text: &str) -> &str {
    let ending = text.strip_suffix('#').unwrap_or(text);
    let marked = ending.trim_end_matches(|c: char| c.is_ascii_digit());
    let mut number = marked.trim_end_matches([':', '#']);
    while let Some(shorter) = EXTENSION_MARKS.iter().find_map(|mark| number.strip_suffix(mark)) {
        number = shorter;
    }
    let is_extension = (1..=MAX_EXTENSION_DIGITS).contains(&(ending.len() - marked.len()));
    let follows_a_number = number != marked && number.ends_with(|c: char| c.is_ascii_digit());
    if is_extension && follows_a_number { number } else { text }
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// With the dashes and marks of direction that address books add.
fn is_punctuation(c: char) -> bool {
    matches!(c, ' ' | '-' | '.' | '/' | '(' | ')' | '\u{2212}')
        || matches!(c, '\u{200e}'..='\u{2015}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `4.47911E+11`, or `7911123456.0`, whose last zero is no digit of the number.
fn is_rounded(written: &str) -> bool {
    let number = written.replace(',', ".");
    number.parse::<f64>().is_ok()
        && (number.contains(['e', 'E']) || number.trim_end_matches('0').ends_with('.'))
}
