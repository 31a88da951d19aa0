//! Finding a token, logging in to it, and finding its objects.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::{env, mem};

use cryptoki::context::{CInitializeArgs, CInitializeFlags, Pkcs11};
use cryptoki::error::{Error, RvError};
use cryptoki::object::{Attribute, ObjectClass, ObjectHandle};
use cryptoki::session::{Session, UserType};
use cryptoki::slot::{Slot, TokenInfo};
use cryptoki::types::RawAuthPin;
use zeroize::Zeroizing;

use crate::error::describe;
use crate::{PIN_VARIABLE, TokenError, Uri};

const MAX_PIN_BYTES: usize = 4096;

/// The one token that a URI matches.
pub(crate) struct Token {
    module: Pkcs11,
    slot: Slot,
    info: TokenInfo,
}

impl Token {
    /// Needs no PIN.
    pub fn find(uri: &Uri) -> Result<Self, TokenError> {
        let module = load(uri.module())?;
        let (mut present, mut failure) = (Vec::new(), None);
        for slot in module.get_slots_with_token()? {
            match module.get_token_info(slot) {
                Ok(info) if !info.token_initialized() => {}
                Ok(info) => present.push(Self { module: module.clone(), slot, info }),
                // A faulty token in another slot must not hide the one that is wanted.
                Err(error) => failure = Some(error),
            }
        }
        let (mut matching, others): (Vec<_>, _) = present.into_iter().partition(|it| it.is(uri));
        let labels = |tokens: Vec<Self>| tokens.iter().map(|it| it.info.label().into()).collect();
        match matching.len() {
            0 => Err(failure.map_or_else(|| TokenError::NoToken(labels(others)), Into::into)),
            1 => Ok(matching.remove(0)),
            _ => Err(TokenError::SeveralTokens(labels(matching))),
        }
    }

    fn is(&self, uri: &Uri) -> bool {
        let attributes = [
            ("token", self.info.label()),
            ("manufacturer", self.info.manufacturer_id()),
            ("model", self.info.model()),
            ("serial", self.info.serial_number()),
            ("slot-id", &self.slot.id().to_string()),
        ];
        attributes.iter().all(|(name, own)| uri.get(name).is_none_or(|it| it == own.as_bytes()))
    }

    /// Tries the PIN once. The login holds for all of this process's sessions with the token.
    pub fn log_in(&self, uri: &Uri) -> Result<Session, TokenError> {
        let session = self.module.open_ro_session(self.slot)?;
        let outcome = match pin(uri)? {
            Some(pin) => session.login_with_raw(UserType::User, &pin),
            None if !self.info.login_required() => Ok(()),
            // The token asks for the PIN itself, as on a PIN pad.
            None if self.info.protected_authentication_path() => {
                session.login(UserType::User, None)
            }
            None => return Err(TokenError::NoPin),
        };
        match outcome {
            Ok(()) | Err(Error::Pkcs11(RvError::UserAlreadyLoggedIn, _)) => Ok(session),
            Err(Error::Pkcs11(
                RvError::PinIncorrect | RvError::PinInvalid | RvError::PinLenRange,
                _,
            )) => {
                let file = uri.pin_file().map(|path| path.display().to_string());
                Err(TokenError::WrongPin(file.unwrap_or(PIN_VARIABLE.into())))
            }
            Err(Error::Pkcs11(RvError::PinLocked | RvError::PinExpired, _)) => {
                Err(TokenError::PinUnusable)
            }
            Err(error) => Err(error.into()),
        }
    }

    /// A session that may create and destroy objects.
    pub fn writable_session(&self) -> Result<Session, Error> {
        self.module.open_rw_session(self.slot)
    }
}

/// The label and the id that a URI gives.
pub(crate) fn names(uri: &Uri) -> Vec<Attribute> {
    let label = uri.get("object").map(|label| Attribute::Label(label.into()));
    label.into_iter().chain(uri.get("id").map(|id| Attribute::Id(id.into()))).collect()
}

/// The only object of this class that has all these names.
pub(crate) fn find_key(
    session: &Session,
    class: ObjectClass,
    names: &[Attribute],
) -> Result<Option<ObjectHandle>, TokenError> {
    match session.find_objects(&[&[Attribute::Class(class)], names].concat())?[..] {
        [] => Ok(None),
        [key] => Ok(Some(key)),
        ref several => Err(TokenError::SeveralKeys(several.len())),
    }
}

/// A module stays loaded until the process ends, since other keys and its own threads may use it.
fn load(path: &Path) -> Result<Pkcs11, TokenError> {
    let module = Pkcs11::new(path)
        .map_err(|error| TokenError::Module { path: path.into(), cause: describe(&error) })?;
    mem::forget(module.clone());
    match module.initialize(CInitializeArgs::new(CInitializeFlags::OS_LOCKING_OK)) {
        Ok(()) | Err(Error::Pkcs11(RvError::CryptokiAlreadyInitialized, _)) => Ok(module),
        Err(error) => Err(TokenError::Start { path: path.into(), cause: describe(&error) }),
    }
}

/// An empty PIN is never sent, since the token would count it as a wrong one.
fn pin(uri: &Uri) -> Result<Option<RawAuthPin>, TokenError> {
    let pin = match uri.pin_file() {
        Some(path) => {
            read_pin(path).map_err(|cause| TokenError::PinFile { path: path.into(), cause })?
        }
        None => env::var_os(PIN_VARIABLE).unwrap_or_default().into_vec(),
    };
    Ok((!pin.is_empty()).then(|| RawAuthPin::new(Box::new(pin))))
}

fn read_pin(path: &Path) -> io::Result<Vec<u8>> {
    // The buffer never grows, so it leaves no copy of the PIN behind.
    let mut text = Zeroizing::new(Vec::with_capacity(2 * MAX_PIN_BYTES));
    File::open(path)?.take(MAX_PIN_BYTES as u64).read_to_end(&mut text)?;
    let line = text.strip_suffix(b"\r\n").or(text.strip_suffix(b"\n")).unwrap_or(&text);
    if line.is_empty() || line.contains(&b'\n') || text.len() == MAX_PIN_BYTES {
        return Err(io::Error::other("the file must hold the PIN alone, on one line"));
    }
    Ok(line.to_vec())
}
