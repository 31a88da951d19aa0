//! The SDK's results as the classes of `quoth.results`.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyBytes, PyDict, PyTuple};
use quoth_client::{
    Attested, Error, Evaluated, ListedDataset, Matches, Membership, Number, Numbers, Partition,
    Proof, Saved, Value, VerifiedBundle,
};

use crate::errors::exception;

/// What came of replies whose receipts held, and their bundle if one was asked for.
pub struct Outcome<T> {
    result: Result<T, Error>,
    bundle: Option<Vec<u8>>,
}

impl<T> Outcome<T> {
    pub fn saved(saved: Saved<T>) -> Self {
        Self { result: saved.outcome, bundle: Some(saved.bundle.to_bytes()) }
    }

    pub fn unsaved(result: T) -> Self {
        Self { result: Ok(result), bundle: None }
    }

    /// A failure takes the bundle with it, since that is then the evidence.
    fn unpack(self, py: Python) -> PyResult<(T, Option<Vec<u8>>)> {
        match self.result.map_err(exception) {
            Ok(result) => Ok((result, self.bundle)),
            Err(error) => error.value(py).setattr("bundle", self.bundle).and(Err(error)),
        }
    }
}

pub fn matches(py: Python, asked: Vec<String>, outcome: Outcome<Matches>) -> PyResult<Py<PyAny>> {
    let (Matches { items, matched, proof: proved, .. }, bundle) = outcome.unpack(py)?;
    list(&proof(py, &proved, bundle)?, asked.into_iter().zip(items).zip(matched))
}

pub fn evaluations(py: Python, outcome: Outcome<Evaluated<Numbers>>) -> PyResult<Py<PyAny>> {
    let (Evaluated { outputs, proof: proved, .. }, bundle) = outcome.unpack(py)?;
    let (proof, class) = (proof(py, &proved, bundle)?, class(py, "Evaluation")?);
    let evaluation = |outputs: Numbers| {
        let named = PyDict::new(py);
        for (name, numbers) in outputs {
            let number = |number| match number {
                Number::Whole(whole) => whole.into_py_any(py),
                Number::Real(real) => real.into_py_any(py),
            };
            let numbers = numbers.into_iter().map(number).collect::<PyResult<Vec<_>>>()?;
            match &numbers[..] {
                [only] => named.set_item(name, only)?,
                _ => named.set_item(name, numbers)?,
            }
        }
        class.call1((named, &proof))
    };
    outputs.into_iter().map(evaluation).collect::<PyResult<Vec<_>>>()?.into_py_any(py)
}

pub fn verified_bundle(py: Python, bundle: VerifiedBundle) -> PyResult<Py<PyAny>> {
    let proof = proof(py, bundle.proof(), None)?;
    let answers = list(&proof, bundle.answers.into_iter().map(|answer| (answer, None)))?;
    let fields = (bundle.saved_at, answers, &proof);
    Ok(class(py, "VerifiedBundle")?.call1(fields)?.unbind())
}

pub fn datasets(py: Python, listed: Vec<ListedDataset>) -> PyResult<Py<PyAny>> {
    let class = class(py, "Dataset")?;
    let dataset = |ListedDataset { name, versions, .. }: ListedDataset| {
        let latest = versions.iter().flatten().next();
        class.call1((
            name.as_str(),
            latest.map(|it| it.manifest().version),
            latest.map(|it| it.mode()),
            latest.and_then(|it| it.rule()).map(String::from),
            latest.map(|it| it.key_parts()),
            versions.as_ref().err().map(ToString::to_string),
            latest.map(|it| it.partitions()),
            latest.map(|it| it.revealed_bits()),
            latest.and_then(|it| it.records()),
        ))
    };
    listed.into_iter().map(dataset).collect::<PyResult<Vec<_>>>()?.into_py_any(py)
}

/// Takes each key with what became of it, and the domain that it matched.
fn list(
    proof: &Bound<PyAny>,
    outcomes: impl Iterator<Item = ((String, Membership<Value>), Option<String>)>,
) -> PyResult<Py<PyAny>> {
    let (py, class) = (proof.py(), class(proof.py(), "Answer")?);
    let answer = |((key, outcome), matched): ((_, Membership<_>), _)| {
        let found = outcome.value().map(|found| value(py, found)).transpose()?;
        let cause = outcome.cause().map(|cause| cause.to_string());
        class.call1((key, outcome.status(), found, proof, cause, matched))
    };
    outcomes.map(answer).collect::<PyResult<Vec<_>>>()?.into_py_any(py)
}

fn value(py: Python, found: &Value) -> PyResult<Py<PyAny>> {
    match found {
        Value::Raw(bytes) => PyBytes::new(py, bytes).into_py_any(py),
        Value::Text(text) => text.into_py_any(py),
        Value::Fields(fields) => fields.into_py_dict(py)?.into_py_any(py),
        Value::List(values) => {
            let values = values.iter().map(|found| value(py, found));
            values.collect::<PyResult<Vec<_>>>()?.into_py_any(py)
        }
    }
}

fn proof<'py>(
    py: Python<'py>,
    proof: &Proof,
    bundle: Option<Vec<u8>>,
) -> PyResult<Bound<'py, PyAny>> {
    let receipt = |Attested { shard, partition, node, platform, level, receipt, .. }: &Attested| {
        let (enclave, raw) = (receipt.enclave.to_string(), receipt.to_bytes());
        let partition = partition.as_ref().map(Partition::number);
        let fields =
            (*shard, node.as_str(), platform.as_str(), level.to_string(), enclave, raw, partition);
        class(py, "Receipt")?.call1(fields)
    };
    let receipts = proof.receipts.iter().map(receipt).collect::<PyResult<Vec<_>>>()?;
    let fields = (
        proof.dataset.manifest().name.as_str(),
        proof.version(),
        proof.dataset.digest().to_string(),
        proof.level.to_string(),
        proof.proven,
        proof.log_size,
        PyTuple::new(py, receipts)?,
        bundle,
        proof.revealed_bits,
        proof.key_shared,
    );
    class(py, "Proof")?.call1(fields)
}

fn class<'py>(py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
    py.import("quoth.results")?.getattr(name)
}
