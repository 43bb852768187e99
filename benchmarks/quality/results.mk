# A target for each table in docs/results.md. They resume, as their commands do.
R := runs/results
MTQE := $(BIN)/mtqe
PAIRS := en-de en-zh et-en ne-en ro-en ru-en si-en
TABLES := large-1 small-1 mlqe-1 challenge encoder source words sweep transquest en-de

.PHONY: $(TABLES:%=results-%)
$(TABLES:%=results-%): $(INSTALLED)

# Raw parallel text of your own, as PAIR/NAME.LANGUAGE. docs/results.md says which text was used.
PARALLEL ?= $(MTQE_DATA)/parallel
raw = {source: $(PARALLEL)/$1.en, target: $(PARALLEL)/$1.$2}

TWO_CORES := --nodes 2 device=cpu

# $(call source,RECIPE,SETTINGS): both stages.
define source
$(MTQE) pretrain $1 $(TWO_CORES) --out $R/$1-predictor
$(MTQE) finetune $1 --init $R/$1-predictor --out $R/$1 $2
endef

CALIBRATION := $(foreach set,mlqe wmt23-da wmt23-mqm bio-mqm wmt24-esa,--data '$(set)/*/calibration')
PROMISE := --major-errors --risk 0.1 --max-rows 150
JUDGE := $(BIN)/python -m benchmarks.quality.default_model $R/estimates --detailed
GET_RATINGS := for set in mlqe wmt21-critical wmt20-mqm wmt21-mqm wmt22-mqm wmt23-mqm wmt23-da bio-mqm wmt24-esa \
	wmt22-chat wmt24-chat ntrex godot; \
	do $(MTQE) data get $$set || exit; done

results-large-1:
	$(GET_RATINGS)
	$(MTQE) pretrain large-1 --out $R/large-1-errors
	$(MTQE) finetune large-1 --init $R/large-1-errors --out $R/large-1-ratings
	$(MTQE) finetune large-1-continued --init $R/large-1-ratings --out $R/large-1-continued
	test -d $R/large-1 || $(MTQE) calibrate $R/large-1-continued $(CALIBRATION) $(PROMISE) --out $R/large-1
	$(JUDGE) builtin:mlqe-1 $R/large-1
	$(JUDGE) builtin:mlqe-1 $R/large-1 --split test
	$(BIN)/python -m benchmarks.quality.system_order $R/estimates $R/large-1 --split test

results-small-1:
	$(GET_RATINGS) && $(MTQE) data get wmt24-outputs
	$(MTQE) pretrain small-1 --out $R/small-1-errors
	$(MTQE) finetune small-1 --init $R/small-1-errors --out $R/small-1-taught
	test -d $R/small-1 || $(MTQE) calibrate $R/small-1-taught $(CALIBRATION) $(PROMISE) --out $R/small-1
	$(JUDGE) builtin:large-1 $R/small-1
	$(JUDGE) builtin:large-1 $R/small-1 --split test

results-mlqe-1:
	$(MTQE) data get mlqe
	$(MTQE) finetune builtin --out $R/builtin
	test -d $R/mlqe-1 || $(MTQE) calibrate $R/builtin $(PAIRS:%=--data mlqe/%/calibration) --worse-than -1 --out $R/mlqe-1
	$(BIN)/python -m benchmarks.quality.mlqe $R/mlqe-1 --split test

results-challenge:
	for model in large-1 small-1 mlqe-1; do for split in dev test; do \
		$(BIN)/python -m benchmarks.quality.challenge_set builtin:$$model --split $$split || exit; done; done

results-encoder:
	$(MTQE) data get mlqe-da
	$(MTQE) pretrain encoder-cpu --nodes 4 device=cpu --out $R/encoder
	$(BIN)/python -m benchmarks.quality.challenge_set $R/encoder
	$(BIN)/python -m benchmarks.quality.challenge_set $R/encoder --split test

results-source:
	$(MTQE) data get wmt19 && $(MTQE) data get wmt18
	$(call source,source-en-de-cpu,train.word_weight=0)
	$(MTQE) evaluate --gold wmt19/en-de/test -m $R/source-en-de-cpu
	$(call source,source-en-de-smt-cpu)
	$(MTQE) evaluate --gold wmt18/en-de-smt/dev -m $R/source-en-de-smt-cpu
	$(MTQE) data get mlqe-pe/ru-en
	$(call source,source-en-ru-cpu)
	$(MTQE) pretrain source-en-ru-cpu $(TWO_CORES) --out $R/raw-en-ru-predictor train.epochs=3 \
		data.filters.max_words=35 'data.corpora=[$(call raw,en-ru/software,ru), $(call raw,en-ru/news,ru)]'
	$(MTQE) finetune source-en-ru-cpu --init $R/raw-en-ru-predictor --out $R/raw-en-ru
	$(MTQE) evaluate --gold wmt19/en-ru/dev -m $R/source-en-ru-cpu -m $R/raw-en-ru

$R/smt.jsonl: | $(INSTALLED)
	mkdir -p $R
	smt=$$($(MTQE) data get wmt18/en-de-smt/train | cut -f 2) && \
		$(MTQE) data label -s "$$smt".src* -t "$$smt".mt* -p "$$smt".pe* -o $@

results-words: $R/smt.jsonl
	$(MTQE) data get wmt19 && $(MTQE) data get wmt18
	$(MTQE) finetune mono-words-cpu --train $R/smt.jsonl --out $R/mono-smt train.epochs=1 \
		'data.leak_guard=[wmt19/en-de/dev, wmt19/en-de/test]'
	$(MTQE) finetune mono-words-cpu --init $R/mono-smt --out $R/mono-words
	$(MTQE) pretrain source-en-de-cpu $(TWO_CORES) --out $R/source-en-de-cpu-predictor
	$(MTQE) finetune source-en-de-cpu --init $R/source-en-de-cpu-predictor --out $R/source-words \
		train.word_weight=10 train.epochs=3
	$(MTQE) evaluate --gold wmt19/en-de/test -m $R/source-words -m $R/mono-words

results-sweep:
	$(MTQE) data get wmt19 && $(MTQE) data get wmt18 && $(MTQE) data get mlqe-pe/ru-en
	$(MAKE) tune CONFIG=wmt19-en-de OUT=$R/sweep SET='keep_weights=true registry.name=wmt19-en-de'
	$(BIN)/python -m benchmarks.quality.stack_against_members $R/sweep wmt19/en-de/test
	$(MAKE) tune CONFIG=wmt19-en-ru OUT=$R/sweep-en-ru SET=registry.name=wmt19-en-ru

results-transquest:
	$(MTQE) data get mlqe-da/ro-en
	for name in mono-base mono-large siamese-base; do $(MTQE) finetune $$name-cpu --out $R/$$name || exit; done
	$(MTQE) stack $R/mono-large $R/mono-base --average --dev mlqe-da/ro-en/dev --out $R/average
	$(MTQE) evaluate --gold mlqe-da/ro-en/test $(foreach name,siamese-base mono-base mono-large average,-m $R/$(name))

results-en-de:
	$(MTQE) data get mlqe/en-de
	$(MTQE) finetune mlqe-en-de-cpu --out $R/en-de-base
	$(MTQE) evaluate --gold mlqe/en-de/test -m $R/en-de-base
