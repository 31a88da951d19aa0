//! The caller's side of each conversation with an attester. Every call blocks.

use std::io::{ErrorKind, Read};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use quoth_merkle_commit::Digest;

use crate::{
    Attestation, Channel, Control, Handle, Identity, Launch, Message, Nonce, PcrQuote, WireError,
};

/// Longer than the largest shard takes to load.
const TIMEOUT: Duration = Duration::from_secs(600);

type Connection = Channel<UnixStream, UnixStream>;

/// The path of an attester's socket.
#[derive(Clone, Debug)]
pub struct Attester(pub PathBuf);

/// An enclave that has checked its shard and is ready. Dropping this ends it.
pub struct RunningEnclave {
    attester: Attester,
    handle: Handle,
    digest: Digest,
    lifeline: UnixStream,
}

impl Attester {
    /// Starts an enclave and streams it its rows.
    pub fn launch(
        &self,
        launch: Launch,
        executable: &[u8],
        manifest: &[u8],
        rows: impl Read,
    ) -> Result<RunningEnclave, WireError> {
        let mut connection = self.connect()?;
        let upload = || {
            connection.send(&Control::Launch(launch))?;
            connection.send_data(executable)?;
            connection.send_data(manifest)?;
            connection.send_rows(rows)
        };
        upload().map_err(|error| connection.explain(error))?;
        let Control::Launched { handle, enclave } = connection.receive_control()? else {
            return Err(WireError::Unexpected);
        };
        connection.input.set_nonblocking(true)?;
        Ok(RunningEnclave {
            attester: self.clone(),
            handle,
            digest: enclave,
            lifeline: connection.input,
        })
    }

    /// Whether anything is listening.
    pub fn is_reachable(&self) -> bool {
        self.connect().is_ok()
    }

    /// Asks for the node's endorsement certificate and attestation key.
    pub fn identify(&self) -> Result<Identity, WireError> {
        match self.ask(&Control::Identify)? {
            Control::Identity(identity) => Ok(identity),
            _ => Err(WireError::Unexpected),
        }
    }

    /// Has the TPM run `TPM2_ActivateCredential`, and returns the secret.
    pub fn activate(
        &self,
        credential: Vec<u8>,
        encrypted_seed: Vec<u8>,
    ) -> Result<Vec<u8>, WireError> {
        match self.ask(&Control::Activate { credential, encrypted_seed })? {
            Control::Activated(secret) => Ok(secret),
            _ => Err(WireError::Unexpected),
        }
    }

    /// Has the TPM quote `H("enrol", nonce)`.
    pub fn enrolment_quote(&self, nonce: [u8; 32]) -> Result<PcrQuote, WireError> {
        match self.ask(&Control::Enrol { nonce: Nonce(nonce) })? {
            Control::Quoted(quote) => Ok(quote),
            _ => Err(WireError::Unexpected),
        }
    }

    /// Runs a conversation of one question and one answer.
    pub fn ask(&self, question: &Control) -> Result<Control, WireError> {
        let mut connection = self.connect()?;
        connection.send(question).map_err(|error| connection.explain(error))?;
        connection.receive_control()
    }

    fn connect(&self) -> Result<Connection, WireError> {
        let stream = UnixStream::connect(&self.0)?;
        stream.set_read_timeout(Some(TIMEOUT))?;
        stream.set_write_timeout(Some(TIMEOUT))?;
        Ok(Channel { input: stream.try_clone()?, output: stream })
    }
}

impl RunningEnclave {
    /// The hash of the executable, as the attester measured it.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// False once the enclave or the attester has died.
    pub fn is_alive(&self) -> bool {
        (&self.lifeline).read(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }

    /// Runs one exchange, and returns once the TPM has signed it.
    pub fn exchange<'a>(
        &self,
        nonce: [u8; 32],
        request: impl IntoIterator<Item = (u8, &'a [u8])>,
    ) -> Result<(Vec<Message>, Attestation), WireError> {
        let mut connection = self.attester.connect()?;
        connection
            .send(&Control::Open { handle: self.handle, nonce: Nonce(nonce) })
            .and_then(|()| connection.send_messages(request, &Control::End))
            .map_err(|error| connection.explain(error))?;
        match connection.receive_messages()? {
            (replies, Control::Attested(attestation)) => Ok((replies, attestation)),
            _ => Err(WireError::Unexpected),
        }
    }
}
