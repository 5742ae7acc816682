#!/bin/sh
# Runs a batch in shards under GNU parallel, and reports. Run it again to go on after a failure.
#
#   recipes/parallel.sh FOLDER SHARDS EPISODES prune --architecture ufo --seed 7
#
# For several machines of one processor model that share FOLDER, set PARALLEL='--sshloginfile hosts --workdir .'.
set -eu
folder=$1 shards=$2 episodes=$3
shift 3
mkdir -p "$folder"
seq 0 $((shards - 1)) |
  parallel --quote rollout "$@" --episodes "$episodes" --shard "{}/$shards" --threads 1 -o "$folder/{}.jsonl" --resume
trial-report --episodes "$episodes" "$folder"/*.jsonl
