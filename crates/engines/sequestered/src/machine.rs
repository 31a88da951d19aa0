//! A straight line of instructions on registers. Which registers each reads and writes is settled at
//! load, so neither the instructions that run nor the addresses that they touch depend on a value.

use quoth_language::{Float, Op, Operator, Program};
use zeroize::Zeroizing;

use crate::{float, integer};

/// How many evaluations go through each instruction together.
pub const LANES: usize = 16;

/// One word of each of those evaluations.
pub type Lanes = [i64; LANES];

pub(crate) struct Machine {
    /// The first registers hold these words, the next the inputs, and the rest what is computed.
    constants: Vec<i64>,
    inputs: usize,
    registers: usize,
    instructions: Vec<Instruction>,
    /// The register of each word that is given back.
    outputs: Vec<usize>,
}

struct Instruction {
    operator: Operator,
    operands: [usize; 3],
    result: usize,
}

/// What stands in a register, before registers have numbers.
#[derive(Clone, Copy)]
enum Word {
    Constant(usize),
    Input(usize),
    Result(usize),
}

impl Machine {
    /// Takes each plain's words. A vector becomes its elements, so moving them about costs nothing.
    pub(crate) fn new(program: &Program, plains: &[Vec<i64>]) -> Self {
        let (mut constants, mut inputs) = (vec![0], 0);
        let (mut nodes, mut steps) = (Vec::<Vec<Word>>::new(), Vec::<(Operator, [Word; 3])>::new());
        let mut constant = |word| {
            constants.push(word);
            Word::Constant(constants.len() - 1)
        };
        let mut step = |operator, operands| {
            steps.push((operator, operands));
            Word::Result(steps.len() - 1)
        };
        for node in &program.nodes {
            let at = |id: usize, index: usize| nodes[id][index.min(nodes[id].len() - 1)];
            let indices = 0..node.length;
            let mut words: Vec<Word> = match node.op {
                Op::Input(input) => {
                    let first = inputs;
                    inputs += program.inputs[input].iter().map(|field| field.length).sum::<usize>();
                    (first..inputs).map(Word::Input).collect()
                }
                Op::Plain(plain) => plains[plain].iter().copied().map(&mut constant).collect(),
                Op::Constant(word) => vec![constant(word)],
                Op::Apply(operator, ref it) => {
                    let operands = |index| [0, 1, 2].map(|place| at(it[place % it.len()], index));
                    indices.map(|index| step(operator, operands(index))).collect()
                }
                Op::Sum(it) => Vec::from_iter(
                    nodes[it].iter().copied().reduce(|a, b| step(Operator::Add, [a, b, a])),
                ),
                Op::Element(it, index) => vec![at(it, index)],
                Op::Pack(ref elements) => elements.iter().map(|&it| at(it, 0)).collect(),
                Op::Rotate(it, by) => {
                    indices.map(|index| at(it, (index + by) % node.length)).collect()
                }
            };
            words.resize(node.length, Word::Constant(0));
            nodes.push(words);
        }
        let outputs = program.outputs.iter().flat_map(|it| &nodes[it.node][..it.field.length]);
        Self::allocate(constants, inputs, &steps, &Vec::from_iter(outputs.copied()))
    }

    /// Gives each result a register that nothing needs any more, so that they stay in the cache.
    fn allocate(
        constants: Vec<i64>,
        inputs: usize,
        steps: &[(Operator, [Word; 3])],
        outputs: &[Word],
    ) -> Self {
        let mut last_uses = vec![0; steps.len()];
        let uses = steps
            .iter()
            .enumerate()
            .flat_map(|(index, (_, it))| it.iter().map(move |word| (index, word)));
        for (index, word) in uses.chain(outputs.iter().map(|word| (usize::MAX, word))) {
            if let Word::Result(step) = *word {
                last_uses[step] = index;
            }
        }
        let (mut instructions, mut free) = (Vec::<Instruction>::new(), Vec::new());
        let mut registers = constants.len() + inputs;
        let register = |word, instructions: &[Instruction]| match word {
            Word::Constant(index) => index,
            Word::Input(index) => constants.len() + index,
            Word::Result(step) => instructions[step].result,
        };
        for (index, &(operator, words)) in steps.iter().enumerate() {
            let result = free.pop().unwrap_or(registers);
            registers = registers.max(result + 1);
            for word in words {
                if let Word::Result(step) = word
                    && last_uses[step] == index
                {
                    // An instruction may name one result twice, and its register is freed once.
                    last_uses[step] = 0;
                    free.push(instructions[step].result);
                }
            }
            let operands = words.map(|word| register(word, &instructions));
            instructions.push(Instruction { operator, operands, result });
        }
        let outputs = outputs.iter().map(|&word| register(word, &instructions)).collect();
        Self { constants, inputs, registers, instructions, outputs }
    }

    /// Runs the instructions once for each [`LANES`] evaluations.
    pub(crate) fn run(&self, inputs: &[Lanes], outputs: &mut [Lanes]) {
        let mut registers = Zeroizing::new(vec![[0; LANES]; self.registers]);
        registers
            .iter_mut()
            .zip(&self.constants)
            .for_each(|(register, &word)| *register = [word; LANES]);
        for (inputs, outputs) in
            inputs.chunks(self.inputs).zip(outputs.chunks_mut(self.outputs.len()))
        {
            registers[self.constants.len()..][..self.inputs].copy_from_slice(inputs);
            for &Instruction { operator, operands: [a, b, c], result } in &self.instructions {
                registers[result] = operate(operator, &registers[a], &registers[b], &registers[c]);
            }
            outputs.iter_mut().zip(&self.outputs).for_each(|(output, &it)| *output = registers[it]);
        }
    }
}

/// Applies an operator in each lane, in a time that depends on the operator alone. It ignores the
/// operands that it does not take. Whole numbers wrap around, and a division by zero gives some word.
#[inline(always)]
pub fn operate(operator: Operator, a: &Lanes, b: &Lanes, c: &Lanes) -> Lanes {
    macro_rules! each {
        (|$a:pat_param, $b:pat_param| $result:expr) => {
            std::array::from_fn(|lane| {
                let ($a, $b) = (a[lane], b[lane]);
                $result
            })
        };
    }
    match operator {
        Operator::Add => each!(|a, b| a.wrapping_add(b)),
        Operator::Subtract => each!(|a, b| a.wrapping_sub(b)),
        Operator::Multiply => each!(|a, b| a.wrapping_mul(b)),
        Operator::Negate => each!(|a, _| a.wrapping_neg()),
        Operator::Abs => each!(|a, _| integer::abs(a)),
        Operator::Min => each!(|a, b| integer::min(a, b)),
        Operator::Max => each!(|a, b| integer::max(a, b)),
        Operator::Quotient => each!(|a, b| integer::divide(a, b).0),
        Operator::Remainder => each!(|a, b| integer::divide(a, b).1),
        Operator::Round => each!(|a, b| integer::round(a, b)),
        Operator::Less => each!(|a, b| (a < b).into()),
        Operator::LessOrEqual => each!(|a, b| (a <= b).into()),
        Operator::Equal => each!(|a, b| (a == b).into()),
        Operator::NotEqual => each!(|a, b| (a != b).into()),
        Operator::And => each!(|a, b| ((a != 0) & (b != 0)).into()),
        Operator::Or => each!(|a, b| (a | b != 0).into()),
        Operator::Select => {
            std::array::from_fn(|lane| integer::select(a[lane] != 0, b[lane], c[lane]))
        }
        Operator::ToFloat => each!(|a, _| float::from_integer(a)),
        Operator::Float(Float::Add) => each!(|a, b| float::add(a, b)),
        Operator::Float(Float::Subtract) => each!(|a, b| float::add(a, b ^ float::SIGN)),
        Operator::Float(Float::Multiply) => each!(|a, b| float::multiply(a, b)),
        Operator::Float(Float::Divide) => each!(|a, b| float::divide(a, b)),
        Operator::Float(Float::Abs) => each!(|a, _| a & !float::SIGN),
        Operator::Float(Float::Round) => each!(|a, _| float::round(a)),
        Operator::Float(Float::Less) => each!(|a, b| float::compare(a, b, i64::lt)),
        Operator::Float(Float::LessOrEqual) => each!(|a, b| float::compare(a, b, i64::le)),
        Operator::Float(Float::Equal) => each!(|a, b| float::compare(a, b, i64::eq)),
        Operator::Relinearise | Operator::SwitchModulus => *a,
    }
}
