//! The threads that do a process's work, and their one way into the interpreter.

use std::process;
use std::sync::{Mutex, PoisonError, RwLock};
use std::time::Duration;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use quoth_client::{Error, within};
use tokio::task::AbortHandle;

use crate::errors::{exception, unavailable};

/// They mostly wait. An intersection's arithmetic has threads of its own.
const WORKERS: usize = 4;

pub struct Runtime {
    process: u32,
    tokio: tokio::runtime::Runtime,
    /// Held by every thread of ours that is inside the interpreter.
    is_interpreter_open: RwLock<bool>,
}

/// Only locked with the GIL held, as it is for a fork, so a child never finds it locked.
static CURRENT: Mutex<Option<&'static Runtime>> = Mutex::new(None);

/// Stops a task once its future is done, which it is when cancelled.
#[pyclass(frozen)]
struct Abort {
    process: u32,
    task: AbortHandle,
}

impl Runtime {
    /// A fork copies no threads, so a child abandons its parent's runtime and starts another.
    pub fn current(_: Python) -> PyResult<&'static Self> {
        if let Some(runtime) = Self::started() {
            return Ok(runtime);
        }
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let tokio = builder.worker_threads(WORKERS).thread_name("quoth").enable_all().build();
        let runtime = Box::leak(Box::new(Self {
            process: process::id(),
            tokio: tokio.map_err(unavailable)?,
            is_interpreter_open: RwLock::new(true),
        }));
        Ok(CURRENT.lock().unwrap_or_else(PoisonError::into_inner).insert(runtime))
    }

    fn started() -> Option<&'static Self> {
        let current = *CURRENT.lock().unwrap_or_else(PoisonError::into_inner);
        current.filter(|runtime| runtime.is_ours())
    }

    /// False in a forked child.
    pub fn is_ours(&self) -> bool {
        self.process == process::id()
    }

    /// Returns a `concurrent.futures.Future`, which a thread can wait for and a task can await.
    pub fn start<T: Send + 'static>(
        &'static self,
        py: Python,
        limit: Option<Duration>,
        work: impl Future<Output = Result<T, Error>> + Send + 'static,
        convert: impl FnOnce(Python, T) -> PyResult<Py<PyAny>> + Send + 'static,
    ) -> PyResult<Py<PyAny>> {
        if !self.is_interpreter_open.try_read().is_ok_and(|is_open| *is_open) {
            return Err(unavailable("the interpreter is shutting down"));
        }
        let future = py.import("concurrent.futures")?.call_method0("Future")?;
        let task = self.tokio.spawn(within(limit.unwrap_or(Duration::MAX), work));
        let abort = Abort { process: self.process, task: task.abort_handle() };
        future.call_method1("add_done_callback", (abort,))?;

        let awaited = future.clone().unbind();
        self.tokio.spawn(async move {
            let outcome = task.await;
            self.attach(move |py| {
                let result = || match outcome {
                    Ok(outcome) => convert(py, outcome.map_err(exception)?),
                    Err(panic) => Err(PyRuntimeError::new_err(panic.to_string())),
                };
                if let Err(error) = settle(awaited.bind(py), result) {
                    error.write_unraisable(py, None);
                }
            });
        });
        Ok(future.unbind())
    }

    /// Runs Python from one of our threads, unless the interpreter is exiting.
    pub fn attach<T>(&self, run: impl FnOnce(Python) -> T) -> Option<T> {
        let is_open = self.is_interpreter_open.read().unwrap_or_else(PoisonError::into_inner);
        is_open.then(|| Python::attach(run))
    }
}

fn settle(future: &Bound<PyAny>, result: impl FnOnce() -> PyResult<Py<PyAny>>) -> PyResult<()> {
    if future.call_method0("set_running_or_notify_cancel")?.is_truthy()? {
        match result() {
            Ok(value) => future.call_method1("set_result", (value,))?,
            Err(error) => future.call_method1("set_exception", (error.into_value(future.py()),))?,
        };
    }
    Ok(())
}

/// Python ends a thread that is still inside it at exit by unwinding, which would abort the process.
#[pyfunction]
pub fn leave_interpreter(py: Python) {
    if let Some(Runtime { is_interpreter_open, .. }) = Runtime::started() {
        py.detach(|| *is_interpreter_open.write().unwrap_or_else(PoisonError::into_inner) = false);
    }
}

#[pymethods]
impl Abort {
    fn __call__(&self, _future: &Bound<PyAny>) {
        if self.process == process::id() {
            self.task.abort();
        }
    }
}
