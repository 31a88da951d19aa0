//! A secret key that lives in a Python object: see `quoth/_seal.py`.

use pyo3::prelude::*;
use quoth_client::{ExternalError, ExternalKey};

use crate::runtime::Runtime;

struct Key {
    runtime: &'static Runtime,
    object: Py<PyAny>,
}

pub fn generate(
    runtime: &'static Runtime,
    class: &Py<PyAny>,
) -> Result<Box<dyn ExternalKey>, ExternalError> {
    Ok(Box::new(Key { runtime, object: call(runtime, |py| class.call0(py))? }))
}

impl ExternalKey for Key {
    fn galois_keys(&self, elements: &[usize]) -> Result<Vec<u8>, ExternalError> {
        call(self.runtime, |py| {
            self.object.bind(py).call_method1("galois_keys", (elements,))?.extract()
        })
    }

    fn encrypt_monomial(&self, coefficient: u64, degree: usize) -> Result<Vec<u8>, ExternalError> {
        call(self.runtime, |py| {
            self.object.bind(py).call_method1("encrypt_monomial", (coefficient, degree))?.extract()
        })
    }

    fn decrypt(&self, ciphertext: &[u8]) -> Result<Vec<u64>, ExternalError> {
        call(self.runtime, |py| {
            self.object.bind(py).call_method1("decrypt", (ciphertext,))?.extract()
        })
    }
}

fn call<T>(runtime: &Runtime, run: impl FnOnce(Python) -> PyResult<T>) -> Result<T, ExternalError> {
    let outcome = runtime.attach(|py| run(py).map_err(|error| error.to_string()));
    outcome.unwrap_or(Err("the interpreter is shutting down".into())).map_err(ExternalError)
}
