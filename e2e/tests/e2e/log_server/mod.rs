//! The log server, as Quoth's own reader and writer meet it.
