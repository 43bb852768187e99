import pytest

import mtqe
from mtqe.checks.glossary import Glossary
from mtqe.formats.options import DEFAULT_OPTIONS
from mtqe.languages import Languages
from tests.support import write_lines

TABLE = [
    "id,English,de,ru,zh-CN,tr,cs",
    "1,file,Datei,файл,文件,dosya,soubor",
    "2,file system,Dateisystem,файловая система,文件系统,,",
    "3,user,Benutzer|Nutzer,пользователь,用户,,uživatel",
    "4,book,Buch,книга,,kitap,",
]


def missing(path, source, translation, target="de"):
    return Glossary(path, DEFAULT_OPTIONS).missing(source, translation, Languages("en", target))


@pytest.mark.parametrize(
    ("target", "source", "translation", "term"),
    [
        ("de", "Open the FILES.", "Öffnen Sie die DATEIEN.", ""),
        ("de", "Open the text file.", "Öffnen Sie die Textdatei.", ""),
        ("de", "Open the files.", "Öffnen Sie die Akten.", "file"),
        ("de", "Open the profile.", "Öffnen Sie das Profil.", ""),
        ("de", "The user's books", "Die Bücher des Nutzers", ""),
        ("de", "The user's books", "Die Bücher des Anwenders", "user"),
        ("de", "A file system", "Eine Datei", "file system"),
        ("ru", "In the file system", "В файловой системе", ""),
        ("ru", "For users of books", "Для пользователей книг", ""),
        ("ru", "Open the file.", "Откройте документ.", "file"),
        ("zh", "Open the file.", "打开文件。", ""),
        ("zh", "Open the file.", "打开文档。", "file"),
        ("tr", "Open your files.", "Dosyalarınızı açın.", ""),
        ("cs", "Users of files", "Uživatelé souborů", ""),
        ("fr", "Open the file.", "Ouvrez le document.", ""),
    ],
)
def test_case_and_inflection_are_allowed_for(tmp_path, target, source, translation, term):
    found = missing(write_lines(tmp_path / "terms.csv", TABLE), source, translation, target)
    assert found.partition(" should be ")[0] == term


TBX_2008 = """<martif type="TBX"><text><body><termEntry>
<langSet xml:lang="en-US"><tig><term>file</term></tig></langSet>
<langSet xml:lang="de"><ntig><termGrp><term>Datei</term></termGrp></ntig>
<tig><term>Akte</term><termNote type="administrativeStatus">deprecatedTerm-admn-sts</termNote></tig>
</langSet></termEntry></body></text></martif>"""
TBX_2019 = """<tbx xmlns="urn:iso:std:iso:30042:ed-2"><text><body><conceptEntry id="1">
<langSec xml:lang="en"><termSec><term>file</term></termSec></langSec>
<langSec xml:lang="de-DE"><termSec><term>Datei</term></termSec></langSec>
</conceptEntry></body></text></tbx>"""
TBX_DCT = """<tbx style="dct" xmlns="urn:iso:std:iso:30042:ed-2" xmlns:min="urn:min"><text><body>
<conceptEntry><langSec xml:lang="en"><termSec><term>file</term></termSec></langSec>
<langSec xml:lang="de"><termSec><term>Datei</term></termSec><termSec><term>Akte</term>
<min:administrativeStatus>deprecatedTerm-admn-sts</min:administrativeStatus></termSec></langSec>
</conceptEntry></body></text></tbx>"""
FORMS = {
    "dct.tbx": [TBX_DCT],
    "old.tbx": [TBX_2008],
    "new.tbx": [TBX_2019],
    "sides.tsv": ["Source term\tTarget term\tComment", "file\tDatei\tNot Akte"],
    "pairs.csv": ["lang_pair,source,target", "en-fr,file,Akte", "en-de,file,Datei"],
    "titled.csv": ["Our terms;;", "", "en;de;note", "file;Datei;"],
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_of_glossary_gives_the_same(tmp_path, name):
    path = write_lines(tmp_path / name, FORMS[name])
    assert missing(path, "A file", "Eine Akte") == "file should be Datei"
    assert not missing(path, "A file", "Eine Datei")


def test_a_glossary_that_cannot_apply_is_refused(tmp_path):
    by_side = Glossary(write_lines(tmp_path / "a.tsv", FORMS["sides.tsv"]), DEFAULT_OPTIONS)
    by_side.missing("a", "b", Languages("en", "de"))
    with pytest.raises(mtqe.UserError, match="rows are in de and fr"):
        by_side.missing("a", "b", Languages("en", "fr"))
    with pytest.raises(mtqe.UserError, match="no header"):
        missing(write_lines(tmp_path / "c.csv", ["file,Datei", "user,Nutzer"]), "a", "b")


def test_it_serves_score_and_python(cli, model, tmp_path):
    terms = write_lines(tmp_path / "terms.csv", TABLE)
    job = write_lines(tmp_path / "job.tsv", ["src\tmt", "A file\tEine Akte", "A file\tEine Datei"])
    out = cli("score", job, "-m", model, "--glossary", terms, "--lang-pair", "en-de").out
    assert [line.split("\t")[3] for line in out.splitlines()] == ["flags", "term_missing", ""]
    (estimate,) = mtqe.load(model).score(
        ["A file"], ["Eine Akte"], lang_pair="en-de", glossary=terms
    )
    assert estimate.flags == ("term_missing",)


def test_a_title_above_the_languages_is_skipped(tmp_path):
    path = write_lines(tmp_path / "terms.csv", ["sep=,", "Our terms", "", *TABLE])
    assert missing(path, "Open the files.", "Öffnen Sie die Akten.") == "file should be Datei"


def test_a_language_with_no_terms_is_named(tmp_path, capsys):
    missing(write_lines(tmp_path / "terms.csv", TABLE), "A file", "Un document", "fr")
    assert "has no terms for en-fr" in capsys.readouterr().err


VARIANTS = [
    "en-US,pt-BR,Portuguese (Portugal),pt,zh-Hans,zh-Hant,sr,sr-Latn,es,es-419",
    "file,arquivo,ficheiro,,文件,檔案,датотека,datoteka,fichero,archivo",
    "disk,,,disco,,,,,,",
]


@pytest.mark.parametrize(
    ("target", "source", "term"),
    [
        ("pt_BR", "file", "arquivo"),
        ("pt-pt", "file", "ficheiro"),
        ("pt_BR.UTF-8", "disk", "disco"),
        ("zh_CN", "file", "文件"),
        ("zh_TW", "file", "檔案"),
        ("zh", "file", "文件 or 檔案"),
        ("sr", "file", "датотека"),
        ("sr@latin", "file", "datoteka"),
        ("es_ES", "file", "fichero"),
        ("es_MX", "file", "archivo"),
    ],
)
def test_each_variant_has_its_own_terms(tmp_path, capsys, target, source, term):
    glossary = Glossary(write_lines(tmp_path / "terms.csv", VARIANTS), DEFAULT_OPTIONS)
    assert glossary.missing(source, "x", Languages("en_GB", target)) == f"{source} should be {term}"
    assert ("may use either" in capsys.readouterr().err) == (target == "zh")


@pytest.mark.parametrize(
    "lines", [["en,pt-PT", "file,ficheiro"], ["lang_pair,source,target", "en-pt_PT,file,ficheiro"]]
)
def test_another_regions_terms_are_not_used(tmp_path, capsys, lines):
    assert not missing(write_lines(tmp_path / "a.csv", lines), "A file", "Um arquivo", "pt_BR")
    assert "has no terms for en-pt_BR" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("source", "translation", "term"),
    [
        ("It is in C++.", "Es ist in C#.", "C++"),
        ("It is in C#.", "Es ist in C.", "C#"),
        ("It is in C.", "Es ist in C++.", "C"),
        ("C++17 and C# code", "C++17 und C#-Code", ""),
        ("The net amount", "Der Reinbetrag", ""),
        ("It needs .NET.", "Es braucht ein Netz.", ".NET"),
        ("It needs .NET.", "它需要.NET框架。", ""),
        ("Save as .pdf", "Als Text speichern", "PDF"),
        ("Save as PDF", "Als .pdf speichern", ""),
        ("It costs 5 €.", "Es kostet 5 $.", "€"),
    ],
)
def test_signs_tell_terms_apart(tmp_path, source, translation, term):
    terms = ["en,de", *(f"{one},{one}" for one in ("C", "C++", "C#", ".NET", "PDF", "€"))]
    found = missing(write_lines(tmp_path / "terms.csv", terms), source, translation)
    assert found.partition(" should be ")[0] == term
