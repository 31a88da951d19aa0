//! Between the messages of `proxy.proto` and the SDK's calls and replies.

use quoth_client::{Number, UnknownRegion, Value};
use quoth_client_json::{Answer, Dataset, Inputs, Key, Keys, Numbers, Proof, Receipt, Reply};
use tonic::Status;

use super::v1::{self, value};

impl TryFrom<v1::KeysRequest> for Keys {
    type Error = Status;

    fn try_from(request: v1::KeysRequest) -> Result<Self, Status> {
        let v1::KeysRequest { dataset, keys, save, region, parents, max_revealed_bits } = request;
        let unknown = |error: UnknownRegion| Status::invalid_argument(error.to_string());
        let region = region.map(|code| code.parse()).transpose().map_err(unknown)?;
        let keys = keys.into_iter().map(Key::Text).collect();
        Ok(Self { dataset, keys, save, region, parents, max_revealed_bits })
    }
}

impl From<v1::EvalRequest> for Inputs {
    fn from(v1::EvalRequest { dataset, inputs, save }: v1::EvalRequest) -> Self {
        let named = |values: v1::Values| {
            let vector = |numbers: Vec<f64>| {
                Numbers::Vector(numbers.into_iter().map(Number::Real).collect())
            };
            values.named.into_iter().map(|(name, it)| (name, vector(it.numbers))).collect()
        };
        Self { dataset, inputs: inputs.into_iter().map(named).collect(), save }
    }
}

impl From<Reply> for v1::Matches {
    fn from(reply: Reply) -> Self {
        Self { items: items(&reply), proof: proof(&reply), bundle: bundle(&reply) }
    }
}

impl From<Reply> for v1::Evaluated {
    fn from(reply: Reply) -> Self {
        let (proof, bundle) = (proof(&reply), bundle(&reply));
        let Reply::Evaluated { evaluated, .. } = reply else { unreachable!() };
        let vector = |(name, numbers): (_, Vec<Number>)| {
            (
                name,
                v1::values::Vector { numbers: numbers.into_iter().map(Number::to_f64).collect() },
            )
        };
        let values =
            |it: quoth_client::Numbers| v1::Values { named: it.into_iter().map(vector).collect() };
        Self { outputs: evaluated.outputs.into_iter().map(values).collect(), proof, bundle }
    }
}

impl From<Reply> for v1::VerifiedBundle {
    fn from(reply: Reply) -> Self {
        let Reply::Verified(verified) = &reply else { unreachable!() };
        Self { saved_at: verified.saved_at, items: items(&reply), proof: proof(&reply) }
    }
}

impl From<Reply> for v1::Normalized {
    fn from(reply: Reply) -> Self {
        let Reply::Normalized(key) = reply else { unreachable!() };
        Self { key }
    }
}

impl From<Reply> for v1::Datasets {
    fn from(reply: Reply) -> Self {
        let Reply::Datasets(datasets) = reply else { unreachable!() };
        let dataset = |it: Dataset| v1::Dataset {
            name: it.name,
            version: it.version,
            kind: it.kind.map(String::from),
            rule: it.rule,
            key_parts: it.key_parts,
            records: it.records,
            partitions: it.partitions,
            revealed_bits: it.revealed_bits,
            refusal: it.refusal,
        };
        Self { datasets: datasets.into_iter().map(dataset).collect() }
    }
}

impl From<Reply> for v1::Rotated {
    fn from(_: Reply) -> Self {
        Self {}
    }
}

fn items(reply: &Reply) -> Vec<v1::Item> {
    let item = |answer: Answer| v1::Item {
        key: answer.key.to_owned(),
        status: v1::item::Status::from_str_name(&answer.status.to_uppercase()).map_or(0, i32::from),
        value: answer.value.map(value),
        matched: answer.matched.unwrap_or_default().to_owned(),
        cause: answer.cause.unwrap_or_default(),
    };
    reply.answers().into_iter().map(item).collect()
}

fn value(found: &Value) -> v1::Value {
    let kind = match found {
        Value::Raw(bytes) => value::Kind::Raw(bytes.clone()),
        Value::Text(text) => value::Kind::Text(text.clone()),
        Value::Fields(fields) => {
            let fields = fields.iter().cloned().map(|(name, text)| value::Field { name, text });
            value::Kind::Fields(value::Fields { fields: fields.collect() })
        }
        Value::List(values) => {
            value::Kind::List(value::List { values: values.iter().map(value).collect() })
        }
    };
    v1::Value { kind: Some(kind) }
}

fn proof(reply: &Reply) -> Option<v1::Proof> {
    let receipt = |it: Receipt| v1::Receipt {
        shard: it.shard,
        partition: it.partition,
        node: it.node,
        platform: it.platform,
        level: it.level.to_string(),
        enclave: it.enclave,
        bytes: it.bytes.0,
    };
    reply.proof().map(Proof::from).map(|it| v1::Proof {
        dataset: it.dataset,
        version: it.version,
        manifest: it.manifest,
        level: it.level.to_string(),
        proven: it.proven,
        revealed_bits: it.revealed_bits,
        key_shared: it.key_shared,
        log_size: it.log_size,
        receipts: it.receipts.into_iter().map(receipt).collect(),
    })
}

fn bundle(reply: &Reply) -> Vec<u8> {
    reply.bundle().map(|bundle| bundle.0.clone()).unwrap_or_default()
}
