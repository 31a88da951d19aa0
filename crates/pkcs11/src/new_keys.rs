//! Generating a key on a token, or adopting one that is there.

use cryptoki::mechanism::Mechanism;
use cryptoki::object::{Attribute, AttributeType, KeyType, ObjectClass, ObjectHandle};
use cryptoki::session::Session;
use quoth_merkle_commit::log::{KeyError, KeyKind, PublicKey, SigningKey};

use crate::key::Connection;
use crate::token::{Token, find_key, names};
use crate::{TokenError, TokenKey, Uri};

/// The object identifier 1.3.101.112, in DER.
const ED25519: [u8; 5] = [0x06, 0x03, 0x2b, 0x65, 0x70];

/// The keys that one command makes. Unless they are kept, those that it generated are destroyed
/// when this is dropped, so that a command that fails leaves nothing on the token.
#[derive(Default)]
pub struct NewKeys {
    made: Vec<(Provenance, Uri)>,
    generated: Vec<(Session, [ObjectHandle; 2])>,
}

/// Where a key came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provenance {
    /// The token has just generated it.
    Generated,
    /// It was on the token already.
    Adopted,
}

impl NewKeys {
    /// Adopts the key that the URI names, or generates it if the token has none. If the URI names
    /// only a token, the key is generated under a label of its own.
    pub fn make(&mut self, uri: &Uri, name: &str) -> Result<SigningKey, TokenError> {
        let uri = if uri.names_a_key() { uri.clone() } else { uri.with_label(new_label(name)?) };
        let token = Token::find(&uri)?;
        let session = token.log_in(&uri)?;
        let found = find_key(&session, ObjectClass::PRIVATE_KEY, &names(&uri))?;
        let (provenance, private) = match found {
            Some(private) => (Provenance::Adopted, private),
            None => (Provenance::Generated, self.generate(&token, &session, &uri)?),
        };
        let connection = Connection::new(session, private)?;
        refuse_if_readable(&connection)?;
        let public = PublicKey::from_bytes(name, KeyKind::Note, &public_bytes(&connection, &uri)?)?;
        if !connection.is_pair_of(&public)? {
            return Err(TokenError::NotAPair);
        }
        self.made.push((provenance, uri.clone()));
        Ok(TokenKey { public, uri }.through(connection))
    }

    /// Leaves the keys on their tokens, and lists them. Call it once their files are saved.
    pub fn keep(mut self) -> Vec<(Provenance, Uri)> {
        self.generated.clear();
        std::mem::take(&mut self.made)
    }

    fn generate(
        &mut self,
        token: &Token,
        session: &Session,
        uri: &Uri,
    ) -> Result<ObjectHandle, TokenError> {
        // Other tools pair the two halves of a key by their id, so a key always gets one.
        let id = uri.get("id").or(uri.get("object")).map(|id| Attribute::Id(id.into()));
        let label = uri.get("object").map(|label| Attribute::Label(label.into()));
        let mut both: Vec<_> = id.into_iter().chain(label).collect();
        for name in &both {
            // A second object of the same name would make another key file's URI ambiguous.
            if !session.find_objects(std::slice::from_ref(name))?.is_empty() {
                return Err(TokenError::NameTaken);
            }
        }
        both.extend([Attribute::Token(true), Attribute::KeyType(KeyType::EC_EDWARDS)]);
        let public = [Attribute::EcParams(ED25519.into()), Attribute::Verify(true)];
        let private = [
            Attribute::Private(true),
            Attribute::Sensitive(true),
            Attribute::Extractable(false),
            Attribute::Sign(true),
            Attribute::Decrypt(false),
            Attribute::Unwrap(false),
        ];
        let (public, private) = ([&both[..], &public].concat(), [&both[..], &private].concat());
        let refused = |error| TokenError::lost_or(error, TokenError::NotGenerated);
        let writable = token.writable_session().map_err(refused)?;
        let (public, private) = writable
            .generate_key_pair(&Mechanism::EccEdwardsKeyPairGen, &public, &private)
            .map_err(refused)?;
        self.generated.push((writable, [private, public]));
        Ok(private)
    }
}

impl Drop for NewKeys {
    fn drop(&mut self) {
        for (session, objects) in &self.generated {
            for object in objects {
                // The command is failing already, and its own error says more.
                session.destroy_object(*object).ok();
            }
        }
    }
}

fn new_label(name: &str) -> Result<Vec<u8>, KeyError> {
    let suffix = getrandom::u64().map_err(|_| KeyError::Randomness)?;
    Ok(format!("quoth-{name}-{suffix:016x}").into())
}

/// A key that leaves only under a wrapping key is accepted, since that is how HSMs make backups.
fn refuse_if_readable(Connection { session, private }: &Connection) -> Result<(), TokenError> {
    let wanted = [AttributeType::Sensitive, AttributeType::Extractable];
    let found = session.get_attributes(*private, &wanted)?;
    let readable = [Attribute::Sensitive(false), Attribute::Extractable(true)];
    if readable.iter().all(|it| found.contains(it)) { Err(TokenError::Readable) } else { Ok(()) }
}

/// The public half has the same names as the private half, or else only the same id.
fn public_bytes(connection: &Connection, uri: &Uri) -> Result<[u8; 32], TokenError> {
    let Connection { session, private } = connection;
    let public = match find_key(session, ObjectClass::PUBLIC_KEY, &names(uri))? {
        None => {
            let id = session.get_attributes(*private, &[AttributeType::Id])?;
            find_key(session, ObjectClass::PUBLIC_KEY, &id)?.ok_or(TokenError::NoPublicKey)?
        }
        Some(public) => public,
    };
    match &session.get_attributes(public, &[AttributeType::EcPoint])?[..] {
        [Attribute::EcPoint(point)] => decode_point(point).ok_or(TokenError::NotEd25519),
        _ => Err(TokenError::NoPublicKey),
    }
}

/// Tokens give the 32 bytes bare, in a DER OCTET STRING, or in a DER BIT STRING.
fn decode_point(point: &[u8]) -> Option<[u8; 32]> {
    let (header, bytes) = point.split_last_chunk()?;
    matches!(header, [] | [0x04, 32] | [0x03, 33, 0]).then_some(*bytes)
}

#[cfg(test)]
mod tests {
    use super::decode_point;

    #[test]
    fn a_point_is_read_in_each_encoding_even_if_it_starts_like_a_header() {
        let mut point = [7; 32];
        point[..2].copy_from_slice(&[0x04, 32]);
        for header in [&[][..], &[0x04, 32], &[0x03, 33, 0]] {
            assert_eq!(decode_point(&[header, &point].concat()), Some(point));
        }
        let ed448 = [&[0x04, 57][..], &[7; 57]].concat();
        assert_eq!([decode_point(&ed448), decode_point(&point[1..])], [None, None]);
    }
}
