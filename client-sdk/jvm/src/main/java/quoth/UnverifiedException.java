package quoth;

/** A check failed. Do not try again, and do not tell the server. */
public final class UnverifiedException extends QuothException {
  private static final long serialVersionUID = 1;

  private final String check;
  private final byte[] bundle;

  UnverifiedException(String message, String check, byte[] bundle) {
    super(message);
    this.check = check;
    this.bundle = bundle;
  }

  /** The short name of the check, such as {@code transcript}. */
  public String check() {
    return check;
  }

  /** The evidence, if {@link Option#save} was given and a node signed a forgery, or else null. */
  public byte[] bundle() {
    return bundle;
  }
}
