"""`mtqe check` and `mtqe pass`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mtqe.cli.options import reads_files
from mtqe.cli.scoring import Device, GlossaryOption, PrecisionOption
from mtqe.errors import UserError
from mtqe.scoring.choices import AT_RISK, DEFAULT_MODEL, FindingsFormat

if TYPE_CHECKING:
    from mtqe.formats.options import ReadOptions

_Config = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Take the settings from this file, and not the nearest."),
]


@reads_files
def check(
    options: "ReadOptions",
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="PATH", help="Files or folders. The default is the project."),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option("--model", "-m", metavar="MODEL", help=f"The default is {DEFAULT_MODEL}."),
    ] = None,
    flags_only: Annotated[
        bool, typer.Option("--flags-only", help="Use the rules alone, with no model.")
    ] = False,
    strict: Annotated[bool | None, typer.Option(help="Fail on warnings too.")] = None,
    unfinished: Annotated[
        bool | None, typer.Option(help="Check fuzzy and untranslated rows too.")
    ] = None,
    glossary: GlossaryOption = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Check only what is not in this earlier file or folder."),
    ] = None,
    changed: Annotated[
        bool,
        typer.Option(
            "--changed",
            help="The paths are any changed files. Check the translations that they affect.",
        ),
    ] = False,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="RULE", help="Leave out this rule.")
    ] = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB", help="Leave out the files and folders that match."),
    ] = None,
    pass_all: Annotated[
        bool,
        typer.Option("--pass-all", help="Pass every row that has a finding, until it changes."),
    ] = False,
    max_risk: Annotated[
        float | None,
        typer.Option(help=f"From this risk of a major error, by default {AT_RISK}, report a row."),
    ] = None,
    unaccepted: Annotated[
        bool, typer.Option("--unaccepted", help="Also report every row that is not accepted.")
    ] = False,
    form: Annotated[FindingsFormat, typer.Option("--format")] = "text",
    report: Annotated[
        Path | None, typer.Option(metavar="HTML", help="Also write a page for a reviewer.")
    ] = None,
    config: _Config = None,
    device: Device = "auto",
    precision: PrecisionOption = "auto",
) -> None:
    """Print a line for each error and warning, and exit with status 1 if there is an error."""
    if flags_only and (model or unaccepted or max_risk is not None):
        raise UserError("--flags-only uses no model, so leave out -m, --max-risk and --unaccepted.")
    if max_risk is not None and not 0 < max_risk <= 1:
        raise UserError(f"--max-risk is above 0 and at most 1, and not {max_risk:g}.")
    from mtqe.gate.check import CheckJob
    from mtqe.gate.settings import NO_MODEL, OFF

    ignored = [rule.strip() for names in ignore or () for rule in names.split(",")]
    settings: dict[str, Any] = {
        "model": NO_MODEL if flags_only else model,
        "strict": strict,
        "unfinished": unfinished,
        "max_risk": max_risk,
        "rules": dict.fromkeys(ignored, OFF),
    }
    job = CheckJob(
        names=files or [],
        are_changed=changed,
        excluded=exclude or [],
        settings_file=config,
        overrides={name: value for name, value in settings.items() if value is not None},
        unaccepted=unaccepted,
        glossary=glossary,
        options=options,
        since=since,
        passes_all=pass_all,
        form=form,
        report=report,
        device=device,
        precision=precision,
    )
    raise typer.Exit(job.run())


@reads_files
def pass_(
    options: "ReadOptions",
    places: Annotated[
        list[str],
        typer.Argument(
            metavar="PLACE",
            help="A finding's FILE:LINE or FILE:KEY, or a file that has come back from review.",
        ),
    ],
    config: _Config = None,
) -> None:
    """Pass rows, so that they stay quiet until their source or translation changes."""
    from mtqe.gate.passing import pass_rows

    pass_rows(places, options, config)
