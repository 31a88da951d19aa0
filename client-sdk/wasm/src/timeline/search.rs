//! Which entries a few typed words mean.

use super::Described;

/// A number with fewer digits is a version or the like, and not the start of a hash.
const HASH_PREFIX_DIGITS: usize = 6;
const HASH_DIGITS: usize = 64;

/// Words that an entry must all have, in any order and any case.
pub struct Search(Vec<String>);

impl Search {
    pub fn new(text: &str) -> Self {
        Self(words(&text.to_lowercase()).map(str::to_owned).collect())
    }

    pub fn finds(&self, described: &Described) -> bool {
        if self.0.is_empty() {
            return true;
        }
        let text = text_of(described).to_lowercase();
        self.0.iter().all(|wanted| words(&text).any(|word| matches(word, wanted)))
    }
}

/// Nearly any few characters are somewhere in a hash, so only its start counts.
fn matches(word: &str, wanted: &str) -> bool {
    if is_small_number(wanted) {
        word == wanted
    } else if word.len() >= HASH_DIGITS && word.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        word.starts_with(wanted)
    } else {
        word.contains(wanted)
    }
}

fn text_of(Described { record, manifest, name, version, lapse, .. }: &Described) -> String {
    let mut parts: Vec<String> = [
        record.outcome.err().map(|refusal| format!("ignored {refusal}")),
        manifest.map(|digest| format!("commitment {digest}")),
        name.clone(),
        version.map(|number| format!("version {number}")),
        lapse.clone(),
    ]
    .into_iter()
    .flatten()
    .collect();
    if let Some((entry, signer)) = &record.content {
        parts.extend([entry.kind.clone(), entry.subject.to_string(), signer.clone()]);
        // Among a manifest's parameters, every small number would pass for its version.
        let body = words(&entry.body).filter(|word| version.is_none() || !is_small_number(word));
        parts.extend(body.map(str::to_owned));
    }
    parts.join(" ")
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

fn is_small_number(word: &str) -> bool {
    word.len() < HASH_PREFIX_DIGITS && word.bytes().all(|byte| byte.is_ascii_digit())
}
