//! Tests of the programs in `bin/`. Run them with `make test`, which builds those first.

mod attester;
mod cli;
mod dev;
mod dishonest;
mod enrolment;
mod evidence;
mod log_server;
mod outside_vectors;
mod publishing;
mod real_seal;
mod sandbox;
mod server;
mod sets;
mod stored_formats;
mod support;
mod trust;
mod updates;
