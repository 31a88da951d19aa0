//! Evaluating circuits.

use std::sync::Arc;

use quoth_client_core::{Evaluated, Evaluation, Values, VerifiedEvaluation, Verifier};
use quoth_merkle_commit::io::now;

use super::asking::{Answered, blocking, of_the_latest_kind};
use super::{Client, Saved};
use crate::Error;

impl Client {
    /// Evaluates a circuit once for each set of inputs, and decrypts nothing until all is verified.
    /// The server sees how many queries they fill, and neither inputs nor outputs.
    pub async fn eval(&self, dataset: &str, inputs: &[Values]) -> Result<Evaluated, Error> {
        let verified = self.verified_evaluation(dataset, inputs).await?;
        blocking(move || Ok(verified.decrypt()?)).await
    }

    /// The same, with a bundle that holds the exchange but no input and no output.
    pub async fn eval_and_save(
        &self,
        dataset: &str,
        inputs: &[Values],
    ) -> Result<Saved<Evaluated>, Error> {
        let verified = self.verified_evaluation(dataset, inputs).await?;
        let (outcome, bundle) = blocking(move || Ok(verified.decrypt_and_save())).await?;
        Ok(Saved { outcome: outcome.map_err(Error::from), bundle })
    }

    async fn verified_evaluation(
        &self,
        dataset: &str,
        inputs: &[Values],
    ) -> Result<VerifiedEvaluation, Error> {
        let inputs: Arc<[Values]> = inputs.into();
        let build = |dataset| {
            let inputs = inputs.clone();
            blocking(move || Ok(Ok(Evaluation::new(dataset, &inputs)?)))
        };
        let Answered { request, responses, log } = self
            .ask(dataset, of_the_latest_kind, build, Evaluation::exchange, Error::Unavailable)
            .await?;
        Ok(request.verify(responses, &Verifier::new(&log, &self.policy, now())?)?)
    }
}
