#!/bin/sh
# Runs a batch as a Slurm job array, waits for it, and reports. Run it again to go on after a failure or a time limit.
#
#   NODE_TYPE=epyc7763 recipes/slurm.sh FOLDER SHARDS EPISODES logs --policy bc --seed 7
#
# FOLDER must be one that every node sees. Results are byte-identical only on one model of processor, so NODE_TYPE names
# a feature from `sinfo -o %f` that only such nodes have. sbatch's own variables, such as SBATCH_PARTITION, apply too.
set -eu
folder=$1 shards=$2 episodes=$3
shift 3
mkdir -p "$folder"
sbatch --wait --quiet --array="0-$((shards - 1))" --constraint="${NODE_TYPE:?name a node feature}" --cpus-per-task=1 \
  --output="$folder/%a.log" /dev/stdin "$folder" "$shards" "$episodes" "$@" <<'JOB'
#!/bin/sh
folder=$1 shards=$2 episodes=$3 shard=$SLURM_ARRAY_TASK_ID
shift 3
exec rollout "$@" --episodes "$episodes" --shard "$shard/$shards" --threads 1 -o "$folder/$shard.jsonl" --resume
JOB
trial-report --episodes "$episodes" "$folder"/*.jsonl
