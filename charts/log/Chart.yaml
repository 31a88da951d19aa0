apiVersion: v2
name: log
description: The transparency log, on a volume
version: 0.1.0
