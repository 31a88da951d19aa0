//! The client's side: members into a query, and a reply into who is in the set.

use quoth_lattice::packed::{self, PackedError};
use quoth_lattice::{RandomnessUnavailable, SecretKey};
use quoth_scheme::ReplyError;
use quoth_sets::Membership;
use rayon::prelude::*;
use zeroize::Zeroizing;

use crate::tags::{Member, Plan, WIRE_FORMAT, cuckoo};

/// A secret key for one version of one set.
pub struct Client {
    plan: Plan,
    pub(crate) key: SecretKey,
}

/// Which bin each member of a query is in. It stays with the client.
pub struct Placement(Vec<(Member, Option<usize>)>);

/// One shard's reply, decrypted.
pub struct Slots(Vec<Zeroizing<Vec<u64>>>);

impl Plan {
    /// Finds bins for different members, in a time that depends on them.
    ///
    /// # Panics
    /// If there are more than one batch, for which the bound on false positives would not hold.
    pub fn place(&self, members: &[Member]) -> Placement {
        let settings = &self.settings;
        assert!(members.len() <= settings.batch);
        let spreads: Vec<_> = members.iter().map(Member::spread).collect();
        let bins = cuckoo::place(&spreads, settings.hashes, settings.bins);
        Placement(members.iter().copied().zip(bins).collect())
    }
}

impl Client {
    /// Draws a fresh key.
    pub fn generate(plan: Plan) -> Result<Self, RandomnessUnavailable> {
        Ok(Self { key: SecretKey::generate(&plan.engine.bfv)?, plan })
    }

    /// What opens every request.
    pub fn evaluation_keys(&self) -> Result<Vec<u8>, RandomnessUnavailable> {
        let mut bytes = vec![WIRE_FORMAT];
        if self.plan.settings.multiplies() {
            packed::write_relin_key(&self.plan.engine.bfv, &self.key.relin_key()?, &mut bytes);
        }
        Ok(bytes)
    }

    /// Makes a query. It has the same size for any members, or for none.
    pub fn encrypt(&self, placement: &Placement) -> Result<Vec<u8>, RandomnessUnavailable> {
        let (settings, engine) = (&self.plan.settings, &self.plan.engine);
        let mut strips = Zeroizing::new(vec![vec![0; settings.degree]; settings.strips()]);
        for (member, bin) in placement.0.iter().filter_map(|(member, bin)| Some((member, (*bin)?)))
        {
            let ((strip, slots), tag) = (self.locate(bin), member.tag());
            for (slot, value) in strips[strip][slots].iter_mut().enumerate() {
                *value = settings.tag_slot(&tag, slot);
            }
        }
        let powers = strips.par_iter().flat_map(|slots| {
            settings.source_powers.par_iter().map(|&power| {
                let plaintext = engine.encoder.encode(&engine.encoder.power(slots, power as u64));
                let ciphertext = self.key.encrypt(&plaintext.expect("these are residues"))?;
                let mut bytes = Vec::new();
                packed::write_seeded(&engine.bfv, &ciphertext, &mut bytes);
                Ok(bytes)
            })
        });
        Ok(powers.collect::<Result<Vec<_>, _>>()?.concat())
    }

    /// Decrypts all of one shard's reply, in a time that does not depend on its content. Call this
    /// only on a reply that an honest evaluator is known to have made.
    pub fn decrypt(&self, reply: &[u8]) -> Result<Slots, ReplyError> {
        let (settings, engine) = (&self.plan.settings, &self.plan.engine);
        packed::expect_length(reply, settings.reply_bytes()).map_err(ReplyError::malformed)?;
        let slots = |bytes| -> Result<_, PackedError> {
            let ciphertext = packed::read_rounded(&engine.bfv, bytes, settings.reply_bits())?;
            Ok(engine.encoder.decode(&self.key.decrypt(&ciphertext)))
        };
        let ciphertexts = reply.par_chunks(reply.len() / settings.reply_ciphertexts());
        ciphertexts.map(slots).collect::<Result<_, _>>().map(Slots).map_err(ReplyError::malformed)
    }

    /// Finds a query's members in every shard's reply. The time depends on what is found.
    pub fn look_up(&self, placement: &Placement, shards: &[Slots]) -> Vec<Membership<Vec<u8>>> {
        let membership = |(member, bin): &(Member, Option<usize>)| {
            let Some(bin) = *bin else { return Membership::Unresolved };
            let found = shards.iter().find_map(|slots| self.find(member, bin, &slots.0));
            found.map_or(Membership::Absent, Membership::Found)
        };
        placement.0.iter().map(membership).collect()
    }

    /// A label that does not open was a false positive, or the publisher's doing. Either way the
    /// item counts as absent, so that no table can make a client fail on a chosen item.
    fn find(
        &self,
        member: &Member,
        bin: usize,
        reply: &[Zeroizing<Vec<u64>>],
    ) -> Option<Option<Vec<u8>>> {
        let (settings, (strip, slots)) = (&self.plan.settings, self.locate(bin));
        let mut bundles =
            reply.chunks(settings.layers()).skip(strip * settings.bundles).take(settings.bundles);
        bundles.find_map(|layers| {
            let mut answer = layers.iter().flat_map(|layer| &layer[slots.clone()]).copied();
            answer.by_ref().take(settings.tag_slots).all(|slot| slot == 0).then_some(())?;
            if !settings.is_labeled() {
                return Some(None);
            }
            let mut sealed = Vec::new();
            packed::pack(answer, settings.slot_bits(), &mut sealed);
            member.open(&sealed[..settings.label_bytes]).map(Some)
        })
    }

    /// A bin's strip, and its slots there.
    fn locate(&self, bin: usize) -> (usize, std::ops::Range<usize>) {
        let settings = &self.plan.settings;
        let start = bin % settings.bins_per_strip() * settings.bin_slots;
        (bin / settings.bins_per_strip(), start..start + settings.bin_slots)
    }
}
