//! A client's inputs and outputs. No error here holds a number that was given or computed.

use zeroize::Zeroizing;

use crate::circuit::Hazard;
use crate::interval::Interval;
use crate::{Arithmetic, Circuit, Field, Kind, Number, Numbers};

/// One evaluation's inputs, for which every result is exact. Only [`Circuit::check_inputs`] makes them.
pub struct Inputs(Zeroizing<Vec<Vec<i64>>>);

/// Why an evaluation's inputs do not suit the circuit.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum InputError {
    #[error("the input {0} is missing")]
    Missing(String),
    #[error("the circuit has no input {0:?}")]
    Unknown(String),
    #[error("the input {name} has {found} numbers in place of {expected}")]
    Length { name: String, found: usize, expected: usize },
    #[error("the input {name} takes only {kind}")]
    Kind { name: String, kind: Kind },
    #[error("the input {name} has a number that is not from {least} to {greatest}")]
    Range { name: String, least: String, greatest: String },
    #[error(
        "with these inputs {name} could fall outside -{largest} to {largest} and wrap around; give smaller inputs, or publish the circuit with {remedy}"
    )]
    CouldWrap { name: String, largest: String, remedy: &'static str },
    #[error("with these inputs {0} could divide by zero")]
    CouldDivideByZero(String),
    #[error(
        "the output {name} could fall outside -{largest} to {largest} and wrap around, since this version does not bound the server's inputs; its publisher must run `quoth publish` on the circuit again"
    )]
    NoBounds { name: String, largest: String },
}

impl Inputs {
    /// The words of each `input` statement.
    pub fn words(&self) -> &[Vec<i64>] {
        &self.0
    }
}

impl Circuit {
    /// Takes the inputs for one evaluation, if every result is exact with them.
    pub fn check_inputs(&self, numbers: &Numbers) -> Result<Inputs, InputError> {
        let (program, mut inputs) = (&self.program, Inputs(Zeroizing::default()));
        for fields in &program.inputs {
            let words =
                inputs.0.push_mut(Vec::with_capacity(fields.iter().map(|it| it.length).sum()));
            fields.iter().try_for_each(|field| self.check_field(field, numbers, words))?;
        }
        if numbers.len() != program.input_fields().count() {
            let unknown =
                numbers.keys().find(|&name| program.input_fields().all(|it| it.name != *name));
            return Err(InputError::Unknown(unknown.cloned().unwrap_or_default()));
        }
        let exactly =
            |input: usize| inputs.0[input].iter().copied().map(Interval::exactly).collect();
        match (!program.has_ranges()).then(|| self.first_hazard(exactly)).flatten() {
            Some(hazard) => Err(self.refusal(&hazard)),
            None => Ok(inputs),
        }
    }

    /// One evaluation's outputs. `word` takes the number of an output, and of an element in it.
    pub fn outputs(&self, mut word: impl FnMut(usize, usize) -> i64) -> Numbers {
        let named = |(output, field): (usize, &Field)| {
            let numbers = (0..field.length).map(|index| field.kind.number(word(output, index)));
            (field.name.clone(), numbers.collect())
        };
        self.program.output_fields().enumerate().map(named).collect()
    }

    fn check_field(
        &self,
        field: &Field,
        given: &Numbers,
        words: &mut Vec<i64>,
    ) -> Result<(), InputError> {
        let Field { ref name, length, kind, range } = *field;
        let numbers = given.get(name).ok_or_else(|| InputError::Missing(name.clone()))?;
        if numbers.len() != length {
            return Err(InputError::Length {
                name: name.clone(),
                found: numbers.len(),
                expected: length,
            });
        }
        let widest = match kind {
            Kind::Float => [f64::MIN, f64::MAX].map(Number::Real),
            Kind::Fixed(_) => [-1, 1].map(|sign| kind.number(sign * self.largest_units())),
        };
        for &number in numbers {
            let real = number.to_f64();
            let excludes =
                |[least, greatest]: &[Number; 2]| real < least.to_f64() || real > greatest.to_f64();
            if let Some(limits) = range.iter().chain([&widest]).find(|&limits| excludes(limits)) {
                let [least, greatest] = limits.map(|limit| kind.format(limit));
                return Err(InputError::Range { name: name.clone(), least, greatest });
            }
            let word = kind.word(number).filter(|_| real.is_finite());
            words.push(word.ok_or_else(|| InputError::Kind { name: name.clone(), kind })?);
        }
        Ok(())
    }

    fn refusal(
        &self,
        &Hazard { node, largest, may_divide_by_zero, is_certain }: &Hazard,
    ) -> InputError {
        let (name, largest) = (node.name.to_string(), node.kind.number(largest).to_string());
        let remedy = match self.arithmetic {
            _ if may_divide_by_zero => return InputError::CouldDivideByZero(name),
            _ if self.bounds.len() < self.program.plains.len() && !is_certain => {
                return InputError::NoBounds { name, largest };
            }
            Arithmetic::Modulo(_) if self.program.is_stepwise => {
                "more `bits` or `arithmetic modular`"
            }
            Arithmetic::Modulo(_) => "ranges for its inputs",
            Arithmetic::Words => "floats",
        };
        InputError::CouldWrap { name, largest, remedy }
    }
}
