//! Counts in Valkey or Redis, for replicas on many machines.

use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use redis::{Client, Connection, RedisResult};

use super::{Account, Ledger, Spent};

const TIMEOUT: Duration = Duration::from_secs(2);

/// The script's keys are the accounts. Its arguments are the items, the window and each account's
/// limit. If an account has no room, it returns that account's index and the milliseconds to wait.
const CHARGE_SCRIPT: &str = "
    local items, window = ARGV[1], ARGV[2]
    for i, account in ipairs(KEYS) do
        if tonumber(redis.call('GET', account) or 0) + tonumber(items) > tonumber(ARGV[2 + i]) then
            local left = redis.call('PTTL', account)
            return {i - 1, left < 0 and tonumber(window) or left}
        end
    end
    for _, account in ipairs(KEYS) do
        redis.call('SET', account, 0, 'PX', window, 'NX')
        redis.call('INCRBY', account, items)
    end";

pub(super) struct SharedLedger {
    client: Client,
    idle: Mutex<Vec<Connection>>,
}

impl SharedLedger {
    pub(super) fn new(url: &str) -> Result<Self> {
        // The library's message could repeat the URL's password.
        let client = Client::open(url).ok().context("--quota-store is no Redis URL")?;
        Ok(Self { client, idle: Mutex::default() })
    }

    fn connect(&self) -> RedisResult<Connection> {
        let connection = self.client.get_connection_with_timeout(TIMEOUT)?;
        connection.set_read_timeout(Some(TIMEOUT))?;
        connection.set_write_timeout(Some(TIMEOUT))?;
        Ok(connection)
    }
}

impl Ledger for SharedLedger {
    fn charge(&self, accounts: &[Account], items: u64, window: Duration) -> Result<Option<Spent>> {
        let reused = self.idle.lock().pop();
        let mut connection = reused.map_or_else(|| self.connect(), Ok)?;
        let (keys, limits): (Vec<_>, Vec<_>) =
            accounts.iter().map(|it| (format!("quoth/v1/quota/{}", it.id), it.limit)).unzip();
        let mut command = redis::cmd("EVAL");
        command.arg(CHARGE_SCRIPT).arg(keys.len()).arg(keys);
        command.arg(items).arg(window.as_millis() as u64).arg(limits);
        // If the store has restarted, the other connections are dead too.
        let spent: Option<(usize, u64)> =
            command.query(&mut connection).inspect_err(|_| self.idle.lock().clear())?;
        self.idle.lock().push(connection);
        Ok(spent.map(|(index, wait)| Spent { index, wait: Duration::from_millis(wait) }))
    }
}
