# The pruning experiments. Seed 1000 evaluates, and nothing was tuned on it.
PRUNING := $(OUT)/pruning
REACHES ?= 3000

.PHONY: reachability

# The oracle's success with each mount.
reachability: $(foreach mount,wrist off-center,$(foreach tree,v-trellis ufo,$(PRUNING)/$(mount)/$(tree).jsonl))
	for mount in wrist off-center; do echo $$mount; trial-report --by architecture $(PRUNING)/$$mount/*.jsonl; done

$(PRUNING)/%.jsonl: | build
	mkdir -p $(@D)
	rollout prune --policy rrt-connect --mount $(*D) --architecture $(*F) --seed 1000 --episodes $(REACHES) -o $@
