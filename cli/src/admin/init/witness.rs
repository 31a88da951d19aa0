//! The witnesses outside the cluster, which `quoth init --gateway` puts into the clients' quorum.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use axum::http::Uri;
use quoth_merkle_commit::log::{KeyKind, PublicKey, Trust};

use super::parse_url;

#[derive(clap::Args)]
pub struct Witnesses {
    /// With --gateway, a witness outside the cluster, whose cosignature clients will require. May be repeated.
    #[arg(long = "witness", value_name = "KEY=URL", requires = "gateway")]
    pub outside: Vec<Witness>,
    /// With --gateway, have no witness outside the cluster. The cluster's administrator can then
    /// hide a revocation from clients.
    #[arg(long, requires = "gateway", conflicts_with = "outside")]
    no_outside_witness: bool,
}

#[derive(Clone)]
pub struct Witness {
    pub key: PublicKey,
    pub url: String,
}

impl Witnesses {
    /// Refuses a cluster that would be its own only witness by accident, or that could never meet its quorum.
    pub fn check(&self) -> Result<()> {
        ensure!(
            self.no_outside_witness || !self.outside.is_empty(),
            "--gateway needs --witness KEY=URL, for a witness outside the cluster. Whoever will run \
             it gets KEY from `quoth key new FILE --name NAME --witness`. To let the cluster's \
             administrator alone decide what clients see of the log, give --no-outside-witness"
        );
        let (mut keys, mut urls) = (BTreeSet::new(), BTreeSet::new());
        for Witness { key, url } in &self.outside {
            // Clients count a key once, even if it has two names.
            let unnamed = key.to_string().split_off(key.label().len());
            ensure!(
                keys.insert(unnamed) && urls.insert(url.trim_end_matches('/')),
                "the witness {} has the key or the URL of an earlier one",
                key.label()
            );
        }
        Ok(())
    }

    /// Requires every witness. Under a lower quorum, two groups of them could each cosign a branch of a fork.
    pub fn add_to(&self, trust: &Trust) -> Trust {
        let mut trust = trust.clone();
        trust.witnesses.extend(self.outside.iter().map(|witness| witness.key.clone()));
        trust.witness_quorum = NonZeroUsize::MIN.saturating_add(self.outside.len());
        trust
    }
}

impl FromStr for Witness {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        // A key's name may hold '=', and the rest of the key does not.
        let name_end = text.find('+').unwrap_or(0);
        let key_end = name_end + text[name_end..].find('=').context("give KEY=URL")?;
        let key: PublicKey = text[..key_end].parse()?;
        ensure!(key.kind() == KeyKind::Witness, "the key is not a witness's");
        let url = parse_url(&text[key_end + 1..])?;
        let uri: Uri = url.parse().context("the URL is malformed")?;
        let has_user = uri.authority().is_some_and(|it| it.as_str().contains('@'));
        ensure!(!has_user, "the URL must hold no user or password");
        Ok(Self { key, url })
    }
}
