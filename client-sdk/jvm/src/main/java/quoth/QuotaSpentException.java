package quoth;

import java.time.Instant;

/** A set's quota has no room for these items. */
public final class QuotaSpentException extends UnavailableException {
  private static final long serialVersionUID = 1;

  private final Instant resetsAt;

  QuotaSpentException(String message, Instant resetsAt) {
    super(message);
    this.resetsAt = resetsAt;
  }

  /** When the quota resets, by the server's own word. */
  public Instant resetsAt() {
    return resetsAt;
  }
}
