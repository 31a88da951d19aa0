package quoth;

/** No answer came, or the timeout passed. Trying again later is safe. */
public sealed class UnavailableException extends QuothException permits QuotaSpentException {
  private static final long serialVersionUID = 1;

  UnavailableException(String message) {
    super(message);
  }
}
