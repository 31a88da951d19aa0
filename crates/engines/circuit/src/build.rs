//! How a publisher chooses a circuit's plaintext modulus, ring and primes.

use quoth_language::{Arithmetic, Circuit, CircuitError, Field, Kind, Source};

use crate::lowering::{self, Netlist};
use crate::noise::Noise;
use crate::settings::{self, has_slots, modulus_above};
use crate::staging::{self, Refusal};
use crate::{Plan, Settings, cost};

/// The magnitude that an input without a range is planned for, if the noise allows.
const UNRANGED: i64 = 1 << 15;

/// With refreshes, depth needs no larger ring than this.
const REFRESH_DEGREE: usize = 8192;

/// What is published.
#[non_exhaustive]
pub struct Built {
    /// For the manifest.
    pub plan: Plan,
    /// For the store.
    pub rows: Vec<u8>,
}

impl Built {
    /// Chooses parameters for a text. Only if it fits none, and `may_refresh`, is it cut into stages,
    /// since its clients must then share their keys.
    pub fn new(source: &Source, may_refresh: bool) -> Result<Self, CircuitError> {
        let moduli = moduli(source)?;
        let attempts =
            |refreshes| moduli.iter().map(move |&modulus| choose(source, modulus, refreshes));
        let mut refusal = None;
        for attempt in
            attempts(false).chain(attempts(true).take(moduli.len() * usize::from(may_refresh)))
        {
            match attempt {
                Ok(Some(built)) => return Ok(built),
                Ok(None) => {}
                Err(error) => refusal = Some(error),
            }
        }
        let CircuitError { line, cause, .. } =
            refusal.expect("an attempt without refreshes gives a verdict");
        let hint = if cause.starts_with("too deep") && !may_refresh {
            "; `--refresh` lifts this limit"
        } else {
            ""
        };
        Err(CircuitError::at(line, format_args!("{cause}{hint}")))
    }

    /// Builds with a published version's parameters, if they suit the text.
    pub fn like(source: &Source, published: &Plan) -> Option<Self> {
        let (moduli, theirs) = (moduli(source).ok()?, published.parameters().plain_modulus());
        let modulus = if is_free_to_choose(source) { theirs } else { moduli[0] };
        let is_bounded = !published.circuit().stored_bounds().is_empty();
        let (circuit, rows) = source.build(Arithmetic::Modulo(modulus), is_bounded).ok()?;
        let (shard, settings) = (circuit.shard_of(&rows), published.settings().clone());
        let plan =
            Plan::new(circuit, modulus, settings, published.stages() > 1, shard.root).ok()?;
        Some(Self { plan, rows })
    }
}

/// The plaintext moduli to try, in order. There is at least one.
fn moduli(source: &Source) -> Result<Vec<u64>, CircuitError> {
    let program = &source.program;
    lowering::check_operations(program)?;
    let smallest_degree = settings::degrees(program, lowering::slots(program))?[0];
    let named = settings::named_modulus(program, smallest_degree)?;
    if !is_free_to_choose(source) {
        return Ok(vec![named.unwrap_or(modulus_above(0))]);
    }
    let most = |unranged| Circuit::most_units(program, &source.bounds(Arithmetic::Words), unranged);
    let unit = |field: &Field| {
        if let Kind::Fixed(places) = field.kind { 10i64.pow(places.into()) } else { 1 }
    };
    let finest = program.input_fields().filter(|it| it.range.is_none()).map(unit).fold(1, i64::max);
    let mut moduli = [UNRANGED.saturating_mul(finest), UNRANGED, 1]
        .map(|it| modulus_above(most(it).saturating_mul(2)))
        .to_vec();
    moduli.dedup();
    Ok(moduli)
}

fn is_free_to_choose(Source { program, .. }: &Source) -> bool {
    !program.is_stepwise && program.modular.is_none() && program.bits.or(program.modulus).is_none()
}

/// Without refreshes, takes the smallest degree and then the fewest primes that hold the noise. With
/// them it takes those that need the fewest stages, and gives `None` if that is one.
fn choose(source: &Source, modulus: u64, refreshes: bool) -> Result<Option<Built>, CircuitError> {
    let (circuit, rows) = source.build(Arithmetic::Modulo(modulus), true)?;
    let netlist = Netlist::new(&circuit, circuit.program.is_stepwise && !refreshes)?;
    let mut degrees = settings::degrees(&circuit.program, netlist.slots)?;
    let most = if refreshes { REFRESH_DEGREE.max(degrees[0]) } else { usize::MAX };
    degrees.retain(|&degree| degree <= most && has_slots(degree, netlist.slots, modulus));

    let (mut best, mut refusal) = (None::<(Vec<_>, Settings)>, None::<(Refusal, Settings)>);
    for settings in degrees.into_iter().flat_map(|degree| Settings::candidates(degree, modulus)) {
        match staging::stages(&circuit, &netlist, Noise::new(&settings, modulus), refreshes) {
            Ok(stages) if best.as_ref().is_some_and(|(fewest, _)| fewest.len() <= stages.len()) => {
            }
            Ok(stages) => best = Some((stages, settings)),
            // Each candidate has a larger modulus than those before it, so the last gets furthest.
            Err(cause) => refusal = Some((cause, settings)),
        }
        if best.is_some() && !refreshes {
            break;
        }
    }
    let Some((stages, settings)) = best else {
        let (cause, largest) = refusal.expect("the smallest degree suits the modulus");
        return Err(cause.into_error(&largest));
    };
    if refreshes && stages.len() == 1 {
        return Ok(None);
    }
    cost::check_sizes(&circuit, &stages, &settings)?;
    let root = circuit.shard_of(&rows).root;
    let plan = Plan::new(circuit, modulus, settings, refreshes, root)
        .expect("the choice passed the same checks");
    Ok(Some(Built { plan, rows }))
}
