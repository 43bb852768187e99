"""`mtqe check`: list each project's files, assess their rows, and report the findings."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from mtqe.config import validation_message
from mtqe.console import counted, say
from mtqe.errors import IS_LIGHT, UserError, needs_full_install
from mtqe.formats import STANDARD_OUTPUT
from mtqe.formats.options import ReadOptions
from mtqe.formats.outputs import require_outputs
from mtqe.formats.rule_names import Level, Reason
from mtqe.formats.text import open_output
from mtqe.gate.by_rules import Assessed, assessed_by_rules
from mtqe.gate.findings import Unchecked
from mtqe.gate.levels import Levels
from mtqe.gate.listing import Listing
from mtqe.gate.projects import Project, Projects, matches_anywhere
from mtqe.gate.results import Results
from mtqe.gate.scope import Scope
from mtqe.gate.selection import Selection, earlier_rows
from mtqe.gate.settings import NO_MODEL, OFF, CheckSettings
from mtqe.languages import languages_of
from mtqe.redaction import redacted
from mtqe.scoring.choices import DEFAULT_MODEL, FindingsFormat, Precision
from mtqe.scoring.review_page import ReviewPage
from mtqe.scoring.verdicts import Verdicts
from mtqe.texts.segment import Segment

if TYPE_CHECKING:
    from mtqe.gate.by_model import ModelCheck


@dataclass(frozen=True)
class CheckJob:
    """The arguments of `mtqe check`. `overrides` are the settings that options have given."""

    names: Sequence[str]
    are_changed: bool
    excluded: Sequence[str]
    settings_file: Path | None
    overrides: Mapping[str, Any]
    unaccepted: bool
    glossary: Path | None
    options: ReadOptions
    since: str | None
    passes_all: bool
    form: FindingsFormat
    report: Path | None
    device: str
    precision: Precision

    def __post_init__(self) -> None:
        try:
            CheckSettings.model_validate(self.overrides)
        except ValidationError as error:
            raise UserError(validation_message(error).removeprefix("rules: ")) from None
        if (pair := self.options.lang_pair) and not languages_of(pair):
            raise UserError(f"{pair!r} is not a language pair, such as en-de or zh-CN_en.")

    @property
    def reads_every_row(self) -> bool:
        """Whether no option narrows the check to a part of a project."""
        narrowing = self.names, self.are_changed, self.excluded, self.since, self.options.changed
        return not any(narrowing)

    def settings_of(self, project: Project) -> CheckSettings:
        """The project's settings, with the options laid over them."""
        rules = {**project.settings.rules, **self.overrides.get("rules", {})}
        return project.settings.updated({**self.overrides, "rules": rules})

    def run(self) -> int:
        """Print the findings and write any page, even if something cannot be read.

        Returns the exit status: 2 after such an error, or else 1 if a finding fails the check.
        """
        projects = Projects(self.settings_file)
        scope = Scope(projects, self.options, self.excluded, self.glossary)
        listed = scope.of_changes(self.names) if self.are_changed else scope.of_paths(self.names)
        earlier_options = projects.of(Path()).read_options(self.options)
        earlier = Listing(
            [self.since] if self.since else [],
            earlier_options,
            lambda path: matches_anywhere(path, self.excluded),
        )
        inputs = list(earlier.inputs)
        for project, listing in listed:
            own = project.settings_file, project.verdicts_file, scope.glossary_of(project)
            inputs += [*listing.inputs, *filter(None, own)]
        require_outputs([STANDARD_OUTPUT, self.report], inputs)
        with open_output(None) as output:
            results = Results(self.form, output)
            run = _Run(self, results)
            try:
                if self.since:
                    run.earlier = earlier_rows(self.since, earlier, earlier_options)
                for project, listing in listed:
                    run.check(project, listing, scope.glossary_of(project))
            except UserError as error:
                results.add_unchecked(Unchecked("", str(error), is_error=True))
            results.finish()
        if self.report:
            name = redacted(", ".join(self.names)) or projects.of(Path()).folder.name
            run.page.write(self.report, name, [one.message for one in results.unchecked])
        if summary := results.summary("new or changed row" if self.since else "row"):
            say(summary)
        return results.status


class _Run:
    """What the checks of one job's projects share: the results, the page and the earlier rows."""

    def __init__(self, job: CheckJob, results: Results) -> None:
        self._job, self._results = job, results
        self._levels = Levels(CheckSettings(), ())  # Those of the project that is being checked.
        self.page = ReviewPage(level_of=self._level_of)
        self.earlier: Counter[object] = Counter()

    def _level_of(self, segment: Segment, rule: str, reason: Reason) -> Level | None:
        return self._levels.level_of(segment, rule, reason)

    def _open_model(self, project: Project, settings: CheckSettings) -> "ModelCheck | None":
        if settings.model == NO_MODEL or (IS_LIGHT and not settings.model):
            return None
        if IS_LIGHT:
            raise needs_full_install("A model", "Or add --flags-only.")
        from mtqe.gate.by_model import ModelCheck, model_in_settings

        job = self._job
        name = job.overrides.get("model") or model_in_settings(project) or DEFAULT_MODEL
        unaccepted = job.unaccepted or settings.rules.get("not_accepted", OFF) != OFF
        return ModelCheck(name, job.device, job.precision, unaccepted)

    def check(self, project: Project, listing: Listing, glossary: Path | None) -> None:
        """Check the files of one project."""
        job, results = self._job, self._results
        settings, verdicts = job.settings_of(project), Verdicts(project.verdicts_file)
        model = self._open_model(project, settings) if listing.files else None
        self._levels = Levels(settings, model.rules_left_out if model else ())
        if model and not results.rows:
            self.page = ReviewPage(model.info.label.name, model.info.label.sign, self._level_of)
        for link in listing.links:
            say(f"{link} is a link, so the files of {link.resolve()} are checked too.")
        selection = Selection(
            project.read_options(job.options),
            job.names,
            verdicts,
            settings.unfinished,
            self._levels.rules_off,
            self.earlier,
            results.left_out,
        )
        batches = selection.batches(listing.files)
        if model:
            assessed = model.assessed(batches, glossary, settings.max_risk)
        else:
            assessed = assessed_by_rules(batches, glossary)
        with closing(assessed):
            passed = sum(self._report(one, verdicts) for one in assessed)
        for unchecked in listing.unchecked:
            results.add_unchecked(unchecked)
        if job.passes_all:
            self._save(verdicts, passed, project, listing)

    def _report(self, assessed: Assessed, verdicts: Verdicts) -> int:
        """Report a batch's findings or, with --pass-all, pass their rows and return how many."""
        (batch, assessments), levels = assessed, self._levels
        findings = [one for assessment in assessments for one in levels.findings(assessment)]
        passed = {one.segment for one in findings} if self._job.passes_all else set()
        if passed:
            verdicts.add(one.segment for one in findings)
            findings = []
        self._results.add(batch.file, len(assessments), findings)
        if batch.problem:
            self._results.add_unchecked(batch.problem)
        if self._job.report:
            for assessment in assessments:
                self.page.add(levels.reported(assessment))
        return len(passed)

    def _save(self, verdicts: Verdicts, passed: int, project: Project, listing: Listing) -> None:
        """Save the verdicts. Only a run that has read all of a project drops its outdated ones."""
        is_whole = project.settings_file or project.folder == Path.cwd()
        is_whole = is_whole and self._job.reads_every_row and self._results.status != 2
        outdated = verdicts.unused(map(Path, listing.files)) if is_whole else []
        verdicts.save(outdated)
        message = f"Passed {counted(passed, 'row')} in {verdicts.path}."
        if outdated:
            message += f" Removed {counted(len(outdated), 'verdict')} on text that has changed."
        say(message)
