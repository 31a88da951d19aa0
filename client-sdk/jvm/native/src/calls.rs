//! The clients of this process, and their calls under way.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use quoth_client::{Client, Error, Turns, within};
use quoth_client_json::{Ended, Request, parse};
use serde::Serialize;
use tokio::runtime::{Builder, Runtime};
use tokio::task::AbortHandle;

/// Of each client. The others wait, which bounds threads and memory.
const MAX_RUNNING: usize = 32;

pub static CALLS: LazyLock<Calls> = LazyLock::new(|| {
    let runtime = Builder::new_multi_thread().thread_name("quoth").enable_all().build();
    let (announce, ended) = mpsc::channel();
    Calls {
        runtime: runtime.expect("threads can be started"),
        clients: Mutex::default(),
        calls: Mutex::default(),
        announce,
        ended: Mutex::new(ended),
    }
});

pub struct Calls {
    runtime: Runtime,
    clients: Mutex<HashMap<i64, Arc<Open>>>,
    calls: Mutex<HashMap<i64, Call>>,
    announce: mpsc::Sender<i64>,
    ended: Mutex<mpsc::Receiver<i64>>,
}

struct Open {
    client: Client,
    turns: Turns,
}

struct Call {
    work: AbortHandle,
    /// Empty until it has ended.
    json: Vec<u8>,
}

impl Calls {
    pub fn open(&self, number: i64, path: &str) -> Vec<u8> {
        let opened = Client::from_config(path).map(|client| {
            let turns = Turns::new(MAX_RUNNING);
            self.clients.lock().insert(number, Arc::new(Open { client, turns }));
        });
        json(&opened.map_or_else(Ended::from, Ended::Result))
    }

    pub fn close(&self, client: i64) {
        self.clients.lock().remove(&client);
    }

    pub fn start(&'static self, client: i64, number: i64, request: Vec<u8>) {
        let client = self.clients.lock().get(&client).expect("the client is open").clone();
        let work = self.runtime.spawn(async move {
            json(&perform(&client, &request).await.unwrap_or_else(Ended::from))
        });
        self.calls.lock().insert(number, Call { work: work.abort_handle(), json: Vec::new() });
        self.runtime.spawn(async move {
            let json = work.await.unwrap_or_else(|it| json(&<Ended>::from(Error::unavailable(it))));
            if let Some(call) = self.calls.lock().get_mut(&number) {
                call.json = json;
                self.announce.send(number).expect("the receiver is never dropped");
            }
        });
    }

    pub fn cancel(&self, call: i64) {
        if let Some(call) = self.calls.lock().remove(&call) {
            call.work.abort();
        }
    }

    pub fn await_end(&self) -> i64 {
        self.ended.lock().recv().expect("the sender is never dropped")
    }

    pub fn take(&self, call: i64) -> Vec<u8> {
        self.calls.lock().remove(&call).map(|call| call.json).unwrap_or_default()
    }
}

async fn perform(Open { client, turns }: &Open, request: &[u8]) -> Result<Ended, Error> {
    let request: Request = parse(request)?;
    let (options, timeout) = (request.options(), request.timeout_ms.map(Duration::from_millis));
    let operation = async {
        let (turn, _unfinished) = turns.take().await;
        client.operate(options, turn, |it| request.call.perform(it)).await
    };
    match timeout {
        Some(limit) => within(limit, operation).await,
        None => operation.await,
    }
}

fn json(ended: &Ended<impl Serialize>) -> Vec<u8> {
    serde_json::to_vec(ended).expect("the result has only string keys")
}
