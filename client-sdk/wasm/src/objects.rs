//! The core's results as the plain objects of the SDK's `types.ts`.

use js_sys::{Array, Object, Uint8Array};
use quoth_client_core::{
    Attested, Bundle, Dataset, Error, Evaluated, ListedDataset, Matches, Membership, Number,
    Numbers, Outcome, Partition, Proof, Value, VerifiedBundle,
};
use wasm_bindgen::JsValue;

macro_rules! object {
    ($($name:ident: $value:expr),* $(,)?) => {
        $crate::objects::from_entries([$((stringify!($name), wasm_bindgen::JsValue::from($value))),*])
    };
}
pub(crate) use object;

/// Unlike assignment, this keeps a publisher's column named `__proto__` an ordinary field.
pub fn from_entries<'a>(entries: impl IntoIterator<Item = (&'a str, JsValue)>) -> JsValue {
    let pairs = array(entries, |(name, value)| Array::of2(&name.into(), &value).into());
    Object::from_entries(&pairs).expect("these are pairs").into()
}

pub fn array<T>(items: impl IntoIterator<Item = T>, each: impl FnMut(T) -> JsValue) -> JsValue {
    items.into_iter().map(each).collect::<Array>().into()
}

pub fn bytes(bytes: &[u8]) -> JsValue {
    Uint8Array::from(bytes).into()
}

/// The `Outcome` of a call that succeeded.
pub fn success(result: JsValue) -> JsValue {
    object! { result: result }
}

/// The `Outcome` of a call that failed.
pub fn failure(error: &Error, bundle: Option<&Bundle>) -> JsValue {
    let (kind, check) = match error {
        Error::BadInput(_) => ("bad-input", None),
        Error::Unavailable(_) => ("unavailable", None),
        Error::Unverified(cause) => ("unverified", Some(cause.check())),
    };
    let failure = object! {
        kind: kind,
        message: error.to_string(),
        check: check,
        resetsAt: error.quota_spent().map(|quota| quota.resets_at as f64),
        bundle: saved(bundle),
    };
    object! { failure: failure }
}

/// The outcome of a lookup or an intersection of these keys.
pub fn matches(keys: &[String], Outcome { result, bundle }: Outcome<Matches>) -> JsValue {
    match result {
        Ok(matches) => success(object! {
            items: array(0..keys.len(), |at| item(&keys[at], &matches.items[at], matches.matched[at].as_deref())),
            proof: proof(&matches.proof),
            bundle: saved(bundle.as_ref()),
        }),
        Err(error) => failure(&error, bundle.as_ref()),
    }
}

/// The outcome of evaluating a circuit.
pub fn evaluations(Outcome { result, bundle }: Outcome<Evaluated<Numbers>>) -> JsValue {
    match result {
        Ok(evaluated) => success(object! {
            outputs: array(&evaluated.outputs, outputs),
            proof: proof(&evaluated.proof),
            bundle: saved(bundle.as_ref()),
        }),
        Err(error) => failure(&error, bundle.as_ref()),
    }
}

pub fn verified_bundle(verified: VerifiedBundle) -> JsValue {
    object! {
        savedAt: verified.saved_at as f64,
        proof: proof(verified.proof()),
        items: array(verified.answers, |(key, it)| item(&key, &it, None)),
    }
}

pub fn listed(ListedDataset { name, versions, .. }: ListedDataset) -> JsValue {
    object! {
        name: name.as_str(),
        versions: array(versions.iter().flatten(), version),
        refusal: versions.err().map(|error| error.to_string()),
    }
}

fn version(dataset: &Dataset) -> JsValue {
    let manifest = dataset.manifest();
    object! {
        name: manifest.name.as_str(),
        version: manifest.version as f64,
        scheme: manifest.scheme.as_str(),
        kind: dataset.mode(),
        isSet: dataset.is_set(),
        manifest: dataset.digest().to_string(),
        publishedAt: manifest.published_at as f64,
        shards: manifest.shards.len(),
        partitions: dataset.partitions(),
        revealedBits: dataset.revealed_bits(),
        records: dataset.records().map(|count| count as f64),
        normalization: dataset.rule().map(String::from),
        keyParts: dataset.key_parts(),
        hasPaths: dataset.has_paths(),
    }
}

fn proof(proof: &Proof) -> JsValue {
    let manifest = proof.dataset.manifest();
    let receipt = |attested: &Attested| {
        object! {
            shard: attested.shard,
            partition: attested.partition.as_ref().map(Partition::number),
            node: attested.node.as_str(),
            platform: attested.platform.as_str(),
            level: attested.level.to_string(),
            enclave: attested.receipt.enclave.to_string(),
            bytes: bytes(&attested.receipt.to_bytes()),
        }
    };
    object! {
        dataset: manifest.name.as_str(),
        version: manifest.version as f64,
        manifest: proof.dataset.digest().to_string(),
        level: proof.level.to_string(),
        proven: proof.proven,
        revealedBits: proof.revealed_bits,
        keyShared: proof.key_shared,
        logSize: proof.log_size as f64,
        receipts: array(&proof.receipts, receipt),
    }
}

fn saved(bundle: Option<&Bundle>) -> Option<JsValue> {
    bundle.map(|bundle| bytes(&bundle.to_bytes()))
}

/// A circuit's whole numbers and decimals have at most 15 digits, so a double holds them.
fn outputs(values: &Numbers) -> JsValue {
    let output = |numbers: &[Number]| match *numbers {
        [number] => number.to_f64().into(),
        _ => array(numbers, |number| number.to_f64().into()),
    };
    from_entries(values.iter().map(|(name, numbers)| (name.as_str(), output(numbers))))
}

/// A field that does not apply is left out.
fn item(key: &str, outcome: &Membership<Value>, matched: Option<&str>) -> JsValue {
    let fields = [
        ("key", Some(key.into())),
        ("status", Some(outcome.status().into())),
        ("value", outcome.value().map(value)),
        ("columns", outcome.value().and_then(columns)),
        ("matched", matched.map(JsValue::from)),
        ("cause", outcome.cause().map(|cause| cause.to_string().into())),
    ];
    from_entries(fields.into_iter().filter_map(|(name, field)| Some((name, field?))))
}

fn value(found: &Value) -> JsValue {
    match found {
        Value::Raw(raw) => bytes(raw),
        Value::Text(text) => text.into(),
        Value::Fields(fields) => {
            from_entries(fields.iter().map(|(name, text)| (name.as_str(), text.into())))
        }
        Value::List(values) => array(values, value),
    }
}

/// An object puts names that are numbers first, so the publisher's order is given beside it.
fn columns(found: &Value) -> Option<JsValue> {
    match found {
        Value::Fields(fields) => Some(array(fields, |(name, _)| name.into())),
        Value::List(values) => columns(values.first()?),
        Value::Raw(_) | Value::Text(_) => None,
    }
}
