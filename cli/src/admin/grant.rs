//! `quoth grant` and `quoth key renew`

use anyhow::{Context, Result, bail, ensure};
use quoth_client::Config;
use quoth_merkle_commit::Name;
use quoth_merkle_commit::io::{Draft, now};
use quoth_merkle_commit::log::{
    Grant, KeyKind, Level, PlatformDuty, PublicKey, Registry, Role, SigningKey, Statement, Subject,
};

use super::options::{Lifetime, Signer, SignerRole, parse_word};
use super::text;
use crate::output;
use crate::publisher::{append, writable_log};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Let a key publish and revoke datasets.
    Publisher {
        /// A dataset that it may publish.
        #[arg(long, value_name = "NAME", required_unless_present = "all_datasets")]
        dataset: Vec<Name>,
        /// It may publish any dataset.
        #[arg(long, conflicts_with = "dataset")]
        all_datasets: bool,
        #[command(flatten)]
        terms: Terms,
    },
    /// Let a key sign audits into the log.
    Auditor(Terms),
    /// Let a key vouch for code and machines.
    Platform {
        /// A type of entry that it may sign: release, platform or node [default: all three]
        #[arg(long, value_parser = parse_word::<PlatformDuty>)]
        duty: Vec<PlatformDuty>,
        /// The highest level of any receipt that relies on this key: dev, host or sealed.
        #[arg(long, value_name = "LEVEL", default_value = "host", value_parser = parse_word::<Level>)]
        max_level: Level,
        #[command(flatten)]
        terms: Terms,
    },
    /// Let a key add more to the log than one grant allows.
    Budget {
        /// A public key, its NAME+ID, or a name that only one key has.
        key: String,
        /// How many budgets to add. The whole log holds 8 budgets.
        #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u8).range(1..=8))]
        times: u8,
        #[command(flatten)]
        signer: Signer,
    },
}

#[derive(clap::Args)]
pub struct Terms {
    /// The public key, as `quoth key new` prints it.
    key: String,
    /// Change the role of a key that already has one. Its earlier entries then count only as far as
    /// the new role allows.
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    lifetime: Lifetime,
    #[command(flatten)]
    signer: Signer,
}

pub fn run(config: &Config, command: Command) -> Result<()> {
    let (role, Terms { key, replace, lifetime, signer }) = match command {
        Command::Publisher { all_datasets: true, terms, .. } => (Role::PublisherOfAll, terms),
        Command::Publisher { dataset, terms, .. } => (Role::PublisherOf(dataset), terms),
        Command::Auditor(terms) => (Role::Auditor, terms),
        Command::Platform { duty, max_level, terms } => {
            let duties = if duty.is_empty() { PlatformDuty::ALL.to_vec() } else { duty };
            (Role::Platform { duties, max_level }, terms)
        }
        Command::Budget { key, times, signer } => return add_budgets(config, &key, times, &signer),
    };
    // The key is parsed here, because clap's error would print a private key given by mistake.
    let key: PublicKey = key.parse().context("give the public key that `quoth key show` prints")?;
    ensure!(
        key.kind() == KeyKind::Note && key != config.trust.root_key && key != config.trust.log_key,
        "root's, the log's and witnesses' keys take no role; make one with `quoth key new`"
    );
    if let Some(held) = writable_log(config)?.registry()?.standing_grant(&key.label()) {
        let (label, held_role) = (key.label(), text::role(&held.role));
        ensure!(replace || held.role == role, "{label} is {held_role}; change that with --replace");
    }
    log(config, Grant { key, role, expires_at: lifetime.expires_at() }, &signer)
}

pub fn renew(config: &Config, id: &str, lifetime: &Lifetime, signer: &Signer) -> Result<()> {
    let held = find(&writable_log(config)?.registry()?, id, None)?;
    log(config, Grant { expires_at: lifetime.expires_at(), ..held }, signer)
}

/// Logs the key's current grant again, since each repeat adds a budget.
fn add_budgets(config: &Config, id: &str, times: u8, signer: &Signer) -> Result<()> {
    let (log, root) = (writable_log(config)?, signer.key(config, SignerRole::Root)?);
    let mut label = String::new();
    let outcome = log.append(|registry, _| {
        let held = find(registry, id, None)?;
        label = held.key.label();
        anyhow::Ok((0..times).map(|_| draft(&held, &root)).collect())
    });
    outcome
        .with_context(|| format!("cannot add a budget with the key {}", root.public().label()))?;
    let left = log.registry()?.budget_left(&label);
    Ok(output::print(&format!("{label} may add {left} to the log"))?)
}

pub fn draft<'a>(grant: &Grant, root: &'a SigningKey) -> Draft<'a> {
    let subject = Subject::Key(grant.key.label());
    Draft { signer: root, subject, statement: Statement::Grant(grant.clone()) }
}

/// Finds the one unrevoked grant, expired or not, to a key that `id` names.
pub fn find(registry: &Registry, id: &str, except: Option<&PublicKey>) -> Result<Grant> {
    let grants = registry.listings(now()).filter_map(|listing| match listing.subject {
        Subject::Key(label) => registry.standing_grant(label),
        _ => None,
    });
    let found: Vec<_> =
        grants.filter(|it| is_called(&it.key, id) && Some(&it.key) != except).collect();
    match found[..] {
        [grant] => Ok(grant.clone()),
        [] => bail!("no such key has a grant, or it was revoked; see `quoth log status`"),
        _ => {
            let labels: Vec<_> = found.iter().map(|grant| grant.key.label()).collect();
            bail!("several keys have that name; choose among {}", labels.join(", "))
        }
    }
}

pub fn is_called(key: &PublicKey, id: &str) -> bool {
    key.name() == id || key.label() == id || key.to_string() == id
}

fn log(config: &Config, grant: Grant, signer: &Signer) -> Result<()> {
    let (label, root) = (grant.key.label(), signer.key(config, SignerRole::Root)?);
    let (role, until) = (text::role(&grant.role), text::date(grant.expires_at));
    append(config, &root, Subject::Key(label.clone()), &Statement::Grant(grant))?;
    Ok(output::print(&format!("{label} is {role} until {until}"))?)
}
