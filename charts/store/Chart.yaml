apiVersion: v2
name: store
description: Shards on a volume, for clusters with no object store
version: 0.1.0
