//! `quoth._native`: the Rust SDK, for the Python package to put its face on. The types are in
//! `quoth/_native.pyi`.

mod client;
mod errors;
mod results;
mod runtime;
mod seal;

use pyo3::prelude::*;
use quoth_client::Normalization;

use crate::errors::bad_input;

/// What a key is stored under. The rule is named as in a manifest, or as for `--normalize`.
#[pyfunction]
fn normalize(rule: &str, key: &str, listed: bool) -> PyResult<Vec<u8>> {
    let rule = Normalization::try_from(rule.to_owned()).or(rule.parse()).map_err(bad_input)?;
    if listed { rule.apply_to_listed(key) } else { rule.apply(key) }.map_err(bad_input)
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<client::Client>()?;
    module.add_function(wrap_pyfunction!(normalize, module)?)?;
    let leave = wrap_pyfunction!(runtime::leave_interpreter, module)?;
    module.py().import("atexit")?.call_method1("register", (leave,))?;
    Ok(())
}
