## It writes cycle or reach records, as JSON Lines or CSV. With --resume, FILE.run is the ledger, whose first line says
## what made the batch. --record writes demonstrations; see docs/models.md.
# Two policies on the same piles.
for policy in bc heuristic; do rollout logs --policy $policy --episodes 2 --logs 30; done | trial-report
# One shard of a batch. After a kill, the same command goes on.
rollout prune --policy hybrid-ppo --episodes 8 --trees 2 --shard 1/4 -o 1.jsonl --resume
rollout prune --policy hybrid-ppo --describe
