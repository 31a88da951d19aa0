package quoth;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.file.Path;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;

/**
 * A client of one deployment. Make one and share it among threads: it keeps the log between calls.
 *
 * <p>A future fails with a {@link QuothException}. Cancelling the future that a method returned
 * stops its call.
 */
public final class Client implements AutoCloseable {
  private final long number;
  private boolean isClosed;

  private record Listed(List<Dataset> datasets) {}

  private record Normalized(byte[] keyBase64) {}

  Client(long number) {
    this.number = number;
  }

  /** Reads the file that {@code QUOTH_CONFIG} names, or else {@code .quoth/quoth.toml}. */
  public static Client fromConfig() {
    return fromConfig(Path.of(System.getenv().getOrDefault("QUOTH_CONFIG", ".quoth/quoth.toml")));
  }

  /** Reads a {@code quoth.toml}, or throws {@link BadInputException}. Nothing is contacted yet. */
  public static Client fromConfig(Path path) {
    Native.load();
    long number = Native.nextNumber();
    Json.read(Native.open(number, path.toAbsolutePath().toString().getBytes(UTF_8)), Object.class);
    return new Client(number);
  }

  /**
   * Looks up one key, which is found or absent. One that the dataset's rule refuses is bad input.
   * The keys of an index dataset are decimal numbers from 0.
   */
  public CompletableFuture<Answer> get(String dataset, String key, Option... options) {
    Map<String, ?> arguments = Map.of("dataset", dataset, "keys", List.of(key));
    return call("get", arguments, options, Matches.class, Answer::of);
  }

  /** Looks up several keys, and gives each a status. The server sees how many there are. */
  public CompletableFuture<Matches> getMany(String dataset, List<String> keys, Option... options) {
    return call("get", Map.of("dataset", dataset, "keys", keys), options, Matches.class, it -> it);
  }

  /** Finds which items are in a set, and their labels. The server sees how many there are. */
  public CompletableFuture<Matches> intersect(String set, List<String> items, Option... options) {
    Map<String, ?> arguments = Map.of("dataset", set, "keys", items);
    return call("intersect", arguments, options, Matches.class, it -> it);
  }

  /** Evaluates a circuit for each set of inputs. The server sees neither inputs nor outputs. */
  public CompletableFuture<Evaluated> eval(
      String circuit, List<Map<String, double[]>> inputs, Option... options) {
    Map<String, ?> arguments = Map.of("dataset", circuit, "inputs", inputs);
    return call("eval", arguments, options, Evaluated.class, it -> it);
  }

  /** Checks a bundle under this client's trust and policy. Nothing is contacted. */
  public CompletableFuture<VerifiedBundle> verify(byte[] bundle, Option... options) {
    Map<String, ?> arguments = Map.of("bundle", Base64.getEncoder().encodeToString(bundle));
    return call("verify", arguments, options, VerifiedBundle.class, it -> it);
  }

  /** Lists every dataset in the log. No server is contacted. */
  public CompletableFuture<List<Dataset>> datasets(Option... options) {
    return call("datasets", Map.of(), options, Listed.class, Listed::datasets);
  }

  /** Gives the bytes that a key stands for under a dataset's rule, such as {@code email/v1}. */
  public CompletableFuture<byte[]> normalize(String rule, String key, Option... options) {
    Map<String, ?> arguments = Map.of("rule", rule, "key", key);
    return call("normalize", arguments, options, Normalized.class, Normalized::keyBase64);
  }

  /** Forgets the keys of {@code reuse_keys}, and resumes any dataset that a forgery stopped. */
  public CompletableFuture<Void> rotateKeys(Option... options) {
    return call("rotate_keys", Map.of(), options, Object.class, it -> null);
  }

  /** Lets go of the client's keys and connections, once the calls under way have ended. */
  @Override
  public synchronized void close() {
    isClosed = true;
    Native.close(number);
  }

  private <R, T> CompletableFuture<T> call(
      String method, Map<String, ?> given, Option[] options, Class<R> type, Function<R, T> finish) {
    Map<String, Object> arguments = new HashMap<>(given);
    Map<String, Object> request = new HashMap<>(Map.of("call", Map.of(method, arguments)));
    for (Option option : options) {
      (option.isArgument ? arguments : request).put(option.name, option.value);
    }
    try {
      CompletableFuture<byte[]> ended = start(Json.write(request));
      CompletableFuture<T> result = ended.thenApply(json -> finish.apply(Json.read(json, type)));
      result.whenComplete((value, error) -> ended.cancel(false));
      return result;
    } catch (BadInputException error) {
      return CompletableFuture.failedFuture(error);
    }
  }

  private synchronized CompletableFuture<byte[]> start(byte[] request) {
    if (isClosed) {
      throw new BadInputException("the client is closed");
    }
    return Native.call(number, request);
  }
}
