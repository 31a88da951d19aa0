package quoth;

/**
 * A dataset's newest live version that meets the policy. Without one, all but the name and the
 * refusal are null.
 *
 * @param name the dataset's
 * @param version its number
 * @param kind keyword, index, set, circuit or other
 * @param rule the one for keys, such as {@code email/v1}, or null
 * @param keyParts how many parts a key has. Several are written as one row of CSV
 * @param records how many a dataset for lookups has, or null
 * @param partitions 1 if it is asked as a whole
 * @param revealedBits the {@link Option#maxRevealedBits} that it takes to ask it
 * @param refusal why no version can be asked, or null
 */
public record Dataset(
    String name,
    Long version,
    String kind,
    String rule,
    Integer keyParts,
    Long records,
    Integer partitions,
    Integer revealedBits,
    String refusal) {}
