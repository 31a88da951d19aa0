package quoth;

import java.util.List;
import java.util.Map;

/** A key's value or an item's label. Its form depends on how the dataset was published. */
public sealed interface Value {
  /** A raw record. */
  record Raw(byte[] bytes) implements Value {}

  /** A single column. */
  record Text(String text) implements Value {}

  /** Several columns by name, in the publisher's order. */
  record Fields(Map<String, String> fields) implements Value {}

  /** Every value of a repeated key. */
  record Many(List<Value> values) implements Value {}
}
