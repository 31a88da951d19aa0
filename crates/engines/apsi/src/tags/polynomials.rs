//! One bundle of one strip, from its rows to the polynomials that the enclave evaluates.

use quoth_lattice::{LANES, Lanes, Ntt, Poly, packed};

use crate::tags::Plan;

/// From the constant term up. Each slot holds a polynomial of its own.
pub(crate) type Polynomial = Vec<Poly<Ntt>>;

/// One polynomial for each layer, given this bundle's row in each of the strip's bins. `None` if
/// labels cannot be interpolated.
///
/// Every slot of a bin has one slot of the tags as its points. The first slots of the first layer
/// vanish on them, and the rest take the labels' slots there.
pub(crate) fn for_bundle(plan: &Plan, rows: &[&[u8]]) -> Option<Vec<Polynomial>> {
    let (settings, field) = (&plan.settings, &plan.engine.encoder);
    let (entries, entry_bytes) = (settings.bundle_size, settings.entry_bytes());
    let (bits, tag_slots, tag_bytes) =
        (settings.slot_bits(), settings.tag_slots, settings.tag_bytes());
    let mut layers = vec![vec![vec![0; settings.degree]; entries + 1]; settings.layers()];

    for start in (0..rows.len() * settings.bin_slots).step_by(LANES) {
        let lanes: [_; LANES] = std::array::from_fn(|lane| {
            let (bin, slot) =
                ((start + lane) / settings.bin_slots, (start + lane) % settings.bin_slots);
            rows.get(bin).map(|&row| (row, slot))
        });
        // Slots outside every bin only need points that differ.
        let gather = |read: &dyn Fn(&[u8], usize) -> u64| -> Vec<Lanes> {
            let entry = |index: usize| {
                lanes.map(|lane| {
                    lane.map_or(index as u64, |(row, slot)| read(&row[index * entry_bytes..], slot))
                })
            };
            (0..entries).map(entry).collect()
        };
        let points = gather(&|entry, slot| settings.tag_slot(entry, slot));
        let vanishing = field.with_roots(&points);

        if settings.is_labeled() {
            let values = |layer: usize| {
                gather(&|entry, slot| {
                    let position = (layer * settings.bin_slots + slot).saturating_sub(tag_slots);
                    packed::word(&entry[tag_bytes..entry_bytes], bits, position)
                })
            };
            let values: Vec<_> = (0..layers.len()).map(values).collect();
            for (layer, polynomial) in
                layers.iter_mut().zip(field.interpolate(&points, &vanishing, &values)?)
            {
                for (slots, coefficient) in layer.iter_mut().zip(polynomial) {
                    slots[start..][..LANES].copy_from_slice(&coefficient);
                }
            }
        }
        for (slots, coefficient) in layers[0].iter_mut().zip(vanishing) {
            for (lane, place) in lanes.iter().enumerate() {
                if place.is_some_and(|(_, slot)| slot < tag_slots) {
                    slots[start + lane] = coefficient[lane];
                }
            }
        }
    }
    let lift = |slots: Vec<u64>| {
        plan.engine.bfv.lift_plaintext(&field.encode_vartime(&slots).expect("these are residues"))
    };
    Some(layers.into_iter().map(|layer| layer.into_iter().map(lift).collect()).collect())
}
