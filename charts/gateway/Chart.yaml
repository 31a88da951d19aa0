apiVersion: v2
name: gateway
description: Envoy, as the one way in
version: 0.1.0
