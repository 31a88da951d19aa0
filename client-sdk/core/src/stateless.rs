//! The part of a lookup that is particular to the stateless engine.

use quoth_records::Value;
use quoth_sealpir::{Location, Opening};
use quoth_stateless::{Client, Pending, Plan};

use crate::{
    Answers, Bundle, Dataset, EvaluationKeys, Exchange, RequestError, VerifiedExchange, VerifyError,
};

/// Every query has secrets of its own, which end with its lookup.
pub(crate) struct Secrets {
    client: Client,
    wanted: Vec<String>,
    queries: Vec<(Location, Pending)>,
}

impl Secrets {
    pub(crate) fn encrypt(
        dataset: Dataset,
        plan: Plan,
        wanted: &[impl AsRef<str>],
    ) -> Result<(Exchange, Self), RequestError> {
        let client = Client::new(plan);
        let encrypt = |key: Vec<u8>| {
            let location = client.plan().table().locate(&key);
            let (query, pending) = client.query(location.home).or(Err(RequestError::Randomness))?;
            Ok((query, (location, pending)))
        };
        let keys = dataset.normalize(wanted)?;
        let (public, queries) =
            keys.into_iter().map(encrypt).collect::<Result<_, RequestError>>()?;
        let wanted = wanted.iter().map(|key| key.as_ref().to_owned()).collect();
        let exchange = Exchange::new(dataset, EvaluationKeys::new(Vec::new()), public)?;
        Ok((exchange, Self { client, wanted, queries }))
    }

    /// Adds the rows to the bundle, if there is one and their paths hold.
    pub(crate) fn decrypt(
        self,
        exchange: &VerifiedExchange,
        bundle: Option<&mut Bundle>,
    ) -> Result<Answers, VerifyError> {
        // As with SealPIR, every shard's reply is opened, and none is skipped after a failure.
        let (mut openings, mut failure) = (Vec::new(), None);
        for (index, (location, pending)) in self.queries.iter().enumerate() {
            for (shard, replies) in exchange.replies().iter().enumerate() {
                match self.client.open(pending, shard, &replies[index]) {
                    Ok(rows) if shard == location.shard => openings.push(rows),
                    Ok(_) => {}
                    Err(error) => failure = failure.or(Some(error)),
                }
            }
        }
        failure.map_or(Ok(()), Err)?;
        if let Some(bundle) = bundle {
            bundle.claim(self.wanted.iter().zip(&openings));
        }
        let (proof, plan) = (exchange.proof(), self.client.plan());
        let values = self.queries.iter().zip(&openings);
        let values = values
            .map(|((at, _), rows)| proof.dataset.value(&plan.table().extract(at, &rows.rows)?));
        Ok(Answers { values: values.collect(), unresolved: Vec::new(), proof: proof.clone() })
    }
}

/// The value that saved rows prove for a key.
pub(crate) fn check_claim(
    dataset: &Dataset,
    plan: &Plan,
    key: &str,
    opening: &Opening,
) -> Result<Option<Value>, VerifyError> {
    let normalized = dataset.normalize(&[key]).or(Err(VerifyError::DamagedBundle))?;
    let location = plan.table().locate(&normalized[0]);
    plan.table().check(location.shard, location.home, opening)?;
    Ok(plan.table().extract(&location, &opening.rows).and_then(|stored| dataset.value(&stored)))
}
