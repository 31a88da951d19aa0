package quoth;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.FieldNamingPolicy;
import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.JsonDeserializationContext;
import com.google.gson.JsonDeserializer;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.lang.reflect.Type;
import java.time.Instant;
import java.util.Base64;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Function;

/** Between this SDK's types and the JSON of the native library. */
final class Json {
  private static final Gson GSON =
      new GsonBuilder()
          .setFieldNamingPolicy(FieldNamingPolicy.LOWER_CASE_WITH_UNDERSCORES)
          .registerTypeAdapter(byte[].class, by(it -> Base64.getDecoder().decode(it.getAsString())))
          .registerTypeAdapter(Instant.class, by(it -> Instant.ofEpochSecond(it.getAsLong())))
          .registerTypeAdapter(Level.class, by(it -> constant(Level.class, it)))
          .registerTypeAdapter(double[].class, by(Json::vector))
          .registerTypeAdapter(Item.class, (JsonDeserializer<Item>) Json::item)
          .create();

  private record Failure(
      String kind, String message, String check, Instant resetsAt, byte[] bundle) {}

  private Json() {}

  static byte[] write(Object request) {
    String text = GSON.toJson(request);
    // Encoding would put a question mark there, and another key would be asked.
    if (!UTF_8.newEncoder().canEncode(text)) {
      throw new BadInputException("a key or a name holds half of a surrogate pair");
    }
    return text.getBytes(UTF_8);
  }

  /** Gives a call's result, or throws its error. */
  static <T> T read(byte[] json, Class<T> type) {
    JsonObject ended = JsonParser.parseString(new String(json, UTF_8)).getAsJsonObject();
    Failure failure = GSON.fromJson(ended.get("error"), Failure.class);
    if (failure == null) {
      return GSON.fromJson(ended.get("result"), type);
    }
    throw switch (failure.kind) {
      case "bad-input" -> new BadInputException(failure.message);
      case "unavailable" ->
          failure.resetsAt == null
              ? new UnavailableException(failure.message)
              : new QuotaSpentException(failure.message, failure.resetsAt);
      default -> new UnverifiedException(failure.message, failure.check, failure.bundle);
    };
  }

  private static <T> JsonDeserializer<T> by(Function<JsonElement, T> read) {
    return (json, type, context) -> read.apply(json);
  }

  private static <T extends Enum<T>> T constant(Class<T> type, JsonElement json) {
    return Enum.valueOf(type, json.getAsString().toUpperCase(Locale.ROOT));
  }

  private static double[] vector(JsonElement json) {
    List<JsonElement> numbers = json.isJsonArray() ? json.getAsJsonArray().asList() : List.of(json);
    return numbers.stream().mapToDouble(JsonElement::getAsDouble).toArray();
  }

  private static Item item(JsonElement json, Type type, JsonDeserializationContext context) {
    JsonObject fields = json.getAsJsonObject();
    Function<String, String> text = name -> context.deserialize(fields.get(name), String.class);
    byte[] raw = context.deserialize(fields.get("value_base64"), byte[].class);
    Value value = fields.has("value") ? value(fields.get("value")) : null;
    return new Item(
        text.apply("key"),
        constant(Status.class, fields.get("status")),
        raw == null ? value : new Value.Raw(raw),
        text.apply("matched"),
        text.apply("cause"));
  }

  private static Value value(JsonElement json) {
    if (json.isJsonArray()) {
      return new Value.Many(json.getAsJsonArray().asList().stream().map(Json::value).toList());
    }
    if (json.isJsonObject()) {
      Map<String, String> fields = new LinkedHashMap<>();
      json.getAsJsonObject().asMap().forEach((name, text) -> fields.put(name, text.getAsString()));
      return new Value.Fields(fields);
    }
    return new Value.Text(json.getAsString());
  }
}
