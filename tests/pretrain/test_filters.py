"""The filters on scripts that put no spaces between words."""

import gzip
import os
from collections import Counter
from pathlib import Path

import pytest

from mtqe.pretrain.filters import Filters, FilterSettings

ENGLISH = "Tomorrow I will go to the market with my mother to buy some rice and fish."
UNSPACED = {
    "zh": "明天我要和妈妈一起去市场买一些米和鱼。",
    "ja": "明日は母と一緒にマーケットへお米と魚を買いに行きます。",
    "th": "พรุ่งนี้ฉันจะไปตลาดกับแม่เพื่อซื้อข้าวและปลา",
    "lo": "ມື້ອື່ນຂ້ອຍຈະໄປຕະຫຼາດກັບແມ່ເພື່ອຊື້ເຂົ້າແລະປາ",
    "km": "ថ្ងៃស្អែកខ្ញុំនឹងទៅផ្សារជាមួយម្តាយដើម្បីទិញអង្ករនិងត្រី។",
    "my": "မနက်ဖြန်ကျွန်တော်အမေနဲ့အတူဆန်နဲ့ငါးဝယ်ဖို့ဈေးကိုသွားမယ်။",
    "bo": "སང་ཉིན་ང་ཨ་མ་དང་མཉམ་དུ་ཁྲོམ་ལ་འབྲས་དང་ཉ་ཉོ་བར་འགྲོ་གི་ཡིན།",
}


def fault(source, target, guarded=()):
    return Filters(FilterSettings(), guarded).check(source, target)[0]


@pytest.mark.parametrize("text", UNSPACED.values(), ids=UNSPACED)
class TestWithoutSpaces:
    def test_a_translation_is_kept(self, text):
        assert fault(ENGLISH, text) is fault(text, ENGLISH) is None
        assert fault(f"{ENGLISH} " * 6, text * 6) is None
        assert {fault(text, other) for other in UNSPACED.values() if other != text} == {None}

    def test_a_lopsided_pair_is_dropped(self, text):
        assert fault("Yes, sir.", text) == fault(ENGLISH, text[:4]) == "ratio"
        assert fault(ENGLISH, text * 7) == "ratio"

    def test_a_long_or_empty_side_is_dropped(self, text):
        assert fault(text * 20, text * 20) == "length"
        assert fault(text, "。។။།") == "empty"

    def test_a_copy_is_dropped_wherever_it_starts(self, text):
        assert fault(text, text) == fault(text, text[2] + text) == "overlap"

    def test_segmented_text_is_the_same_as_raw_text(self, text):
        segmented = " ".join(text[at : at + 3] for at in range(0, len(text), 3))
        assert fault(text, ENGLISH, guarded=[segmented]) == "leak"
        filters = Filters(FilterSettings(), [])
        assert filters.check(ENGLISH, segmented) == filters.check(ENGLISH, text)


@pytest.mark.real_data
def test_every_language_of_ntrex_keeps_its_pairs():
    folder = Path(os.environ["MTQE_DATA"], "ntrex", "NTREX-128")
    if not folder.is_dir():
        pytest.skip("MTQE_DATA has no NTREX")
    texts = {
        path.name.split(".")[1]: gzip.decompress(path.read_bytes()).decode().split("\n")[:-1]
        for path in folder.glob("*.txt.gz")
    }
    english, filters = texts.pop("eng"), Filters(FilterSettings(), [])
    dropped = Counter(
        language
        for language, lines in texts.items()
        for pair in zip(english, lines, strict=True)
        if filters.check(*pair)[0]
    )
    assert [dropped[language] for language in ("zho-CN", "jpn", "tha")] == [1, 2, 1]
    assert dropped.pop("arb") == 25
    assert max(dropped.values()) == 5
