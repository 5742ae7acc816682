# The log experiments. Seeds 1 to 3 demonstrate, 900 tunes, and 901 only ever evaluates.
LOGS := $(OUT)/logs
PILES ?= 100

.PHONY: bc calibration evaluate-logs calibration-errors
.SECONDARY:

# Learns the shipped model again. After a kill, it goes on from the last epoch.
bc: $(LOGS)/bc.onnx

demos-paper := --policy expert --seed 1 --episodes 580
demos-full := --policy expert-edge --seed 2 --episodes 40
demos-half := --policy expert-edge --seed 3 --episodes 260 --logs 100

$(LOGS)/%/demos.jsonl: | build
	mkdir -p $(@D)
	rollout logs $(demos-$*) --record $(@D) -o $(@D)/cycles.jsonl

$(LOGS)/%/labels.jsonl: $(LOGS)/%/demos.jsonl
	relabel-depth $< -o $@

$(LOGS)/first.onnx: $(LOGS)/paper/labels.jsonl
	train-policy logs --method bc $< -o $@ | tee $(LOGS)/first-curve.jsonl

$(LOGS)/bc.onnx: $(LOGS)/first.onnx $(LOGS)/full/labels.jsonl $(LOGS)/half/labels.jsonl
	train-policy logs --method bc --epochs 8 --batch 32 --init $^ -o $@ | tee $(LOGS)/bc-curve.jsonl

calibration: $(LOGS)/expert.jsonl $(LOGS)/heuristic.jsonl
	trial-report $^

evaluate-logs: $(foreach policy,expert heuristic bc bc-farthest,$(LOGS)/$(policy).jsonl)
	trial-report $^

$(foreach policy,expert heuristic bc bc-farthest,$(LOGS)/$(policy).jsonl): $(LOGS)/%.jsonl: | build
	mkdir -p $(@D)
	rollout logs --policy $(subst -farthest, --sample farthest,$*) --seed 901 --episodes $(PILES) \
	| sed 's/"policy":"[^"]*"/"policy":"$*"/' >$@

# The errors of cloud-align's calibration and rack search, on simulated sites.
calibration-errors:
	SEEDS=20 cargo test --release --workspace --locked --test tools cloud_align::a_ -- --show-output
