//! `quoth log status`

use anyhow::Result;
use quoth_client::Config;
use quoth_merkle_commit::io::now;
use quoth_merkle_commit::json;
use quoth_merkle_commit::log::{Lapse, Listing, Room, Subject};
use serde_json::json;

use super::show::summary;
use crate::admin::text;
use crate::output;
use crate::publisher::verified_log;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print one JSON object a line.
    #[arg(long)]
    json: bool,
}

pub fn run(config: &Config, arguments: &Arguments) -> Result<()> {
    let (log, now) = (verified_log(config)?, now());
    let registry = log.registry(now)?;
    for Listing { subject, statement, signer, live_until, .. } in registry.listings(now) {
        let (signer, summary) = (signer.label(), summary(statement));
        output::print(&if arguments.json {
            let mut line = json!({
                "subject": subject.to_string(),
                "live_until": live_until.ok(),
                "lapse": live_until.err().map(|lapse| lapse.to_string()),
                "state": match live_until {
                    Ok(_) => "live",
                    Err(Lapse::Revoked) => "revoked",
                    Err(_) => "lapsed",
                },
                "body": json::parse(&statement.kind_and_body().1).ok(),
                "signer": signer,
                "summary": summary,
            });
            if let Subject::Key(label) = subject {
                let Room { entries, bytes } = registry.budget_left(label);
                line["budget_left"] = json!({ "entries": entries, "bytes": bytes });
            }
            quoth_printable::ascii(&line.to_string())
        } else {
            let standing = live_until
                .map_or_else(|it| it.to_string(), |it| format!("is live until {}", text::date(it)));
            format!("{subject}\t{standing}\t{signer}\t{summary}")
        })?;
    }
    Ok(())
}
