//! What an enclave program is written against: implement [`Program`] and call [`run`] from `main`.
//!
//! The attester starts the program with no environment, files or network, and talks to it over its
//! standard input and output. Link it statically. `docs/publishers/enclave-kit.md` goes from here to a verified
//! reply, and `examples/xor-rows` is a whole enclave.

mod partitions;
mod shard;
mod upload;

use std::io::{self, Stdin, Write};
use std::process::ExitCode;

use quoth_merkle_commit::Digest;
pub use quoth_merkle_commit::Manifest;
use quoth_wire::{Channel, Control, Outcome, WireError};
pub use quoth_wire::{Message, kind};
pub use shard::CommittedShard;

use crate::partitions::Programs;
use crate::upload::Upload;

/// Any error. Its text goes to the server, so it must not describe the content of a query.
pub type Error = Box<dyn std::error::Error + Send + Sync>;

/// The part of an enclave that is particular to a scheme.
pub trait Program: Sized {
    /// The most waiting exchanges that [`Program::answer_group`] is given.
    const GROUP: u8 = 1;

    /// Checks the manifest's parameters and the rows' values, and preprocesses them.
    /// An error ends the enclave before any exchange. Each partition of a dataset is loaded by itself.
    fn load(manifest: &Manifest, shard: CommittedShard) -> Result<Self, Error>;

    /// Answers one exchange. The replies must follow from the shard and the request alone, so
    /// that anyone with the data can replay it. An error rejects this request only.
    fn answer(&self, request: &[Message]) -> Result<Vec<Message>, Error>;

    /// Answers exchanges that were waiting together, so that they can share work. Each must get
    /// exactly what [`Program::answer`] would give it alone, since that is what a replay does.
    fn answer_group(&self, requests: &[&[Message]]) -> Vec<Result<Vec<Message>, Error>> {
        requests.iter().map(|request| self.answer(request)).collect()
    }
}

/// A request's evaluation keys, which may be empty, and the messages after them.
pub fn split_keys(request: &[Message]) -> Result<(&[u8], &[Message]), Error> {
    match request {
        [Message { kind: kind::KEYS, bytes }, rest @ ..] => Ok((bytes, rest)),
        _ => Err("a request starts with its evaluation keys".into()),
    }
}

/// An answer. Clients take one reply for each query, in order, and nothing else.
pub fn replies(replies: impl IntoIterator<Item = Vec<u8>>) -> Vec<Message> {
    replies.into_iter().map(|bytes| Message { kind: kind::REPLY, bytes }).collect()
}

/// Parses 1 to `limit` messages that must all be queries, so that a malformed one is found before
/// any is evaluated.
pub fn parse_queries<'a, Query, E: std::fmt::Display>(
    messages: &'a [Message],
    limit: usize,
    parse: impl Fn(&'a [u8]) -> Result<Query, E>,
) -> Result<Vec<Query>, Error> {
    if !(1..=limit).contains(&messages.len()) || messages.iter().any(|m| m.kind != kind::QUERY) {
        return Err(
            format!("a request to this dataset holds 1 to {limit} queries after its keys").into()
        );
    }
    let queries: Result<_, E> = messages.iter().map(|message| parse(&message.bytes)).collect();
    Ok(queries.map_err(|error| format!("bad query: {error}"))?)
}

/// For [`Program::answer_group`]. Takes each exchange's queries, or why it is rejected, and has one
/// call of `answer` reply to all the queries.
pub fn answer_together<Query>(
    exchanges: Vec<Result<Vec<Query>, Error>>,
    answer: impl FnOnce(&[&Query]) -> Vec<Vec<u8>>,
) -> Vec<Result<Vec<Message>, Error>> {
    let mut answers = answer(&Vec::from_iter(exchanges.iter().flatten().flatten())).into_iter();
    exchanges.into_iter().map(|own| Ok(replies(answers.by_ref().take(own?.len())))).collect()
}

type Pipes = Channel<Stdin, UnbufferedStdout>;

/// Loads one shard and answers exchanges until the attester hangs up.
pub fn run<P: Program>() -> ExitCode {
    let mut pipes = Channel { input: io::stdin(), output: UnbufferedStdout };
    let error = match load::<P>(&mut pipes).map(|programs| serve(&programs, &mut pipes)) {
        Ok(Err(WireError::Closed)) => return ExitCode::SUCCESS,
        Ok(Err(error)) => error.into(),
        Err(error) => error,
    };
    // If this fails too, nobody is listening.
    let _ = pipes.send(&Control::Refused(format!("the enclave refused: {error}")));
    ExitCode::FAILURE
}

fn load<P: Program>(pipes: &mut Pipes) -> Result<Programs<P>, Error> {
    let Control::Launch(launch) = pipes.receive_control()? else {
        return Err(WireError::Unexpected.into());
    };
    let threads = launch.threads.max(1).into();
    rayon::ThreadPoolBuilder::new().num_threads(threads).use_current_thread().build_global()?;
    let json = pipes.receive_data(Manifest::MAX_BYTES)?;
    let manifest = Manifest::parse(&json)?;
    Programs::load(&mut Upload::new(pipes, Digest::of(&json)), &manifest, launch.shard)
}

fn serve<P: Program>(
    programs: &Programs<P>,
    pipes: &mut Pipes,
) -> Result<std::convert::Infallible, WireError> {
    pipes.send(&if P::GROUP > 1 { Control::ReadyForGroups(P::GROUP) } else { Control::Ready })?;
    loop {
        let requests = match pipes.receive_messages()? {
            (request, Control::End) => vec![request],
            (none, Control::Group(size)) if none.is_empty() && size <= P::GROUP => {
                receive_group(pipes, size)?
            }
            _ => return Err(WireError::Unexpected),
        };
        let answers = programs.answer(&requests);
        drop(requests);
        for answer in answers {
            let (replies, outcome) = match answer {
                Ok(replies) => (replies, Outcome::Answered),
                Err(error) => (Vec::new(), Outcome::Rejected(error.to_string())),
            };
            pipes.send_messages(replies.iter().map(Message::parts), &Control::Done(outcome))?;
        }
    }
}

fn receive_group(pipes: &mut Pipes, size: u8) -> Result<Vec<Vec<Message>>, WireError> {
    let receive = |_| match pipes.receive_messages()? {
        (request, Control::End) => Ok(request),
        _ => Err(WireError::Unexpected),
    };
    (0..size).map(receive).collect()
}

/// The standard library's handle would search every reply for line breaks.
struct UnbufferedStdout;

impl Write for UnbufferedStdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(rustix::io::write(io::stdout(), bytes)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
