apiVersion: v2
name: keylime
description: Keylime's verifier and registrar, in push mode
version: 0.1.0
