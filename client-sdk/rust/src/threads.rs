//! Work that would hold up the runtime.

use std::process;
use std::sync::OnceLock;

use crate::Error;

/// For arithmetic, which may spread over Rayon's threads.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    // A forked child has Rayon's global pool and none of its threads, and would wait for ever.
    static OWNER_OF_GLOBAL_POOL: OnceLock<u32> = OnceLock::new();
    if *OWNER_OF_GLOBAL_POOL.get_or_init(process::id) == process::id() {
        return waiting(work).await;
    }
    waiting(|| rayon::ThreadPoolBuilder::new().build().map_err(unavailable)?.install(work)).await
}

/// For files and blocking sockets.
pub(crate) async fn waiting<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(unavailable)?
}

fn unavailable(cause: impl ToString) -> Error {
    Error::Unavailable(cause.to_string())
}
