//! Records a lookup and an intersection in the lab, and then lies about them. Each verdict is
//! written down here, and never taken from what a client said.

use std::fs;
use std::path::Path;

use prost::Message;
use quoth_client_core::{Bundle, Level, VerifyError};
use quoth_merkle_commit::Digest;
use quoth_merkle_commit::io::now;
use quoth_merkle_commit::log::{Audit, Lapse, LogError, Role, Statement, Subject};
use quoth_publish::SetOptions;
use quoth_receipt::tpm::{AttestationKey, Quote, QuoteError};
use quoth_receipt::{Malformed, Receipt, ReceiptError};
use quoth_records::{Normalization, Schema, ValueFormat};
use quoth_scheme::ReplyError;
use serde_json::{Value as Json, json};

use super::{not_a_bundle, patch, sets, unverified};
use crate::support::{Built, Lab, ServedSet, Table};

const CITY: &str = "Zürich <b>";

/// A bundle's fields, open to change.
#[derive(Clone, Message)]
pub struct Saved {
    #[prost(uint64, tag = "1")]
    saved_at: u64,
    #[prost(bytes, tag = "2")]
    log: Vec<u8>,
    #[prost(string, tag = "3")]
    dataset: String,
    #[prost(uint64, tag = "4")]
    version: u64,
    #[prost(bytes, tag = "5")]
    keys: Vec<u8>,
    #[prost(bytes, optional, tag = "6")]
    context: Option<Vec<u8>>,
    #[prost(message, repeated, tag = "7")]
    pub calls: Vec<SavedCall>,
    #[prost(bytes, repeated, tag = "8")]
    pub claims: Vec<Vec<u8>>,
    #[prost(bytes, repeated, tag = "9")]
    pub oprf: Vec<Vec<u8>>,
}

#[derive(Clone, Message)]
pub struct SavedCall {
    #[prost(uint32, tag = "1")]
    shard: u32,
    #[prost(bytes, tag = "2")]
    nonce: Vec<u8>,
    #[prost(bytes, repeated, tag = "3")]
    queries: Vec<Vec<u8>>,
    #[prost(bytes, repeated, tag = "4")]
    pub replies: Vec<Vec<u8>>,
    #[prost(bytes, tag = "5")]
    pub receipt: Vec<u8>,
}

type Lie = fn(&mut Saved);

/// The cases that are made from one bundle.
pub struct Recording {
    file: &'static str,
    config: &'static str,
    base: Vec<u8>,
    cases: Vec<Json>,
}

pub fn into(folder: &Path) {
    let mut lab = Lab::new();
    lab.policy.trust_node_root = true;
    let auditor = Lab::key("auditor");
    lab.grant(&auditor, Role::Auditor);
    lab.list(&build_people().manifest(Lab::name("twin"), 1));
    let (mut set, mut lookup) = (record_intersection(&lab), record_lookup(&lab));
    lies_about_the_exchange(&mut lookup, &mut set);
    lies_in_the_receipt(&lab, &mut lookup);
    lies_about_the_log(&lab, &mut lookup);

    let (found, required) = (Level::Host, Level::Sealed);
    let label = auditor.public().label();
    for (name, config, cause) in [
        ("a level below the policy's", "sealed.toml", VerifyError::Level { found, required }),
        ("no audit where one is required", "audited.toml", VerifyError::NotAudited(label.clone())),
    ] {
        lookup.add(name, config, &lookup.base.clone(), unverified(cause));
    }
    let subject = Subject::Audit(lab.dataset("people").unwrap().digest(), label);
    lab.append(&auditor, subject, Statement::Audit(Audit { audited_at: now() }));
    let audited = lookup.changed(|saved| saved.take_log(&lab));
    lookup.add("an audit where one is required", "audited.toml", &audited, people());
    later_entries(&lab, &mut lookup);

    let write = |name: &str, bytes: &[u8]| fs::write(folder.join(name), bytes).unwrap();
    for (name, policy) in [
        ("host.toml", String::new()),
        ("sealed.toml", "min_level = 'sealed'\n".to_owned()),
        ("audited.toml", format!("required_auditors = ['{}']\n", auditor.public())),
    ] {
        write(name, (policy + &lab.config_text()).as_bytes());
    }
    let (with_proofs, config) = sets::record();
    write(with_proofs.config, config.as_bytes());
    let mut lines = Vec::new();
    for Recording { file, base, cases, .. } in [lookup, set, with_proofs] {
        write(file, &base);
        lines.extend(cases.iter().map(Json::to_string));
    }
    let text = format!("{{\"format\":1,\"cases\":[\n{}\n]}}\n", lines.join(",\n"));
    write("cases.json", text.as_bytes());
}

fn people() -> Json {
    let answers = json!([[" ANN@example.org", CITY], ["eve@example.org", null]]);
    json!({"dataset": "people", "version": 1, "level": "host", "nodes": ["node"], "answers": answers})
}

fn build_people() -> Built {
    let records: [(&[u8], &[u8]); 1] = [(b"ann@example.org", CITY.as_bytes())];
    let table = Table::by_keyword(&records, Default::default()).unwrap();
    let (normalization, values) = (Normalization::Email, ValueFormat::Text);
    Built { table, schema: Schema { normalization, values, ..Schema::raw() } }
}

fn record_lookup(lab: &Lab) -> Recording {
    let served = lab.serve("people", 1, build_people());
    let lookup = lab.lookup("people", &[" ANN@example.org", "eve@example.org"]);
    let responses = served.answer(lookup.exchange());
    let (_, bundle) = lab.verify(lookup, responses).unwrap().decrypt_and_save();
    Recording::of("lookup.bundle", "host.toml", &bundle, "an honest lookup", people())
}

fn record_intersection(lab: &Lab) -> Recording {
    let options = SetOptions { shards: 2, ..ServedSet::cramped(1) };
    let set = ServedSet::new(lab, "apple\npear\n", &options);
    let intersection = set.intersection(&["apple"]);
    let responses = set.served.answer(intersection.exchange());
    let (_, bundle) = set.verify(intersection, responses).unwrap().decrypt_and_save();
    let verdict = json!({"dataset": "set", "version": 1, "level": "host", "nodes": ["node", "node"], "answers": []});
    Recording::of("intersection.bundle", "host.toml", &bundle, "an honest intersection", verdict)
}

fn lies_about_the_exchange(lookup: &mut Recording, set: &mut Recording) {
    let changes: [(&str, Lie); 7] = [
        ("an altered reply", |it| it.calls[0].replies[0][1000] ^= 1),
        ("an altered query", |it| it.calls[0].queries[1][1000] ^= 1),
        ("altered evaluation keys", |it| it.keys[1000] ^= 1),
        ("a receipt for another nonce", |it| it.calls[0].nonce[0] ^= 1),
        ("replies in another order", |it| it.calls[0].replies.reverse()),
        ("a reply left out", |it| it.calls[0].replies.truncate(1)),
        ("another dataset's receipt", |it| it.dataset = "twin".into()),
    ];
    for (name, change) in changes {
        lookup.refuse(name, VerifyError::Transcript, change);
    }
    lookup.refuse("a forged value in a row", ReplyError::Path, |it| {
        let mut rows = it.claims[0].windows(CITY.len());
        let value = rows.position(|bytes| bytes == CITY.as_bytes()).unwrap();
        it.claims[0][value] ^= 1;
    });
    let (mut damaged, mut later) = (lookup.base.clone(), lookup.base.clone());
    damaged[1000] ^= 1;
    later["quoth/v".len()] = b'2';
    lookup.add("a damaged file", "host.toml", &damaged, unverified(VerifyError::DamagedBundle));
    lookup.add("a file from a later release", "host.toml", &later, not_a_bundle());

    set.refuse("another OPRF round", VerifyError::Transcript, |it| it.context = Some(vec![0; 32]));
    set.refuse("one shard's answer given twice", VerifyError::Transcript, |it| {
        it.calls[1] = SavedCall { shard: 1, ..it.calls[0].clone() };
    });
    let incomplete = VerifyError::Incomplete { answered: 1, expected: 2 };
    set.refuse("a shard left out", incomplete, |it| it.calls.truncate(1));
}

fn lies_in_the_receipt(lab: &Lab, lookup: &mut Recording) {
    let trailing = ReceiptError::Malformed(Malformed::TrailingBytes);
    lookup.refuse("bytes after the receipt", trailing, |it| it.calls[0].receipt.push(0));
    let unknown = ReceiptError::UnknownVersion(2);
    lookup.refuse("a receipt of an unknown version", unknown, |it| it.calls[0].receipt[1] = 2);

    let mut refuse = |name, cause: VerifyError, change: &dyn Fn(&mut Receipt)| {
        lookup.refuse(name, cause, |saved| {
            let mut receipt = Receipt::parse(&saved.calls[0].receipt).unwrap();
            change(&mut receipt);
            saved.calls[0].receipt = receipt.to_bytes();
        })
    };
    let quote_over = |pcrs, receipt: &mut Receipt| {
        let key = AttestationKey::parse(&lab.enrolment.attestation_key).unwrap();
        let quote = Quote::verify(&key, &receipt.attest, &receipt.signature).unwrap();
        let command = Lab::quote_command(Lab::KEY, pcrs, quote.qualifying_data());
        lab.sign_as_root(receipt, &command);
    };
    refuse("a node that was never enrolled", VerifyError::Node(Lapse::Unlisted), &|it| {
        it.key_name[9] ^= 1
    });
    refuse("a bad signature", QuoteError::BadSignature.into(), &|it| it.signature[20] ^= 1);
    refuse("a quote that the TPM signed but did not make", QuoteError::WrongMagic.into(), &|it| {
        it.attest[0] = 0;
        lab.dev.write("attest", &it.attest);
        lab.sign_as_root(it, &format!("sign -c {} -o signature attest", Lab::KEY));
    });
    refuse("a quote of no PCRs", VerifyError::NoPcrs, &|it| quote_over("sha256:none", it));
    refuse("a quote of too few PCRs", VerifyError::UnknownBoot, &|it| quote_over("sha256:0,2", it));
    refuse("an enclave that was never released", VerifyError::Enclave(Lapse::Unlisted), &|it| {
        it.enclave.0[0] ^= 1
    });
    refuse("another scheme's enclave", VerifyError::EnclaveScheme, &|it| {
        it.enclave = Digest::of(&lab.set_executable)
    });
    refuse("a wrong place in the batch", VerifyError::BatchPath, &|it| it.count += 1);
}

fn lies_about_the_log(lab: &Lab, lookup: &mut Recording) {
    lookup.refuse("an altered log entry", LogError::ForgedEntries, |it| {
        let in_last_entry = it.log.len() - 20;
        it.log[in_last_entry] ^= 1;
    });
    let stale = LogError::Stale { overdue_seconds: 1 };
    lookup.refuse("a stale checkpoint", stale, |it| {
        it.saved_at = lab.verified_log().fresh_until() + 1
    });
    lookup.refuse("a checkpoint from the future", LogError::FutureDated, |it| it.saved_at -= 3600);
}

/// The same exchange, against the log as it grows.
fn later_entries(lab: &Lab, lookup: &mut Recording) {
    let mut refuse = |name, cause| lookup.refuse(name, cause, |saved| saved.take_log(lab));
    // Each of these fails an earlier check than the one before.
    lab.revoke(Subject::Enclave(Digest::of(&lab.executable)));
    refuse("a revoked enclave", VerifyError::Enclave(Lapse::Revoked));
    lab.revoke(Subject::Platform(Lab::name("good")));
    refuse("a revoked platform", VerifyError::UnknownBoot);
    lab.list_node(&lab.platform, |node| node.expires_at = 1);
    refuse("an expired enrolment", VerifyError::Node(Lapse::Expired));
    lab.revoke(Subject::Node(lab.enrolment.key_name.clone()));
    refuse("a revoked node", VerifyError::Node(Lapse::Revoked));
    lab.list(&build_people().manifest(Lab::name("people"), 2));
    refuse("a retired version", VerifyError::Retired);
    lab.revoke(Subject::Dataset(Lab::name("people")));
    refuse("a revoked dataset", VerifyError::Dataset(Lab::name("people"), Lapse::Revoked));
}

impl Saved {
    fn take_log(&mut self, lab: &Lab) {
        (self.log, self.saved_at) = (lab.verified_log().export(), now());
    }
}

impl Recording {
    pub fn of(
        file: &'static str,
        config: &'static str,
        bundle: &Bundle,
        name: &str,
        verdict: Json,
    ) -> Self {
        let mut recording = Self { file, config, base: bundle.to_bytes(), cases: Vec::new() };
        recording.add(name, config, &bundle.to_bytes(), verdict);
        recording
    }

    pub fn refuse(
        &mut self,
        name: &str,
        cause: impl Into<VerifyError>,
        lie: impl FnOnce(&mut Saved),
    ) {
        self.add(name, self.config, &self.changed(lie), unverified(cause));
    }

    /// The file's own hash is made to fit, as a forger would.
    fn changed(&self, change: impl FnOnce(&mut Saved)) -> Vec<u8> {
        let (start, rest) = self.base.split_at(Bundle::STARTS[0].len());
        let body = &rest[size_of::<Digest>()..];
        let mut saved = Saved::decode(body).unwrap();
        change(&mut saved);
        let body = saved.encode_to_vec();
        [start, &Digest::of(&body).0, &body].concat()
    }

    fn add(&mut self, name: &str, config: &str, bytes: &[u8], verdict: Json) {
        let (base, pieces) = (self.file, patch::between(&self.base, bytes));
        self.cases.push(
            json!({"name": name, "config": config, "base": base, "pieces": pieces, "verdict": verdict}),
        );
    }
}
