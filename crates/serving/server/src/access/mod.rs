//! Who may call this server: the bearers of tokens (RFC 7519) that one issuer signed.
//!
//! The check looks at no dataset's name, so no path, body or header can steer a call around it.
//! Nothing here logs a token or a claim, or repeats one in an error.

mod keys;
mod rule;
mod signatures;

use std::sync::Arc;

use anyhow::Result;
use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use clap::builder::NonEmptyStringValueParser;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Header, Validation};
use quoth_merkle_commit::io::TlsRoots;
use serde_json::{Map, Value};
use tonic::{Code, Status};

use crate::metrics::Calls;
use keys::IssuerKeys;
use rule::Rule;

/// Probes carry no token. Every other path needs one, including any that is added later.
const OPEN_PATHS: [&str; 4] =
    ["/healthz", "/readyz", "/grpc.health.v1.Health/Check", "/grpc.health.v1.Health/Watch"];

/// How far the issuer's clock may be from this machine's.
const CLOCK_SKEW_SECONDS: u64 = 60;

type Claims = Map<String, Value>;

#[derive(clap::Args)]
pub struct AccessOptions {
    /// Admit only calls with a bearer token whose `iss` is exactly this [default: admit anyone]
    #[arg(long, value_name = "ISSUER", requires_all = ["jwt_audience", "jwks"], value_parser = NonEmptyStringValueParser::new())]
    jwt_issuer: Option<String>,
    /// A token's `aud` must hold one of these.
    #[arg(long, value_name = "AUD", requires = "jwt_issuer", value_parser = NonEmptyStringValueParser::new())]
    jwt_audience: Vec<String>,
    /// The issuer's public keys, as a JWK Set.
    #[arg(long, value_name = "FILE|URL", requires = "jwt_issuer")]
    jwks: Option<String>,
    /// Admit a token if it matches any one of these [default: admit every valid token]
    #[arg(long, value_name = "CLAIM=VALUE", requires = "jwt_issuer")]
    allow: Vec<Rule>,
}

pub struct Gate {
    keys: Arc<IssuerKeys>,
    validation: Validation,
    rules: Vec<Rule>,
    checks: Calls,
}

/// Marks a request whose token was admitted.
#[derive(Clone)]
pub struct Bearer {
    pub subject: Option<String>,
}

impl Gate {
    /// Returns `None` if the options name no issuer.
    pub fn new(options: AccessOptions, roots: &TlsRoots, checks: Calls) -> Result<Option<Self>> {
        let Some((issuer, jwks)) = options.jwt_issuer.zip(options.jwks) else { return Ok(None) };
        signatures::install();
        let mut validation =
            Validation { leeway: CLOCK_SKEW_SECONDS, validate_nbf: true, ..Validation::default() };
        validation.set_required_spec_claims(&["exp", "iss", "aud"]);
        validation.set_issuer(&[issuer]);
        validation.set_audience(&options.jwt_audience);
        let keys = IssuerKeys::follow(&jwks, roots, keys::PACE)?;
        Ok(Some(Self { keys, validation, rules: options.allow, checks }))
    }

    /// Blocks until some token could be admitted.
    pub fn await_keys(&self) {
        self.keys.await_first();
    }

    pub async fn admit(&self, head: &mut Parts) -> Result<(), Status> {
        if !is_open(head) {
            let outcome = self.bearer(&head.headers).await;
            self.checks.count(outcome.as_ref().map_or_else(Status::code, |_| Code::Ok));
            head.extensions.insert(outcome?);
        }
        Ok(())
    }

    async fn bearer(&self, headers: &HeaderMap) -> Result<Bearer, Status> {
        let token = token(headers).ok_or_else(|| {
            Status::unauthenticated("the server needs a bearer token, and the call has none")
        })?;
        let claims = self.verify(token).await?;
        if !self.rules.is_empty() && !self.rules.iter().any(|rule| rule.admits(&claims)) {
            return Err(Status::permission_denied(
                "the token is valid, but its claims give no access to this dataset",
            ));
        }
        Ok(Bearer { subject: claims.get("sub").and_then(Value::as_str).map(str::to_owned) })
    }

    async fn verify(&self, token: &str) -> Result<Claims, Status> {
        let header = jsonwebtoken::decode_header(token).ok();
        let header = header.filter(|header| signatures::is_supported(header.alg));
        let header = header.ok_or_else(|| bad_token("is not a JWT with a public-key signature"))?;
        if let Some(claims) = self.try_each_key(token, &header)? {
            return Ok(claims);
        }
        // The issuer may have made a new key.
        self.keys.refresh().await;
        self.try_each_key(token, &header)?.ok_or_else(|| bad_token("is signed by no known key"))
    }

    /// Returns `None` if no key made the signature.
    fn try_each_key(&self, token: &str, header: &Header) -> Result<Option<Claims>, Status> {
        let keys = self.keys.current();
        let keys = keys.ok_or_else(|| Status::unavailable("the issuer's keys cannot be read"))?;
        let validation = Validation { algorithms: vec![header.alg], ..self.validation.clone() };
        for key in keys.iter().filter_map(|key| key.for_token(header)) {
            // The library's own messages may quote the claims.
            let fault = match jsonwebtoken::decode(token, key, &validation) {
                Ok(decoded) => return Ok(Some(decoded.claims)),
                Err(error) => match error.into_kind() {
                    ErrorKind::InvalidSignature => continue,
                    ErrorKind::ExpiredSignature => "has expired",
                    ErrorKind::ImmatureSignature => "is not valid yet",
                    ErrorKind::InvalidIssuer => "is from another issuer",
                    ErrorKind::InvalidAudience => "is for another audience",
                    ErrorKind::MissingRequiredClaim(_) => "needs the claims exp, iss and aud",
                    _ => "is malformed",
                },
            };
            return Err(bad_token(fault));
        }
        Ok(None)
    }
}

pub fn is_open(head: &Parts) -> bool {
    // Replicas have no token. Evaluation keys are public, and only one who has seen them knows their digest.
    let segments = Vec::from_iter(head.uri.path().splitn(7, '/'));
    OPEN_PATHS.contains(&head.uri.path())
        || matches!(segments[..], ["", "v1", "datasets", _, "keys", _])
}

fn token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

fn bad_token(fault: &str) -> Status {
    Status::unauthenticated(format!("the token {fault}"))
}
