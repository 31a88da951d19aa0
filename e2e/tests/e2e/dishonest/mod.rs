//! Servers that lie. Each lie must get its own error from the client's checks, in place of the only
//! value that can be decrypted.

mod code_and_data;
mod parsing;
mod pcrs;
mod quotes;
mod reused_keys;
mod root;
mod set_proofs;
mod sets;
mod traffic;
mod transcripts;
mod unproven;
