//! A target for each parser. `make fuzz` gives them to libFuzzer, and `make test` damages their
//! seeds at random.
//!
//! A target signs or hashes its input where a parser lies behind such a check, since whoever holds
//! a granted key or a TPM can do the same.

mod fixtures;
mod targets;

use targets::*;

/// One parser, or a few that belong together.
pub struct Target {
    /// What `make fuzz` calls it.
    pub name: &'static str,
    /// Inputs that it accepts.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Says whether the input was accepted, and panics if a property fails.
    pub run: fn(&[u8]) -> bool,
}

/// Every target.
pub const TARGETS: [Target; 15] = [
    Target { name: "attester", seeds: attester::seeds, run: attester::run },
    Target { name: "bundles", seeds: bundles::seeds, run: bundles::run },
    Target { name: "certificates", seeds: certificates::seeds, run: certificates::run },
    Target { name: "circuits", seeds: circuits::seeds, run: circuits::run },
    Target { name: "entries", seeds: entries::seeds, run: entries::run },
    Target { name: "files", seeds: files::seeds, run: files::run },
    Target { name: "keyed", seeds: keyed::seeds, run: keyed::run },
    Target { name: "manifests", seeds: manifests::seeds, run: manifests::run },
    Target { name: "messages", seeds: messages::seeds, run: messages::run },
    Target { name: "partitions", seeds: partitions::seeds, run: partitions::run },
    Target { name: "quotes", seeds: quotes::seeds, run: quotes::run },
    Target { name: "receipts", seeds: receipts::seeds, run: receipts::run },
    Target { name: "requests", seeds: requests::seeds, run: requests::run },
    Target { name: "seal", seeds: seal::seeds, run: seal::run },
    Target { name: "tiles", seeds: tiles::seeds, run: tiles::run },
];
