# The JVM SDK.

JVM_SDK := client-sdk/jvm
# The pom would otherwise call make for the native library.
MAVEN := mvn --batch-mode --quiet --file $(JVM_SDK) -Dexec.skip

.PHONY: java jvm-native jar lint-jvm bench-java

test-programs: jar
lint: lint-jvm
bench: bench-java

java: setup
	@scripts/setup.sh java

jvm-native: setup
	cargo build $(WORKSPACE) --lib
	install -D --strip -t $(JVM_SDK)/target/native $(CARGO_TARGET_DIR)/release/libquoth_jni.so

jar: java jvm-native fresh-bin ## Build the JVM SDK's jar into dist/
	$(MAVEN) package
	install -D -m 644 -t dist $(JVM_SDK)/target/quoth-client-$(RELEASE).jar

lint-jvm: java
	$(MAVEN) spotless:check checkstyle:check

bench-java: jar
	install -D -m 644 -t bin/support/java dist/quoth-client-$(RELEASE).jar
	javac --class-path 'bin/support/java/*' -d bin/support/java $(JVM_SDK)/bench/Bench.java
