apiVersion: v2
name: keylime
description: Keylime's verifier, in push mode
version: 0.1.0
