apiVersion: v2
name: operator
description: The operator, its resources and its admission policies
version: 0.1.0
