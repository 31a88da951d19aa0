import java.nio.file.Path;
import java.util.List;
import java.util.Scanner;
import java.util.StringJoiner;
import quoth.Client;
import quoth.Item;
import quoth.Status;
import quoth.Value;

/** The Java client of bench/sdk.py. */
final class Bench {
  public static void main(String[] arguments) {
    try (Client client = Client.fromConfig(Path.of(arguments[0]))) {
      Scanner lines = new Scanner(System.in);
      System.out.println("ready");
      while (lines.hasNextLine()) {
        List<String> words = List.of(lines.nextLine().split(" "));
        if (words.get(0).equals("get")) {
          Value.Raw record = (Value.Raw) client.get("records", words.get(1)).join().value();
          StringJoiner numbers = new StringJoiner(" ");
          for (byte each : record.bytes()) {
            numbers.add(String.valueOf(Byte.toUnsignedInt(each)));
          }
          System.out.println(numbers);
        } else {
          List<Item> items = client.intersect("set", words.subList(1, words.size())).join().items();
          System.out.println(items.stream().filter(it -> it.status() == Status.FOUND).count());
        }
      }
    }
  }
}
