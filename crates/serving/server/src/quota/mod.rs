//! How many items each caller may put through an OPRF key.
//!
//! Every evaluation is one guess at the set, and phone numbers are few enough to guess them all.

mod folder;
mod shared;

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::str::FromStr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use axum::extract::ConnectInfo;
use axum::http::HeaderName;
use quoth_merkle_commit::Digest;
use quoth_proto::refusal::{QUOTA_RESETS_AT, RETRY_AFTER};
use tonic::{Request, Status};

use crate::access::Bearer;
use folder::FolderLedger;
use shared::SharedLedger;

/// One IPv6 subscriber has a whole /64 to choose addresses from.
const SUBSCRIBER_PREFIX: u32 = 64;
/// A tunnel broker gives anyone a /48, which holds 65,536 subscribers.
const SITE_PREFIX: u32 = 48;
/// The default ceiling of a site, in quotas.
const QUOTAS_PER_SITE: u64 = 10;

/// The command-line options of a server that has an OPRF.
#[derive(Clone, clap::Args)]
pub struct QuotaOptions {
    /// Items that one identity may ask about in each set, in each window, or `unlimited`.
    #[arg(long, value_name = "ITEMS", default_value = "100000")]
    quota: Limit,
    /// Another limit for one identity, such as an auditor's.
    #[arg(long, value_name = "IDENTITY=ITEMS", value_parser = parse_allowance)]
    quota_for: Vec<(String, u64)>,
    /// The ceiling for all the addresses of one IPv6 /48 together [default: ten times --quota]
    #[arg(long, value_name = "ITEMS")]
    quota_per_site: Option<u64>,
    /// The window, which opens with an identity's first item.
    #[arg(long, value_name = "TIME", default_value = "24h", value_parser = humantime::parse_duration)]
    quota_window: Duration,
    /// The folder for the counts, which servers on one machine may share [default: quoth/quota in the user's state folder]
    #[arg(long, env = "QUOTH_QUOTA_STATE", value_name = "DIR")]
    quota_state: Option<PathBuf>,
    /// The redis:// or rediss:// URL at which replicas share their counts, in place of that folder.
    #[arg(long, env = "QUOTH_QUOTA_STORE", hide_env_values = true, value_name = "URL")]
    quota_store: Option<String>,
    /// The header in which a gateway names the caller [default: none, and the caller is its token's `sub`, or without --jwt-issuer its address]
    #[arg(long, value_name = "NAME")]
    identity_header: Option<HeaderName>,
}

#[derive(Clone, Copy)]
enum Limit {
    Items(u64),
    Unlimited,
}

pub struct Quota {
    limit: u64,
    site_limit: u64,
    exceptions: HashMap<String, u64>,
    window: Duration,
    identity_header: Option<HeaderName>,
    ledger: Box<dyn Ledger>,
}

/// The count of one identity or site, for one OPRF key.
struct Account {
    id: Digest,
    limit: u64,
}

/// An account that has no room for a request.
struct Spent {
    /// Its place among the accounts that were charged.
    index: usize,
    /// What is left of its window.
    wait: Duration,
}

/// Counts that outlast the server.
trait Ledger: Send + Sync {
    /// Adds the items to every account, or to none if one has no room.
    fn charge(&self, accounts: &[Account], items: u64, window: Duration) -> Result<Option<Spent>>;
}

impl Quota {
    pub fn new(options: QuotaOptions) -> Result<Option<Self>> {
        let Limit::Items(limit) = options.quota else { return Ok(None) };
        let window = options.quota_window;
        ensure!(window >= Duration::from_secs(1), "--quota-window is under a second");
        let ledger: Box<dyn Ledger> = match options.quota_store {
            Some(url) => Box::new(SharedLedger::new(&url)?),
            None => Box::new(FolderLedger::open(options.quota_state).context(
                "the quota's counts need a folder to write to; give --quota-state or --quota-store",
            )?),
        };
        Ok(Some(Self {
            limit,
            site_limit: options.quota_per_site.unwrap_or(limit.saturating_mul(QUOTAS_PER_SITE)),
            exceptions: options.quota_for.into_iter().collect(),
            window,
            identity_header: options.identity_header,
            ledger,
        }))
    }

    pub fn identity<T>(&self, request: &Request<T>) -> Result<String, Status> {
        let identity = match (&self.identity_header, request.extensions().get::<Bearer>()) {
            (Some(name), _) => (request.metadata().get(name.as_str()))
                .map(|value| String::from_utf8_lossy(value.as_encoded_bytes()).into_owned()),
            (None, Some(bearer)) => bearer.subject.clone(),
            (None, None) => (request.extensions().get::<ConnectInfo<SocketAddr>>())
                .map(|peer| peer.ip().to_string()),
        };
        let identity = identity.filter(|identity| !identity.is_empty()).ok_or_else(|| {
            Status::unauthenticated("the set has a quota, and the request names no identity")
        })?;
        Ok(canonical(identity))
    }

    /// Takes all the items or none. It blocks, and refuses if the counts cannot be reached.
    ///
    /// It counts by key, since an output is good for every manifest that names the key.
    pub fn charge(&self, identity: &str, public_key: &str, items: u64) -> Result<(), Status> {
        let account = |kind, holder: &str, limit| Account {
            id: Digest::tagged(kind, &[public_key.as_bytes(), holder.as_bytes()]),
            limit,
        };
        let own_limit = self.exceptions.get(identity).copied();
        let mut accounts = vec![account("quota", identity, own_limit.unwrap_or(self.limit))];
        if let (None, Ok(address)) = (own_limit, identity.parse()) {
            let site = prefix(address, SITE_PREFIX).to_string();
            accounts.push(account("site-quota", &site, self.site_limit));
        }
        let spent = self.ledger.charge(&accounts, items, self.window).map_err(|error| {
            tracing::warn!("cannot reach the quota's counts: {error:#}");
            Status::unavailable("the quota cannot be checked")
        })?;
        let Some(Spent { index, wait }) = spent else { return Ok(()) };

        let (limit, window) = (accounts[index].limit, humantime::format_duration(self.window));
        let whose = if index == 0 { "" } else { " for this IPv6 /48" };
        let mut status = Status::resource_exhausted(format!(
            "{items} more would exceed the quota of {limit} items in {window}{whose}"
        ));
        let resets_at = since_epoch() + wait;
        status.metadata_mut().insert(RETRY_AFTER, (wait.as_secs() + 1).into());
        status.metadata_mut().insert(QUOTA_RESETS_AT, (resets_at.as_secs() + 1).into());
        Err(status)
    }
}

impl FromStr for Limit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "unlimited" => Ok(Self::Unlimited),
            _ => text.parse().map(Self::Items).map_err(|_| "give a number, or `unlimited`"),
        }
    }
}

fn since_epoch() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

fn canonical(identity: String) -> String {
    match identity.parse().map(|address: IpAddr| address.to_canonical()) {
        Ok(IpAddr::V6(address)) => prefix(address, SUBSCRIBER_PREFIX).to_string(),
        Ok(IpAddr::V4(address)) => address.to_string(),
        Err(_) => identity,
    }
}

fn prefix(address: Ipv6Addr, bits: u32) -> Ipv6Addr {
    Ipv6Addr::from_bits(address.to_bits() & !(u128::MAX >> bits))
}

fn parse_allowance(text: &str) -> Result<(String, u64)> {
    let (identity, items) = text.rsplit_once('=').context("give IDENTITY=ITEMS")?;
    Ok((canonical(identity.to_owned()), items.parse()?))
}

#[test]
fn addresses_of_one_subscriber_are_one_identity() {
    let of = |text: &str| canonical(text.to_owned());
    assert_eq!(of("2001:db8:0:1::5"), of("2001:db8:0:1:ffff::6"));
    assert_ne!(of("2001:db8:0:1::5"), of("2001:db8:0:2::5"));
    assert_eq!(of("::ffff:192.0.2.1"), of("192.0.2.1"));
    assert_ne!(of("::ffff:192.0.2.1"), of("::ffff:192.0.2.2"));
}
