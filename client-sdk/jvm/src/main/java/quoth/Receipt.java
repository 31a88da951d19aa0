package quoth;

/**
 * A TPM's signature on one call to one shard.
 *
 * @param shard its number
 * @param partition the one that the shard is of, or null if the dataset has none
 * @param node the one whose TPM signed
 * @param platform the boot measurements that it had
 * @param level that of the node
 * @param enclave the SHA-256 of the program that answered, in hex
 * @param bytes the receipt itself
 */
public record Receipt(
    int shard,
    Integer partition,
    String node,
    String platform,
    Level level,
    String enclave,
    byte[] bytes) {}
