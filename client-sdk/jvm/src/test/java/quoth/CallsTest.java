package quoth;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static quoth.Testbed.fails;

import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(120)
class CallsTest {
  @AutoClose private final Client client = Testbed.open("honest");

  @Test
  void everyFormOfValueAndStatusComesThrough() {
    Matches matches = client.getMany("people", List.of("Zoë@example.org", "e@f.org", "x")).join();
    Value fields = new Value.Fields(Map.of("city", "Köln", "role", "guest"));
    assertEquals(
        List.of(
            new Item("Zoë@example.org", Status.FOUND, fields, null, null),
            new Item("e@f.org", Status.ABSENT, null, null, null),
            new Item("x", Status.INVALID, null, null, "the key is not an email address")),
        matches.items());
    assertEquals(Level.DEV, matches.proof().level());
    assertEquals(2, matches.proof().receipts().size());
    assertNull(matches.bundle());
    assertEquals(256, ((Value.Raw) client.get("records", "7").join().value()).bytes().length);
    Value tags = new Value.Many(List.of(new Value.Text("x"), new Value.Text("y")));
    assertEquals(tags, client.get("repeats", "a").join().value());
    Dataset people = new Dataset("people", 1L, "keyword", "email/v1", 1, 2L, 1, 0, null);
    assertTrue(client.datasets().join().contains(people));
  }

  @Test
  void optionsHoldForOneCall() {
    Answer desk = client.get("desks", "(202) 555-0143", Option.region("US")).join();
    assertEquals(new Value.Text("Desk"), desk.value());
    fails(BadInputException.class, "calling code", client.get("desks", "(202) 555-0143"));
    Answer blocked = client.get("blocked", "https://x.ads.example/a", Option.parents()).join();
    assertEquals("ads.example", blocked.matched());
    Answer parted = client.get("quartered", "k7", Option.maxRevealedBits(2)).join();
    assertEquals(2, parted.proof().revealedBits());
    fails(BadInputException.class, "set max_revealed_bits to 2", client.get("quartered", "k7"));
  }

  @Test
  void intersectionsAndCircuitsGiveBundles() {
    List<String> items = List.of("ann@example.org", "eve@example.org");
    Matches matches = client.intersect("members", items, Option.save()).join();
    assertEquals(new Value.Text("Oslo"), matches.items().get(0).value());
    assertEquals(Status.ABSENT, matches.items().get(1).status());
    VerifiedBundle verified = client.verify(matches.bundle()).join();
    assertEquals(matches.items(), verified.items());
    assertEquals(Instant.now().getEpochSecond(), verified.savedAt().getEpochSecond(), 600);

    Map<String, double[]> inputs = Map.of("x", new double[] {3}, "y", new double[] {-5, 7});
    Evaluated evaluated = client.eval("negation", List.of(inputs), Option.save()).join();
    assertArrayEquals(new double[] {-3}, evaluated.outputs().get(0).get("a"));
    assertArrayEquals(new double[] {5, -7}, evaluated.outputs().get(0).get("b"));
    assertEquals("negation", client.verify(evaluated.bundle()).join().proof().dataset());
  }

  @Test
  void keyedCircuitsGiveDecimalsAndFloats() {
    try (Client keyed = Testbed.open("keyed")) {
      Map<String, double[]> inputs = Map.of("x", new double[] {1.5}, "y", new double[] {-4, 0});
      Evaluated ratio = keyed.eval("ratio", List.of(inputs)).join();
      assertArrayEquals(new double[] {0.75}, ratio.outputs().get(0).get("a"));
      assertArrayEquals(
          new double[] {-0.375, Double.POSITIVE_INFINITY}, ratio.outputs().get(0).get("b"));
      Evaluated cube = keyed.eval("cube", List.of(Map.of("x", new double[] {1.5}))).join();
      assertArrayEquals(new double[] {3.45}, cube.outputs().get(0).get("y"));
      assertEquals(true, ratio.proof().keyShared() && cube.proof().keyShared());
    }
  }

  @Test
  void concurrentCallersGetTheirOwnAnswersAndMayBlock() {
    List<CompletableFuture<Value>> values =
        IntStream.range(0, 40)
            .mapToObj(number -> client.datasets().thenApply(listed -> valueOf("k" + number)))
            .toList();
    for (int number = 0; number < values.size(); number++) {
      assertEquals(new Value.Text("v" + number), values.get(number).join());
    }
  }

  private Value valueOf(String key) {
    return client.get("quartered", key, Option.maxRevealedBits(2)).join().value();
  }
}
