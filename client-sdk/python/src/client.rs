//! One deployment's client. Each operation starts at once, and returns a future.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use pyo3::prelude::*;
use quoth_client::{Bundle, Config, Number};

use crate::errors::{bad_input, exception};
use crate::results::{self, Outcome};
use crate::runtime::Runtime;
use crate::seal;

#[pyclass(frozen)]
pub struct Client {
    config: Config,
    /// The class whose instances hold the secret keys of lookups, unless the Rust core does.
    key_class: Option<Arc<Py<PyAny>>>,
    /// Only locked with the GIL held, as it is for a fork.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    token: Option<String>,
    session: Option<Session>,
}

/// Connections, keys and locks, none of which a forked child may use.
struct Session {
    runtime: &'static Runtime,
    client: quoth_client::Client,
}

/// The class of this name in `quoth._arguments`.
#[derive(FromPyObject)]
struct Search {
    is_intersection: bool,
    dataset: String,
    keys: Vec<String>,
    region: Option<String>,
    parents: bool,
    save: bool,
}

#[pymethods]
impl Client {
    #[new]
    fn new(
        py: Python,
        path: PathBuf,
        key_class: Option<Py<PyAny>>,
        reuse_keys: Option<bool>,
        region: Option<&str>,
        max_revealed_bits: Option<u32>,
    ) -> PyResult<Self> {
        let mut config = py.detach(|| Config::load(&path)).map_err(exception)?;
        config.reuse_keys = reuse_keys.unwrap_or(config.reuse_keys);
        config.region = region.map(str::parse).transpose().map_err(bad_input)?.or(config.region);
        config.max_revealed_bits = max_revealed_bits.unwrap_or(config.max_revealed_bits);
        let client = Self { config, key_class: key_class.map(Arc::new), state: Mutex::default() };
        client.session(py)?;
        Ok(client)
    }

    /// A lookup or an intersection.
    fn search(&self, py: Python, search: Search, limit: Option<Duration>) -> PyResult<Py<PyAny>> {
        let Search { is_intersection, dataset, keys, region, parents, save } = search;
        let (runtime, shared) = self.session(py)?;
        let mut client = if parents { shared.with_parents() } else { shared };
        if let Some(region) = region {
            client = client.in_region(region.parse().map_err(bad_input)?);
        }
        let work = async move {
            let outcome = match (is_intersection, save) {
                (false, false) => Outcome::unsaved(client.get_batch(&dataset, &keys).await?),
                (false, true) => Outcome::saved(client.get_batch_and_save(&dataset, &keys).await?),
                (true, false) => Outcome::unsaved(client.intersect(&dataset, &keys).await?),
                (true, true) => Outcome::saved(client.intersect_and_save(&dataset, &keys).await?),
            };
            Ok((keys, outcome))
        };
        runtime.start(py, limit, work, |py, (keys, outcome)| results::matches(py, keys, outcome))
    }

    fn datasets(&self, py: Python, limit: Option<Duration>) -> PyResult<Py<PyAny>> {
        let (runtime, client) = self.session(py)?;
        runtime.start(py, limit, async move { client.datasets().await }, results::datasets)
    }

    fn eval(
        &self,
        py: Python,
        dataset: String,
        inputs: Vec<BTreeMap<String, Vec<f64>>>,
        save: bool,
        limit: Option<Duration>,
    ) -> PyResult<Py<PyAny>> {
        let (runtime, client) = self.session(py)?;
        let work = async move {
            let named =
                |(name, reals): (_, Vec<_>)| (name, reals.into_iter().map(Number::Real).collect());
            let inputs =
                Vec::from_iter(inputs.into_iter().map(|it| it.into_iter().map(named).collect()));
            Ok(match save {
                true => Outcome::saved(client.eval_numbers_and_save(&dataset, &inputs).await?),
                false => Outcome::unsaved(client.eval_numbers(&dataset, &inputs).await?),
            })
        };
        runtime.start(py, limit, work, results::evaluations)
    }

    fn verify(&self, py: Python, bundle: &[u8]) -> PyResult<Py<PyAny>> {
        let bundle =
            py.detach(|| Bundle::parse(bundle)).map_err(|error| exception(error.into()))?;
        let (runtime, client) = self.session(py)?;
        runtime.start(py, None, async move { client.verify(bundle) }, results::verified_bundle)
    }

    fn set_token(&self, py: Python, token: Option<String>) -> PyResult<()> {
        self.state().token = token.clone();
        self.session(py).map(|(_, client)| client.set_token(token))
    }

    fn rotate_keys(&self, py: Python) -> PyResult<()> {
        let (_, client) = self.session(py)?;
        // A thread that is making keys with SEAL holds their lock, and needs the GIL.
        py.detach(|| client.rotate_keys());
        Ok(())
    }
}

impl Client {
    fn session(&self, py: Python) -> PyResult<(&'static Runtime, quoth_client::Client)> {
        let (runtime, mut state) = (Runtime::current(py)?, self.state());
        if let Some(session) = state.session.as_ref().filter(|session| session.runtime.is_ours()) {
            return Ok((runtime, session.client.clone()));
        }
        let mut client = quoth_client::Client::new(self.config.clone()).map_err(exception)?;
        if let Some(class) = self.key_class.clone() {
            client = client.with_external_keys(move || seal::generate(runtime, &class));
        }
        client.set_token(state.token.clone());
        let session = state.session.insert(Session { runtime, client });
        Ok((runtime, session.client.clone()))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Session {
    /// Closing the parent's connections from a child would disturb the parent.
    fn drop(&mut self) {
        if !self.runtime.is_ours() {
            std::mem::forget(self.client.clone());
        }
    }
}
