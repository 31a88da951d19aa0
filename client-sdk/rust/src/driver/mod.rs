//! Drives the core's machines on Tokio. It moves bytes and tells the time, and decides nothing.

mod files;
mod http;

use std::collections::HashMap;
use std::process;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use quoth_client_core::{Action, Config, Error, Event, Machine, Step, Time};
use quoth_merkle_commit::io::{TlsRoots, now};
use rayon::{ThreadPool, ThreadPoolBuilder};
use tokio::task::{AbortHandle, JoinSet, spawn_blocking};
use tokio::time::{Instant, timeout};

use http::Connections;

/// How long a thread keeps stepping a machine before it looks whether the caller still wants it.
const SLICE: Duration = Duration::from_millis(20);
/// How often a waiting machine is told whether bytes are moving.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);

pub(crate) struct Driver {
    config: Arc<Config>,
    roots: TlsRoots,
    /// Under `reuse_keys` only. A connection or a TLS session links calls as surely as keys do.
    shared: Option<Arc<Connections>>,
    /// In place of Rayon's global pool.
    threads: Option<Arc<ThreadPool>>,
}

impl Driver {
    pub fn new(config: Config) -> Result<Self, Error> {
        config.servers.urls().try_for_each(|url| http::check_url(url))?;
        // A forked child has Rayon's global pool and none of its threads, and would wait for ever.
        static OWNER_OF_GLOBAL_POOL: OnceLock<u32> = OnceLock::new();
        let is_forked = *OWNER_OF_GLOBAL_POOL.get_or_init(process::id) != process::id();
        let threads = is_forked.then(|| ThreadPoolBuilder::new().build().map(Arc::new));
        let roots = config.tls_roots()?;
        Ok(Self {
            shared: config.reuse_keys.then(|| Connections::new(roots.clone())),
            threads: threads.transpose().map_err(Error::unavailable)?,
            config: Arc::new(config),
            roots,
        })
    }

    /// The machine's monotonic clock starts at `epoch`. Dropping the future drops the machine, within
    /// a slice, and aborts its actions.
    pub async fn run<T: Send + 'static>(
        &self,
        mut machine: Machine<T>,
        epoch: Instant,
        turn: impl Send,
    ) -> Result<T, Error> {
        let mut turn = Some(turn);
        let (mut actions, mut handles) = (JoinSet::new(), HashMap::<u32, AbortHandle>::new());
        let (mut connections, bytes_moved) = (self.connections(), Arc::new(AtomicUsize::new(0)));
        loop {
            let steps;
            (machine, steps) = self.step_on_a_thread(machine, epoch).await?;
            let mut ended = None;
            for step in steps {
                match step {
                    Step::Start(id, action) => {
                        let (config, pool) = (self.config.clone(), connections.clone());
                        let performing = perform(action, config, pool, bytes_moved.clone());
                        handles.insert(id, actions.spawn(async move { (id, performing.await) }));
                    }
                    Step::Cancel(id) => handles.remove(&id).iter().for_each(AbortHandle::abort),
                    Step::Disconnect => {
                        connections = self.connections();
                        drop(turn.take());
                    }
                    Step::Yield => {}
                    Step::Wait(Some(limit)) if actions.is_empty() => {
                        tokio::time::sleep(limit).await
                    }
                    Step::Wait(limit) => {
                        let limit = limit.unwrap_or(Duration::MAX).min(PROGRESS_INTERVAL);
                        ended = timeout(limit, actions.join_next()).await.ok().flatten();
                    }
                    Step::Done(result) => return result,
                }
            }
            while let Some(joined) = ended.take().or_else(|| actions.try_join_next()) {
                match joined {
                    Ok((id, event)) => {
                        handles.remove(&id);
                        machine.complete(id, event);
                    }
                    Err(error) if error.is_cancelled() => {}
                    Err(panic) => return Err(Error::unavailable(panic)),
                }
            }
            machine.progress(bytes_moved.swap(0, Ordering::Relaxed));
        }
    }

    fn connections(&self) -> Arc<Connections> {
        self.shared.clone().unwrap_or_else(|| Connections::new(self.roots.clone()))
    }

    /// The arithmetic would hold up the runtime.
    async fn step_on_a_thread<T: Send + 'static>(
        &self,
        mut machine: Machine<T>,
        epoch: Instant,
    ) -> Result<(Machine<T>, Vec<Step<T>>), Error> {
        let threads = self.threads.clone();
        let stepping = spawn_blocking(move || {
            let steps = match threads {
                Some(threads) => threads.install(|| step_for_a_slice(&mut machine, epoch)),
                None => step_for_a_slice(&mut machine, epoch),
            };
            (machine, steps)
        });
        stepping.await.map_err(Error::unavailable)
    }
}

/// Returns as soon as the machine waits, or has to be disconnected before it goes on.
fn step_for_a_slice<T>(machine: &mut Machine<T>, epoch: Instant) -> Vec<Step<T>> {
    let (start, mut steps) = (Instant::now(), Vec::new());
    loop {
        match machine.step(Time { unix_seconds: now(), monotonic: epoch.elapsed() }) {
            Step::Yield if start.elapsed() < SLICE => {}
            order @ (Step::Start(..) | Step::Cancel(_)) => steps.push(order),
            last => {
                steps.push(last);
                return steps;
            }
        }
    }
}

async fn perform(
    action: Action,
    config: Arc<Config>,
    connections: Arc<Connections>,
    bytes_moved: Arc<AtomicUsize>,
) -> Event {
    let on_files = match action {
        Action::Http(request) => return connections.send(request, bytes_moved).await,
        Action::ReadFile { path, limit } => {
            spawn_blocking(move || files::read(&config.folder.join(path), limit))
        }
        Action::LoadState { place, name, known } => {
            spawn_blocking(move || files::load(&files::path(&config, &place, &name)?, &known))
        }
        Action::SaveState { place, name, known, state } => spawn_blocking(move || {
            files::save(&files::path(&config, &place, &name)?, &known, &state)
        }),
    };
    on_files.await.unwrap_or_else(|panic| Err(panic.into())).unwrap_or_else(files::failure)
}
