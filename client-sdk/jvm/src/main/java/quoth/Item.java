package quoth;

/**
 * One key or item, and what became of it.
 *
 * @param key as it was given
 * @param status only {@link Status#ABSENT} means that it is not in the dataset
 * @param value null unless it was found, and in a set without labels
 * @param matched under {@link Option#parents} the longest listed domain that covers it, or null
 * @param cause why it is invalid, or null
 */
public record Item(String key, Status status, Value value, String matched, String cause) {}
