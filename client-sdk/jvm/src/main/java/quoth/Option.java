package quoth;

import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.TimeUnit;

/** Changes one call. */
public final class Option {
  final String name;
  final Object value;
  final boolean isArgument;

  private Option(String name, Object value, boolean isArgument) {
    this.name = name;
    this.value = Objects.requireNonNull(value, name);
    this.isArgument = isArgument;
  }

  /** Limits the whole call, retries included. The server is told how much time is left. */
  public static Option timeout(Duration limit) {
    return new Option("timeout_ms", Math.max(TimeUnit.MILLISECONDS.convert(limit), 0), false);
  }

  /** A bearer token for the servers, in place of the {@code token_file}. */
  public static Option token(String token) {
    return new Option("token", token, false);
  }

  /** Also returns a bundle, which proves the exchange to anyone who trusts the log. */
  public static Option save() {
    return new Option("save", true, true);
  }

  /** Says where phone numbers without a calling code are from, such as {@code US}. */
  public static Option region(String code) {
    return new Option("region", code, true);
  }

  /**
   * Takes each key as a domain or a URL, and finds it if its host or a parent domain is listed.
   * Each costs as much as eight keys.
   */
  public static Option parents() {
    return new Option("parents", true, true);
  }

  /** Says how many bits of each key's hash the server may learn, if the dataset has partitions. */
  public static Option maxRevealedBits(int bits) {
    return new Option("max_revealed_bits", bits, true);
  }
}
