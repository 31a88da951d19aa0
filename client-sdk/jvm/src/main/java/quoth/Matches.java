package quoth;

import java.util.List;

/**
 * The result of a lookup or an intersection.
 *
 * @param items one for each key, in order
 * @param proof what the receipts proved
 * @param bundle the evidence under {@link Option#save}, or null
 */
public record Matches(List<Item> items, Proof proof, byte[] bundle) {}
