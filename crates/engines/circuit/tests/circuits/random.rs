//! Random programs, each with its results in plain arithmetic, which knows nothing of the compiler.

use quoth_language::{Number, Numbers};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

const EVALUATIONS: usize = 6;

/// The operations that BFV has, then those that need a refresh, and then the rest.
pub const OPERATIONS: [&str; 24] = [
    " + ", " - ", " * ", "-(", " ^ 2", " / 4", "sum(", "dot(", ")[", "rotate(", "([", "for ",
    "round(", " < ", " >= ", " == ", " and ", "not ", "if(", "min(", "abs(", " // ", " % ", " / (",
];
pub const ARITHMETIC: usize = 12;

pub struct Case {
    pub text: String,
    pub inputs: Vec<Numbers>,
    /// For each evaluation, each output's name and numbers.
    pub outputs: Vec<Vec<(String, Vec<f64>)>>,
}

#[derive(Clone, Copy)]
enum Plain {
    /// Units, and decimal places.
    Exact(i128, u32),
    Float(f64),
}

/// An expression, and its elements in each evaluation.
#[derive(Clone)]
struct Term {
    text: String,
    values: Vec<Vec<Plain>>,
}

struct Writer {
    rng: StdRng,
    operations: usize,
    length: usize,
    lines: Vec<String>,
    names: Vec<Term>,
}

impl Case {
    /// Uses the first so many [`OPERATIONS`].
    pub fn new(seed: u64, operations: usize) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        let length = *[2, 3, 4, 5, 8].choose(&mut rng).unwrap();
        let mut writer = Writer { rng, operations, length, lines: Vec::new(), names: Vec::new() };
        let mut inputs = vec![Numbers::new(); EVALUATIONS];
        for (name, length) in [("a", length), ("b", length), ("c", 1)] {
            let Term { values, .. } = writer.declare("input", name, length);
            for (inputs, values) in inputs.iter_mut().zip(values) {
                inputs.insert(
                    name.into(),
                    values.iter().map(|it| Number::Real(it.to_f64())).collect(),
                );
            }
        }
        writer.declare("plain", "w", length);
        writer.declare("plain", "k", 1);
        let first = writer.names.len();
        // Every name must be used.
        let uses = ["a + b - c", "a * k - w"].map(String::from);
        let [a, b, c, w, k] = [0, 1, 2, 3, 4].map(|it| writer.names[it].clone());
        let used = [
            a.zip(&b, Plain::add).zip(&c, Plain::subtract),
            a.zip(&k, Plain::multiply).zip(&w, Plain::subtract),
        ];
        used.into_iter().zip(uses).for_each(|(term, text)| writer.define(Term { text, ..term }));
        (0..3).for_each(|_| writer.statement());

        let named = &writer.names[first..];
        writer.lines.extend(named.iter().map(|term| format!("output {}", term.text)));
        let output = |term: &Term, it: usize| {
            (term.text.clone(), term.values[it].iter().map(|it| it.to_f64()).collect())
        };
        let outputs = (0..EVALUATIONS)
            .map(|it| named.iter().map(|term| output(term, it)).collect())
            .collect();
        Self { text: writer.lines.join("\n"), inputs, outputs }
    }
}

impl Writer {
    fn declare(&mut self, role: &str, name: &str, length: usize) -> Term {
        let (places, most) = (self.rng.random_range(0..2), self.rng.random_range(1..20));
        let (shape, limit) = (
            if length > 1 { format!("[{length}]") } else { String::new() },
            Plain::Exact(most, places).text(),
        );
        let mut values = || {
            Vec::from_iter(
                (0..length).map(|_| Plain::Exact(self.rng.random_range(-most..=most), places)),
            )
        };
        let (values, rest) = if role == "input" {
            (
                Vec::from_iter((0..EVALUATIONS).map(|_| values())),
                format!("from -{limit} to {limit}"),
            )
        } else {
            let numbers = values();
            let text = Vec::from_iter(numbers.iter().map(|it| it.text())).join(", ");
            (vec![numbers; EVALUATIONS], format!("= {text}"))
        };
        self.lines.push(format!("{role} {name}{shape} {rest}"));
        self.names.push_mut(Term { text: name.into(), values }).clone()
    }

    fn define(&mut self, term: Term) {
        let name = format!("v{}", self.names.len());
        self.lines.push(format!("{name} = {}", term.text));
        self.names.push(Term { text: name, ..term });
    }

    /// A definition, which a loop may then change one element at a time.
    fn statement(&mut self) {
        let (term, secret) = (self.term(3), self.names[2].clone());
        let text = format!("{} + c", term.text);
        self.define(Term { text, ..term.zip(&secret, Plain::add) });
        let last = self.names.last_mut().unwrap();
        if last.values[0].len() > 1 && self.rng.random_ratio(1, 3) {
            let (name, end) = (&last.text, self.length - 1);
            self.lines.push(format!(
                "for i from 1 to {end}\n{name}[i] = {name}[i - 1] - {name}[i] * i\nend"
            ));
            for values in &mut last.values {
                for i in 1..=end {
                    values[i] =
                        values[i - 1].subtract(values[i].multiply(Plain::Exact(i as i128, 0)));
                }
            }
        }
    }

    fn term(&mut self, depth: usize) -> Term {
        if depth == 0 || self.rng.random_ratio(1, 6) {
            let number = Plain::Exact(self.rng.random_range(0..30), self.rng.random_range(0..2));
            let literal = Term { text: number.text(), values: vec![vec![number]; EVALUATIONS] };
            return if self.rng.random_ratio(1, 5) {
                literal
            } else {
                self.names.choose(&mut self.rng).unwrap().clone()
            };
        }
        let [a, b] = [(); 2].map(|()| self.term(depth - 1));
        let (x, y, index) = (&a.text, &b.text, self.rng.random_range(0..a.values[0].len()));
        let (truth, zero) = (|it: bool| Plain::Exact(it.into(), 0), Plain::Exact(0, 0));
        let is_exact =
            [&a, &b].iter().all(|it| it.values[0].iter().all(|it| matches!(it, Plain::Exact(..))));
        let divisor = || b.map(|it| it.abs().add(Plain::Exact(3, 0)));
        let operation = OPERATIONS[self.rng.random_range(..self.operations)];
        let (text, term) = match operation {
            " + " => (format!("({x} + {y})"), a.zip(&b, Plain::add)),
            " - " => (format!("({x} - {y})"), a.zip(&b, Plain::subtract)),
            " * " => (format!("({x} * {y})"), a.zip(&b, Plain::multiply)),
            "-(" => (format!("(-({x}))"), a.map(|it| it.multiply(Plain::Exact(-1, 0)))),
            " ^ 2" => (format!("({x} ^ 2)"), a.zip(&a, Plain::multiply)),
            " / 4" => (format!("({x} / 4)"), a.map(|it| it.multiply(Plain::Exact(25, 2)))),
            "sum(" => (format!("sum({x})"), a.sum()),
            "dot(" if a.values[0].len() == b.values[0].len() => {
                (format!("dot({x}, {y})"), a.zip(&b, Plain::multiply).sum())
            }
            ")[" => (format!("({x})[{index}]"), a.whole(|it| vec![it[index]])),
            "rotate(" => (
                format!("rotate({x}, {index})"),
                a.whole(|it| [&it[index..], &it[..index]].concat()),
            ),
            "([" => {
                let elements = (0..self.length).map(|i| {
                    if i % 2 == 0 { format!("({x})[{index}]") } else { format!("sum({y})") }
                });
                let pairs = a.values.iter().zip(b.sum().values);
                let values =
                    pairs.map(|(a, b)| (0..self.length).map(|i| [a[index], b[0]][i % 2]).collect());
                // A vector of floats and decimals would become one of floats only once it is used whole.
                let term = Term { text: String::new(), values: values.collect() };
                if is_exact {
                    (format!("([{}])", Vec::from_iter(elements).join(", ")), term)
                } else {
                    return a;
                }
            }
            "round(" => {
                (format!("round({x}, {})", index % 2), a.map(|it| it.round(index as u32 % 2)))
            }
            " < " => (format!("({x} < {y})"), a.zip(&b, |a, b| truth(a.less(b)))),
            " >= " => (format!("({x} >= {y})"), a.zip(&b, |a, b| truth(!a.less(b)))),
            " == " => (format!("({x} == {y})"), a.zip(&b, |a, b| truth(!a.less(b) && !b.less(a)))),
            " and " => (
                format!("({x} and {y})"),
                a.zip(&b, |a, b| truth(zero.less(a.abs()) && zero.less(b.abs()))),
            ),
            "not " => (format!("(not {x})"), a.map(|it| truth(!zero.less(it.abs())))),
            "if(" => (
                format!("if({x} > {y}, {x}, {y})"),
                a.zip(&b, |a, b| if b.less(a) { a.like(b) } else { b.like(a) }),
            ),
            "min(" => (
                format!("min({x}, {y})"),
                a.zip(&b, |a, b| if b.less(a) { b.like(a) } else { a.like(b) }),
            ),
            "abs(" => (format!("abs({x})"), a.map(Plain::abs)),
            " // " if is_exact => {
                (format!("({x} // (abs({y}) + 3))"), a.zip(&divisor(), Plain::quotient))
            }
            " % " if is_exact => (
                format!("({x} % (abs({y}) + 3))"),
                a.zip(&divisor(), |a, b| a.subtract(a.quotient(b).multiply(b))),
            ),
            " / (" => (
                format!("({x} / (float(abs({y}) + 3)))"),
                a.zip(&divisor(), |a, b| Plain::Float(a.to_f64() / b.to_f64())),
            ),
            _ => return a,
        };
        Term { text, ..term }
    }
}

impl Term {
    fn whole(&self, operation: impl Fn(&[Plain]) -> Vec<Plain>) -> Self {
        Self { text: String::new(), values: self.values.iter().map(|it| operation(it)).collect() }
    }

    fn map(&self, operation: impl Fn(Plain) -> Plain) -> Self {
        self.whole(|elements| elements.iter().copied().map(&operation).collect())
    }

    fn sum(&self) -> Self {
        self.whole(|elements| Vec::from_iter(elements.iter().copied().reduce(Plain::add)))
    }

    fn zip(&self, other: &Self, operation: impl Fn(Plain, Plain) -> Plain) -> Self {
        let both = |(a, b): (&Vec<Plain>, &Vec<Plain>)| {
            (0..a.len().max(b.len())).map(|i| operation(a[i % a.len()], b[i % b.len()])).collect()
        };
        Self {
            text: String::new(),
            values: self.values.iter().zip(&other.values).map(both).collect(),
        }
    }
}

/// A program in which these wrap around is far too large for any engine to accept.
impl Plain {
    fn text(self) -> String {
        let Self::Exact(units, places) = self else { unreachable!("no float is written") };
        format!("{:.*}", places as usize, units as f64 / 10f64.powi(places as i32))
    }

    fn to_f64(self) -> f64 {
        match self {
            Self::Exact(units, places) => format!("{units}e-{places}").parse().unwrap(),
            Self::Float(number) => number,
        }
    }

    /// The same number, as a float if the other is one, or else with at least its places.
    fn like(self, other: Self) -> Self {
        match (self, other) {
            (Self::Exact(units, own), Self::Exact(_, places)) => Self::Exact(
                units.wrapping_mul(10i128.wrapping_pow(places.saturating_sub(own))),
                own.max(places),
            ),
            _ => Self::Float(self.to_f64()),
        }
    }

    fn add(self, other: Self) -> Self {
        match (self.like(other), other.like(self)) {
            (Self::Exact(a, places), Self::Exact(b, _)) => Self::Exact(a.wrapping_add(b), places),
            _ => Self::Float(self.to_f64() + other.to_f64()),
        }
    }

    fn subtract(self, other: Self) -> Self {
        self.add(other.multiply(Self::Exact(-1, 0)))
    }

    fn multiply(self, other: Self) -> Self {
        match (self, other) {
            (Self::Exact(a, own), Self::Exact(b, places)) => {
                Self::Exact(a.wrapping_mul(b), own + places)
            }
            _ => Self::Float(self.to_f64() * other.to_f64()),
        }
    }

    fn less(self, other: Self) -> bool {
        match (self.like(other), other.like(self)) {
            (Self::Exact(a, _), Self::Exact(b, _)) => a < b,
            _ => self.to_f64() < other.to_f64(),
        }
    }

    fn abs(self) -> Self {
        if self.less(Self::Exact(0, 0)) { self.multiply(Self::Exact(-1, 0)) } else { self }
    }

    /// The divisor is positive.
    fn quotient(self, other: Self) -> Self {
        let (Self::Exact(a, _), Self::Exact(b, _)) = (self.like(other), other.like(self)) else {
            unreachable!()
        };
        Self::Exact(a.checked_div_euclid(b).unwrap_or(0), 0)
    }

    fn round(self, places: u32) -> Self {
        let scale = 10f64.powi(places as i32);
        match self {
            Self::Exact(units, own) if own > places => {
                let divisor = 10i128.saturating_pow(own - places);
                Self::Exact(
                    units.signum() * (units.saturating_abs().saturating_add(divisor / 2) / divisor),
                    places,
                )
            }
            Self::Exact(..) => self,
            Self::Float(number) => Self::Float((number * scale).round() / scale),
        }
    }
}
