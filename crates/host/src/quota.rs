//! How many items each caller may put through a set's OPRF.
//!
//! Every evaluation is one guess at the set, and phone numbers are few enough to guess them all.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use axum::extract::ConnectInfo;
use axum::http::HeaderName;
use lru::LruCache;
use quoth_merkle_commit::{Digest, Name};
use tonic::{Request, Status};

const STORE_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_ACCOUNTS_IN_MEMORY: usize = 1 << 20;

/// Takes an account, then items, the limit and the window. Gives 0, or the milliseconds to wait.
const CHARGE_SCRIPT: &str = "
    local items, limit = tonumber(ARGV[1]), tonumber(ARGV[2])
    if tonumber(redis.call('GET', KEYS[1]) or 0) + items > limit then
        return math.max(redis.call('PTTL', KEYS[1]), 1)
    end
    if redis.call('INCRBY', KEYS[1], ARGV[1]) == items then redis.call('PEXPIRE', KEYS[1], ARGV[3]) end
    return 0";

/// The command-line options of a server that has an OPRF.
#[derive(Clone, clap::Args)]
pub struct QuotaOptions {
    /// Items that one identity may ask about in each set, in each window [default: no limit]
    #[arg(long, value_name = "ITEMS")]
    quota: Option<u64>,
    /// Another limit for one identity, such as an auditor's.
    #[arg(long, value_name = "IDENTITY=ITEMS", requires = "quota", value_parser = parse_allowance)]
    quota_for: Vec<(String, u64)>,
    /// The window, which opens with an identity's first item.
    #[arg(long, value_name = "TIME", default_value = "24h", value_parser = humantime::parse_duration)]
    quota_window: Duration,
    /// The redis:// or rediss:// URL at which replicas share their counts [default: in memory]
    #[arg(long, env = "QUOTH_QUOTA_STORE", hide_env_values = true, value_name = "URL")]
    quota_store: Option<String>,
    /// The header in which a gateway names the caller [default: none, and the caller is its address]
    #[arg(long, value_name = "NAME")]
    identity_header: Option<HeaderName>,
}

pub struct Quota {
    limit: u64,
    exceptions: HashMap<String, u64>,
    window: Duration,
    identity_header: Option<HeaderName>,
    ledger: Ledger,
}

enum Ledger {
    /// When each account's window opened, and what it has used.
    Memory(Mutex<LruCache<Digest, (Instant, u64)>>),
    Shared {
        client: Box<redis::Client>,
        idle: Mutex<Vec<redis::Connection>>,
    },
}

impl Quota {
    pub fn new(options: QuotaOptions) -> Result<Option<Self>> {
        let QuotaOptions { quota, quota_for, quota_window, quota_store, identity_header } = options;
        let Some(limit) = quota else { return Ok(None) };
        ensure!(quota_window >= Duration::from_secs(1), "--quota-window is under a second");
        let ledger = match quota_store {
            None => Ledger::Memory(Mutex::new(LruCache::unbounded())),
            Some(url) => {
                // The library's message could repeat the URL's password.
                let client =
                    redis::Client::open(url).ok().context("--quota-store is no Redis URL")?;
                Ledger::Shared { client: client.into(), idle: Mutex::default() }
            }
        };
        let exceptions = quota_for.into_iter().collect();
        Ok(Some(Self { limit, exceptions, window: quota_window, identity_header, ledger }))
    }

    pub fn identity<T>(&self, request: &Request<T>) -> Result<String, Status> {
        let identity = match &self.identity_header {
            Some(name) => (request.metadata().get(name.as_str()))
                .map(|value| String::from_utf8_lossy(value.as_encoded_bytes()).into_owned()),
            None => (request.extensions().get::<ConnectInfo<SocketAddr>>())
                .map(|peer| peer.ip().to_string()),
        };
        let identity = identity.filter(|identity| !identity.is_empty()).ok_or_else(|| {
            Status::unauthenticated("the set has a quota, and the request names no identity")
        })?;
        Ok(canonical(identity))
    }

    /// Takes all the items or none. It blocks, and refuses if the counts cannot be reached.
    pub fn charge(&self, identity: &str, dataset: &Name, items: u64) -> Result<(), Status> {
        let limit = self.exceptions.get(identity).copied().unwrap_or(self.limit);
        let account = Digest::tagged("quota", &[dataset.as_str().as_bytes(), identity.as_bytes()]);
        let wait = self.ledger.charge(account, items, limit, self.window).map_err(|error| {
            tracing::warn!("cannot reach the quota store: {error}");
            Status::unavailable("the quota cannot be checked")
        })?;
        let Some(wait) = wait else { return Ok(()) };
        let window = humantime::format_duration(self.window);
        let mut status = Status::resource_exhausted(format!(
            "{items} more would exceed the quota of {limit} items in {window}"
        ));
        status.metadata_mut().insert("retry-after", (wait.as_secs() + 1).into());
        Err(status)
    }
}

impl Ledger {
    /// Gives the time left in the window, if the items do not fit.
    fn charge(
        &self,
        account: Digest,
        items: u64,
        limit: u64,
        window: Duration,
    ) -> redis::RedisResult<Option<Duration>> {
        match self {
            Self::Memory(accounts) => {
                let mut accounts = accounts.lock().unwrap_or_else(PoisonError::into_inner);
                let open = accounts.get(&account).filter(|(opened, _)| opened.elapsed() < window);
                let (opened, used) = open.copied().unwrap_or((Instant::now(), 0));
                if used + items > limit {
                    return Ok(Some(window.saturating_sub(opened.elapsed())));
                }
                accounts.put(account, (opened, used + items));
                if accounts.len() > MAX_ACCOUNTS_IN_MEMORY {
                    accounts.pop_lru();
                }
                Ok(None)
            }
            Self::Shared { client, idle } => {
                let idle = || idle.lock().unwrap_or_else(PoisonError::into_inner);
                let reused = idle().pop();
                let mut connection = reused.map_or_else(|| connect(client), Ok)?;
                let mut command = redis::cmd("EVAL");
                command.arg(CHARGE_SCRIPT).arg(1).arg(format!("quoth/v1/quota/{account}"));
                command.arg(items).arg(limit).arg(window.as_millis() as u64);
                // If the store has restarted, the other connections are dead too.
                let wait: u64 = command.query(&mut connection).inspect_err(|_| idle().clear())?;
                idle().push(connection);
                Ok((wait > 0).then(|| Duration::from_millis(wait)))
            }
        }
    }
}

fn connect(client: &redis::Client) -> redis::RedisResult<redis::Connection> {
    let connection = client.get_connection_with_timeout(STORE_TIMEOUT)?;
    connection.set_read_timeout(Some(STORE_TIMEOUT))?;
    connection.set_write_timeout(Some(STORE_TIMEOUT))?;
    Ok(connection)
}

fn canonical(identity: String) -> String {
    identity.parse().map_or(identity, |address| subscriber(address).to_string())
}

/// One IPv6 subscriber has a whole /64 to choose addresses from.
fn subscriber(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

fn parse_allowance(text: &str) -> Result<(String, u64)> {
    let (identity, items) = text.rsplit_once('=').context("give IDENTITY=ITEMS")?;
    Ok((canonical(identity.to_owned()), items.parse()?))
}

#[test]
fn addresses_of_one_subscriber_are_one_identity() {
    let of = |text: &str| subscriber(text.parse().unwrap());
    assert_eq!(of("2001:db8:0:1::5"), of("2001:db8:0:1:ffff::6"));
    assert_ne!(of("2001:db8:0:1::5"), of("2001:db8:0:2::5"));
    assert_eq!(of("::ffff:192.0.2.1"), of("192.0.2.1"));
    assert_ne!(of("::ffff:192.0.2.1"), of("::ffff:192.0.2.2"));
}
