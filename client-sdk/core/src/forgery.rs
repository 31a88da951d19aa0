//! What follows a reply that passed its receipt's checks, and failed once it was decrypted.

use std::sync::Arc;

use crate::{Keys, VerifyError};

/// Holds the first such failure until its operation ends, however it ends, and then destroys the
/// keys. Any earlier, and the forger could see which of its replies had failed.
#[derive(Default)]
pub(crate) struct Forgery {
    pub failure: Option<VerifyError>,
    /// The keys that the operation has decrypted with, and that may outlive it.
    pub keys: Vec<Arc<Keys>>,
}

impl Forgery {
    /// The error that the operation must end with, in place of any result or other error.
    ///
    /// There is one too if another operation has destroyed the keys meanwhile. Otherwise a forger
    /// with several operations under way could learn of each whether its replies had passed.
    pub fn conclude(&mut self) -> Option<VerifyError> {
        let keys = std::mem::take(&mut self.keys);
        if self.failure.is_some() {
            keys.iter().for_each(|keys| keys.destroy());
        }
        let is_destroyed = || keys.iter().any(|keys| keys.secret().is_none());
        self.failure.take().or_else(|| is_destroyed().then_some(VerifyError::KeysDestroyed))
    }
}

impl Drop for Forgery {
    fn drop(&mut self) {
        self.conclude();
    }
}
