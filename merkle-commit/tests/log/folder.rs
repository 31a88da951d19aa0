//! The folder log, written for real and read back from disk and over HTTP.

use std::fs;
use std::net::TcpListener;
use std::path::Path;

use quoth_merkle_commit::io::{AppendError, Draft, FolderLog, LocalWitness, LogSource, SyncError};
use quoth_merkle_commit::log::Objection;
use quoth_merkle_commit::log::tiles::{Tile, decode_bundle};
use quoth_merkle_commit::tree::{Tree, leaf_hash};
use tempfile::TempDir;

use crate::*;

struct Fixture {
    log: FolderLog,
    publisher: SigningKey,
    scratch: TempDir,
}

impl Fixture {
    fn new() -> Self {
        let (scratch, root, publisher) =
            (tempfile::tempdir().unwrap(), key("root"), key("publisher"));
        let witness =
            LocalWitness { key: witness("witness"), state: scratch.path().join("witness") };
        let folder = scratch.path().join("log");
        let log = FolderLog {
            folder,
            origin: ORIGIN.into(),
            key: key(ORIGIN),
            root: root.public().clone(),
            witness,
        };
        let (subject, statement) = grant(&publisher, Role::PublisherOfAll, NOW + 100);
        log.open().unwrap().append(&root, subject, &statement, NOW).unwrap();
        Self { log, publisher, scratch }
    }

    fn publish(&self, count: usize, now: u64) -> Result<(), AppendError> {
        let mut writer = self.log.open()?;
        for _ in 0..count {
            let (subject, statement) =
                manifest("data", writer.registry().next_version(&name("data")), 0);
            writer = writer.append(&self.publisher, subject, &statement, now)?;
        }
        Ok(())
    }

    fn reader(&self) -> Reader {
        Reader::new(self.log.trust())
    }

    fn source(&self) -> LogSource {
        LogSource::new("log", self.scratch.path())
    }

    fn latest_version(&self, now: u64) -> Option<u64> {
        let log = self.source().sync(&mut self.reader(), now).ok()?;
        Some(log.registry(now).unwrap().next_version(&name("data")) - 1)
    }

    fn read(&self, path: &str) -> Vec<u8> {
        fs::read(self.log.folder.join(path)).unwrap()
    }
}

/// Answers `count` requests from a folder, and returns the paths that were asked for.
fn serve(listener: &TcpListener, folder: &Path, count: usize) -> Vec<String> {
    let answer = |stream| {
        http::answer(stream, |path, _| {
            fs::read(folder.join(&path[1..])).map_or((404, Vec::new()), |body| (200, body))
        })
    };
    listener.incoming().take(count).flatten().map(answer).collect()
}

#[test]
fn the_folder_has_the_tiles_layout_and_a_reader_fetches_only_what_is_new() {
    let fixture = Fixture::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let source =
        LogSource::new(&format!("http://{}/", listener.local_addr().unwrap()), Path::new(""));
    let mut reader = fixture.reader();
    let mut requests = |count| {
        std::thread::scope(|scope| {
            let server = scope.spawn(|| serve(&listener, &fixture.log.folder, count));
            source.sync(&mut reader, NOW).unwrap();
            server.join().unwrap()
        })
    };

    fixture.publish(257, NOW).unwrap();
    assert_eq!(requests(3), ["/checkpoint", "/tile/entries/001.p/2", "/tile/entries/000"]);
    assert_eq!(requests(1), ["/checkpoint"]);
    fixture.publish(1, NOW).unwrap();
    assert_eq!(requests(2), ["/checkpoint", "/tile/entries/001.p/3"]);

    let bundle = fixture.read("tile/entries/000");
    let leaves: Vec<Digest> =
        decode_bundle(&bundle, 256).unwrap().into_iter().map(leaf_hash).collect();
    assert_eq!(
        fixture.read("tile/0/000"),
        leaves.iter().flat_map(|leaf| leaf.0).collect::<Vec<_>>()
    );
    assert_eq!(fixture.read("tile/1/000.p/1"), Tree::new(leaves).root().0);
    assert_eq!(Tile { index: 1_234_067, width: 8 }.hash_path(3), "tile/3/x001/x234/067.p/8");
}

#[test]
fn partial_tiles_and_old_states_do_not_pile_up() {
    let fixture = Fixture::new();
    fixture.publish(60, NOW).unwrap();
    let count = |folder: &str| fs::read_dir(fixture.log.folder.join(folder)).unwrap().count();
    assert_eq!(["tile/entries/000.p", "tile/0/000.p"].map(count), [8, 32]);
    // Each of 32 states has a top file and a dataset's leaf. They share the grant's.
    assert_eq!(count("tile/state"), 65);
    let partials = fixture.log.folder.join("tile/entries/000.p");
    assert!(partials.join("54").exists(), "a reader may still hold that checkpoint");

    let earlier = fixture.read("checkpoint");
    let drafts = (61..=260).map(|version| manifest("data", version, 0));
    let signer = &fixture.publisher;
    let drafts = drafts.map(|(subject, statement)| Draft { signer, subject, statement });
    fixture.log.open().unwrap().append_all(drafts, NOW).unwrap();
    assert!(!partials.exists() && !fixture.log.folder.join("tile/0/000.p").exists());
    let log = fixture.source().sync_to(&mut fixture.reader(), &earlier, NOW).unwrap();
    fixture.source().check_tiles(&log).unwrap();
    assert_eq!(fixture.latest_version(NOW), Some(260));
}

#[test]
fn a_log_without_a_state_gains_one_when_it_is_cosigned() {
    let fixture = Fixture::new();
    fixture.publish(1, NOW).unwrap();
    let (folder, checkpoint) = (&fixture.log.folder, fixture.read("checkpoint"));
    let plain: Vec<_> = checkpoint.split_inclusive(|&byte| byte == b'\n').take(6).collect();
    fs::write(folder.join("checkpoint"), plain.concat()).unwrap();
    fs::remove_dir_all(folder.join("tile/state")).unwrap();
    let update = || fixture.reader().begin(&fixture.read("checkpoint"), NOW).unwrap();
    assert!(!update().has_signed_state());

    fixture.log.open().unwrap().refresh(NOW).unwrap();
    let (mut reader, needs) = (fixture.reader(), Needs { all_datasets: true, ..Needs::default() });
    let fetch = |path: String| std::future::ready(Ok::<_, LogError>(fixture.read(&path)));
    let view = pieces::without_pauses(reader.prove(&update(), &needs, 1, fetch)).unwrap();
    assert_eq!(view.live_versions(&name("data"), NOW).unwrap().unwrap().len(), 1);
}

#[test]
fn a_repeated_statement_is_not_logged_and_a_padded_one_is_refused() {
    let fixture = Fixture::new();
    let append = |(subject, statement)| {
        let writer = fixture.log.open()?.append(&fixture.publisher, subject, &statement, NOW);
        writer.map(|writer| writer.size())
    };
    assert_eq!([(); 2].map(|()| append(manifest("data", 1, 0)).unwrap()), [2, 2]);
    let padded = Statement::Revocation(Revocation { reason: "x".repeat(60_000) });
    let error = append((Subject::Dataset(name("data")), padded)).unwrap_err();
    assert!(error.to_string().ends_with("its reason is over 1,000 bytes"), "{error}");
}

#[test]
fn concurrent_writers_lose_nothing() {
    let fixture = Fixture::new();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..5).for_each(|_| fixture.publish(1, NOW).unwrap()));
        }
    });
    assert_eq!(fixture.latest_version(NOW), Some(20));
}

#[test]
fn a_refresh_makes_a_stale_log_fresh_but_an_expired_key_cannot_append() {
    let (fixture, later) = (Fixture::new(), NOW + 4000);
    assert_eq!(fixture.latest_version(later), None);
    assert!(matches!(
        fixture.publish(1, later),
        Err(AppendError::Inadmissible(Objection::GrantExpired))
    ));
    fixture.log.open().unwrap().refresh(later).unwrap();
    assert_eq!(fixture.latest_version(later), Some(0));
}

#[test]
fn an_append_cut_short_before_its_checkpoint_is_finished_by_the_next() {
    let fixture = Fixture::new();
    let before = fixture.read("checkpoint");
    fixture.publish(1, NOW).unwrap();
    fs::write(fixture.log.folder.join("checkpoint"), before).unwrap();
    assert_eq!(fixture.latest_version(NOW), Some(0));
    fixture.publish(1, NOW).unwrap();
    assert_eq!(fixture.latest_version(NOW), Some(2));
}

#[test]
fn the_witness_refuses_a_log_restored_from_a_backup_and_a_writer_refuses_a_damaged_one() {
    let fixture = Fixture::new();
    let backup = fixture.read(".head");
    fixture.publish(2, NOW).unwrap();
    let latest = fixture.read(".head");
    fs::write(fixture.log.folder.join(".head"), backup).unwrap();
    assert!(matches!(fixture.publish(1, NOW), Err(AppendError::WitnessRefused)));
    assert_eq!(fixture.latest_version(NOW), Some(2));

    fs::write(fixture.log.folder.join(".head"), latest).unwrap();
    let mut bundle = fixture.read("tile/entries/000.p/3");
    bundle[10] ^= 1;
    fs::write(fixture.log.folder.join("tile/entries/000.p/3"), bundle).unwrap();
    let named = || LogError::ForgedBundle("tile/entries/000.p/3".into());
    assert!(matches!(fixture.log.open(), Err(AppendError::Damaged(error)) if error == named()));
    let reading = fixture.source().sync(&mut fixture.reader(), NOW);
    assert!(matches!(reading, Err(SyncError::Invalid(error)) if error == named()));
}
