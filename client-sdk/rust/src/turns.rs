//! A limit on the operations that run at once, for the proxy and the JVM SDK.

use tokio::sync::Semaphore;

/// An operation gives up its turn when its last reply has come. One that waited for its very end
/// would show the server how long it took to find the records.
pub struct Turns {
    asking: Semaphore,
    /// Those that only decrypt still hold memory, so they may not pile up either.
    unfinished: Semaphore,
}

impl Turns {
    /// As many operations again may be decrypting.
    pub fn new(asking: usize) -> Self {
        Self { asking: Semaphore::new(asking), unfinished: Semaphore::new(2 * asking) }
    }

    /// Gives a turn for [`Client::operate`](crate::Client::operate), and a guard to hold until it ends.
    pub async fn take(&self) -> (impl Send, impl Send) {
        (self.asking.acquire().await, self.unfinished.acquire().await)
    }
}
