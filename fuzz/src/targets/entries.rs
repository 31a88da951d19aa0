//! Log entries and their replay. An input is texts with a zero byte between them, each behind a
//! letter that says who signs it.

use std::sync::LazyLock;

use quoth_merkle_commit::Digest;
use quoth_merkle_commit::log::{
    Audit, Grant, KeyKind, Level, PlatformDuty, Registry, Revocation, Role, SigningKey, Statement,
    Subject,
};

use crate::fixtures::{self, THEN, tagged};

/// Root, a publisher, a platform key, an auditor, and a stranger.
const LETTERS: &[u8] = b"rpmas";
const STRANGER: usize = 4;

struct Site {
    keys: [SigningKey; 5],
    granted: Registry,
}

static SITE: LazyLock<Site> = LazyLock::new(|| {
    let keys = ["r", "p", "m", "a", "s"].map(|it| SigningKey::generate(it, KeyKind::Note).unwrap());
    let mut granted = Registry::new("log".into(), keys[0].public().clone());
    let platform = Role::Platform { duties: PlatformDuty::ALL.into(), max_level: Level::Host };
    for (key, role) in keys[1..].iter().zip([Role::PublisherOfAll, platform, Role::Auditor]) {
        let (subject, key) = (Subject::Key(key.public().label()), key.public().clone());
        let grant = Statement::Grant(Grant { key, role, expires_at: u64::MAX });
        granted.apply(&granted.draft(subject, &grant).sign(&keys[0]).unwrap()).unwrap();
    }
    Site { keys, granted }
});

/// A statement of each type, then its revocation and a reset.
pub fn seeds() -> Vec<Vec<u8>> {
    let audit = Subject::Audit(Digest::of(b""), SITE.keys[3].public().label());
    let logged = fixtures::entries().into_iter().map(|it| (it.statement().unwrap(), it.subject));
    let history = |(statement, subject): (Statement, Subject)| {
        let signer = match statement {
            Statement::Grant(_) => 0,
            Statement::Manifest(_) | Statement::Retirement(_) => 1,
            Statement::Audit(_) => 3,
            _ => 2,
        };
        let [revocation, reset] = [Statement::Revocation, Statement::Reset]
            .map(|kind| (0, kind(Revocation { reason: "why".into() })));
        let mut registry = SITE.granted.clone();
        let texts = [(signer, statement), revocation, reset].map(|(signer, statement)| {
            let note =
                registry.draft(subject.clone(), &statement).sign(&SITE.keys[signer]).unwrap();
            registry.apply(&note).unwrap();
            let end = note.windows(2).position(|pair| pair == b"\n\n").unwrap();
            tagged(LETTERS[signer], &note[..=end])
        });
        texts.join(&0)
    };
    logged.chain([(Statement::Audit(Audit { audited_at: 1 }), audit)]).map(history).collect()
}

pub fn run(input: &[u8]) -> bool {
    let mut registry = SITE.granted.clone();
    let mut is_honoured = true;
    for part in input.split(|&byte| byte == 0).take(8) {
        let signed = part.split_first().and_then(|(letter, text)| {
            let signer = LETTERS.iter().position(|known| known == letter)?;
            Some((signer, SITE.keys[signer].sign_note(str::from_utf8(text).ok()?).ok()?))
        });
        let (signer, note) = signed.unwrap_or_else(|| (STRANGER, part.to_vec()));
        let outcome = registry.apply(&note);
        assert!(signer != STRANGER || outcome.is_err(), "a stranger's entry was honoured");
        is_honoured &= outcome.is_ok();
        for listing in registry.listings(THEN) {
            if let Subject::Dataset(name) = listing.subject {
                let _ = (registry.live_versions(name, THEN), registry.next_version(name));
            }
        }
    }
    is_honoured
}
