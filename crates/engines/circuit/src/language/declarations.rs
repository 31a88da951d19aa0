//! Settings, inputs, plains and outputs.

use std::collections::{BTreeMap, BTreeSet};

use quoth_lattice::is_prime;

use super::statement::{Body, Statement, Word, statements};
use super::wiring::{Meaning, Wiring};
use super::{
    Circuit, CircuitError, Field, MAX_INPUTS, MAX_OUTPUTS, MAX_PLAINS, MAX_STEPS, MAX_TEXT_BYTES,
    Output, Plain, Wire, require,
};
use crate::settings::{DEGREES, MAX_DEGREE};

const FORMAT: u64 = 1;
const DEFAULT_BITS: u64 = 16;
const MAX_BITS: u64 = 40;

/// All that a text says.
pub(crate) struct Parsed {
    pub(crate) circuit: Circuit,
    /// The degree that it insists on.
    pub(crate) degree: Option<usize>,
    /// Each plain's line, and its numbers if it has any.
    pub(crate) numbers: Vec<(u64, Vec<i64>)>,
}

/// Takes numbered lines.
pub(crate) fn parse<'a>(
    lines: impl IntoIterator<Item = (u64, &'a str)>,
) -> Result<Parsed, CircuitError> {
    let Sorted { settings, is_modular, statements, text } = Sorted::new(lines)?;
    let (mut circuit, degree) = settle(&settings, is_modular)?;
    circuit.text.extend(text);

    let (mut wiring, mut numbers, mut columns) = (Wiring::default(), Vec::new(), BTreeSet::new());
    for Statement { line, name, body } in &statements {
        let meaning = match body {
            Body::Input { length, columns: names } => {
                let fields = circuit.input_fields(*line, name, *length, names)?;
                for Field { name, .. } in &fields {
                    require!(columns.insert(name.clone()), *line, "two inputs are called {name}");
                }
                circuit.inputs.push(fields);
                let name = (*name).to_owned();
                circuit.wires.push(Wire { name, line: *line, switches: 0, is_product: false });
                Meaning::Wire(circuit.wires.len() - 1)
            }
            Body::Plain { length, numbers: words } => {
                numbers.push((*line, circuit.plain_numbers(*line, name, *length, words)?));
                circuit.plains.push(Plain { name: (*name).to_owned(), length: *length });
                Meaning::Plain(circuit.plains.len() - 1)
            }
            Body::Step { operator, operands } => Meaning::Step { operator, operands },
            Body::Setting(_) | Body::Modular | Body::Output { .. } => continue,
        };
        wiring.define(name, *line, meaning)?;
    }
    for Statement { line, name, body } in &statements {
        let word = Word { line: *line, text: name };
        match body {
            Body::Step { .. } => drop(wiring.wire(&mut circuit, word)?),
            Body::Output { length } => {
                let (field, wire) =
                    (circuit.field(*line, name, *length)?, wiring.wire(&mut circuit, word)?);
                let is_new = circuit.outputs.iter().all(|output| output.wire != wire);
                require!(is_new, *line, "{name} is an output already");
                circuit.outputs.push(Output { field, wire, line: *line });
            }
            _ => {}
        }
    }
    let last_line = statements.last().map_or(1, |last| last.line);
    require!(!circuit.outputs.is_empty(), last_line, "the circuit has no `output`");
    circuit.check_all_used(&numbers)?;
    Ok(Parsed { circuit, degree, numbers })
}

/// Statements within the limits, with the settings set apart.
#[derive(Default)]
struct Sorted<'a> {
    /// Each one's line and number.
    settings: BTreeMap<&'a str, (u64, u64)>,
    is_modular: bool,
    statements: Vec<Statement<'a>>,
    text: Vec<String>,
}

impl<'a> Sorted<'a> {
    fn new(lines: impl IntoIterator<Item = (u64, &'a str)>) -> Result<Self, CircuitError> {
        let mut sorted = Self::default();
        let (mut counts, mut bytes) = (BTreeMap::<&str, usize>::new(), 0);
        for statement in statements(lines) {
            let statement = statement?;
            let Statement { line, name, .. } = statement;
            let (kind, limit) = match statement.body {
                Body::Setting(number) => {
                    let is_known = name != "format" || number == FORMAT;
                    require!(is_known, line, "this release does not know format {number}");
                    let is_new = sorted.settings.insert(name, (line, number)).is_none();
                    require!(is_new, line, "{name} is set twice");
                    continue;
                }
                Body::Modular => {
                    require!(!sorted.is_modular, line, "{name} is set twice");
                    sorted.is_modular = true;
                    continue;
                }
                Body::Input { .. } => ("inputs", MAX_INPUTS),
                Body::Plain { .. } => ("plains", MAX_PLAINS),
                Body::Step { .. } => ("steps", MAX_STEPS),
                Body::Output { .. } => ("outputs", MAX_OUTPUTS),
            };
            let (count, text) = (counts.entry(kind).or_default(), statement.to_string());
            (*count, bytes) = (*count + 1, bytes + text.len() + r#""","#.len());
            require!(*count <= limit, line, "too large: a circuit has at most {limit} {kind}");
            require!(
                bytes <= MAX_TEXT_BYTES,
                line,
                "too large: a manifest has room for {MAX_TEXT_BYTES} bytes of statements; shorten the names"
            );
            sorted.text.push(text);
            sorted.statements.push(statement);
        }
        Ok(sorted)
    }
}

/// An empty circuit with these settings, and the degree if they name one.
fn settle(
    settings: &BTreeMap<&str, (u64, u64)>,
    is_modular: bool,
) -> Result<(Circuit, Option<usize>), CircuitError> {
    let degree = match settings.get("degree") {
        None => None,
        Some(&(line, degree)) => {
            let known = DEGREES.into_iter().find(|&known| known as u64 == degree);
            require!(known.is_some(), line, "the degree must be one of {DEGREES:?}");
            known
        }
    };
    let (line, slots) = settings.get("slots").copied().unwrap_or((1, 1));
    let most = degree.unwrap_or(MAX_DEGREE) as u64 / 2;
    require!(
        slots.is_power_of_two() && slots <= most,
        line,
        "slots must be a power of two up to {most}"
    );

    let modulus = match (settings.get("bits"), settings.get("modulus")) {
        (Some(_), Some(&(line, _))) => {
            return Err(CircuitError::at(line, "give bits or modulus, not both"));
        }
        (None, Some(&(line, modulus))) => {
            // Slots exist at the degree N if the modulus is 1 modulo 2N.
            let step = 2 * degree.unwrap_or(DEGREES[0]).max(2 * slots as usize) as u64;
            require!(
                is_prime(modulus) && modulus % step == 1 && modulus >> MAX_BITS <= 1,
                line,
                "the modulus must be a prime of up to {} bits that is 1 modulo {step}; `bits` chooses one",
                MAX_BITS + 1
            );
            modulus
        }
        (bits, None) => {
            let (line, bits) = bits.copied().unwrap_or((1, DEFAULT_BITS));
            require!(bits <= MAX_BITS, line, "bits must be at most {MAX_BITS}");
            let mut candidates = ((1 << bits.max(DEFAULT_BITS)) + 1..).step_by(2 * MAX_DEGREE);
            candidates.find(|&candidate| is_prime(candidate)).expect("primes do not run out")
        }
    };
    let mut text = vec![format!("modulus {modulus}"), format!("slots {slots}")];
    text.extend(is_modular.then(|| "arithmetic modular".to_owned()));
    let (slots, (wires, inputs, plains, steps, outputs)) = (slots as usize, Default::default());
    Ok((
        Circuit { modulus, slots, is_modular, wires, inputs, plains, steps, outputs, text },
        degree,
    ))
}

impl Circuit {
    fn field(&self, line: u64, name: &str, length: Option<usize>) -> Result<Field, CircuitError> {
        let (slots, length) = (self.slots, length.unwrap_or(self.slots));
        require!(length <= slots, line, "{name} has {length} numbers, and `slots` is {slots}");
        Ok(Field { name: name.to_owned(), length })
    }

    fn input_fields(
        &self,
        line: u64,
        name: &str,
        length: Option<usize>,
        columns: &[&str],
    ) -> Result<Vec<Field>, CircuitError> {
        if columns.is_empty() {
            return Ok(vec![self.field(line, name, length)?]);
        }
        self.field(line, name, Some(columns.len()))?;
        columns.iter().map(|column| self.field(line, column, Some(1))).collect()
    }

    fn plain_numbers(
        &self,
        line: u64,
        name: &str,
        length: Option<usize>,
        words: &[Word],
    ) -> Result<Vec<i64>, CircuitError> {
        let numbers = words.iter().map(|word| word.number(self.largest_number()));
        let (numbers, found) = (numbers.collect::<Result<_, _>>()?, words.len());
        match length {
            None => require!(
                found <= 1,
                line,
                "{name} has {found} numbers; write `plain {name}[{found}]`"
            ),
            Some(length) => {
                self.field(line, name, Some(length))?;
                require!(
                    found == 0 || found == length,
                    line,
                    "{name}[{length}] has {found} numbers"
                );
            }
        }
        Ok(numbers)
    }

    /// Something that leads to no output is most likely a slip of the pen.
    fn check_all_used(&self, plain_lines: &[(u64, Vec<i64>)]) -> Result<(), CircuitError> {
        for (Wire { name, line, .. }, last_use) in self.wires.iter().zip(self.last_uses()) {
            require!(last_use.is_some(), *line, "{name} is never used");
        }
        for (index, (Plain { name, .. }, (line, _))) in
            self.plains.iter().zip(plain_lines).enumerate()
        {
            let constant = Some(super::Constant::Plain(index));
            require!(
                self.steps.iter().any(|step| step.constant() == constant),
                *line,
                "{name} is never used"
            );
        }
        Ok(())
    }
}
