package quoth;

/** The caller's fault: fix the configuration, the token or the arguments. */
public final class BadInputException extends QuothException {
  private static final long serialVersionUID = 1;

  BadInputException(String message) {
    super(message);
  }
}
