package quoth;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.DynamicTest.dynamicTest;
import static quoth.Testbed.fails;

import com.google.gson.Gson;
import com.google.gson.JsonElement;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;

/** The cases that every SDK must judge alike. */
class ConformanceTest {
  private static final Path FOLDER = Path.of("../conformance");
  private static final Map<String, Class<? extends QuothException>> ERRORS =
      Map.of("unverified", UnverifiedException.class, "bad-input", BadInputException.class);

  private record Recording(int format, List<Case> cases) {}

  private record Case(
      String name, String config, String base, List<JsonElement> pieces, Verdict verdict) {}

  private record Verdict(
      String error,
      String cause,
      String dataset,
      long version,
      String level,
      List<String> nodes,
      List<List<String>> answers) {}

  private record Spellings(List<String[]> client) {}

  @TestFactory
  Stream<DynamicTest> recordedExchangesGetTheirVerdicts() throws IOException {
    Recording recording = read(FOLDER.resolve("cases.json"), Recording.class);
    assertEquals(1, recording.format);
    assertFalse(recording.cases.isEmpty());
    return recording.cases.stream().map(each -> dynamicTest(each.name, () -> judge(each)));
  }

  @Test
  void keysAreNormalisedAsPinned() throws IOException {
    Path file = Path.of("../../crates/records/tests/normalization.json");
    List<String[]> cases = read(file, Spellings.class).client;
    assertFalse(cases.isEmpty());
    try (Client client = Client.fromConfig(FOLDER.resolve("host.toml"))) {
      for (String[] each : cases) {
        CompletableFuture<byte[]> stored = client.normalize(each[0], each[1]);
        if (each[2] == null) {
          String cause = fails(BadInputException.class, "", stored).getMessage();
          assertFalse(cause.contains("there is no rule"));
        } else {
          assertEquals(each[2], new String(stored.join(), UTF_8));
        }
      }
    }
  }

  private static void judge(Case each) throws IOException {
    try (Client client = Client.fromConfig(FOLDER.resolve(each.config))) {
      CompletableFuture<VerifiedBundle> verified = client.verify(bundle(each));
      if (each.verdict.error != null) {
        fails(ERRORS.get(each.verdict.error), each.verdict.cause, verified);
        return;
      }
      Proof proof = verified.join().proof();
      List<List<String>> answers =
          verified.join().items().stream().map(it -> Arrays.asList(it.key(), text(it))).toList();
      String level = proof.level().name().toLowerCase(Locale.ROOT);
      List<String> nodes = proof.receipts().stream().map(Receipt::node).toList();
      assertEquals(
          each.verdict,
          new Verdict(null, null, proof.dataset(), proof.version(), level, nodes, answers));
      assertEquals(!answers.isEmpty(), proof.proven());
    }
  }

  private static String text(Item item) {
    return item.value() == null ? null : ((Value.Text) item.value()).text();
  }

  private static byte[] bundle(Case each) throws IOException {
    byte[] base = Files.readAllBytes(FOLDER.resolve(each.base));
    ByteArrayOutputStream joined = new ByteArrayOutputStream();
    for (JsonElement piece : each.pieces) {
      if (piece.isJsonArray()) {
        int[] span = new Gson().fromJson(piece, int[].class);
        joined.write(base, span[0], span[1] - span[0]);
      } else {
        joined.write(Base64.getDecoder().decode(piece.getAsString()));
      }
    }
    return joined.toByteArray();
  }

  private static <T> T read(Path file, Class<T> type) throws IOException {
    return new Gson().fromJson(Files.readString(file), type);
  }
}
