apiVersion: v2
name: web
description: The page that shows the log and makes lookups
version: 0.1.0
