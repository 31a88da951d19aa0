//! Checks whether a client with this configuration could get a verified answer.

use std::time::Duration;

use quoth_client::Config;
use quoth_merkle_commit::Manifest;
use quoth_merkle_commit::io::{LogSource, TlsRoots, now};
use quoth_merkle_commit::log::{
    Lapse, Level, Limits, Listing, Reader, Registry, Release, Statement, Subject,
};
use quoth_registry::{Engines, Plan};

use super::{Check, Finding, files};
use crate::admin::text;
use crate::remedy;
use crate::report::About;

const EXPIRY_WARNING_SECONDS: u64 = 30 * 24 * 3600;
const SERVER_TIMEOUT: Duration = Duration::from_secs(5);

pub fn checks(config: &Config) -> Vec<Check> {
    let roots = match config.tls_roots() {
        Ok(roots) => roots,
        Err(error) => {
            return vec![Finding::Lacks(format!("authorities for HTTPS: {error}")).into()];
        }
    };
    let (source, now) = (LogSource::with_roots(&config.log, &config.folder, &roots), now());
    let log = source.sync(&mut Reader::new(config.trust.clone()), now);
    let mut checks = vec![Check::from(match &log {
        Err(error) => {
            let remedy = remedy::for_sync(error).map(|it| format!("; {it}")).unwrap_or_default();
            Finding::Lacks(format!("a log that verifies: {error}{remedy}"))
        }
        Ok(log) => match source.check_tiles(log) {
            Err(error) => Finding::Lacks(format!("sound tiles: {error}")),
            Ok(()) => Finding::Ok(format!(
                "the log has {} entries, and is fresh until {}",
                log.checkpoint().size,
                text::date(log.fresh_until())
            )),
        },
    })];
    let registry = log.as_ref().ok().and_then(|log| log.registry(now).ok());
    checks.extend(files::keys(config, registry, now).into_iter().map(Check::from));
    if let Some(registry) = registry {
        let listings: Vec<_> = registry.listings(now).collect();
        let levels = node_levels(registry, &listings, now);
        checks.push(nodes(config.min_level, &levels).into());
        checks.extend(datasets(config, registry, &listings, now));
        checks.extend(unproven(config, registry, &levels, now));
        checks.extend(files::shards(config, registry, now));
        checks.extend(listings.iter().filter_map(|listing| expiry(listing, now)));
        checks.extend(listings.iter().filter_map(|it| budget(registry, it)).map(Check::from));
    }
    checks.extend(config.servers.urls().map(|url| server(url, &roots).into()));
    if config.servers.urls().next().is_none() {
        checks.push(Finding::Note("[servers] names no server".into()).into());
    }
    checks
}

/// The highest level of each enrolled node.
fn node_levels(registry: &Registry, listings: &[Listing], now: u64) -> Vec<Level> {
    let level = |listing: &Listing| {
        let Subject::Node(key_name) = listing.subject else { return None };
        let node = registry.node(key_name, now).ok()?;
        let boots = node.entry.platforms.iter().filter_map(|it| registry.platform(it, now).ok());
        boots.map(|it| it.entry.level.min(it.max_level).min(node.max_level)).max()
    };
    listings.iter().filter_map(level).collect()
}

fn nodes(min_level: Level, levels: &[Level]) -> Finding {
    let count = levels.iter().filter(|&&level| level >= min_level).count();
    let what = format!("enrolled nodes with a live platform, at level {min_level} or above");
    match count {
        0 => Finding::Lacks(format!("{what}; see `quoth node enroll` and `quoth platform add`")),
        _ => Finding::Ok(format!("{what}: {count}")),
    }
}

/// An outside scheme needs one enclave, which holds no key.
fn releases_for(manifest: &Manifest) -> Vec<Release> {
    let is_keyed = Plan::from_manifest(manifest).is_ok_and(|plan| plan.is_keyed());
    let engine = Engines::BUILT_IN.get(manifest.scheme.as_str());
    let roles = engine.map_or(vec![false], |it| it.programs().map(|(_, keyed)| keyed).collect());
    let release = |keyed| Release { scheme: manifest.scheme.clone(), keyed };
    roles.into_iter().filter(|&keyed| is_keyed || !keyed).map(release).collect()
}

fn datasets(config: &Config, registry: &Registry, listings: &[Listing], now: u64) -> Vec<Check> {
    let is_released = |wanted: Release| {
        listings.iter().any(|listing| {
            let &Subject::Enclave(digest) = listing.subject else { return false };
            let release = registry.release(digest, now);
            release.is_ok_and(|it| *it.entry == wanted && it.max_level >= config.min_level)
        })
    };
    let finding = |name| {
        let latest = match registry.live_versions(name, now) {
            Ok(live) => live.into_iter().next()?,
            Err(Lapse::Revoked | Lapse::Unlisted) => return None,
            Err(lapse) => {
                let lacking = format!("a live version of {name}, which {lapse}");
                return Some(Finding::Lacks(lacking).about(About::dataset(name)));
            }
        };
        let (scheme, version) = (&latest.manifest.scheme, latest.manifest.version);
        let mut auditors = config.required_auditors.iter();
        let finding = match auditors.find(|it| !registry.is_audited_by(latest.digest, it, now)) {
            Some(it) => {
                Finding::Lacks(format!("an audit of {name} version {version} by {}", it.label()))
            }
            None => {
                let needed = releases_for(&latest.manifest);
                let missing = needed.into_iter().find(|it| !is_released(it.clone()));
                let keyed = if missing.as_ref().is_some_and(|it| it.keyed) { "keyed " } else { "" };
                let what =
                    format!("a released {keyed}{scheme} enclave for {name} version {version}");
                match missing {
                    None => Finding::Ok(what),
                    Some(_) => Finding::Lacks(format!("{what}; see `quoth release`")),
                }
            }
        };
        Some(finding.about(About::version(&latest.manifest, latest.digest)))
    };
    registry.dataset_names().filter_map(finding).collect()
}

/// Finds the datasets whose answers carry no proof, if no node could have those accepted.
fn unproven(config: &Config, registry: &Registry, levels: &[Level], now: u64) -> Vec<Check> {
    let required = config.policy().min_level_without_proof();
    if required == config.min_level || levels.contains(&required) {
        return Vec::new();
    }
    let finding = |name| {
        let latest = registry.live_versions(name, now).ok()?.into_iter().next()?;
        (!Plan::from_manifest(&latest.manifest).ok()?.has_paths()).then(|| {
            Finding::Lacks(format!(
                "a sealed node for {name}, whose answers carry no proof; or set trust_node_root = true"
            ))
            .about(About::version(&latest.manifest, latest.digest))
        })
    };
    registry.dataset_names().filter_map(finding).collect()
}

/// Warns of an expiry. Entries other than grants and enrolments expire only with their signer's
/// grant.
fn expiry(Listing { subject, statement, live_until, .. }: &Listing, now: u64) -> Option<Check> {
    let (expires_at, remedy, about) = match statement {
        Statement::Grant(grant) => (grant.expires_at, "quoth key renew", About::default()),
        // A node that has expired may have been retired, and then needs no remedy.
        Statement::Node(node) if now < node.expires_at => {
            (node.expires_at, "quoth node enroll", About::node(&node.name))
        }
        _ => return None,
    };
    let is_due = matches!(live_until, Ok(_) | Err(Lapse::Expired))
        && expires_at < now + EXPIRY_WARNING_SECONDS;
    let verb = if expires_at > now { "expires" } else { "expired" };
    is_due.then(|| {
        Finding::Note(format!("{subject} {verb} at {}; see `{remedy}`", text::date(expires_at)))
            .about(about)
    })
}

fn budget(registry: &Registry, listing: &Listing) -> Option<Finding> {
    let (Subject::Key(label), Ok(_)) = (listing.subject, listing.live_until) else { return None };
    let left = registry.budget_left(label);
    (!left.holds(Limits::default().budget / 4)).then(|| {
        Finding::Note(format!("{label} may add only {left} to the log; see `quoth grant budget`"))
    })
}

fn server(url: &str, roots: &TlsRoots) -> Finding {
    let agent = roots.agent().timeout_global(Some(SERVER_TIMEOUT)).build().new_agent();
    match agent.get(format!("{}/readyz", url.trim_end_matches('/'))).call() {
        Ok(_) => Finding::Ok(format!("the server at {url} is ready")),
        Err(error) => Finding::Lacks(format!("a ready server at {url}: {error}")),
    }
}
