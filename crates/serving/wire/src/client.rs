//! The caller's side of each conversation with an attester. Every call blocks.

use std::collections::BTreeSet;
use std::io::{ErrorKind, Read};
use std::net::Shutdown;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use quoth_merkle_commit::Digest;
use socket2::Socket;

use crate::{
    Attestation, Boot, Channel, Control, EkTemplate, Handle, Identity, KeyCertificate,
    KeyToCertify, Launch, MAX_EVENT_LOG_BYTES, Message, Nonce, PcrQuote, WireError, stream,
};

/// Longer than the largest shard takes to load.
const TIMEOUT: Duration = Duration::from_secs(600);

/// Longer than a busy chip takes to get to a question.
const BOOT_TIMEOUT: Duration = Duration::from_secs(10);

type Connection = Channel<Socket, Socket>;

/// The path of an attester's socket, or the `HOST:PORT` of a sealed node.
#[derive(Clone, Debug)]
pub struct Attester(pub PathBuf);

/// An enclave that has checked its shard and is ready. Dropping this ends it.
pub struct RunningEnclave {
    attester: Attester,
    handle: Handle,
    digest: Digest,
    lifeline: Socket,
    pcrs: Mutex<BTreeSet<u8>>,
}

/// Lets another thread end one exchange.
#[derive(Default)]
pub struct Cancellation(Mutex<ExchangeState>);

#[derive(Default)]
enum ExchangeState {
    #[default]
    NotYetOpen,
    Open(Socket),
    Cancelled,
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
            pcrs: Mutex::default(),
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

    /// Asks for the name of the node's key, and the present values of its PCRs.
    pub fn boot(&self) -> Result<Boot, WireError> {
        let mut connection = self.open(&Control::ReadBoot)?;
        connection.input.set_read_timeout(Some(BOOT_TIMEOUT))?;
        match connection.receive_control()? {
            Control::Boot(boot) => Ok(boot),
            _ => Err(WireError::Unexpected),
        }
    }

    /// Asks for the firmware's event log, which not every attester can read.
    pub fn event_log(&self) -> Result<Option<Vec<u8>>, WireError> {
        let mut connection = self.open(&Control::Identify)?;
        connection.receive_control()?;
        match connection.receive_data(MAX_EVENT_LOG_BYTES) {
            Err(WireError::Closed) => Ok(None),
            received => received.map(Some),
        }
    }

    /// Has the TPM derive an endorsement key, and returns its modulus or its x coordinate.
    pub fn read_ek(&self, template: EkTemplate) -> Result<Vec<u8>, WireError> {
        match self.ask(&Control::ReadEk(template))? {
            Control::Ek(number) => Ok(number),
            _ => Err(WireError::Unexpected),
        }
    }

    /// Has the TPM certify a key over `H("enrol", nonce)`.
    pub fn certify(&self, key: KeyToCertify, nonce: [u8; 32]) -> Result<KeyCertificate, WireError> {
        match self.ask(&Control::Certify { key, nonce: Nonce(nonce) })? {
            Control::Certified(certificate) => Ok(certificate),
            _ => Err(WireError::Unexpected),
        }
    }

    /// Has the TPM run `TPM2_ActivateCredential`, and returns the secret.
    pub fn activate(
        &self,
        template: EkTemplate,
        credential: Vec<u8>,
        encrypted_seed: Vec<u8>,
    ) -> Result<Vec<u8>, WireError> {
        match self.ask(&Control::Activate { template, credential, encrypted_seed })? {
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
        self.open(question)?.receive_control()
    }

    /// Its `HOST:PORT`, unless it is a socket's path.
    pub fn tcp_address(&self) -> Option<&str> {
        let has_port =
            |text: &str| text.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        self.0.to_str().filter(|text| has_port(text) && !text.contains('/'))
    }

    fn open(&self, question: &Control) -> Result<Connection, WireError> {
        let mut connection = self.connect()?;
        connection.send(question).map_err(|error| connection.explain(error))?;
        Ok(connection)
    }

    fn connect(&self) -> Result<Connection, WireError> {
        let stream = match self.tcp_address() {
            Some(address) => stream::connect_tcp(address).map_err(WireError::Io)?,
            None => std::os::unix::net::UnixStream::connect(&self.0)
                .map_err(|error| self.unreachable(&error))?
                .into(),
        };
        stream.set_read_timeout(Some(TIMEOUT))?;
        stream.set_write_timeout(Some(TIMEOUT))?;
        Ok(Channel { input: stream.try_clone()?, output: stream })
    }

    fn unreachable(&self, error: &std::io::Error) -> WireError {
        let remedy = match error.kind() {
            ErrorKind::PermissionDenied => "join the group that owns its socket",
            _ => "start it, as with `systemctl start quoth-attester`",
        };
        let message =
            format!("cannot reach the attester at {}: {error}; {remedy}", self.0.display());
        WireError::Io(std::io::Error::new(error.kind(), message))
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

    /// Has the receipts of later exchanges quote these PCRs, or all the attester's if there are none.
    pub fn select_pcrs(&self, pcrs: BTreeSet<u8>) {
        *self.pcrs.lock().unwrap_or_else(PoisonError::into_inner) = pcrs;
    }

    /// Runs one exchange and waits for the TPM's signature, but fails at once if it is cancelled.
    pub fn exchange<'a>(
        &self,
        cancellation: &Cancellation,
        nonce: [u8; 32],
        request: impl IntoIterator<Item = (u8, &'a [u8])>,
    ) -> Result<(Vec<Message>, Attestation), WireError> {
        let mut connection = self.attester.connect()?;
        if let ExchangeState::Cancelled =
            cancellation.replace(ExchangeState::Open(connection.input.try_clone()?))
        {
            return Err(WireError::Closed);
        }
        let pcrs = self.pcrs.lock().unwrap_or_else(PoisonError::into_inner).clone();
        connection
            .send(&Control::Open { handle: self.handle, nonce: Nonce(nonce), pcrs })
            .and_then(|()| connection.send_messages(request, &Control::End))
            .map_err(|error| connection.explain(error))?;
        match connection.receive_messages()? {
            (replies, Control::Attested(attestation)) => Ok((replies, attestation)),
            _ => Err(WireError::Unexpected),
        }
    }
}

impl Cancellation {
    /// Hangs up on the attester, or keeps the exchange from starting.
    pub fn cancel(&self) {
        if let ExchangeState::Open(socket) = self.replace(ExchangeState::Cancelled) {
            socket.shutdown(Shutdown::Both).ok();
        }
    }

    fn replace(&self, state: ExchangeState) -> ExchangeState {
        std::mem::replace(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner), state)
    }
}
