#!/usr/bin/env bash
# Publishes the examples' two datasets to a running `quoth dev`.
set -euo pipefail
data=$(dirname "$0")/data

quoth publish "$data/ports.csv" --name ports --key port --value service --wait
quoth publish "$data/breached.txt" --name breached --mode set --normalize exact --batch 10 --wait
