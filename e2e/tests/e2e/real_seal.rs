//! Keys and ciphertexts, both ways, with two builds of Microsoft SEAL.

use std::fs;
use std::path::Path;
use std::process::Command;

use quoth_lattice::seal::{self, Version};
use quoth_lattice::{
    BatchEncoder, Ciphertext, Coefficients, Lift, Multiplier, Plaintext, SecretKey,
};
use quoth_sealpir::parameters;

use crate::support::{Dev, repository};

const WHEELS: [(&str, Version); 2] =
    [("tenseal", Version { minor: 3 }), ("seal-python", Version { minor: 4 })];
const ELEMENTS: [usize; 2] = [4097, 2049];

/// In SEAL's notation, and as degrees and coefficients. Both halves of the plaintext space occur.
const POLYNOMIAL: &str = "1F6000x^4095 + FB001x^77 + FB000x^2 + 5";
const TERMS: [(usize, u64); 4] = [(4095, 0x1f_6000), (77, 0xf_b001), (2, 0xf_b000), (0, 5)];

struct Peer<'a> {
    wheel: &'a str,
    folder: &'a Path,
}

impl Peer<'_> {
    fn run(&self, arguments: &[&str]) -> Vec<u8> {
        let mut command = Command::new(repository().join(".venv/bin/python"));
        command
            .arg(repository().join("e2e/seal_peer.py"))
            .arg(self.wheel)
            .arg(self.folder)
            .args(arguments);
        let output = command.output().expect("there is no .venv; run `make test`");
        assert!(
            output.status.success(),
            "{}: {}",
            self.wheel,
            String::from_utf8_lossy(&output.stderr)
        );
        output.stdout
    }

    fn slots(&self, file: &str) -> Vec<u64> {
        serde_json::from_slice(&self.run(&["decrypt", file])).unwrap()
    }

    fn read(&self, file: &str) -> Vec<u8> {
        fs::read(self.folder.join(file)).unwrap()
    }

    fn write(&self, file: &str, bytes: &[u8]) {
        fs::write(self.folder.join(file), bytes).unwrap();
    }

    fn ciphertext(&self, file: &str, limbs: usize) -> Ciphertext<Coefficients> {
        seal::read_ciphertext(parameters(), &mut &self.read(file)[..], limbs).unwrap().0
    }

    /// Both engines compute on the files there, and each decrypts what the other made.
    fn assert_same_evaluation(&self, key: &SecretKey, version: Version) {
        let (bfv, encoder) = (parameters(), BatchEncoder::new(parameters()).unwrap());
        let mut rotated = bfv.to_ntt(self.ciphertext("input", 2));
        for galois in seal::read_galois_keys(bfv, &self.read("galois.keys"), &ELEMENTS).unwrap() {
            rotated = bfv.apply_galois(&rotated, &galois, Lift::Unsigned);
        }
        let mut product = bfv.zero_ciphertext();
        bfv.multiply_add(&mut product, [(&rotated, &bfv.lift_plaintext(&polynomial()))]);
        let ours = bfv.switch_to_last_level(bfv.to_coefficients(product));

        self.run(&["evaluate", POLYNOMIAL]);
        assert!(self.ciphertext("output", 1) == ours, "{} computed other coefficients", self.wheel);
        let mut bytes = Vec::new();
        seal::write_ciphertext(bfv, &ours, version, &mut bytes);
        self.write("ours", &bytes);
        assert!(self.slots("ours") == *encoder.decode(&key.decrypt(&ours)));
        assert!(key.noise_budget_vartime(&ours) > 4.0, "the keys do not switch to this secret");
    }
}

fn polynomial() -> Plaintext {
    let mut coefficients = vec![0; 4096];
    TERMS.into_iter().for_each(|(degree, coefficient)| coefficients[degree] = coefficient);
    parameters().plaintext(coefficients).unwrap()
}

#[test]
fn seal_takes_our_keys_and_ciphertexts() {
    for (wheel, version) in WHEELS {
        let (bfv, folder) = (parameters(), tempfile::tempdir().unwrap());
        let (peer, key) =
            (Peer { wheel, folder: folder.path() }, SecretKey::generate(bfv).unwrap());
        let slots: Vec<u64> = (0..4096).map(|i| i * i * 31 % bfv.plain_modulus()).collect();
        let ciphertext =
            key.encrypt(&BatchEncoder::new(bfv).unwrap().encode_vartime(&slots).unwrap()).unwrap();
        let mut input = Vec::new();
        seal::write_seeded_ciphertext(bfv, &ciphertext, version, &mut input);
        peer.write("input", &input);
        peer.write("secret.key", &seal::write_secret_key(&key, version));
        peer.write(
            "galois.keys",
            &seal::write_galois_keys(bfv, &ELEMENTS.map(|e| key.galois_key(e).unwrap()), version),
        );

        assert!(peer.slots("input") == slots);
        peer.assert_same_evaluation(&key, version);
    }
}

#[test]
fn we_take_seals_keys_and_ciphertexts() {
    for (wheel, version) in WHEELS {
        let folder = tempfile::tempdir().unwrap();
        let peer = Peer { wheel, folder: folder.path() };
        peer.run(&["keygen"]);
        peer.run(&["encrypt", POLYNOMIAL]);
        let key = seal::read_secret_key(parameters(), &peer.read("secret.key")).unwrap();

        assert!(*key.decrypt(&peer.ciphertext("input", 2)) == polynomial());
        peer.assert_same_evaluation(&key, version);
    }
}

#[test]
fn products_agree_with_seals_and_relinearise_to_the_same_bytes() {
    let (bfv, encoder) = (parameters(), BatchEncoder::new(parameters()).unwrap());
    let (t, multiplier) = (bfv.plain_modulus(), Multiplier::new(bfv, 1));
    for ((wheel, version), our_key) in
        WHEELS.into_iter().flat_map(|wheel| [(wheel, true), (wheel, false)])
    {
        let folder = tempfile::tempdir().unwrap();
        let peer = Peer { wheel, folder: folder.path() };
        peer.run(&["keygen"]);
        let key = seal::read_secret_key(bfv, &peer.read("secret.key")).unwrap();
        if our_key {
            peer.write(
                "relin.keys",
                &seal::write_relin_key(bfv, &key.relin_key().unwrap(), version),
            );
        }
        let slots = [3, 5].map(|step| (0..4096).map(|i| i * i * step % t).collect::<Vec<u64>>());
        let [a, b] = [("input", &slots[0]), ("other", &slots[1])].map(|(file, slots)| {
            let (fresh, mut bytes) =
                (key.encrypt(&encoder.encode(slots).unwrap()).unwrap(), Vec::new());
            seal::write_seeded_ciphertext(bfv, &fresh, version, &mut bytes);
            peer.write(file, &bytes);
            multiplier.factor(bfv.to_ntt(bfv.expand_seed(fresh)))
        });
        peer.run(&["multiply"]);

        // SEAL's scaling may fall short of the exact quotient by one for each prime. Ours rounds.
        let ours = multiplier.sum_of_products(&[[&a, &b]]);
        let theirs = seal::read_product(bfv, &peer.read("product")).unwrap();
        for (ours, theirs) in ours.parts().iter().zip(theirs.parts()) {
            for (limb, q) in bfv.primes().take(2).enumerate() {
                let mut pairs = ours.limb(limb).iter().zip(theirs.limb(limb));
                assert!(pairs.all(|(x, y)| (x + q - y) % q <= 2), "{wheel} multiplied otherwise");
            }
        }
        let relin_key = seal::read_relin_key(bfv, &peer.read("relin.keys")).unwrap();
        let [ours, theirs] = [ours, theirs].map(|product| {
            bfv.to_coefficients(bfv.relinearise(product, &relin_key, Lift::Unsigned))
        });
        assert!(theirs == peer.ciphertext("output", 2), "{wheel} relinearised otherwise");
        let mut bytes = Vec::new();
        seal::write_ciphertext(bfv, &ours, version, &mut bytes);
        peer.write("ours", &bytes);
        assert!(
            peer.slots("ours").into_iter().eq((0..4096).map(|i| slots[0][i] * slots[1][i] % t))
        );
    }
}

#[test]
fn seal_makes_a_query_and_reads_the_verified_reply() {
    let dev = Dev::start(&[]);
    // Three plaintexts, so a side of four. Each record is one 20-bit slot that holds its number.
    let records: Vec<u8> = (0..3 * 4096u16).flat_map(u16::to_be_bytes).collect();
    dev.publish("numbers", records, "--record-size 2 --layout sealpir --dimensions 1");
    let folder = dev.path("");
    for (wheel, _) in WHEELS {
        let peer = Peer { wheel, folder: &folder };
        let one_quarter = (3 * parameters().plain_modulus() + 1) / 4;
        peer.run(&["keygen"]);
        peer.run(&["encrypt", &format!("{one_quarter:X}x^2")]);
        dev.quoth("exchange numbers --keys galois.keys --query input --reply reply").expect(0, "");
        assert!(peer.slots("reply").into_iter().eq((8192..12_288).map(|number| number << 4)));
    }
}
