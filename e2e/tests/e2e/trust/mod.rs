//! The administrator's and the monitor's commands.
