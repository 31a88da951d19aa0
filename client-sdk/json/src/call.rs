//! What a caller may ask, and the core's work for each.

use std::collections::BTreeMap;
use std::time::Duration;

use quoth_client_core::{
    Bundle, Error, Matches, Normalization, Number, Operation, Options, Outcome, Reading, Region,
};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{Base64, Dataset, Ended, Failure, Reply};

/// A call and its terms.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// What is asked.
    pub call: Call,
    /// See [`Options::token`].
    pub token: Option<String>,
    /// See [`Options::timeout`].
    pub timeout_ms: Option<u64>,
}

/// One of a client's methods, with its arguments.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Call {
    Get(Keys),
    Intersect(Keys),
    Eval(Inputs),
    Verify(Evidence),
    Normalize(Spelling),
    Datasets {},
    RotateKeys {},
}

/// A lookup or an intersection. The last four fields are those of [`Options`].
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(missing_docs)]
pub struct Keys {
    pub dataset: String,
    pub keys: Vec<Key>,
    #[serde(default)]
    pub save: bool,
    pub region: Option<Region>,
    #[serde(default)]
    pub parents: bool,
    pub max_revealed_bits: Option<u32>,
}

/// A number stands for its decimal digits. One with a fraction has no single spelling.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string or a whole number")]
#[allow(missing_docs)]
pub enum Key {
    Text(String),
    Number(u64),
}

/// An evaluation of a circuit for each set of inputs.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(missing_docs)]
pub struct Inputs {
    pub dataset: String,
    pub inputs: Vec<BTreeMap<String, Numbers>>,
    #[serde(default)]
    pub save: bool,
}

/// One input of a circuit.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number or a list of them")]
#[allow(missing_docs)]
pub enum Numbers {
    One(Number),
    Vector(Vec<Number>),
}

/// A bundle to check.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(missing_docs)]
pub struct Evidence {
    pub bundle: Base64,
}

/// A key, and a manifest's rule such as `email/v1`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(missing_docs)]
pub struct Spelling {
    pub rule: String,
    pub key: String,
}

/// Callers log errors, so the message leaves out the value that `serde` quotes, which may be a key.
pub fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, Error> {
    let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
    serde_json::from_slice(json).map_err(|error| {
        let cause = error.to_string();
        let quotes_a_value =
            cause.starts_with("invalid type") || cause.starts_with("invalid value");
        let start = cause.rfind("expected ").filter(|_| quotes_a_value).unwrap_or(0);
        Error::BadInput(format!("the request is malformed: {:.200}", &cause[start..]))
    })
}

impl Request {
    /// What to start the call's operation with.
    pub fn options(&self) -> Options {
        let timeout = self.timeout_ms.map(Duration::from_millis);
        let terms = Options { timeout, token: self.token.clone(), ..Options::default() };
        match self.call {
            Call::Get(Keys { save, region, parents, max_revealed_bits, .. })
            | Call::Intersect(Keys { save, region, parents, max_revealed_bits, .. }) => {
                Options { save, reading: Reading { region, parents }, max_revealed_bits, ..terms }
            }
            Call::Eval(Inputs { save, .. }) => Options { save, ..terms },
            _ => terms,
        }
    }
}

impl Call {
    /// The work of a machine. A failure that may come with a bundle is an [`Ended::Error`].
    pub async fn perform(self, operation: Operation) -> Result<Ended, Error> {
        let reply = match self {
            Self::Get(Keys { dataset, keys, .. }) => {
                let keys = texts(keys);
                return Ok(matches(operation.lookup(&dataset, &keys).await?, keys));
            }
            Self::Intersect(Keys { dataset, keys, .. }) => {
                let keys = texts(keys);
                return Ok(matches(operation.intersect(&dataset, &keys).await?, keys));
            }
            Self::Eval(Inputs { dataset, inputs, .. }) => {
                let inputs = Vec::from_iter(inputs.into_iter().map(values));
                let outcome = operation.eval(&dataset, &inputs).await?;
                return Ok(ended(outcome, |evaluated, bundle| Reply::Evaluated {
                    evaluated,
                    bundle,
                }));
            }
            Self::Verify(Evidence { bundle }) => {
                Reply::Verified(Box::new(operation.session().verify(Bundle::parse(&bundle.0)?)?))
            }
            Self::Normalize(Spelling { rule, key }) => {
                let rule = Normalization::try_from(rule).map_err(bad_input)?;
                Reply::Normalized(rule.apply(&key).map_err(bad_input)?)
            }
            Self::Datasets {} => {
                Reply::Datasets(operation.datasets().await?.iter().map(Dataset::from).collect())
            }
            Self::RotateKeys {} => {
                operation.session().rotate_keys();
                Reply::Done
            }
        };
        Ok(Ended::Result(reply))
    }
}

fn matches(outcome: Outcome<Matches>, keys: Vec<String>) -> Ended {
    ended(outcome, |matches, bundle| Reply::Matches { keys, matches, bundle })
}

fn ended<T>(outcome: Outcome<T>, reply: impl FnOnce(T, Option<Base64>) -> Reply) -> Ended {
    let bundle = outcome.bundle.map(|bundle| Base64(bundle.to_bytes()));
    match outcome.result {
        Ok(result) => Ended::Result(reply(result, bundle)),
        Err(error) => Ended::Error(Failure { bundle, ..error.into() }),
    }
}

fn texts(keys: Vec<Key>) -> Vec<String> {
    let text = |key| match key {
        Key::Text(text) => text,
        Key::Number(number) => number.to_string(),
    };
    keys.into_iter().map(text).collect()
}

fn values(inputs: BTreeMap<String, Numbers>) -> quoth_client_core::Numbers {
    let vector = |numbers| match numbers {
        Numbers::One(number) => vec![number],
        Numbers::Vector(numbers) => numbers,
    };
    inputs.into_iter().map(|(name, numbers)| (name, vector(numbers))).collect()
}

fn bad_input(cause: impl ToString) -> Error {
    Error::BadInput(cause.to_string())
}

#[test]
fn a_malformed_request_is_explained_without_its_keys() {
    for (json, cause) in [
        (
            r#"{"dataset": "d", "keys": "hunter2, expected hunter2"}"#,
            "expected a sequence at line 1",
        ),
        (r#"{"dataset": "d", "keys": [["hunter2"]]}"#, "expected a string or a whole number"),
        (r#"{"dataset": "d", "keys": [1.0]}"#, "expected a string or a whole number"),
        (r#"{"dataset": "d", "keys": [], "save": "hunter2"}"#, "expected a boolean"),
        (r#"{"dataset": "d", "key": "hunter2"}"#, "unknown field `key`, expected one of"),
        (r#"{"dataset": "d", "keys": ["hunter2\ud800"]}"#, "hex escape"),
    ] {
        let message = parse::<Keys>(json.as_bytes()).err().unwrap().to_string();
        assert!(message.contains(cause) && !message.contains("hunter2"), "{message}");
    }
}
