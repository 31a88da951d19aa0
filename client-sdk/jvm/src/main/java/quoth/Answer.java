package quoth;

/**
 * The result of looking up one key.
 *
 * @param status found or absent
 * @param value null if the key is absent
 * @param matched under {@link Option#parents} the longest listed domain that covers it, or null
 * @param proof what the receipts proved
 * @param bundle the evidence under {@link Option#save}, or null
 */
public record Answer(Status status, Value value, String matched, Proof proof, byte[] bundle) {
  /** An unanswered key is an error, so that it cannot be taken for an absent one. */
  static Answer of(Matches matches) {
    Item item = matches.items().get(0);
    return switch (item.status()) {
      case INVALID -> throw new BadInputException(item.cause());
      case UNRESOLVED ->
          throw new BadInputException("the key is unresolved: the request had no room for it");
      case FOUND, ABSENT ->
          new Answer(
              item.status(), item.value(), item.matched(), matches.proof(), matches.bundle());
    };
  }
}
