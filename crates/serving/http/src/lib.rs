//! HTTP and gRPC on one port, with limits on connections and on the memory that calls hold.

mod connections;
mod deadline;
mod incoming;
mod listener;
pub mod monitoring;
pub mod outflow;

pub use connections::{Charge, Connection, Connections, OVERHEAD_BYTES_PER_CALL};
pub use deadline::Deadline;
pub use incoming::{Incoming, Limits, is_grpc};
pub use listener::{BACKLOG, Listener, bind, signalled};
