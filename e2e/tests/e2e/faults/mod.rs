//! Faults under load, and each limit under a cap on memory. `make test-faults` runs these in
//! network and mount namespaces of their own, and prints how long each recovery and refusal took.

mod engine;
mod limits;
mod load;
mod raw;
mod recovery;
mod rig;
mod tpm_proxy;
