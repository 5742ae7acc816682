# The log experiments. Each seed has one use: 1 demonstrates, 901 confirms the calibration, 1000 evaluates.
LOGS := $(OUT)/logs
DEMO_PILES ?= 580
PILES ?= 100

.PHONY: bc calibration evaluate-logs

# Learns the shipped model again. After a kill, it goes on from the last epoch.
bc: $(LOGS)/bc.onnx

$(LOGS)/demos/demos.jsonl: | build
	mkdir -p $(LOGS)
	rollout logs --policy expert --seed 1 --episodes $(DEMO_PILES) --record $(@D) -o $(LOGS)/demo-cycles.jsonl

$(LOGS)/demos/labels.jsonl: $(LOGS)/demos/demos.jsonl
	relabel-depth $< -o $@

$(LOGS)/bc.onnx: $(LOGS)/demos/labels.jsonl
	train-policy logs --method bc $< -o $@ | tee $(LOGS)/bc-curve.jsonl

calibration: $(LOGS)/calibration-expert.jsonl $(LOGS)/calibration-heuristic.jsonl
	trial-report $^

$(LOGS)/calibration-%.jsonl: | build
	mkdir -p $(@D)
	rollout logs --policy $* --seed 901 --episodes $(PILES) -o $@

evaluate-logs: $(foreach policy,expert heuristic bc bc-farthest,$(LOGS)/evaluation-$(policy).jsonl)
	trial-report $^

$(LOGS)/evaluation-%.jsonl: | build
	mkdir -p $(@D)
	rollout logs --policy $(subst -farthest, --sample farthest,$*) --seed 1000 --episodes $(PILES) \
	| sed 's/"policy":"[^"]*"/"policy":"$*"/' >$@

# The errors of cloud-align's calibration and rack search, on simulated sites.
.PHONY: calibration-errors
calibration-errors:
	SEEDS=20 cargo test --release --workspace --locked --test tools cloud_align::a_ -- --show-output
