package quoth;

/** What became of a key or an item. */
public enum Status {
  /** It is in the dataset. */
  FOUND,
  /** It is not in the dataset. */
  ABSENT,
  /** The dataset's rule refuses it. */
  INVALID,
  /** The request had no room for it, so it may be present. */
  UNRESOLVED
}
