//! The SDK's errors as Python's exceptions.

use pyo3::prelude::*;
use quoth_client::Error;

mod class {
    pyo3::import_exception!(quoth.errors, BadInputError);
    pyo3::import_exception!(quoth.errors, QuotaSpentError);
    pyo3::import_exception!(quoth.errors, UnavailableError);
    pyo3::import_exception!(quoth.errors, UnverifiedError);
}

pub fn exception(error: Error) -> PyErr {
    match error {
        Error::BadInput(_) => bad_input(error),
        Error::Unavailable(_) => match error.quota_spent() {
            Some(spent) => class::QuotaSpentError::new_err((error.to_string(), spent.resets_at)),
            None => unavailable(error),
        },
        Error::Unverified(_) => class::UnverifiedError::new_err(error.to_string()),
    }
}

pub fn bad_input(cause: impl ToString) -> PyErr {
    class::BadInputError::new_err(cause.to_string())
}

pub fn unavailable(cause: impl ToString) -> PyErr {
    class::UnavailableError::new_err(cause.to_string())
}
