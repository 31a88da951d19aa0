//! Well-formed entries about a few subjects, so that their histories meet.

use std::sync::LazyLock;

use quoth_merkle_commit::log::*;
use quoth_merkle_commit::{Digest, Manifest, Name, Partitions, Shard};
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use serde_json::json;

pub const ORIGIN: &str = "log.example/parity";
pub const NOW: u64 = 1000;

/// The first is root. They are those of the vectors, so that a case is the same in every run.
pub static KEYS: LazyLock<Vec<SigningKey>> = LazyLock::new(|| {
    let lines = include_str!("../vectors/rules.txt").lines().filter(|it| it.starts_with("key "));
    lines.take(6).map(|line| line.rsplit_once(' ').unwrap().1.parse().unwrap()).collect()
});

pub fn root() -> &'static PublicKey {
    KEYS[0].public()
}

/// Often small enough for a short history to reach them.
pub fn limits(rng: &mut StdRng) -> Limits {
    let Limits { budget, log } = Limits::default();
    let mut shrunk =
        |full: i64, range| if rng.random_bool(0.3) { rng.random_range(range) } else { full };
    Limits {
        budget: Room {
            entries: shrunk(budget.entries, 1..5),
            bytes: shrunk(budget.bytes, 300..6000),
        },
        log: Room { entries: shrunk(log.entries, 10..40), bytes: shrunk(log.bytes, 4000..16000) },
    }
}

/// Remembers what was drafted, whether or not it was logged.
#[derive(Default)]
pub struct Author {
    drafted: Vec<(Subject, Statement)>,
}

impl Author {
    /// The first steps grant each key a role.
    pub fn next(
        &mut self,
        step: usize,
        registry: &Registry,
        rng: &mut StdRng,
    ) -> (&'static SigningKey, Entry) {
        let (subject, statement) = match KEYS.get(step + 1) {
            Some(key) => grant(key, step, rng),
            None => self.statement(registry, rng),
        };
        self.sign_for(subject, statement, registry, rng)
    }

    /// Leaves the first grants alone, and revokes seldom, so that most entries count.
    pub fn next_of_long_history(
        &mut self,
        size: usize,
        registry: &Registry,
        rng: &mut StdRng,
    ) -> (&'static SigningKey, Entry) {
        if size + 1 < KEYS.len() {
            return self.next(size, registry, rng);
        }
        self.drafted.drain(..self.drafted.len().saturating_sub(30));
        loop {
            match self.statement(registry, rng) {
                (Subject::Key(_), _) => {}
                (_, Statement::Revocation(_) | Statement::Reset(_)) if rng.random_bool(0.6) => {}
                (subject, statement) => return self.sign_for(subject, statement, registry, rng),
            }
        }
    }

    fn sign_for(
        &mut self,
        subject: Subject,
        statement: Statement,
        registry: &Registry,
        rng: &mut StdRng,
    ) -> (&'static SigningKey, Entry) {
        self.drafted.push((subject.clone(), statement.clone()));
        let may_sign = |key: &&SigningKey| {
            let grant = registry.standing_grant(&key.public().label());
            grant.is_some_and(|grant| grant.authority_over(&subject).is_some())
        };
        let entitled: Vec<_> = KEYS.iter().filter(may_sign).collect();
        let signer = match statement {
            _ if rng.random_bool(0.05) => KEYS.choose(rng).unwrap(),
            Statement::Reset(_) => &KEYS[0],
            Statement::Revocation(_) if rng.random() => &KEYS[0],
            _ => entitled.choose(rng).copied().unwrap_or(&KEYS[0]),
        };
        (signer, registry.draft(subject, &statement))
    }

    fn statement(&self, registry: &Registry, rng: &mut StdRng) -> (Subject, Statement) {
        let earlier = self.drafted.choose(rng).unwrap().clone();
        let reason = Revocation {
            reason: pick(rng, &["", "why", "é\n\"\\\u{1}🔑"]).repeat(size(rng, 1000)),
        };
        match rng.random_range(0..21) {
            0 => grant(KEYS.choose(rng).unwrap(), rng.random_range(0..5), rng),
            1..=3 => earlier,
            4 | 5 => (earlier.0, Statement::Revocation(reason)),
            6 => (earlier.0, Statement::Reset(reason)),
            7..=9 | 15 | 16 => manifest(registry, rng),
            17..=19 => retirement(registry, rng),
            10 | 11 => self.audit(rng),
            12 => (
                Subject::Enclave(digest(rng)),
                Statement::Release(Release { scheme: name(rng), keyed: rng.random() }),
            ),
            13 | 14 => {
                let sha256_pcrs = (0..size(rng, 24) as u8).map(|pcr| (pcr, digest(rng))).collect();
                let platform = Platform { level: level(rng), sha256_pcrs };
                (Subject::Platform(name(rng)), Statement::Platform(platform))
            }
            _ => node(rng),
        }
    }

    fn audit(&self, rng: &mut StdRng) -> (Subject, Statement) {
        let manifests = self.drafted.iter().filter_map(|(_, statement)| match statement {
            Statement::Manifest(json) => Some(Digest::of(json.as_bytes())),
            _ => None,
        });
        let manifests: Vec<_> = manifests.chain([digest(rng)]).collect();
        let auditor = KEYS[pick(rng, &[3, 3, 3, 0, 1])].public().label();
        let audit = Audit { audited_at: rng.random_range(0..3) };
        (Subject::Audit(pick(rng, &manifests), auditor), Statement::Audit(audit))
    }
}

fn grant(key: &SigningKey, kind: usize, rng: &mut StdRng) -> (Subject, Statement) {
    let role = match kind {
        0 => Role::PublisherOfAll,
        1 => Role::PublisherOf(vec![name(rng)]),
        2 => Role::Auditor,
        _ => {
            let duties = PlatformDuty::ALL.into_iter().filter(|_| rng.random_bool(0.8)).collect();
            Role::Platform { duties, max_level: level(rng) }
        }
    };
    let expires_at = if rng.random_bool(0.1) { NOW } else { pick(rng, &[NOW + 1, u64::MAX]) };
    let key = key.public().clone();
    (Subject::Key(key.label()), Statement::Grant(Grant { key, role, expires_at }))
}

fn manifest(registry: &Registry, rng: &mut StdRng) -> (Subject, Statement) {
    let dataset = name(rng);
    let free = [json!(null), json!({ "n": [1, -2.5e-7, "é\t"], "m": {} }), json!([[true], "x"])];
    let shard = Shard { rows: pick(rng, &[1, 1 << 30]), root: digest(rng) };
    let partitions = rng.random_bool(0.3).then(|| Partitions {
        count: pick(rng, &[2, 2, 4, Partitions::MAX, 0, 1, 3, 2 * Partitions::MAX]),
        root: digest(rng),
        records: pick(rng, &[None, Some(7)]),
    });
    let is_marked = partitions.is_some() != rng.random_bool(0.05);
    let manifest = Manifest {
        format: if is_marked { Manifest::PARTITIONED_FORMAT } else { Manifest::FORMAT },
        version: registry.next_version(&dataset) + pick(rng, &[0, 0, 0, 1]),
        name: dataset.clone(),
        published_at: pick(rng, &[0, NOW, NOW, NOW + 60, NOW + 90]),
        overlap_seconds: pick(rng, &[0, 60, u64::MAX, u64::MAX, u64::MAX]),
        scheme: name(rng),
        parameters: pick(rng, &free),
        records: pick(rng, &free),
        source_sha256: rng.random_bool(0.5).then(|| digest(rng)),
        partitions,
        row_bytes: 16,
        shards: vec![shard; if rng.random_bool(0.1) { size(rng, Manifest::MAX_SHARDS) } else { 1 }],
    };
    (Subject::Dataset(dataset), Statement::Manifest(manifest.to_json()))
}

fn retirement(registry: &Registry, rng: &mut StdRng) -> (Subject, Statement) {
    let dataset = name(rng);
    let before = registry.next_version(&dataset).saturating_sub(pick(rng, &[0, 1, 1, 2, 4]));
    let at = pick(rng, &[0, NOW, NOW + 30, NOW + 90, u64::MAX]);
    (Subject::Retirement(dataset), Statement::Retirement(Retirement { before, at }))
}

fn node(rng: &mut StdRng) -> (Subject, Statement) {
    let node = Node {
        name: name(rng),
        attestation_key: vec![0xab; size(rng, 1024)],
        ek_certificate_sha256: digest(rng),
        platforms: vec![name(rng); size(rng, 32)],
        expires_at: pick(rng, &[0, u64::MAX]),
        cloud: rng.random_bool(0.5).then(|| name(rng)),
    };
    (Subject::Node(vec![0xcd; size(rng, 66)]), Statement::Node(node))
}

/// Mostly small, and now and then at a limit or just past it.
fn size(rng: &mut StdRng, limit: usize) -> usize {
    pick(rng, &[0, 1, 1, 1, 1, 2, 2, 2, limit, limit + 1])
}

fn name(rng: &mut StdRng) -> Name {
    pick(rng, &["a", "b"]).parse().unwrap()
}

fn digest(rng: &mut StdRng) -> Digest {
    Digest([pick(rng, &[0x0a, 0xb1]); 32])
}

fn level(rng: &mut StdRng) -> Level {
    pick(rng, &[Level::Dev, Level::Host, Level::Sealed])
}

pub fn pick<T: Clone>(rng: &mut StdRng, choices: &[T]) -> T {
    choices.choose(rng).unwrap().clone()
}
