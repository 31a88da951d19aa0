package quoth;

import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;

/** The configurations of client-sdk/conftest.py. */
final class Testbed {
  private Testbed() {}

  static Path config(String name) {
    String folder = System.getenv("QUOTH_TESTBED");
    assertNotNull(folder, "these tests need a deployment: run make test-sdks");
    return Path.of(folder, name + ".toml");
  }

  static Client open(String name) {
    return Client.fromConfig(config(name));
  }

  static <T extends Throwable> T fails(Class<T> type, String cause, CompletableFuture<?> call) {
    T error =
        assertInstanceOf(type, assertThrows(CompletionException.class, call::join).getCause());
    assertTrue(error.getMessage().contains(cause), error.getMessage());
    return error;
  }
}
