apiVersion: v2
name: witness
description: The cluster's own witness of the log, with its key and its state apart from the log's
version: 0.1.0
