## It reads demonstration records, which name files in their own folder, and writes an ONNX model; see docs/models.md.
## The curve is a record for each epoch, which trial-report draws.
# Clone the log expert. These budgets are tiny: leave them out to train in earnest.
rollout logs --policy expert --episodes 3 --logs 25 --record demos > /dev/null
relabel-depth demos/demos.jsonl -o demos/labels.jsonl
train-policy logs --method bc demos/labels.jsonl --epochs 1 -o logs.onnx
# Hybrid-PPO, from the planner's demonstrations.
rollout prune --episodes 9 --trees 2 --flow exact --record plans > /dev/null
train-policy prune --method hybrid-ppo plans/demos.jsonl --steps 4000 --trees 2 -o reach.onnx
