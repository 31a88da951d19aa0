package quoth;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLong;

/** The Rust SDK, which makes every check. Its side of these methods is in {@code native/}. */
final class Native {
  private static final AtomicLong LAST_NUMBER = new AtomicLong();
  private static final Map<Long, CompletableFuture<byte[]>> CALLS = new ConcurrentHashMap<>();
  // The caller's code runs on these and may block, and the common pool may be busy for any time.
  private static final Executor THREADS = Executors.newCachedThreadPool(Native::daemon);
  private static boolean isLoaded;

  private Native() {}

  /** Unlike a static initialiser, this gives a clear error each time that it fails. */
  static synchronized void load() {
    if (isLoaded) {
      return;
    }
    String platform = System.getProperty("os.name") + "-" + System.getProperty("os.arch");
    String name = platform.toLowerCase(Locale.ROOT) + "/libquoth_jni.so";
    try (InputStream library = Native.class.getResourceAsStream(name)) {
      if (library == null) {
        throw new BadInputException("this jar has no native library for " + platform);
      }
      loadCopy(library);
    } catch (IOException | UnsatisfiedLinkError error) {
      throw new BadInputException("cannot load the native library from java.io.tmpdir: " + error);
    }
    THREADS.execute(Native::dispatch);
    isLoaded = true;
  }

  /** Names a client or a call. */
  static long nextNumber() {
    return LAST_NUMBER.incrementAndGet();
  }

  /** Gives how the request ended, as JSON. Cancelling the future stops the call. */
  static CompletableFuture<byte[]> call(long client, byte[] request) {
    long call = nextNumber();
    CompletableFuture<byte[]> ended = new CompletableFuture<>();
    CALLS.put(call, ended);
    ended.whenComplete(
        (json, error) -> {
          CALLS.remove(call);
          cancel(call);
        });
    try {
      start(client, call, request);
    } catch (RuntimeException panic) {
      ended.completeExceptionally(new UnavailableException(panic.getMessage()));
    }
    return ended;
  }

  private static void loadCopy(InputStream library) throws IOException {
    // Only its owner can write to a temporary file, so nobody else can swap the code.
    Path file = Files.createTempFile("quoth", ".so").toAbsolutePath();
    try {
      try (OutputStream copy = Files.newOutputStream(file)) {
        library.transferTo(copy);
      }
      System.load(file.toString());
    } finally {
      Files.delete(file);
    }
  }

  private static void dispatch() {
    while (true) {
      long call = awaitEnd();
      CompletableFuture<byte[]> ended = CALLS.get(call);
      try {
        if (ended != null) {
          ended.completeAsync(() -> take(call), THREADS);
        }
      } catch (OutOfMemoryError noThread) {
        ended.completeExceptionally(noThread);
      }
    }
  }

  private static Thread daemon(Runnable work) {
    Thread thread = new Thread(work, "quoth-results");
    thread.setDaemon(true);
    return thread;
  }

  static native byte[] open(long client, byte[] path);

  static native void close(long client);

  private static native void start(long client, long call, byte[] request);

  private static native void cancel(long call);

  private static native long awaitEnd();

  private static native byte[] take(long call);
}
