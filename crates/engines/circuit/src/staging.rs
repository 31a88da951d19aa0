//! From gates to stages. This is where relinearisations, modulus switches and refreshes are placed.
//!
//! Gates are taken in order. When the next would be too noisy, or reads a number that is still to be
//! rounded, the stage ends. Every wire that is still needed is then refreshed, and starts the next.

use std::collections::BTreeMap;

use quoth_language::{Circuit, CircuitError, Id, Node, refuse, require};
use quoth_refresh::MAX_CIPHERTEXTS;

use crate::Settings;
use crate::lowering::{Gate, Netlist};
use crate::noise::{LIMIT, Noise};
use crate::stage::{Operation, Port, Stage, Step, Wire};

/// Each takes two exchanges, and so two quotes.
const MAX_STAGES: usize = 256;

/// Why gates could not be staged.
pub(crate) enum Refusal {
    /// Larger parameters might do.
    TooDeep(CircuitError),
    Other(CircuitError),
}

struct Staging<'a> {
    nodes: &'a [Node],
    netlist: &'a Netlist,
    noise: Noise,
    may_refresh: bool,
    done: Vec<Stage>,
    stage: Stage,
    /// Where this stage holds each of the netlist's wires that is still needed.
    held: BTreeMap<usize, Port>,
}

pub(crate) fn stages(
    circuit: &Circuit,
    netlist: &Netlist,
    noise: Noise,
    may_refresh: bool,
) -> Result<Vec<Stage>, Refusal> {
    let (nodes, (done, stage, held)) = (&circuit.program.nodes[..], Default::default());
    let mut staging = Staging { nodes, netlist, noise, may_refresh, done, stage, held };
    staging.begin(netlist.inputs.iter().copied().enumerate())?;
    let mut last_uses = BTreeMap::new();
    for (index, (gate, _)) in netlist.gates.iter().enumerate() {
        last_uses.extend(gate.wires().into_iter().map(|wire| (wire, index)));
    }
    last_uses.extend(netlist.outputs.iter().map(|&(wire, _)| (wire, usize::MAX)));
    staging.held.retain(|wire, _| last_uses.contains_key(wire));

    for (index, &(gate, node)) in netlist.gates.iter().enumerate() {
        let port = staging.place(gate, node)?;
        gate.wires()
            .iter()
            .filter(|wire| last_uses[wire] == index)
            .for_each(|wire| _ = staging.held.remove(wire));
        staging.held.insert(netlist.inputs.len() + index, port);
    }
    let outputs = netlist.outputs.iter().map(|(wire, _)| staging.held[wire]).collect();
    staging.end(outputs);
    Ok(staging.done)
}

impl Staging<'_> {
    fn place(&mut self, gate: Gate, node: Id) -> Result<Port, Refusal> {
        if gate.wires().iter().any(|wire| self.held[wire].digits > 0) {
            let Node { line, name, .. } = &self.nodes[node];
            if !self.may_refresh {
                let cause =
                    format_args!("{name} computes with a rounded number, which needs `--refresh`");
                return Err(CircuitError::at(*line, cause).into());
            }
            self.refresh(node)?;
        }
        let step = match gate {
            Gate::Round { operand, digits } => return Ok(Port { digits, ..self.held[&operand] }),
            Gate::Step(step) => step,
        };
        let (steps, operands) =
            (self.stage.steps.len(), step.wires().map(|it| (it, self.held[&it])));
        let operands = Vec::from_iter(operands);
        match self.relinearise_and_push(step, node) {
            Err(Refusal::TooDeep(_)) if self.may_refresh && steps > 0 => {
                self.stage.steps.truncate(steps);
                self.stage.wires.truncate(self.stage.inputs + steps);
                self.held.extend(operands);
                self.refresh(node)?;
                self.relinearise_and_push(step, node)
            }
            placed => placed,
        }
    }

    /// A product is relinearised as late as can be, so a sum of products needs that only once.
    fn relinearise_and_push(&mut self, step: Step, node: Id) -> Result<Port, Refusal> {
        for wire in step.wires().filter(|_| step.takes_no_product() && !self.netlist.is_as_written)
        {
            let operand = self.held[&wire].wire;
            if self.stage.wires[operand].is_product {
                let ordinary =
                    self.push(Step { operand, operation: Operation::Relinearise }, node)?;
                self.held.insert(wire, ordinary);
            }
        }
        self.push(step.rewired(|wire| self.held[&wire].wire), node)
    }

    fn push(&mut self, step: Step, node: Id) -> Result<Port, Refusal> {
        let mut wire = self.typed(&step, node)?;
        wire.noise = self.noise.after(&step, &self.stage.wires, &wire);
        self.ensure_decrypts(&wire)?;
        self.stage.steps.push(step);
        self.stage.wires.push(wire);
        Ok(Port { wire: self.stage.wires.len() - 1, digits: 0 })
    }

    /// The wire that a step makes, if its operands suit it. Only steps as written can fail to.
    fn typed(&self, step: &Step, node: Id) -> Result<Wire, CircuitError> {
        let (wires, line) = (&self.stage.wires, self.nodes[node].line);
        let (first, name) = (&wires[step.operand], |wire: &Wire| &self.nodes[wire.node].name);
        for operand in step.wires().map(|wire| &wires[wire]) {
            require!(
                operand.switches == first.switches,
                line,
                "ill-typed: {} and {} are at different levels, after {} and {} of switch_modulus",
                name(first),
                name(operand),
                first.switches,
                operand.switches
            );
            let suits = !(operand.is_product && step.takes_no_product());
            require!(
                suits,
                line,
                "ill-typed: {} is a product; relinearise it first",
                name(operand)
            );
        }
        let is_product = match step.operation {
            Operation::Multiply(_) | Operation::Square => true,
            Operation::Relinearise if first.is_product => false,
            Operation::Relinearise => {
                refuse!(line, "ill-typed: {} is no product to relinearise", name(first))
            }
            _ => step.wires().any(|wire| wires[wire].is_product),
        };
        let switches = first.switches + usize::from(step.operation == Operation::SwitchModulus);
        Ok(Wire { node, switches, is_product, noise: 0.0 })
    }

    fn ensure_decrypts(&self, wire: &Wire) -> Result<(), Refusal> {
        let Node { line, name, .. } = &self.nodes[wire.node];
        let cause = match wire.noise {
            noise if noise < LIMIT => return Ok(()),
            f64::INFINITY => format!("{name} has no prime left to drop"),
            noise => {
                let bits = (noise / LIMIT).log2().ceil().max(1.0);
                format!(
                    "at worst, the noise of {name} is {bits:.0} bits more than can be decrypted"
                )
            }
        };
        Err(Refusal::TooDeep(CircuitError::at(*line, format_args!("too deep: {cause}"))))
    }

    /// Ends the stage before this node's gate, and starts the next.
    fn refresh(&mut self, node: Id) -> Result<(), Refusal> {
        let held = std::mem::take(&mut self.held);
        let cause = if held.len() > MAX_CIPHERTEXTS {
            format!(
                "too large: over {MAX_CIPHERTEXTS} ciphertexts would have to be refreshed here; use vectors"
            )
        } else if self.done.len() + 1 == MAX_STAGES {
            format!("too deep: a circuit has at most {MAX_STAGES} stages")
        } else {
            let carried = Vec::from_iter(
                held.iter().map(|(&it, port)| (it, self.stage.wires[port.wire].node)),
            );
            self.end(held.into_values().collect());
            return self.begin(carried);
        };
        Err(Refusal::TooDeep(CircuitError::at(self.nodes[node].line, cause)))
    }

    /// Takes the netlist's wires that arrive fresh, each with its node.
    fn begin(&mut self, inputs: impl IntoIterator<Item = (usize, Id)>) -> Result<(), Refusal> {
        for (input, node) in inputs {
            let wire = Wire { node, switches: 0, is_product: false, noise: self.noise.fresh() };
            self.ensure_decrypts(&wire)?;
            self.held.insert(input, Port { wire: self.stage.inputs, digits: 0 });
            self.stage.wires.push(wire);
            self.stage.inputs += 1;
        }
        Ok(())
    }

    /// Each output drops as many primes as its noise allows, to be small and quick to decrypt.
    fn end(&mut self, outputs: Vec<Port>) {
        for Port { mut wire, digits } in outputs {
            let node = self.stage.wires[wire].node;
            while !self.netlist.is_as_written
                && let Ok(smaller) =
                    self.push(Step { operand: wire, operation: Operation::SwitchModulus }, node)
            {
                wire = smaller.wire;
            }
            self.stage.outputs.push(Port { wire, digits });
        }
        self.done.push(std::mem::take(&mut self.stage));
    }
}

impl From<CircuitError> for Refusal {
    fn from(error: CircuitError) -> Self {
        Self::Other(error)
    }
}

impl Refusal {
    /// `settings` are the largest that were tried.
    pub(crate) fn into_error(self, Settings { degree, primes }: &Settings) -> CircuitError {
        match self {
            Self::TooDeep(CircuitError { line, cause, .. }) => CircuitError::at(
                line,
                format_args!("{cause}, even with {} primes at degree {degree}", primes.len()),
            ),
            Self::Other(error) => error,
        }
    }
}
