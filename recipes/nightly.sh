#!/bin/sh
# Evaluates a model if it is new, compares it with the last good one on the same episodes, and speaks only if it is worse.
#
#   recipes/nightly.sh FOLDER MODEL MEASURE logs --episodes 200 --seed 901
#
# MEASURE is one of trial-report's for which more is better, such as full_pct or success_pct. A model is worse if the
# whole 95% interval of the difference is under 0. It is then not kept as the last good one, and the status is 1.
set -eu
folder=$1 model=$2 measure=$3
shift 3
hash=$(sha256sum <"$model" | cut -c 1-12)
records=$folder/$hash.jsonl last=$folder/last-good
mkdir -p "$folder"
[ ! -e "$records" ] || exit 0
cp "$model" "$folder/$hash.onnx"
rollout "$@" --policy "$folder/$hash.onnx" --name "$hash" -o "$records.part" --resume
mv "$records.part" "$records"
if [ -e "$last" ]; then
  old=$(cat "$last")
  if ! trial-report "$folder/$old.jsonl" "$records" --compare "$old" --check "${measure}_diff_hi>=0" 2>/dev/null; then
    echo "$model ($hash) is worse than $old in $measure:"
    trial-report "$folder/$old.jsonl" "$records" --compare "$old"
    exit 1
  fi
fi
echo "$hash" >"$last"
