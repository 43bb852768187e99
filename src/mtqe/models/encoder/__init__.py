"""Models on a pretrained encoder such as XLM-R: TransQuest's Mono and Siamese."""
