//! Locking what operations share.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No lock in this crate guards a value that a panic could leave half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
