//! The chain from an endorsement key to its maker.
//!
//! Verifiers made for the web refuse these certificates, which have no subject and name the chip in
//! a critical extension, so the chain is walked here.

use x509_parser::oid_registry::OID_PKIX_ACCESS_DESCRIPTOR_CA_ISSUERS;
use x509_parser::prelude::{ASN1Time, GeneralName, ParsedExtension, X509Certificate, X509Name};

use crate::encoding::{certificates, parse};
use crate::{EnrolError, key};

/// Chips with an authority of their own on the die have the longest chains.
const MAX_INTERMEDIATES: u32 = 8;

/// The DER certificates of TPM makers.
#[derive(Clone, Debug, Default)]
pub struct Authorities {
    /// Certificates that are trusted as they are.
    pub roots: Vec<Vec<u8>>,
    /// Certificates that are trusted only through a chain to a root.
    pub intermediates: Vec<Vec<u8>>,
}

impl Authorities {
    /// Reads two files of PEM certificates. The second may be empty.
    pub fn from_pem(roots: &[u8], intermediates: &[u8]) -> Result<Self, EnrolError> {
        let intermediates =
            if intermediates.is_empty() { vec![] } else { certificates(intermediates)? };
        Ok(Self { roots: certificates(roots)?, intermediates })
    }

    /// Checks that a DER certificate leads to a root at the Unix time `now`.
    ///
    /// The search is breadth first and tries each intermediate once, since a node supplies some.
    pub fn verify(&self, certificate: &[u8], now: u64) -> Result<(), EnrolError> {
        let refuse = |cause: String| EnrolError::UntrustedChain(quoth_printable::excerpt(&cause));
        let now = i64::try_from(now).ok().and_then(|now| ASN1Time::from_timestamp(now).ok());
        let now = now.ok_or_else(|| refuse("this machine's clock is wrong".into()))?;
        let [roots, unused] = [&self.roots, &self.intermediates]
            .map(|list| list.iter().map(|der| parse(der)).collect::<Result<Vec<_>, _>>());
        let (roots, mut unused, mut reached) = (roots?, unused?, vec![parse(certificate)?]);
        check_dates(&reached[0], now).map_err(|fault| refuse(format!("it {fault}")))?;
        for below in 0..=MAX_INTERMEDIATES {
            let continues = |issuer: &X509Certificate| {
                check_issuer(issuer, below, now).is_ok()
                    && reached.iter().any(|it| has_signed(issuer, it))
            };
            if roots.iter().any(continues) {
                return Ok(());
            }
            let (next, rest): (Vec<_>, Vec<_>) = unused.into_iter().partition(continues);
            if next.is_empty() {
                let known: Vec<_> = roots.iter().chain(&rest).collect();
                return Err(refuse(dead_end(&reached[0], &known, below, now)));
            }
            (reached, unused) = (next, rest);
        }
        Err(refuse(format!("it has over {MAX_INTERMEDIATES} intermediates")))
    }
}

/// Says why none of the `known` certificates continues the chain from `last`.
fn dead_end(
    last: &X509Certificate,
    known: &[&X509Certificate],
    below: u32,
    now: ASN1Time,
) -> String {
    let name = last.issuer();
    let signer = known.iter().find(|it| has_signed(it, last));
    if let Some(Err(fault)) = signer.map(|it| check_issuer(it, below, now)) {
        return format!("the certificate of \"{name}\" {fault}");
    }
    if has_signed(last, last) {
        return format!(
            "its root \"{name}\" is not trusted; if it should be, give it with --ek-roots"
        );
    }
    let namesake = match known.iter().any(|it| sorted(it.subject()) == sorted(name)) {
        true => " (the signature does not hold under the known certificate of that name)",
        false => "",
    };
    let place = issuer_url(last).map(|url| format!(", and is said to be at {url}"));
    format!(
        "the certificate of the issuer \"{name}\" is missing{namesake}{}; give it with \
         --ek-intermediates, or with --ek-roots if it is a root that you trust",
        place.unwrap_or_default()
    )
}

fn issuer_url<'a>(certificate: &'a X509Certificate) -> Option<&'a str> {
    let places = certificate.extensions().iter().find_map(|it| match it.parsed_extension() {
        ParsedExtension::AuthorityInfoAccess(places) => Some(places),
        _ => None,
    })?;
    let mut places =
        places.iter().filter(|it| it.access_method == OID_PKIX_ACCESS_DESCRIPTOR_CA_ISSUERS);
    places.find_map(|place| match place.access_location {
        GeneralName::URI(url) => Some(url),
        _ => None,
    })
}

/// `below` counts the intermediates between this certificate and the endorsement key's.
fn check_issuer(issuer: &X509Certificate, below: u32, now: ASN1Time) -> Result<(), String> {
    let constraints = issuer.basic_constraints().ok().flatten().map(|extension| extension.value);
    let may_issue = constraints
        .is_some_and(|it| it.ca && it.path_len_constraint.is_none_or(|limit| below <= limit))
        && issuer.key_usage().is_ok_and(|usage| usage.is_none_or(|it| it.value.key_cert_sign()));
    if may_issue { check_dates(issuer, now) } else { Err("may not issue this chain".into()) }
}

fn check_dates(certificate: &X509Certificate, now: ASN1Time) -> Result<(), String> {
    match certificate.validity() {
        dates if now < dates.not_before => Err(format!("is not valid until {}", dates.not_before)),
        dates if now > dates.not_after => Err(format!("expired on {}", dates.not_after)),
        _ => Ok(()),
    }
}

fn has_signed(issuer: &X509Certificate, certificate: &X509Certificate) -> bool {
    sorted(issuer.subject()) == sorted(certificate.issuer())
        && key::has_signed(issuer.public_key(), certificate)
}

/// DER sorts the attributes within each part of a name, and some makers do not.
fn sorted<'a>(name: &'a X509Name) -> Vec<Vec<(&'a [u8], &'a [u8])>> {
    let parts = name.iter().map(|part| {
        let mut attributes: Vec<_> =
            part.iter().map(|it| (it.attr_type().as_bytes(), it.attr_value().data)).collect();
        attributes.sort_unstable();
        attributes
    });
    parts.collect()
}
