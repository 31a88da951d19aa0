//! The bound on noise, against plaintexts that are worse than any table's.

use quoth_merkle_commit::Digest;
use quoth_sets::Size;
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::*;
use crate::buckets::settings::{PLAIN_MODULI, PRIME};
use crate::buckets::{Client, Settings, choose, noise};

#[test]
fn the_worst_plaintexts_in_the_largest_bins_have_the_noise_that_the_bound_assumes() {
    let rng = &mut StdRng::seed_from_u64(1);
    let (any, _) = choose(Size::new(1, None).unwrap(), Some(1), 1).unwrap();
    for t in PLAIN_MODULI {
        let shaped = |positions| Settings {
            plain_modulus: t,
            bins: DEGREE,
            bin_slots: 1,
            row_bytes: 1,
            positions,
            ..any
        };
        let settings = (1..4000).rev().map(shaped).find(|it| it.check(1).is_ok()).unwrap();
        let plan = Plan::new(settings, &[Digest([0; 32])]);
        let (client, Engine { bfv, .. }) = (Client::generate(plan.clone()).unwrap(), plan.engine());
        let query = client.encrypt(&client.place(&[]).unwrap()).unwrap();
        let selectors =
            query.chunks(selector_bytes()).map(|it| packed::read_seeded(&bfv, it).unwrap());
        let selectors: Vec<_> = selectors.map(|it| bfv.expand_seed(it)).collect();

        // The third pattern is made for these very selectors: it would add all their roundings up in
        // one coefficient, were those not drawn at random.
        for pattern in ["random", "alike", "against the roundings"] {
            let plaintext = |selector| {
                let message = client.key.decrypt(selector);
                let rounds_up = |i: usize| {
                    u128::from(message.coefficients()[i]) * u128::from(PRIME) % u128::from(t)
                        > u128::from(t / 2)
                };
                let is_negative = |i| match pattern {
                    "random" => rng.random(),
                    "alike" => false,
                    _ => rounds_up(DEGREE - 1 - i),
                };
                let extreme =
                    (0..DEGREE).map(is_negative).map(|it| t / 2 + u64::from(it)).collect();
                bfv.lift_plaintext(&bfv.plaintext(extreme).unwrap())
            };
            let plaintexts: Vec<_> = selectors.iter().map(plaintext).collect();
            let line = |line: usize| vec![plaintexts[line].clone()];
            let plaintexts = NarrowMatrix::new(&bfv, [selectors.len(), 1], line).unwrap();
            let selectors: Vec<_> = selectors.iter().map(|it| bfv.to_ntt(it.clone())).collect();
            let sum =
                bfv.to_coefficients(plaintexts.multiply(&selectors).collect::<Vec<_>>().remove(0));

            let worst = (-client.key.noise_budget_vartime(&sum)).exp2() / (2.0 * t as f64);
            let deviations = worst / noise::product_variance(&settings).sqrt();
            println!(
                "t {t}, {} positions, {pattern}: {deviations:.1} deviations",
                settings.positions
            );
            // The largest of N coefficients is about 3.6 deviations, and over 7 once in 10^8 runs.
            assert!(deviations < 7.0 && (pattern != "random" || deviations > 2.0));
        }
    }
}
