package quoth;

/** Why a call failed. An absent key is no failure. The message holds no key and no result. */
public abstract sealed class QuothException extends RuntimeException
    permits BadInputException, UnavailableException, UnverifiedException {
  private static final long serialVersionUID = 1;

  QuothException(String message) {
    super(message);
  }
}
