apiVersion: v2
name: valkey
description: The store that replicas share their quotas through
version: 0.1.0
