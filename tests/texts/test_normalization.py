import pytest

from mtqe.models.source.tokenizer import Tokenizer, TokenizerSettings
from mtqe.texts.normalization import Normalization, normalizer

normalize = normalizer(Normalization()).normalize


@pytest.mark.parametrize(
    ("raw", "processed"),
    [
        ("Choose File > Save As...", "choose File &gt; Save As ..."),
        ("It’s a drop-down (“List”).", "it &apos;s a drop @-@ down ( &quot; List &quot; ) ."),
        ("Нажмите «ОК».", 'нажмите " ОК " .'),
        ("U\u0308ber\u00adblick\u00a0 ５%", "Überblick 5 %"),
    ],
)
def test_raw_and_processed_text_become_one(raw, processed):
    assert normalize(raw) == normalize(processed)


@pytest.mark.parametrize("lowercase", [True, False])
def test_a_tokenizer_carries_its_normalisation(lowercase):
    settings = TokenizerSettings(vocab_size=40, normalization=Normalization(lowercase=lowercase))
    trained = Tokenizer.train(["Open the file", "open The File"] * 20, settings)
    upper, lower = (Tokenizer(trained.serialized).encode([t]).values for t in ("Open", "open"))
    assert (upper.tolist() == lower.tolist()) == lowercase
