//! Seeded random circuits, with their results by plain arithmetic.

use quoth_client::Values;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Map, Value, json};

pub const OPERATIONS: [&str; 11] = [
    "add",
    "subtract",
    "multiply",
    "add_plain",
    "subtract_plain",
    "multiply_plain",
    "negate",
    "square",
    "relinearise",
    "rotate",
    "switch_modulus",
];

const STEPS: usize = 14;
const MAX_DEPTH: usize = 3;
const MAX_SWITCHES: usize = 2;

pub struct Case {
    pub text: String,
    pub plains: Map<String, Value>,
    pub inputs: Vec<Values>,
    pub outputs: Vec<Values>,
}

#[derive(Clone)]
struct Wire {
    name: String,
    /// Every slot of every evaluation.
    numbers: Vec<i64>,
    depth: usize,
    switches: usize,
    is_product: bool,
    is_used: bool,
}

struct Generator {
    rng: StdRng,
    modulus: i64,
    slots: usize,
    wires: Vec<Wire>,
    case: Case,
}

impl Case {
    /// With no `products` of ciphertexts, SEAL's bytes can be expected.
    pub fn new(seed: u64, products: bool) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        let modulus = *[65537, 786_433, 8_257_537].choose(&mut rng).unwrap();
        let slots = *[1, 2, 8, 64, 2048].choose(&mut rng).unwrap();
        // As many as the smallest degree holds, which reaches both of its rows.
        let evaluations = (4096 / slots).min(130);
        let text = format!("arithmetic modular\nmodulus {modulus}\nslots {slots}\n");
        let plains = Map::new();
        let case =
            Case { text, plains, inputs: vec![Values::new(); evaluations], outputs: Vec::new() };
        let mut generator = Generator { rng, modulus, slots, wires: Vec::new(), case };
        (0..generator.rng.random_range(1..=3)).for_each(|_| generator.input());
        while generator.wires.len() < STEPS {
            let operation = *OPERATIONS.choose(&mut generator.rng).unwrap();
            if products || !matches!(operation, "multiply" | "square") {
                generator.step(operation);
            }
        }
        generator.finish()
    }
}

impl Generator {
    /// The ends of the range are as likely as all the rest.
    fn number(&mut self) -> i64 {
        let largest = self.modulus / 2;
        let any = self.rng.random_range(1..=largest);
        *[-largest, largest, any, -any].choose(&mut self.rng).unwrap()
    }

    /// Some numbers, and the same with zeros in the other slots.
    fn vector(&mut self, length: usize) -> (Vec<i64>, Vec<i64>) {
        let given: Vec<i64> = (0..length).map(|_| self.number()).collect();
        (given.clone(), [given, vec![0; self.slots - length]].concat())
    }

    fn input(&mut self) {
        let (name, length) =
            (format!("x{}", self.wires.len()), self.rng.random_range(1..=self.slots));
        self.case.text += &format!("input {name}[{length}]\n");
        let mut numbers = Vec::new();
        for evaluation in 0..self.case.inputs.len() {
            let (given, padded) = self.vector(length);
            self.case.inputs[evaluation].insert(name.clone(), given);
            numbers.extend(padded);
        }
        self.wires.push(Wire {
            name,
            numbers,
            depth: 0,
            switches: 0,
            is_product: false,
            is_used: false,
        });
    }

    /// A literal, or a plain of either kind, and its slots.
    fn constant(&mut self) -> (String, Vec<i64>) {
        let (name, number) = (format!("p{}", self.wires.len()), self.number());
        match self.rng.random_range(0..3) {
            0 => (number.to_string(), vec![number; self.slots]),
            1 if self.slots > 1 => {
                let length = self.rng.random_range(1..=self.slots);
                let (given, padded) = self.vector(length);
                let list: Vec<String> = given.iter().map(i64::to_string).collect();
                self.case.text += &format!("plain {name}[{length}] = {}\n", list.join(", "));
                self.case.plains.insert(name.clone(), json!(given));
                (name, padded)
            }
            _ => {
                self.case.text += &format!("plain {name} = {number}\n");
                self.case.plains.insert(name.clone(), json!(number));
                (name, vec![number; self.slots])
            }
        }
    }

    /// Adds the operation if the operands that it draws suit it.
    fn step(&mut self, operation: &str) {
        let (count, slots) = (self.wires.len(), self.slots);
        let is_binary = matches!(operation, "add" | "subtract" | "multiply");
        let first = self.rng.random_range(count.saturating_sub(4)..count);
        let second = if is_binary { self.rng.random_range(0..count) } else { first };
        let (a, b) = (self.wires[first].clone(), self.wires[second].clone());
        let multiplies = matches!(operation, "multiply" | "square");
        let depth = a.depth.max(b.depth) + usize::from(multiplies || operation == "multiply_plain");
        let (switches, has_product) =
            (a.switches + usize::from(operation == "switch_modulus"), a.is_product || b.is_product);
        let suits = match operation {
            "multiply" | "square" => !has_product,
            "rotate" => !has_product && slots > 1,
            "relinearise" => has_product,
            _ => true,
        };
        if !suits || a.switches != b.switches || depth > MAX_DEPTH || switches > MAX_SWITCHES {
            return;
        }

        let (operand, other) = match operation {
            _ if is_binary => (b.name, b.numbers),
            _ if operation.ends_with("_plain") => self.constant(),
            "rotate" => {
                let distance = self.rng.random_range(1..slots);
                let mut rotated = a.numbers.clone();
                rotated.chunks_mut(slots).for_each(|vector| vector.rotate_left(distance));
                (
                    (distance as i64 - if self.rng.random() { slots as i64 } else { 0 })
                        .to_string(),
                    rotated,
                )
            }
            _ => (String::new(), b.numbers),
        };
        let result = |(&x, &y): (&i64, &i64)| {
            let exact = match operation.trim_end_matches("_plain") {
                "add" => x + y,
                "subtract" => x - y,
                "multiply" | "square" => x * y,
                "negate" => -x,
                _ => y,
            };
            (exact + self.modulus / 2).rem_euclid(self.modulus) - self.modulus / 2
        };
        let numbers: Vec<i64> = a.numbers.iter().zip(other.iter().cycle()).map(result).collect();
        // SEAL refuses a result in which the masks cancel, as in `x - x`.
        if is_binary && numbers.chunks(slots).all(|vector| *vector == numbers[..slots]) {
            return;
        }
        let name = format!("x{count}");
        self.case.text += &format!("{name} = {operation} {} {operand}\n", a.name);
        let is_product = multiplies || (has_product && operation != "relinearise");
        self.wires.push(Wire { name, numbers, depth, switches, is_product, is_used: false });
        (self.wires[first].is_used, self.wires[second].is_used) = (true, true);
    }

    fn finish(mut self) -> Case {
        self.case.outputs = vec![Values::new(); self.case.inputs.len()];
        for Wire { name, numbers, .. } in self.wires.iter().filter(|wire| !wire.is_used) {
            self.case.text += &format!("output {name}\n");
            for (outputs, vector) in self.case.outputs.iter_mut().zip(numbers.chunks(self.slots)) {
                outputs.insert(name.clone(), vector.to_vec());
            }
        }
        self.case
    }
}
