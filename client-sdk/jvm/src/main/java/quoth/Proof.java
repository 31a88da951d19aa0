package quoth;

import java.util.List;

/**
 * What the receipts proved.
 *
 * @param dataset its name
 * @param version the one that answered
 * @param manifest the SHA-256 of that version's manifest, in hex
 * @param level the lowest among the receipts
 * @param proven whether Merkle paths prove the answers, which then hold against root on a node
 * @param revealedBits how much the server could learn about each key, from the partitions asked
 * @param keyShared whether the secret key went to an enclave, as allow_keyed_enclaves lets it
 * @param logSize the number of log entries that the receipts were checked against
 * @param receipts one for each call to a shard
 */
public record Proof(
    String dataset,
    long version,
    String manifest,
    Level level,
    boolean proven,
    int revealedBits,
    boolean keyShared,
    long logSize,
    List<Receipt> receipts) {}
