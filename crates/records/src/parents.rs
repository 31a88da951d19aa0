//! A host with its parent domains, which is what a blocklist's entry covers.

use url::{ParseError, Url};

use crate::BadKey;
use crate::key::domain;

/// The names to look up for one host, the most specific first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lineage {
    /// The host and its shortest parents: at most [`Lineage::NAMES`] in all.
    pub names: Vec<String>,
    /// False if the host has so many labels that its longest parents were left out.
    pub is_whole: bool,
}

impl Lineage {
    /// How many keys every host takes, so that a request does not show how many labels it has.
    pub const NAMES: usize = 8;

    /// Takes a domain or a URL. The host is the one that a browser would connect to.
    pub fn of(text: &str) -> Result<Self, BadKey> {
        let text = text.trim();
        let url = match Url::parse(text) {
            Ok(url) if url.has_authority() => Ok(url),
            // `example.org:8080` parses as a scheme and a path.
            Ok(_) | Err(ParseError::RelativeUrlWithoutBase) => {
                Url::parse(&format!("http://{text}"))
            }
            Err(error) => Err(error),
        };
        let url = url.or(Err(BadKey::Host))?;
        let host = url.host_str().and_then(domain).ok_or(BadKey::Host)?;
        // An IP address has no parents.
        let dots = host.match_indices('.').filter(|_| url.domain().is_some());
        let parents: Vec<_> = dots.map(|(dot, _)| host[dot + 1..].to_owned()).collect();
        let left_out = parents.len().saturating_sub(Self::NAMES - 1);
        let names = [host].into_iter().chain(parents.into_iter().skip(left_out)).collect();
        Ok(Self { names, is_whole: left_out == 0 })
    }
}
