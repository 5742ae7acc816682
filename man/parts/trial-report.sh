## It reads cycle, reach or curve records, as JSON Lines or CSV, in any order. It writes a table, JSON, CSV, Markdown,
## LaTeX or one HTML page.
# Merge two shards, and fail if an episode is missing.
for shard in 0 1; do rollout logs --episodes 4 --logs 20 --shard $shard/2 -o $shard.jsonl; done
trial-report 0.jsonl 1.jsonl --episodes 4
# Say nothing unless the policy has become worse.
trial-report 0.jsonl 1.jsonl --check 'clear_pct>=90'
