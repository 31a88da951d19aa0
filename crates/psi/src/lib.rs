//! APSI (Cong et al., CCS 2021), both sides, with no I/O.

/// This scheme's name in manifests and releases.
pub const SCHEME: &str = "apsi";
