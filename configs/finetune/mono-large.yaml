# As in the TransQuest paper. It is meant for a GPU. Give --train for your own labels.
extends: mono-base
init: hf:FacebookAI/xlm-roberta-large
