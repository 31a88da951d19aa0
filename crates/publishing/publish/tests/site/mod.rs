use std::fs;
use std::path::{Path, PathBuf};

use quoth_merkle_commit::io::{Draft, FolderLog, LocalWitness, Log, now};
use quoth_merkle_commit::log::{Grant, KeyKind, Revocation, Role, SigningKey, Statement, Subject};
use quoth_merkle_commit::{Manifest, Name};
use quoth_publish::{
    DatasetMode, OprfFolder, Options, Overrides, Plan, PublishError, Publisher, Request, Silent,
};
use quoth_sets::oprf::PublicKey;
use quoth_store::Store;
use tempfile::TempDir;

/// A publisher with a folder log and a folder store.
pub struct Site {
    pub folder: TempDir,
    pub root: SigningKey,
    pub publisher: Publisher,
}

impl Site {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let [root, log_key, key] = ["root", "log", "publisher"]
            .map(|name| SigningKey::generate(name, KeyKind::Note).unwrap());
        let witness = LocalWitness {
            key: SigningKey::generate("witness", KeyKind::Witness).unwrap(),
            state: folder.path().join("witness"),
        };
        let log = Log::from(FolderLog {
            folder: folder.path().join("log"),
            origin: "log".into(),
            key: log_key,
            root: root.public().clone(),
            witness,
        });
        let (store, oprf) = (folder.path().join("store"), folder.path().join("oprf"));
        let publisher = Publisher { key, log, store: Store::folder(store), oprf: OprfFolder(oprf) };
        let site = Self { folder, root, publisher };
        let key = site.publisher.key.public();
        let grant =
            Grant { key: key.clone(), role: Role::PublisherOfAll, expires_at: now() + 3600 };
        site.log(&site.root, Subject::Key(key.label()), Statement::Grant(grant));
        site
    }

    pub fn log(&self, signer: &SigningKey, subject: Subject, statement: Statement) {
        let draft = || Draft { signer, subject: subject.clone(), statement: statement.clone() };
        self.publisher.log.append(|_, _| Ok::<_, PublishError>(vec![draft()])).unwrap();
    }

    pub fn revoke(&self) {
        let revocation = Statement::Revocation(Revocation { reason: "a test".into() });
        self.log(&self.publisher.key, Subject::Dataset(data()), revocation);
    }

    pub fn publish(
        &self,
        text: &str,
        adjust: impl Fn(&mut Request),
    ) -> Result<Manifest, PublishError> {
        let file = self.folder.path().join("file");
        fs::write(&file, text).unwrap();
        let mut request = Request::new(data(), Options::new(file));
        adjust(&mut request);
        self.publisher.prepare(request, &Silent)?.commit(0)
    }

    pub fn rollback(&self, overrides: Overrides) -> Result<u64, PublishError> {
        Ok(self.publisher.rollback(&data(), None, overrides, 0)?.0)
    }
}

pub fn data() -> Name {
    "data".parse().unwrap()
}

/// What a release stored must open in every later one, so nothing in this folder ever changes.
pub fn stored_partitions() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../e2e/tests/fixtures/v2-partitions")
}

pub fn as_set(request: &mut Request) {
    request.options.mode = Some(DatasetMode::Set);
    request.options.batch = 1.try_into().ok();
}

pub fn oprf_key(manifest: &Manifest) -> PublicKey {
    Plan::from_manifest(manifest).unwrap().oprf_key().unwrap()
}
