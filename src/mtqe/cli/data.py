"""`mtqe data get`, `mtqe data label` and `mtqe data synthesize`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mtqe.cli.options import reads_lines
from mtqe.console import Progress, show
from mtqe.errors import UserError

if TYPE_CHECKING:
    from mtqe.formats.options import ReadOptions

app = typer.Typer(help="Get, label and make data.", no_args_is_help=True)


@app.command()
def get(
    name: Annotated[str, typer.Argument(help="Such as wmt19/en-de, or mlqe-da/ro-en/dev.")],
) -> None:
    """Find a public data set under MTQE_DATA, or download it, and print where it is."""
    from mtqe.datasets import catalog

    for split, path in catalog.get(name).items():
        show(f"{split}\t{path}")


@app.command()
@reads_lines
def label(
    options: "ReadOptions",
    translation: Annotated[
        Path, typer.Option("--translation", "-t", help="MT output, one a line.")
    ],
    post_edit: Annotated[Path, typer.Option("--post-edit", "-p", help="Its post-edits.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Instead of standard output.")
    ] = None,
    tokenize: Annotated[
        bool, typer.Option("--tokenize", help="For raw text: split off punctuation and CJK.")
    ] = False,
    tags: Annotated[bool, typer.Option("--tags", help="Give word and gap tags instead.")] = False,
    source: Annotated[
        Path | None,
        typer.Option("--source", "-s", help="To make a table that is ready to train on."),
    ] = None,
) -> None:
    """Give each translation's HTER against its post-edit, or its word tags. A table gets both."""
    from mtqe import formats
    from mtqe.datasets import reader
    from mtqe.formats import outputs, text
    from mtqe.texts import edits

    files = {"src": source, "mt": translation, "pe": post_edit}
    paths = {name: path for name, path in files.items() if path}
    outputs.require_outputs([output], list(paths.values()))
    rows = reader.read_aligned(list(paths.values()), list(paths), options)
    labelled = (edits.labelled(row, tokenize) for row in rows)
    form = formats.format_of(output) or (formats.FORMATS["tsv"] if source else None)
    with text.open_output(output) as file:
        if form and form.is_table:
            form.write(labelled, file)
        else:
            text.write_lines((cells["tags" if tags else "hter"] for cells in labelled), file)


@app.command()
@reads_lines
def synthesize(
    options: "ReadOptions",
    source: Annotated[Path, typer.Option("--source", "-s", help="Sources, one a line.")],
    reference: Annotated[Path, typer.Option("--reference", "-r", help="Their good translations.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A .tsv, .csv or .jsonl table.")],
    translator: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="Translate with this folder, or hf:org/name."),
    ] = None,
    translation: Annotated[
        Path | None, typer.Option("--translation", "-t", help="Use another system's output.")
    ] = None,
    damage: Annotated[
        bool, typer.Option("--damage", help="Put errors into the references.")
    ] = False,
    lang_pair: Annotated[
        str | None,
        typer.Option(metavar="XX-YY", help="For --damage, or a multilingual translator."),
    ] = None,
    seed: Annotated[int, typer.Option(help="For --damage.")] = 0,
) -> None:
    """Make artificial labelled rows from parallel text."""
    from mtqe import formats
    from mtqe.datasets import reader
    from mtqe.formats import outputs, text
    from mtqe.perturbation import synthesis

    if sum(map(bool, (translator, translation, damage))) != 1:
        raise UserError("Give one of --translator, -t and --damage.")
    form = formats.format_of(output)
    if not (form and form.is_table):
        endings = ", ".join(f".{ending}" for ending in formats.TABLES)
        raise UserError(f"The name of {output} should end in one of {endings}.")
    files = [source, reference, *filter(None, [translation])]
    outputs.require_outputs([output], files)
    rows = reader.read_aligned(files, ["src", "pe", "mt"][: len(files)], options)
    if translator:
        from mtqe.models import hub
        from mtqe.models.translator import Translator

        synthetic = synthesis.by_translating(rows, Translator(hub.locate(translator), lang_pair))
    elif damage:
        synthetic = synthesis.by_perturbing(rows, seed, lang_pair)
    else:
        synthetic = synthesis.from_output(rows)
    with text.open_output(output) as file, Progress("Making rows"):
        form.write(synthetic, file)
