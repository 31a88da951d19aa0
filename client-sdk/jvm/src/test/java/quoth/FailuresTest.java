package quoth;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static quoth.Testbed.fails;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

@Timeout(120)
class FailuresTest {
  @Test
  void badInputIsNamed() {
    assertThrows(BadInputException.class, () -> Testbed.open("missing"));
    Client client = Testbed.open("honest");
    String half = "🔑".substring(0, 1);
    fails(BadInputException.class, "surrogate", client.intersect("breached", List.of(half)));
    fails(BadInputException.class, "nowhere", client.get("nowhere", "a"));
    client.close();
    fails(BadInputException.class, "closed", client.datasets());
  }

  @Test
  void forgeriesAreUnverified() {
    try (Client flipped = Testbed.open("flipped");
        Client forged = Testbed.open("forged-reusing")) {
      Class<UnverifiedException> unverified = UnverifiedException.class;
      assertEquals("transcript", fails(unverified, "", flipped.get("ports", "22")).check());
      assertNotNull(fails(unverified, "", forged.get("records", "0", Option.save())).bundle());
      fails(unverified, "stopped until keys are rotated", forged.get("records", "599"));
      forged.rotateKeys().join();
      assertEquals(Status.FOUND, forged.get("records", "599").join().status());
    }
  }

  @Test
  void tokensAndQuotasCount() {
    try (Client guarded = Testbed.open("guarded");
        Client stingy = Testbed.open("stingy")) {
      Answer answer = guarded.get("ports", "22", Option.token("open-sesame")).join();
      assertEquals(new Value.Text("ssh"), answer.value());
      fails(BadInputException.class, "not authorised", guarded.get("ports", "22"));
      CompletableFuture<Matches> tooMany = stingy.intersect("breached", List.of("a", "b"));
      Instant resetsAt = fails(QuotaSpentException.class, "quota", tooMany).resetsAt();
      assertEquals(3600, Duration.between(Instant.now(), resetsAt).toSeconds(), 600);
    }
  }

  @Test
  void cancellingOrTimingOutEndsTheCall(@TempDir Path folder) throws IOException {
    try (ServerSocket silent = new ServerSocket(0, 8, InetAddress.getByName("127.0.0.1"))) {
      String pir = "pir = \"http://127.0.0.1:" + silent.getLocalPort() + "\"";
      String text = Files.readString(Testbed.config("honest")).replaceAll("(?m)^pir = .*", pir);
      try (Client client = Client.fromConfig(Files.writeString(folder.resolve("q.toml"), text))) {
        CompletableFuture<Answer> call = client.get("ports", "22");
        try (Socket connection = silent.accept()) {
          assertTrue(call.cancel(true));
          // This returns only once the client has hung up.
          connection.setSoTimeout(60_000);
          connection.getInputStream().readAllBytes();
        }
        Option briefly = Option.timeout(Duration.ofMillis(300));
        fails(UnavailableException.class, "deadline", client.get("ports", "22", briefly));
      }
    }
  }

  @Test
  void panicEndsOnlyItsCall() {
    try (Client client = Testbed.open("honest")) {
      // The native library panics at a client that it has never heard of.
      fails(UnavailableException.class, "the client is open", new Client(-1).datasets());
      assertEquals(new Value.Text("ssh"), client.get("ports", "22").join().value());
    }
  }
}
