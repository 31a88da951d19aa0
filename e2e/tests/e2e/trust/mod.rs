//! The administrator's and the monitor's commands.

mod boots;
mod budgets;
mod crashes;
mod doctor;
mod endorsements;
mod keys;
mod launch;
mod life;
mod monitor;
mod nodes;
mod policy;
mod real_tpms;
pub mod site;
mod through_server;
