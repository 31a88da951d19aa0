//! The client's methods. Each one starts a [`Machine`] for JavaScript to drive.

use quoth_client_core::{
    Bundle, Config, Error, Host, Normalization, Numbers, Operation, Options, Reading,
};
use wasm_bindgen::prelude::*;

use crate::machine::{Machine, duration};
use crate::objects::{self, array, bytes, failure, success};
use crate::timeline;

const HOST: Host = Host {
    has_trailers: false,
    sees_uploads: false,
    // A browser opens this many connections to a host. More requests would wait there, unseen.
    max_requests: 6,
    // A module never gives memory back, and a phone has little. A batch of 64 keys still fits.
    step_bytes: 48 << 20,
};

/// One deployment, as one client sees it.
#[wasm_bindgen]
pub struct Session(quoth_client_core::Session);

#[wasm_bindgen]
extern "C" {
    /// The `Terms` of the SDK's `messages.ts`.
    #[wasm_bindgen(typescript_type = "object")]
    pub type Terms;

    #[wasm_bindgen(method, getter)]
    fn deadline(terms: &Terms) -> Option<f64>;
    #[wasm_bindgen(method, getter)]
    fn token(terms: &Terms) -> Option<String>;
    #[wasm_bindgen(method, getter)]
    fn save(terms: &Terms) -> Option<bool>;
    #[wasm_bindgen(method, getter)]
    fn region(terms: &Terms) -> Option<String>;
    #[wasm_bindgen(method, getter)]
    fn parents(terms: &Terms) -> Option<bool>;
    #[wasm_bindgen(method, getter, js_name = maxRevealedBits)]
    fn max_revealed_bits(terms: &Terms) -> Option<u32>;
}

#[wasm_bindgen]
impl Session {
    /// Takes the settings of a `quoth.toml` as JSON. Throws an `Outcome` if they are unusable.
    #[wasm_bindgen(constructor)]
    pub fn new(settings: &str) -> Result<Self, JsValue> {
        Config::from_json(settings)
            .and_then(|settings| quoth_client_core::Session::new(settings, HOST))
            .map(Self)
            .map_err(|error| failure(&error, None))
    }

    /// See [`Operation::lookup`].
    pub fn lookup(&self, terms: &Terms, dataset: String, keys: Vec<String>) -> Machine {
        self.start(terms, |call| async move {
            Ok(objects::matches(&keys, call.lookup(&dataset, &keys).await?))
        })
    }

    /// See [`Operation::intersect`].
    pub fn intersect(&self, terms: &Terms, dataset: String, items: Vec<String>) -> Machine {
        self.start(terms, |call| async move {
            Ok(objects::matches(&items, call.intersect(&dataset, &items).await?))
        })
    }

    /// See [`Operation::eval`]. The inputs are JSON, with an array for each name.
    pub fn evaluate(&self, terms: &Terms, dataset: String, inputs: String) -> Machine {
        self.start(terms, |call| async move {
            let inputs: Vec<Numbers> = serde_json::from_str(&inputs).map_err(bad_input)?;
            Ok(objects::evaluations(call.eval(&dataset, &inputs).await?))
        })
    }

    /// See [`Operation::datasets`].
    pub fn datasets(&self, terms: &Terms) -> Machine {
        self.start(terms, |call| async move {
            Ok(success(array(call.datasets().await?, objects::listed)))
        })
    }

    /// The checkpoint, and the entries that a `LogQuery` asks for. The query is JSON.
    pub fn log(&self, terms: &Terms, query: String) -> Machine {
        self.start(terms, |call| async move {
            let query: timeline::Query = serde_json::from_str(&query).map_err(bad_input)?;
            let log = call.log().await?;
            let verifier = call.verifier(&log)?;
            let datasets = query.trusted.then(|| verifier.datasets()).transpose()?;
            let datasets = datasets.map(|datasets| array(datasets, objects::listed));
            Ok(success(timeline::page(&log, &query, datasets, call.now())?))
        })
    }

    /// See [`Bundle::verify`].
    pub fn verify(&self, terms: &Terms, bundle: Vec<u8>) -> Machine {
        let session = self.0.clone();
        self.start(terms, |_| async move {
            Ok(success(objects::verified_bundle(session.verify(Bundle::parse(&bundle)?)?)))
        })
    }

    /// The bytes that a key stands for under a manifest's rule, such as `email/v1`.
    pub fn normalize(&self, terms: &Terms, rule: String, key: String) -> Machine {
        self.start(terms, |_| async move {
            let rule = Normalization::try_from(rule).map_err(bad_input)?;
            Ok(success(bytes(&rule.apply(&key).map_err(bad_input)?)))
        })
    }

    /// See [`quoth_client_core::Session::rotate_keys`].
    #[wasm_bindgen(js_name = rotateKeys)]
    pub fn rotate_keys(&self, terms: &Terms) -> Machine {
        self.0.rotate_keys();
        self.start(terms, |_| async { Ok(success(JsValue::UNDEFINED)) })
    }
}

impl Session {
    fn start<Work>(&self, terms: &Terms, work: impl FnOnce(Operation) -> Work) -> Machine
    where
        Work: Future<Output = Result<JsValue, Error>> + Send + 'static,
    {
        let region = terms.region().map(|code| code.parse()).transpose();
        let reading = Reading {
            region: region.as_ref().ok().copied().flatten(),
            parents: terms.parents().unwrap_or_default(),
        };
        let options = Options {
            timeout: terms.deadline().map(|deadline| duration(deadline - js_sys::Date::now())),
            token: terms.token(),
            save: terms.save().unwrap_or_default(),
            max_saved_bytes: None,
            reading,
            max_revealed_bits: terms.max_revealed_bits(),
        };
        Machine(self.0.start(options, |call| {
            let work = region.map(|_| work(call)).map_err(bad_input);
            async { work?.await }
        }))
    }
}

fn bad_input(cause: impl ToString) -> Error {
    Error::BadInput(cause.to_string())
}
