//! Clients that ask without a pause, and judge every answer.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use quoth_client::{Client, Config, Error, Membership, Proof, Value};
use quoth_merkle_commit::Digest;
use tokio::runtime::Runtime;

use super::engine::Engine;

const CLIENTS: usize = 4;
const KEYS: u32 = 100;

type Answer = (Membership<Value>, Proof);

/// It stops when dropped.
pub struct Load {
    tally: Arc<Mutex<Tally>>,
    _runtime: Runtime,
}

#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub good: u64,
    pub unavailable: u64,
    /// Wrong answers, and errors that blame anyone.
    pub wrong: Vec<String>,
    /// For each client, when it began its latest good lookup, and the version that answered.
    pub latest: [Option<(Instant, u64)>; CLIENTS],
}

/// Every value names its key and the file that it is from.
pub fn file(edition: u32) -> String {
    (0..KEYS).fold("key,value\n".into(), |rows, key| format!("{rows}{key},{key} of {edition}\n"))
}

impl Load {
    pub fn start(engine: Engine, mut config: Config) -> Self {
        config.timeout_seconds = 2;
        let (runtime, tally) = (Runtime::new().unwrap(), Arc::<Mutex<Tally>>::default());
        for number in 0..CLIENTS {
            let (client, tally) = (Client::new(config.clone()).unwrap(), tally.clone());
            runtime.spawn(async move {
                // The last key is absent.
                for key in (0..=KEYS).cycle() {
                    let (began, asked) = (Instant::now(), ask(&client, engine, key));
                    let outcome = quoth_client::within(Duration::from_secs(3), asked).await;
                    tally.lock().unwrap().count(number, began, key, outcome);
                }
            });
        }
        Self { tally, _runtime: runtime }
    }

    pub fn tally(&self) -> Tally {
        self.tally.lock().unwrap().clone()
    }
}

impl Tally {
    /// Whether every client has had this version's answer to a lookup that it began after then.
    pub fn is_served(&self, version: u64, since: Instant) -> bool {
        self.latest
            .iter()
            .all(|it| it.is_some_and(|(began, found)| began > since && found == version))
    }

    fn count(&mut self, client: usize, began: Instant, key: u32, outcome: Result<Answer, Error>) {
        match outcome {
            Ok((found, proof)) if is_right(key, &found, &proof) => {
                self.good += 1;
                self.latest[client] = Some((began, proof.version()));
            }
            Err(Error::Unavailable(_)) => self.unavailable += 1,
            other => self.wrong.push(format!("{key}: {:?}", other.map(|(found, _)| found))),
        }
    }
}

async fn ask(client: &Client, engine: Engine, key: u32) -> Result<Answer, Error> {
    let key = key.to_string();
    if engine == Engine::Apsi {
        client.intersect("data", &[key]).await.map(|mut it| (it.items.remove(0), it.proof))
    } else {
        client.get("data", &key).await.map(|it| (it.value.into(), it.proof))
    }
}

/// A set's manifest does not name its source.
fn is_right(key: u32, found: &Membership<Value>, proof: &Proof) -> bool {
    let (edition, manifest) = (proof.version() as u32, proof.dataset.manifest());
    let is_set = manifest.scheme.as_str() == Engine::Apsi.scheme();
    manifest.source_sha256 == (!is_set).then(|| Digest::of(file(edition).as_bytes()))
        && *found == (key < KEYS).then(|| Value::Text(format!("{key} of {edition}"))).into()
}
