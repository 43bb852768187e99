"""Plant faults in the placeholders of real projects, and count how many each checker finds.

python -m benchmarks.quality.planted_faults PROJECT... [--pofilter PROGRAM] [--files N] [--show]

Each project is copied once for each kind of fault, and every shipped translation that has a
placeholder gets that fault, in the file's own text. `msgfmt -c` and translate-toolkit's `pofilter`
read only PO, so they are given the strings of other formats as PO, with the matching format flag.
Strings that any checker reports in the unchanged project are counted apart, and get no fault.
"""

import argparse
import json
import re
import shutil
import subprocess
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from xml.sax.saxutils import escape

from benchmarks.common import print_table
from mtqe.checks.flags import reasons
from mtqe.checks.rows import RowChecker
from mtqe.datasets import reader
from mtqe.datasets.job_input import Input
from mtqe.formats.options import DEFAULT_OPTIONS
from mtqe.formats.rule_names import level_of
from mtqe.gate.listing import Listing
from mtqe.texts.segment import Segment

# This is not the checker's own pattern, so that a style which the checker lacks would show.
PLACEHOLDER = re.compile(
    r"""%% | \{\{\ ?\w+\ ?\}\} | [%$]?\{\ ?\$?\w+\ ?\} | %\(\w+\)[.\d]*[a-z] | %\#@\w+@
    | %(?:\d\$)?(?:0?\d?\.\d)?l{0,2}[sdf@] | %[\dn](?![\w$.])""",
    re.VERBOSE | re.ASCII,
)
TRANSLATION_MARKER = re.compile(r"\nmsgstr|<translation")
FAULTS = "lost", "changed", "broken"
FORMAT_FLAGS = {"android": "java-printf", "apple": "objc", "java": "java", "dotnet": "csharp"}
FORMAT_FLAGS |= {"qt": "qt", "ruby": "ruby", "icu": "python-brace"}
POFILTER_TESTS = "printf", "pythonbraceformat", "variables"

# A checker takes a file and its segments, and gives the indices of those that it reports.
Checker = Callable[[Path, list[Segment]], set[int]]


def with_fault(placeholder: str, fault: str, rng: Random) -> str:
    """The placeholder as a careless translator might leave it."""
    if fault == "lost":
        return ""
    if fault == "broken":
        full_width = placeholder.translate(str.maketrans("%{}", "％｛｝"))
        spaced = [placeholder.replace("%", "% ")] if placeholder.startswith("%") else []
        return rng.choice([placeholder[1:], placeholder[:-1], full_width, *spaced])
    if name := re.search(r"(?<=[({@$ ])[A-Za-z_]\w*(?=[ )}@])", placeholder):
        return placeholder.replace(name[0], rng.choice([f"{name[0]}e", "nombre"]), 1)
    if number := re.search(r"(?<=[%{])\d(?=[$}]|$)", placeholder):
        return placeholder.replace(number[0], "8", 1)
    return placeholder[:-1] + ("d" if placeholder[-1] in "s@" else "s")


def segments_of(path: Path) -> list[Segment]:
    job_input = Input.open(str(path), None, None, DEFAULT_OPTIONS)
    checker = RowChecker(job_input, announces=False)
    return list(map(checker.segment, reader.rows_of(job_input.records)))


def place_of(placeholder: str, translation: str, text: str, entry_start: int) -> int:
    """Where the text of a file has a placeholder of the entry's translation, or -1."""
    for spelling in (translation, escape(translation), json.dumps(translation, ensure_ascii=False)):
        if (start := text.find(spelling, entry_start)) >= 0:
            return text.find(placeholder, start)
    marker = TRANSLATION_MARKER.search(text, entry_start)  # It is escaped or wrapped.
    return text.find(placeholder, marker.end() if marker else entry_start)


def plant(path: Path, segments: list[Segment], usable: set[int], fault: str) -> set[int]:
    """Rewrite a file with the fault in one form of each entry, and return those forms' indices.

    Only a placeholder that stands once is taken, since a translation need not repeat one.
    """
    rng, text = Random(0), path.read_bytes().decode(errors="surrogateescape")
    line_starts = [0, *(match.end() for match in re.finditer("\n", text))]
    by_line = {
        segments[index].place.line: index for index in rng.sample(sorted(usable), len(usable))
    }
    edits = {}
    for line, index in by_line.items():
        source, translation = segments[index].texts
        shared = {*PLACEHOLDER.findall(source)} & {*PLACEHOLDER.findall(translation)} - {"%%"}
        single = sorted(one for one in shared if translation.count(one) == 1)
        if single and source != translation:
            old = rng.choice(single)
            start = place_of(old, translation, text, line_starts[line - 1])
            edits[start] = old, with_fault(old, fault, rng), index
    edits.pop(-1, None)
    for start, (old, new, _) in sorted(edits.items(), reverse=True):
        text = text[:start] + new + text[start + len(old) :]
    path.write_bytes(text.encode(errors="surrogateescape"))
    return {index for _, _, index in edits.values()}


def by_mtqe(_: Path, segments: list[Segment], levels: tuple[str, ...]) -> set[int]:
    return {
        index
        for index, found in enumerate(reasons(segments))
        for rule in found.keys() & {"placeholders_differ", "empty"}
        if level_of(rule, found[rule]) in levels
    }


def as_po(path: Path, segments: list[Segment], folder: Path) -> tuple[Path, list[int]]:
    """A PO file with the segments, and the line of each segment's entry in it."""
    if path.suffix == ".po":
        return path, [segment.place.line for segment in segments]
    lines = ['msgid ""', 'msgstr "Content-Type: text/plain; charset=UTF-8\\n"', ""]
    starts = []
    for index, segment in enumerate(segments):
        name = FORMAT_FLAGS.get(segment.rules.syntax)
        used = PLACEHOLDER.findall(segment.source)
        if any(re.fullmatch(r"%\d", placeholder) for placeholder in used):
            name = "qt"  # Some projects on other platforms number their arguments so too.
        flag = f"#, {name}-format" if name and used else "#"
        source, translation = (json.dumps(text, ensure_ascii=False) for text in segment.texts)
        starts.append(len(lines) + 1)
        lines += [flag, f'msgctxt "{index}"', f"msgid {source}", f"msgstr {translation}", ""]
    (folder / "converted.po").write_text("\n".join(lines))
    return folder / "converted.po", starts


def by_msgfmt(path: Path, segments: list[Segment]) -> set[int]:
    with TemporaryDirectory() as folder:
        po, starts = as_po(path, segments, Path(folder))
        command = "msgfmt", "-c", "-o", Path(folder, "out.mo"), po
        errors = subprocess.run(command, capture_output=True, text=True, errors="replace").stderr
    lines = re.findall(r"\.po:(\d+): (?!warning)(?=.*(?:format|argument|directive))", errors)
    entries = {starts[bisect_right(starts, int(line)) - 1] for line in lines}
    return {index for index, start in enumerate(starts) if start in entries}


def by_pofilter(path: Path, segments: list[Segment], program: str) -> set[int]:
    with TemporaryDirectory() as folder:
        po, starts = as_po(path, segments, Path(folder))
        failed = Path(folder, "failed.po")
        tests = [f"--test={test}" for test in POFILTER_TESTS]
        subprocess.run([program, "--progress=none", *tests, po, failed], check=True)
        if not failed.exists():
            return set()
        options = DEFAULT_OPTIONS.model_copy(update={"source_column": "source"})
        keys = {record.key for record in reader.open_file(failed, options.pair, options)[1]}
        records = reader.open_file(po, options.pair, options)[1]
        entries = {one.rows[0].line for one in records if one.rows and one.key in keys}
    return {index for index, start in enumerate(starts) if start in entries}


def measure_file(path: Path, checkers: dict[str, Checker], show: bool) -> Counter[tuple[str, str]]:
    """Count a file's strings and faults, and how many of each the checkers report."""
    original, segments = path.read_bytes(), segments_of(path)
    shipped = {index for index, one in enumerate(segments) if not one.rules.is_unfinished}
    counts, usable = Counter({("unchanged", "all"): len(shipped)}), set(shipped)
    for name, checker in checkers.items():
        reported = checker(path, segments) & shipped
        counts["unchanged", name] += len(reported)
        usable -= reported
        for index in reported if show else ():
            print(f"{path.name}: unchanged, {name}: {segments[index].texts}")
    for fault in FAULTS:
        intended = plant(path, segments, usable, fault)
        changed = segments_of(path) if intended else []
        # An edit may have hit the same words elsewhere, as in a comment.
        faulty = {
            index
            for index, segment in enumerate(changed if len(changed) == len(segments) else [])
            if index in intended and segment.translation != segments[index].translation
        }
        counts["faults", "all"] += len(faulty)
        for name, checker in checkers.items() if faulty else ():
            missed = faulty - checker(path, changed)
            counts["faults", name] += len(faulty) - len(missed)
            for index in missed if show and name == "mtqe" else ():
                print(f"{path.name}: {fault}: {changed[index].texts}")
        path.write_bytes(original)
    return counts


def project_lines(
    projects: list[Path], checkers: dict[str, Checker], most_files: int, show: bool
) -> Iterator[list[str]]:
    for project in projects:
        with TemporaryDirectory() as folder:
            copy = shutil.copytree(
                project, Path(folder, project.name), copy_function=shutil.copyfile
            )
            files = Listing([str(copy)], DEFAULT_OPTIONS, lambda _: False).files
            counts: Counter[tuple[str, str]] = Counter()
            for name in Random(0).sample(files, min(most_files, len(files))):
                counts += measure_file(Path(name), checkers, show)
        faults = counts["faults", "all"]
        found = [f"{counts['faults', name] / max(faults, 1):.1%}" for name in checkers]
        reported = [str(counts["unchanged", name]) for name in checkers]
        yield [project.name, str(faults), *found, str(counts["unchanged", "all"]), *reported]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", type=Path, nargs="+")
    parser.add_argument("--pofilter", help="The program, from an environment of its own.")
    parser.add_argument("--files", type=int, default=12, help="The most files of a project.")
    parser.add_argument("--show", action="store_true", help="Print mtqe's misses, and every alarm.")
    arguments = parser.parse_args()
    checkers: dict[str, Checker] = {
        "mtqe": partial(by_mtqe, levels=("error", "warning")),
        "as errors": partial(by_mtqe, levels=("error",)),
        "msgfmt": by_msgfmt,
    }
    if arguments.pofilter:
        checkers["pofilter"] = partial(by_pofilter, program=arguments.pofilter)
    lines = project_lines(arguments.projects, checkers, arguments.files, arguments.show)
    print_table(["project", "faults", *checkers, "unchanged", *checkers], lines)


if __name__ == "__main__":
    main()
