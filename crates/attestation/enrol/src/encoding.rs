//! Certificates and keys as TPMs and files really hold them: padded, behind a header, or several
//! end to end.

use base64::prelude::*;
use x509_parser::prelude::{FromDer, X509Certificate};

use crate::EnrolError;

const DER_SEQUENCE: u8 = 0x30;
const BEGIN: &str = "-----BEGIN";
const END: &str = "-----END";

/// The original bytes of each certificate in a PEM or DER file or an NV index. Fails if there is
/// none, or if a PEM block holds none.
pub fn certificates(stored: &[u8]) -> Result<Vec<Vec<u8>>, EnrolError> {
    let mut found = scan(stored);
    for (number, block) in (1..).zip(pem_blocks(stored)) {
        let inside = block.map(|der| scan(&der)).filter(|it| !it.is_empty());
        found.extend(inside.ok_or(EnrolError::DamagedPem(number))?);
    }
    if found.is_empty() { Err(EnrolError::MalformedCertificate) } else { Ok(found) }
}

/// The one value in a file of PEM, of base64 or of DER.
pub(crate) fn only_value(file: &[u8]) -> Option<Vec<u8>> {
    match &pem_blocks(file)[..] {
        [] => Some(base64(&String::from_utf8_lossy(file)).unwrap_or_else(|| file.to_vec())),
        [block] => block.clone(),
        _ => None,
    }
}

pub(crate) fn parse(der: &[u8]) -> Result<X509Certificate<'_>, EnrolError> {
    X509Certificate::from_der(der).map(|(_, it)| it).map_err(|_| EnrolError::MalformedCertificate)
}

/// Makers wrap certificates in many ways. Nothing outside the signed bytes means anything, so
/// whatever is not a certificate is passed over.
fn scan(mut stored: &[u8]) -> Vec<Vec<u8>> {
    let mut found = Vec::new();
    while let Some(start) = stored.iter().position(|&byte| byte == DER_SEQUENCE) {
        stored = match X509Certificate::from_der(&stored[start..]) {
            Ok((rest, certificate)) => {
                found.push(certificate.as_raw().to_vec());
                rest
            }
            Err(_) => &stored[start + 1..],
        };
    }
    found
}

/// The content of each block, or `None` for a damaged one. Libraries look for a block at the start
/// of a line, and so miss those that `cat` has joined to a file without a final newline.
fn pem_blocks(file: &[u8]) -> Vec<Option<Vec<u8>>> {
    let (text, mut blocks) = (String::from_utf8_lossy(file), Vec::new());
    for (index, part) in text.split(BEGIN).enumerate() {
        let mut pieces = part.split(END);
        if index > 0 {
            let (labelled, end) = (pieces.next(), pieces.next());
            blocks.push(end.and_then(|_| base64(labelled?.split_once("-----")?.1)));
        } else {
            pieces.next();
        }
        // Each further end has lost its beginning.
        blocks.extend(pieces.map(|_| None));
    }
    blocks
}

fn base64(text: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(text.split_whitespace().collect::<String>()).ok()
}
