//! `kill -9` at random moments.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use quoth_merkle_commit::io::now;
use quoth_merkle_commit::log::tiles::decode_bundle;
use quoth_merkle_commit::log::{Reader, Registry};
use rustix::process::Signal;

use super::site::{Server, Site, at_once, enclave, release};
use crate::support::Process;

const SENDERS: u64 = 4;
const ENTRIES_EACH: usize = 50;
/// A few checkpoints' worth, so that kills land in writing, witnessing and publishing alike.
const LIFESPAN: Duration = Duration::from_millis(300);

#[test]
fn no_acknowledged_entry_is_lost_and_no_two_checkpoints_conflict() {
    let site = Site::new();
    site.serve(&[]).add(&site.grant());
    let mut senders: Vec<Sender> = (0..SENDERS).map(|number| Sender::new(&site, number)).collect();
    let mut reader = Reader::new(site.trust());
    let (mut checkpoints, mut kills) = (Vec::new(), 0);
    // On a slow machine, lives get longer until one is long enough to publish something.
    let mut barren_lives = 0;

    while senders.iter().any(|sender| sender.acknowledged.len() < ENTRIES_EACH) {
        let mut server = site.serve(&[]);
        // A reader that has followed all along would notice a rollback or a fork.
        let known = reader.size();
        let size = server.sync(&mut reader).unwrap().checkpoint().size;
        barren_lives = if size == known { barren_lives + 1 } else { 0 };
        assert!(barren_lives < 30, "the log makes no progress");
        assert!(senders.iter().flat_map(|sender| &sender.acknowledged).all(|&index| index < size));
        checkpoints.push(server.get("checkpoint").1);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let fraction = RandomState::new().hash_one(()) as f64 / u64::MAX as f64;
                std::thread::sleep(LIFESPAN.mul_f64(fraction) * barren_lives.max(1));
                Process::signal(server.process.id(), Signal::KILL);
            });
            at_once(&mut senders, |sender| sender.send_until_cut_off(&server));
        });
        assert_eq!(server.process.stop(Signal::KILL).code(), None, "{}", site.messages());
        checkpoints.push(std::fs::read(site.path("log/checkpoint")).unwrap());
        kills += 1;
    }

    let server = site.serve(&[]);
    let size = 1 + SENDERS * ENTRIES_EACH as u64;
    let log = server.sync(&mut reader).unwrap();
    assert_eq!(site.read_with_tessera(&server.url, &checkpoints), (size, log.checkpoint().root));
    let (_, bundle) = server.get(&format!("tile/entries/000.p/{size}"));
    let logged = BTreeMap::from_iter((0..).zip(decode_bundle(&bundle, size).unwrap()));
    for (number, sender) in (0..).zip(&senders) {
        for (entry, index) in sender.entries.iter().zip(&sender.acknowledged) {
            assert_eq!(logged[index], entry);
        }
        let latest = log.registry(now()).unwrap().release(enclave(number), now()).unwrap();
        assert_eq!(latest.entry.scheme.as_str(), format!("scheme-{ENTRIES_EACH}"));
    }
    println!("{size} entries outlived {kills} kills");
}

/// Writes one subject's history, so that any entry lost or doubled would break it.
struct Sender {
    entries: Vec<Vec<u8>>,
    acknowledged: Vec<u64>,
}

impl Sender {
    fn new(site: &Site, number: u64) -> Self {
        let mut registry = Registry::new(site.trust().origin, site.root.public().clone());
        registry.apply(&site.grant()).unwrap();
        let entries = (1..=ENTRIES_EACH).map(|step| {
            let (subject, statement) = release(number, &format!("scheme-{step}"));
            let entry = registry.draft(subject, &statement).sign(&site.releaser).unwrap();
            registry.apply(&entry).unwrap();
            entry
        });
        Self { entries: entries.collect(), acknowledged: Vec::new() }
    }

    fn send_until_cut_off(&mut self, server: &Server) {
        for entry in &self.entries[self.acknowledged.len()..] {
            let Some((status, body)) = server.try_add(entry) else { return };
            assert_eq!(status, 200, "{body}");
            self.acknowledged.push(body.trim().parse().unwrap());
        }
    }
}
