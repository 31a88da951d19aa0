//! Phone numbers in E.164 form.
//!
//! A full numbering-plan library is revised every few weeks and would change stored keys under a
//! publisher. This rule knows only prefixes and lengths, from a table that is frozen with it.

use std::fmt;
use std::sync::LazyLock;

use unicode_normalization::UnicodeNormalization;

use crate::BadKey;

static PLANS: LazyLock<Vec<Plan>> = LazyLock::new(|| {
    let lines = include_str!("dialling_plans_v1.txt").lines();
    lines.filter(|line| !line.starts_with('#')).map(Plan::parse).collect()
});

/// Where numbers without a calling code are dialled from, by its ISO 3166 code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region(&'static Plan);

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

impl Region {
    pub(crate) fn find(code: &str) -> Option<Self> {
        PLANS.iter().find(|plan| plan.region.eq_ignore_ascii_case(code)).map(Self)
    }

    pub(crate) fn e164(self, written: &str) -> Result<String, BadKey> {
        let plain: String = written.nfkc().filter(|&c| !is_punctuation(c)).collect();
        if is_rounded(written) {
            return Err(BadKey::Rounded);
        }
        let plain = plain.strip_prefix("tel:").unwrap_or(&plain);
        let abroad = plain.strip_prefix('+');
        if !abroad.unwrap_or(plain).bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(BadKey::Phone);
        }
        let dialled = || self.0.exit_prefixes.iter().find_map(|prefix| plain.strip_prefix(prefix));
        let digits = match abroad.or_else(dialled) {
            Some(digits) => without_trunk_zero(digits),
            None => [self.0.calling_code, self.0.national(plain).ok_or(BadKey::Phone)?].concat(),
        };
        let is_whole = (7..=15).contains(&digits.len()) && !digits.starts_with('0');
        is_whole.then(|| format!("+{digits}")).ok_or(BadKey::Phone)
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
