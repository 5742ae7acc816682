# The log experiments. Seeds 1 to 3 demonstrate, 900 tunes, and 901 only ever evaluates.
LOGS := $(RUNS)/logs
PILES ?= $(call sized,100,2)
pile := $(call sized,,--logs 12)

.PHONY: bc bc-rl calibration table1 table2 calibration-errors

bc: $(LOGS)/bc.onnx
bc-rl: $(LOGS)/bc-rl.onnx
calibration table1 table2: %: $(LOGS)/%.md
	@cat $<

# Behaviour cloning, in two stages.
demos-paper := --policy expert --seed 1 --episodes $(call sized,580,4) $(pile)
demos-full := --policy expert-edge --seed 2 --episodes $(call sized,40,2) $(pile)
demos-half := --policy expert-edge --seed 3 --episodes $(call sized,260,2) --logs $(call sized,100,8)
bc := $(call model,bc,$(LOGS)/bc.onnx)

$(LOGS)/%/cycles.jsonl: | build
	mkdir -p $(@D)
	rollout logs $(demos-$*) --record $(@D) $(resumed)

$(LOGS)/%/labels.jsonl: $(LOGS)/%/cycles.jsonl
	relabel-depth $(@D)/demos.jsonl -o $@

cloning-bc-paper :=
cloning-regression := --head regression
cloning-tight := --crop tight
$(foreach name,bc-paper regression tight,$(LOGS)/$(name).onnx): $(LOGS)/%.onnx: $(LOGS)/paper/labels.jsonl
	train-policy logs --method bc --epochs $(call sized,12,1) $(cloning-$*) $< $(trained)

$(LOGS)/bc.onnx: $(LOGS)/bc-paper.onnx $(LOGS)/full/labels.jsonl $(LOGS)/half/labels.jsonl
	train-policy logs --method bc --epochs $(call sized,8,1) --batch 32 --init $^ $(trained)

# PPO. A variant's first word says whether it is fine-tuned or learned from scratch.
ppo := train-policy logs --method ppo $(call sized,,--racks 1 --screens 1 --screen-episodes 1 --logs 4)
variant-scratch :=
variant-scratch-gaussian := --head gaussian
variant-scratch-normalised := --reward normalised-product
variant-scratch-count := --reward count
variant-scratch-additive := --reward normalised-sum
variant-tuned := --init $(bc)
variant-tuned-encoder := --init $(bc) --train-encoder
variant-tuned-cloud := --init $(bc) --critic cloud
variants := $(patsubst variant-%,%,$(sort $(filter variant-%,$(.VARIABLES))))

$(LOGS)/bc-rl.onnx: $(call model-files,$(bc)) | build
	mkdir -p $(@D)
	$(ppo) $(variant-tuned) --seed 1 --cycles $(call budgeted,50000,1) $(trained)

$(LOGS)/rl.onnx: | build
	mkdir -p $(@D)
	$(ppo) --seed 1 --cycles $(call budgeted,25000,1) $(trained)

# The stem is VARIANT/SEED.
$(LOGS)/ablation/%.onnx: $(call model-files,$(bc)) | build
	mkdir -p $(@D)
	$(ppo) $(variant-$(*D)) --seed $(*F) --cycles $(call budgeted,4000,1) $(call sized,--screens 1,) $(trained)

# Table II has each run's last round, which is the one with its screen.
$(LOGS)/table2.md: $(foreach variant,$(variants),$(foreach seed,$(call sized,1 2 3,1),$(LOGS)/ablation/$(variant)/$(seed).onnx))
	for model in $^; do \
	  tail -n 1 $${model%.onnx}-curve.jsonl | sed "s/^{/{\"policy\":\"$$(basename $$(dirname $$model))\",/"; \
	done | trial-report $(tabled)

# Evaluation. A policy without a line here is a built-in one.
policy-bc := $(bc)
policy-bc-farthest := $(bc) --sample farthest
$(foreach name,bc-rl rl regression,$(eval policy-$(name) := $(LOGS)/$(name).onnx))

$(LOGS)/piles/%.jsonl: $$(call model-files,$$(policy-$$*)) | build
	mkdir -p $(@D)
	rollout logs --policy $(or $(policy-$*),$*) --name $* --seed 901 --episodes $(PILES) $(pile) $(resumed)

$(LOGS)/calibration.md: $(foreach name,expert heuristic bc bc-farthest,$(LOGS)/piles/$(name).jsonl)
	trial-report $^ $(tabled)

$(LOGS)/table1.md: $(foreach name,expert heuristic rl regression bc bc-rl,$(LOGS)/piles/$(name).jsonl)
	{ trial-report $^ --format markdown; echo; trial-report $^ --table targets --format markdown; } >$@

# The errors of cloud-align's calibration and rack search, on simulated sites.
calibration-errors:
	SEEDS=20 cargo test --release --workspace --locked --test tools cloud_align::a_ -- --show-output
