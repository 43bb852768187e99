import pytest

from mtqe.languages import languages_of, plain_pair


@pytest.mark.parametrize(
    ("written", "source", "target", "pair"),
    [
        ("en-de", "en", "de", "en-de"),
        ("en_de", "en", "de", "en-de"),
        (" EN-DE ", "EN", "DE", "en-de"),
        ("zh-CN_en", "zh-CN", "en", "zh-en"),
        ("en_zh-CN", "en", "zh-CN", "en-zh"),
        ("en_US-de", "en_US", "de", "en-de"),
        ("de-DE-fr", "de-DE", "fr", "de-fr"),
        ("en-us-de-de", "en-us", "de-de", "en-de"),
        ("en-zh-Hans-CN", "en", "zh-Hans-CN", "en-zh"),
        ("en-es-419", "en", "es-419", "en-es"),
        ("eng_Latn-deu_Latn", "eng_Latn", "deu_Latn", "en-de"),
        ("en -> iw", "en", "iw", "en-he"),
        ("en-pt-br", "en", "pt-br", "en-pt"),
        ("EN-FR-CA", "EN", "FR-CA", "en-fr"),
        ("en-ca-fr", "en-ca", "fr", "en-fr"),
        ("en-DE", "en", "DE", "en-de"),
        ("es-ar", "es", "ar", "es-ar"),
        ("en2de", "en", "de", "en-de"),
    ],
)
def test_pairs_are_read_as_people_write_them(written, source, target, pair):
    assert (languages_of(written), plain_pair(written)) == ((source, target), pair)


@pytest.mark.parametrize(
    "written", ["banana", "de", "pt-BR", "pt-br", "fr-CA", "zh-cn", "en-", "a-" * 5000]
)
def test_what_is_no_pair_stays_a_name(written):
    assert (languages_of(written), plain_pair(written)) == (None, written.lower())
