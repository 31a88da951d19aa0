import java.time.Duration;
import java.util.List;
import java.util.Locale;
import quoth.Answer;
import quoth.Client;
import quoth.Item;
import quoth.Option;
import quoth.Proof;
import quoth.Value;

/** Looks up a port's service and checks two passwords, in private. See examples/README.md. */
final class Lookup {
  public static void main(String[] arguments) {
    try (Client client = Client.fromConfig()) {
      Answer answer = client.get("ports", "443", Option.timeout(Duration.ofSeconds(30))).join();
      String service = answer.value() instanceof Value.Text value ? value.text() : "not listed";
      System.out.println("port 443 is " + service);
      Proof proof = answer.proof();
      System.out.printf(
          "verified: version %d, level %s, node %s%n",
          proof.version(), lower(proof.level()), proof.receipts().get(0).node());

      List<String> passwords = List.of("letmein", "correct horse battery staple");
      for (Item item : client.intersect("breached", passwords).join().items()) {
        System.out.println(item.key() + ": " + lower(item.status()));
      }
    }
  }

  private static String lower(Enum<?> constant) {
    return constant.name().toLowerCase(Locale.ROOT);
  }
}
