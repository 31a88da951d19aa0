openapi: 3.1.0
info:
  title: Quoth
  version: "1"
  license: { name: Apache-2.0, identifier: Apache-2.0 }
  description: |
    The REST face of `quoth.v1.Quoth`. Bodies are its messages in protobuf's JSON mapping, so bytes
    are base64, 64-bit numbers are strings, and a field with its default value is left out.

    Nothing that a server returns is trusted until its receipt is checked. Use an SDK, which makes
    those checks before it decrypts.
servers:
  - url: http://127.0.0.1:7878
    description: A server's default address.
security:
  - {}
  - bearer: []

paths:
  /v1/datasets/{dataset}/shards/{shard}/exchange:
    post:
      operationId: exchange
      summary: Answers queries on one shard, under one receipt.
      parameters:
        - $ref: "#/components/parameters/Dataset"
        - name: shard
          in: path
          required: true
          schema: { $ref: "#/components/schemas/Shard" }
        - $ref: "#/components/parameters/DatasetHeader"
        - $ref: "#/components/parameters/ShardHeader"
        - $ref: "#/components/parameters/PartitionHeader"
        - $ref: "#/components/parameters/Timeout"
        - $ref: "#/components/parameters/KeysHeader"
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/ExchangeRequest" }
      responses:
        "200":
          description: The replies, not yet verified.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/ExchangeResponse" }
        "400":
          $ref: "#/components/responses/Failure"
          description: |
            With code 3, the request, its keys or a query is malformed. With code 9, this replica
            does not have the keys with that digest; send them whole.
        "404":
          $ref: "#/components/responses/Failure"
          description: This replica does not hold that version, shard and partition.
        "413": { $ref: "#/components/responses/TooLarge" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "429": { $ref: "#/components/responses/Busy" }
        "503": { $ref: "#/components/responses/Unavailable" }
        default: { $ref: "#/components/responses/Failure" }

  /v1/datasets/{dataset}/oprf:
    post:
      operationId: evaluateOprf
      summary: Applies a set's OPRF (RFC 9497, ristretto255-SHA512, verifiable mode) to blinded items.
      description: The proof's weights are hashed from the whole batch, as docs/design/sets.md describes.
      parameters:
        - $ref: "#/components/parameters/Dataset"
        - $ref: "#/components/parameters/DatasetHeader"
        - $ref: "#/components/parameters/Timeout"
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/EvaluateOprfRequest" }
      responses:
        "200":
          description: The elements and their proof.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/EvaluateOprfResponse" }
        "400":
          $ref: "#/components/responses/Failure"
          description: The dataset is not a set, or the elements are malformed or too many.
        "404":
          $ref: "#/components/responses/Failure"
          description: This replica does not hold that version.
        "413": { $ref: "#/components/responses/TooLarge" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "429": { $ref: "#/components/responses/Busy" }
        "503": { $ref: "#/components/responses/Unavailable" }
        default: { $ref: "#/components/responses/Failure" }

  /v1/datasets/{dataset}/partition:
    post:
      operationId: describePartition
      summary: Gives one partition's description, with its Merkle path to the root in the version's manifest.
      parameters:
        - $ref: "#/components/parameters/Dataset"
        - $ref: "#/components/parameters/DatasetHeader"
        - $ref: "#/components/parameters/ShardHeader"
        - $ref: "#/components/parameters/PartitionHeader"
        - $ref: "#/components/parameters/Timeout"
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/DescribePartitionRequest" }
      responses:
        "200":
          description: The proof, not yet verified.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/DescribePartitionResponse" }
        "400":
          $ref: "#/components/responses/Failure"
          description: The request is malformed.
        "404":
          $ref: "#/components/responses/Failure"
          description: This replica does not hold that version and partition.
        "413": { $ref: "#/components/responses/TooLarge" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "429": { $ref: "#/components/responses/Busy" }
        "503": { $ref: "#/components/responses/Unavailable" }
        default: { $ref: "#/components/responses/Failure" }

  /v1/datasets/{dataset}/keys:
    post:
      operationId: uploadKeys
      summary: Has evaluation keys cached, so that several exchanges can name them by their digest. It goes to shard 0.
      parameters:
        - $ref: "#/components/parameters/Dataset"
        - $ref: "#/components/parameters/DatasetHeader"
        - $ref: "#/components/parameters/ShardHeader"
        - $ref: "#/components/parameters/KeysHeader"
        - $ref: "#/components/parameters/Timeout"
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/UploadKeysRequest" }
      responses:
        "200":
          description: The keys were taken. The cache may forget them at any time.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/UploadKeysResponse" }
        "400":
          $ref: "#/components/responses/Failure"
          description: The request is malformed.
        "404":
          $ref: "#/components/responses/Failure"
          description: This replica does not hold that version.
        "413": { $ref: "#/components/responses/TooLarge" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "429": { $ref: "#/components/responses/Busy" }
        default: { $ref: "#/components/responses/Failure" }

  /v1/datasets:
    get:
      operationId: listDatasets
      summary: What this replica serves, for operators, publishers and probes. Clients read the log instead.
      parameters:
        - $ref: "#/components/parameters/DatasetHeader"
        - $ref: "#/components/parameters/ShardHeader"
        - $ref: "#/components/parameters/PartitionHeader"
      responses:
        "200":
          description: The replica's own word.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/ListDatasetsResponse" }
        "401": { $ref: "#/components/responses/Unauthenticated" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "429": { $ref: "#/components/responses/Busy" }
        "503": { $ref: "#/components/responses/Unavailable" }
        default: { $ref: "#/components/responses/Failure" }

components:
  securitySchemes:
    bearer:
      type: http
      scheme: bearer
      description: A JWT, which a server asks for if it was given --jwt-issuer. A gateway may ask for one too.

  parameters:
    Dataset:
      name: dataset
      in: path
      required: true
      schema: { type: string }
    DatasetHeader:
      name: quoth-dataset
      in: header
      description: The dataset's name. A gateway needs it to route the request, and a server ignores it.
      schema: { type: string }
    ShardHeader:
      name: quoth-shard
      in: header
      description: The shard's number, likewise.
      schema: { $ref: "#/components/schemas/Shard" }
    PartitionHeader:
      name: quoth-partition
      in: header
      description: The first 16 bits of the least key hash in the partition, likewise. Leave it out if the version has no partitions.
      schema: { type: string, pattern: "^[0-9a-f]{4}$" }
    KeysHeader:
      name: quoth-keys
      in: header
      description: The SHA-256 of the evaluation keys, which leads a gateway to the replica that has them. Leave it out if there are none. For a keyed enclave it is random, and the same in all the calls that must reach it.
      schema: { type: string, pattern: "^[0-9a-f]{64}$" }
    Timeout:
      name: grpc-timeout
      in: header
      description: How long the caller will wait, such as 5S or 1500m. A busy server refuses at once what it cannot answer in that time.
      schema: { type: string, pattern: "^[0-9]{1,8}[HMSmun]$" }

  responses:
    Failure:
      description: Any other failure, such as 408 for a deadline that has passed, or a body that takes over a minute to arrive.
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Status" }
    TooLarge:
      description: The request is over 32 MiB, before base64.
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Status" }
    Unauthenticated:
      description: The token is missing or not valid, or a server with a quota cannot tell who is calling.
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Status" }
        text/plain:
          schema: { type: string }
    Forbidden:
      description: The token is valid, but none of the server's rules admits it.
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Status" }
    Busy:
      description: Too many requests are waiting, or the caller's quota is spent. A gateway's body may be text, or empty.
      headers:
        Retry-After:
          description: Seconds to wait.
          schema: { type: integer }
        quoth-quota-resets-at:
          description: Only if the caller's quota is spent. The time at which it resets, in Unix seconds.
          schema: { type: integer }
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Status" }
        text/plain:
          schema: { type: string }
    Unavailable:
      description: The enclave, the attester or the TPM failed, or a gateway has no replica. Sending the request again is safe.
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Status" }
        text/plain:
          schema: { type: string }

  schemas:
    Bytes: { type: string, contentEncoding: base64 }
    ThirtyTwoBytes: { type: string, contentEncoding: base64, pattern: "^[A-Za-z0-9+/_-]{43}=?$" }
    Version: { type: string, pattern: "^[0-9]+$", description: "A version of the dataset, from 1." }
    Shard: { type: integer, minimum: 0, maximum: 511 }
    Partition: { type: integer, minimum: 0, maximum: 65535 }

    ExchangeRequest:
      type: object
      additionalProperties: false
      required: [version, nonce, queries]
      oneOf:
        - required: [evaluationKeys]
        - required: [evaluationKeysSha256]
      properties:
        dataset: { type: string, description: The path overrides it. }
        version: { $ref: "#/components/schemas/Version" }
        shard: { $ref: "#/components/schemas/Shard", description: The path overrides it. }
        nonce: { $ref: "#/components/schemas/ThirtyTwoBytes", description: Random. }
        evaluationKeys: { $ref: "#/components/schemas/Bytes" }
        evaluationKeysSha256:
          $ref: "#/components/schemas/ThirtyTwoBytes"
          description: Stands for keys that were sent before.
        queries:
          type: array
          minItems: 1
          maxItems: 1000
          items: { $ref: "#/components/schemas/Bytes" }
        context:
          $ref: "#/components/schemas/ThirtyTwoBytes"
          description: For a set, the digest of the OPRF round that the queries were built on.
        partition:
          $ref: "#/components/schemas/Partition"
          description: For a dataset with partitions, the one that is asked. It must be given even if it is 0.
        wrappedKey:
          $ref: "#/components/schemas/Bytes"
          description: For a dataset with a keyed enclave, the client's secret key under HPKE. A request without one asks that enclave for its public key.

    ExchangeResponse:
      type: object
      required: [replies, receipt]
      properties:
        replies:
          type: array
          description: One for each query, in order.
          items: { $ref: "#/components/schemas/Bytes" }
        receipt: { $ref: "#/components/schemas/Bytes" }
        links:
          type: array
          description: For a circuit with refreshes, the exchanges that led to this one, in order.
          items: { $ref: "#/components/schemas/Link" }

    Link:
      type: object
      description: A stage of a circuit, or a refresh. Its replies were the queries of the next exchange.
      required: [repliesSha256, receipt]
      properties:
        repliesSha256: { $ref: "#/components/schemas/Bytes", description: The SHA-256 of each reply laid end to end. }
        receipt: { $ref: "#/components/schemas/Bytes" }

    EvaluateOprfRequest:
      type: object
      additionalProperties: false
      required: [version, blinded]
      properties:
        dataset: { type: string, description: The path overrides it. }
        version: { $ref: "#/components/schemas/Version" }
        blinded:
          $ref: "#/components/schemas/Bytes"
          description: 1 to 16,384 elements of 32 bytes, laid end to end.

    EvaluateOprfResponse:
      type: object
      required: [evaluated]
      properties:
        evaluated:
          $ref: "#/components/schemas/Bytes"
          description: An element for each, in order, and then one proof of 64 bytes.

    DescribePartitionRequest:
      type: object
      additionalProperties: false
      required: [version]
      properties:
        dataset: { type: string, description: The path overrides it. }
        version: { $ref: "#/components/schemas/Version" }
        partition: { $ref: "#/components/schemas/Partition", default: 0 }

    DescribePartitionResponse:
      type: object
      required: [proof]
      properties:
        proof:
          $ref: "#/components/schemas/Bytes"
          description: The partition's number as a u32, the number of hashes as a u8, the path, and the description.

    UploadKeysRequest:
      type: object
      additionalProperties: false
      required: [version, evaluationKeys]
      properties:
        dataset: { type: string, description: The path overrides it. }
        version: { $ref: "#/components/schemas/Version" }
        evaluationKeys: { $ref: "#/components/schemas/Bytes" }

    UploadKeysResponse:
      type: object

    ListDatasetsResponse:
      type: object
      properties:
        shards:
          type: array
          items: { $ref: "#/components/schemas/ShardStatus" }

    ShardStatus:
      type: object
      required: [dataset, version, state]
      properties:
        dataset: { type: string }
        version: { $ref: "#/components/schemas/Version" }
        shard: { $ref: "#/components/schemas/Shard", default: 0 }
        state: { enum: [STATE_LOADING, STATE_READY, STATE_FAILED] }
        error: { type: string, description: "Why it failed, or what it waits for." }
        firstPartition:
          $ref: "#/components/schemas/Partition"
          default: 0
          description: Once it is ready, the first of the partitions that this replica holds.
        partitions: { type: integer, minimum: 0, maximum: 65536, default: 0, description: How many it holds. }

    Status:
      type: object
      required: [code, message]
      properties:
        code: { type: integer, minimum: 1, maximum: 16, description: The gRPC code. }
        message: { type: string }
