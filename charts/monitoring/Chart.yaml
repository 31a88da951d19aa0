apiVersion: v2
name: monitoring
description: A ServiceMonitor, alerts and a dashboard
version: 0.1.0
