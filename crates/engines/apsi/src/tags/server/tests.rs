//! Each released circuit at its largest bundle, with real data and with the worst.

use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::*;
use crate::tags::{Client, Settings, Table, Version, noise};
use quoth_sets::oprf::{Key, Output};
use quoth_sets::{Content, Membership};

/// One full strip with one full bundle.
fn largest(circuit: Settings) -> Plan {
    let settings = Settings {
        batch: 50,
        hashes: 3,
        bins: circuit.degree / 8,
        bin_slots: 8,
        tag_slots: 8,
        label_bytes: 0,
        bundles: 1,
        ..circuit
    };
    // The estimate must hold for the most shards too.
    settings.check(512).unwrap();
    Plan::new(settings, Key::generate().public(), 1, vec![quoth_merkle_commit::Digest([0; 32])])
        .unwrap()
}

#[test]
fn every_circuit_answers_rightly_at_its_largest_bundle() {
    let rng = &mut StdRng::seed_from_u64(1);
    for plan in released::circuits().map(largest) {
        let (settings, bfv, field) = (&plan.settings, &plan.engine.bfv, &plan.engine.encoder);
        let size = settings.bins * settings.bundle_size / 6;
        let outputs: Vec<_> = (0..size + 25).map(|_| Output(rng.random())).collect();
        let (oprf_key, padding) = (plan.oprf_key, Output([0; 32]));
        let content = Content { outputs: &outputs[25..], labels: None };
        let rows = Table::rebuild(Version { number: 1, oprf_key, padding, content }, &plan)
            .unwrap()
            .shards
            .remove(0);
        let mut database = Database::new(plan.clone(), &rows).unwrap();

        let client = Client::generate(plan.clone()).unwrap();
        let members: Vec<_> = outputs[..50].iter().map(|output| plan.member(output)).collect();
        let placement = plan.place(&members);
        let query = client.encrypt(&placement).unwrap();
        let keys = database.parse_keys(&client.evaluation_keys().unwrap()).unwrap();
        let reply = database.answer(&keys, database.parse_query(&query).unwrap());
        let expected = [vec![Membership::Absent; 25], vec![Membership::Found(None); 25]].concat();
        assert_eq!(
            client.look_up(&placement, &[client.decrypt(&reply).unwrap()]),
            expected,
            "{settings:?}"
        );

        // No table gives these: every coefficient at ±t/2, in a random pattern or all alike.
        let t = settings.plain_modulus;
        let Query(sources) = database.parse_query(&query).unwrap();
        let x = field.decode(&client.key.decrypt(&bfv.expand_seed(sources[0].clone())));
        let powers = database.powers(sources, &keys);
        let estimate =
            -(2.0 * t as f64 * noise::evaluated(settings, &plan.engine.rounds).size).log2();
        for signs in [2, 1] {
            let mut extreme =
                || (0..settings.degree).map(|_| t / 2 + rng.random_range(0..signs)).collect();
            let plaintexts: Vec<_> =
                (0..=settings.bundle_size).map(|_| bfv.plaintext(extreme()).unwrap()).collect();
            database.strips[0][0] = plaintexts.iter().map(|p| bfv.lift_plaintext(p)).collect();
            let value =
                bfv.to_coefficients(database.evaluate(&database.strips[0][0], &powers, &keys));
            // The largest of N coefficients is about four deviations, which is two bits.
            let margin = client.key.noise_budget_vartime(&value) - (estimate - 2.0);
            println!(
                "N {}, bundle {}: {margin:+.1} bits on the estimate",
                settings.degree, settings.bundle_size
            );
            assert!(signs == 1 || margin.abs() < 1.5, "{margin} bits off for {settings:?}");

            let mut bytes = Vec::new();
            packed::write_rounded(bfv, value, settings.reply_bits(), &mut bytes);
            let rounded = packed::read_rounded(bfv, &bytes, settings.reply_bits()).unwrap();
            let horner =
                plaintexts.iter().rev().fold(vec![0; settings.degree], |sums, plaintext| {
                    let slots = field.decode(plaintext);
                    (0..sums.len()).map(|i| (sums[i] * x[i] + slots[i]) % t).collect()
                });
            assert!(*field.decode(&client.key.decrypt(&rounded)) == horner, "{settings:?}");
        }
    }
}
