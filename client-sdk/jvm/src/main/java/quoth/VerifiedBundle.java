package quoth;

import java.time.Instant;
import java.util.List;

/**
 * What a bundle proves.
 *
 * @param savedAt when the checks held. What was revoked later does not show
 * @param items none unless Merkle paths prove them
 * @param proof what the receipts proved
 */
public record VerifiedBundle(Instant savedAt, List<Item> items, Proof proof) {}
