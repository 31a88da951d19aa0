//! The names of the rules for keys, as manifests and publishers write them.

use std::fmt;
use std::str::FromStr;

use crate::{Normalization, PhoneRule};

/// A rule as a publisher names it, with or without its version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChosenRule {
    rule: Normalization,
    has_version: bool,
}

/// A name is not that of a rule which this release knows.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "there is no rule {0:?}; this release has text, exact, casefold, email, domain, hex, sha1, ntlm, and e164:REGION with a region such as US or GB"
)]
pub struct UnknownRule(String);

impl ChosenRule {
    /// The rule for a dataset that has had the `current` one so far. A name without a version
    /// means the latest, unless the dataset has an earlier version, which it then keeps.
    pub fn for_dataset(self, current: Option<Normalization>) -> Normalization {
        let is_meant = |it: &Normalization| !self.has_version && it.to_string() == self.to_string();
        current.filter(is_meant).unwrap_or(self.rule)
    }
}

impl fmt::Display for ChosenRule {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.has_version {
            true => formatter.write_str(&String::from(self.rule)),
            false => self.rule.fmt(formatter),
        }
    }
}

/// Exactly this version of the rule.
impl From<Normalization> for ChosenRule {
    fn from(rule: Normalization) -> Self {
        Self { rule, has_version: true }
    }
}

/// The rules that a publisher may choose, which `index` is not.
impl FromStr for ChosenRule {
    type Err = UnknownRule;

    fn from_str(text: &str) -> Result<Self, UnknownRule> {
        use Normalization::*;
        let (name, version) = text.split_once("/v").map_or((text, None), |(a, b)| (a, Some(b)));
        // The latest version of a rule comes first.
        let rules = match name.strip_prefix("e164:").map(str::parse) {
            Some(Ok(region)) => {
                let versions = (1..=PhoneRule::LATEST).rev();
                versions.map(|version| E164(PhoneRule { region, version })).collect()
            }
            _ => [Text, Exact, Casefold, Email, Domain, Hex, Sha1, Ntlm]
                .into_iter()
                .filter(|rule| rule.to_string() == name)
                .collect::<Vec<_>>(),
        };
        let is_named =
            |rule: &Normalization| version.is_none_or(|it| it == rule.version().to_string());
        let rule = rules.into_iter().find(is_named).ok_or_else(|| UnknownRule(text.to_owned()))?;
        Ok(Self { rule, has_version: version.is_some() })
    }
}

impl Normalization {
    /// Which version of the rule this is, from 1.
    pub fn version(self) -> u8 {
        if let Self::E164(rule) = self { rule.version } else { 1 }
    }
}

impl fmt::Display for Normalization {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Text => "text",
            Self::Exact => "exact",
            Self::Index => "index",
            Self::Casefold => "casefold",
            Self::Email => "email",
            Self::Domain => "domain",
            Self::E164(rule) => return write!(formatter, "e164:{}", rule.region),
            Self::Hex => "hex",
            Self::Sha1 => "sha1",
            Self::Ntlm => "ntlm",
        })
    }
}

/// The rule for a new dataset.
impl FromStr for Normalization {
    type Err = UnknownRule;

    fn from_str(name: &str) -> Result<Self, UnknownRule> {
        Ok(name.parse::<ChosenRule>()?.for_dataset(None))
    }
}

impl From<Normalization> for String {
    fn from(rule: Normalization) -> Self {
        format!("{rule}/v{}", rule.version())
    }
}

impl TryFrom<String> for Normalization {
    type Error = UnknownRule;

    fn try_from(name: String) -> Result<Self, UnknownRule> {
        let rule = name.parse().unwrap_or(Self::Index);
        if String::from(rule) == name { Ok(rule) } else { Err(UnknownRule(name)) }
    }
}
