apiVersion: v2
name: node-agent
description: The device plugin and Keylime agent on each node
version: 0.1.0
