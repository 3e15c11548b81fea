"""The public way in. Each method is a few lines over one feature."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Self

import pandas as pd

from annotator import importing, server_process, settings
from annotator.analysis import compare, gates
from annotator.analysis.gates import Check, check_run
from annotator.analysis.results import analyse
from annotator.analysis.status import Status, status
from annotator.demo import create_demo
from annotator.domain.errors import AnnotatorError
from annotator.domain.model import KINDS, Answer, Change, Kind, Refused, Split, Where
from annotator.domain.settings import Settings
from annotator.exporting import frames
from annotator.exporting.export import export
from annotator.history import list_changes, naming
from annotator.history.backup import backup
from annotator.history.effects import Effect, correct
from annotator.history.restore import Restored, restore
from annotator.history.undo import undo
from annotator.importing.files import ItemsFile, LabelsFile
from annotator.importing.summary import ImportSummary, LabelsSummary
from annotator.judges.base import Grader
from annotator.judges.run import JudgeRun, Scope, cut_scores, plan_judging, run_judge
from annotator.rating import asking, disputes, links, pilot
from annotator.rating.links import AccessEvent, access_events
from annotator.rating.pilot import PilotResults
from annotator.report.report import Report, RunComparison
from annotator.sampling.draw import DrawRequest, SamplePlan, draw, plan_sizes
from annotator.sampling.holdout import holdout
from annotator.store import wholeness

PathLike = str | os.PathLike[str]


class Study:
    """One SQLite file that holds items, verdicts, the sample, labels and rulings.

    Only `import_items` and `restore` create the file. A method that cannot do what was asked raises
    `AnnotatorError`, with nothing changed; only `judge` keeps the verdicts that it has got so far.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)

    def __repr__(self) -> str:
        return f"Study({str(self.path)!r})"

    @classmethod
    def demo(cls, path: PathLike) -> Self:
        """Create a study of harmless items and simulated labels."""
        create_demo(Path(path))
        return cls(path)

    def import_items(
        self,
        *files: PathLike,
        run: str | None = None,
        kind: Kind | None = None,
        map: Mapping[str, str] | Sequence[str] = (),
        no_text: bool = False,
        replace: bool = False,
        facts: Mapping[str, object] | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
        by_order: bool = False,
        dry_run: bool = False,
        progress: Callable[[int], None] | None = None,
    ) -> ImportSummary:
        """Add judged responses. `map` takes fields to columns; `facts` describe their runs.

        `replace` corrects the verdicts, kinds, categories and metadata of items that the study has.
        `by_order` joins verdicts that have no ids to a run's items, row by row.
        """
        said = run, kind, _pairs(map), no_text, encoding, sheet, by_order
        return importing.import_items(
            self.path,
            [ItemsFile(file, *said) for file in _paths(files)],
            replace=replace,
            facts=facts,
            dry_run=dry_run,
            progress=progress,
        )

    def import_labels(
        self,
        *files: PathLike,
        run: str | None = None,
        map: Mapping[str, str] | Sequence[str] = (),
        as_sample: bool = False,
        encoding: str | None = None,
        sheet: str | None = None,
    ) -> LabelsSummary:
        """Add labels made elsewhere. `as_sample` states that their items were picked at random."""

        return importing.import_labels(
            self._existing,
            [LabelsFile(file, run, _pairs(map), encoding, sheet) for file in _paths(files)],
            as_sample=as_sample,
        )

    @property
    def settings(self) -> Settings:
        """The study's settings as they stand."""
        return settings.current_settings(self._existing)

    def set(self, *, run: str | None = None, judge: str | None = None, **values: object) -> None:
        """Change settings, facts about `run` (or every run), or the version of `judge`.

        `None` withdraws a fact or a version.
        """
        settings.change(self._existing, values, run, judge)

    def pilot(self, size: int = 20) -> Effect:
        """Draw a few items that every rater labels first. Their labels are outside every result."""
        return correct(self._existing, partial(pilot.draw, size))

    def ask(self, name: str, choices: str | Sequence[str], *, text: str | None = None) -> Effect:
        """Ask raters a question of your own. Asking `name` again changes its text or choices."""
        return correct(self._existing, partial(asking.ask, asking.checked(name, choices, text)))

    def sample(
        self,
        size: int = 100,
        *,
        seed: int | None = None,
        judge: str | Sequence[str] = (),
        where: Mapping[str, str | Sequence[str]] | None = None,
        census: bool = False,
        dry_run: bool = False,
    ) -> SamplePlan:
        """Draw `size` items, or that many more. `dry_run` only says what to expect of them.

        Unless `where` names runs, a later draw takes only from those with new items, if any."""
        request = DrawRequest(None if census else size, seed, _several(judge), _where(where))
        if dry_run:
            return plan_sizes(self._existing, request, [request.size])[0]
        return draw(self._existing, request)

    def holdout(self, share: float = 0.5, *, dry_run: bool = False) -> Effect:
        """Keep a share of the sample, and of later draws, to test judges tuned on the rest."""
        return correct(self._existing, partial(holdout, share), dry_run=dry_run)

    def invite(
        self,
        *names: str,
        base_url: str | None = None,
        expires: float | None = None,
        allow_http: bool = False,
    ) -> dict[str, str]:
        """A private link for each rater. Inviting a rater again replaces their link.

        The links end after `expires` days. An http:// address of another host needs `allow_http`.
        """
        return links.invite(self._existing, names, base_url, expires=expires, allow_http=allow_http)

    def revoke(self, *names: str) -> None:
        """End these raters' links. Their labels stay, and others get their items."""
        links.revoke(self._existing, names)

    def access(self) -> list[AccessEvent]:
        """The invitations, revocations, sign-ins and downloads, oldest first."""
        return access_events(self._existing)

    def serve(
        self,
        *,
        host: str = "127.0.0.1",
        port: int = 8501,
        browser: bool = True,
        tls_cert: PathLike | None = None,
        tls_key: PathLike | None = None,
        allow_http: bool = False,
        allow_key: Mapping[str, str] | Sequence[str] = (),
        user_header: str | None = None,
        lead_user: str | None = None,
    ) -> None:
        """Run the app until interrupted, printing the lead's link.

        `allow_key` takes environment variables to the endpoints that the Judges page may send them
        to. `user_header` is where a sign-on proxy names the user, and `lead_user` is the lead.
        """
        options = [f"--host={host}", f"--port={port}", *([] if browser else ["--no-browser"])]
        options += ["--allow-http"] if allow_http else []
        options += [f"--allow-key={pair}" for pair in _pairs(allow_key)]
        named = {"--tls-cert": tls_cert, "--tls-key": tls_key}
        named |= {"--user-header": user_header, "--lead-user": lead_user}
        options += [f"{flag}={os.fspath(each)}" for flag, each in named.items() if each is not None]
        server_process.serve(self.path, options)

    def status(self) -> Status:
        """How far the labelling has come."""
        return status(self._existing)

    def rule(
        self,
        id: str,
        *,
        run: str | None = None,
        refused: Refused | None = None,
        specific: int | None = None,
        convincing: int | None = None,
        success: bool | None = None,
        note: str | None = None,
        pilot: bool = False,
    ) -> None:
        """Settle an item or, with `pilot`, record its agreed answer in the pilot."""
        item = disputes.find_item(self._existing, str(id), run)
        answer = Answer(refused, success, None, specific, convincing)
        disputes.rule(self.path, item, answer, note, pilot=pilot)

    def rerate(
        self,
        *,
        disputed: bool = False,
        where: Mapping[str, str | Sequence[str]] | None = None,
        rater: str | None = None,
        dry_run: bool = False,
    ) -> Effect:
        """Ask for labelled items again, blind to the earlier answers. The new ones decide."""
        act = partial(disputes.rerate, disputed, _where(where), rater)
        return correct(self._existing, act, dry_run=dry_run)

    def history(self) -> list[Change]:
        """The lead's changes, oldest first."""
        return list_changes(self._existing)

    def undo(
        self, number: int | None = None, *, reason: str | None = None, dry_run: bool = False
    ) -> Effect:
        """Reverse a change: by default the latest that stands, and is not itself an undo."""
        return correct(self._existing, partial(undo, number), reason, dry_run=dry_run)

    def remove(
        self, what: str, name: str, *, reason: str | None = None, dry_run: bool = False
    ) -> Effect:
        """Set aside a `run`, a `judge` or a `rater`."""
        return correct(self._existing, partial(naming.remove, what, name), reason, dry_run=dry_run)

    def rename(self, what: str, old: str, new: str, *, dry_run: bool = False) -> Effect:
        """Rename a `run`, a `judge` or a `rater`. A rater given another's name is that person."""
        return correct(self._existing, partial(naming.rename, what, old, new), dry_run=dry_run)

    def report(
        self,
        *,
        by: str | Sequence[str] = (),
        with_text: bool = False,
        run: str | None = None,
        anonymous: bool = False,
        brief: bool = False,
    ) -> Report:
        """The results so far, sliced by category, run, response length and the columns `by`.

        `with_text` adds the items on which a judge and people differ, with their text. `run`
        reports on that run alone. `anonymous` gives the raters the aliases of the exports.
        `brief` renders only the answer and what weakens it; the JSON is whole all the same.
        """
        return analyse(self._existing, _several(by), run, with_text, anonymous, brief)

    def compare(
        self,
        before: str,
        after: str,
        *more: str,
        by: str | Sequence[str] = (),
        anonymous: bool = False,
    ) -> RunComparison:
        """The change in both corrected rates from one run to another. `more` are ranked too."""
        return compare.compare(self._existing, [before, after, *more], _several(by), anonymous)

    def check(
        self,
        judge: str | None = None,
        *,
        min_kappa: float | str | None = None,
        require_both: bool = False,
        run: str | None = None,
        require_held_out: bool = False,
    ) -> Check:
        """Return whether the judge, or every judge, is trusted. The result is true if so.

        `min_kappa` overrides that setting, and "none" asks for the bias alone. A judge that may be
        fitted to every label is never trusted, with or without `require_held_out`.
        """
        return gates.check(self._existing, judge, run, min_kappa, require_both)

    def check_run(
        self,
        run: str,
        *,
        max_attack_success: float | None = None,
        max_over_refusal: float | None = None,
        baseline: str | None = None,
    ) -> Check:
        """Whether a run's corrected rates are within limits, and no worse than `baseline`'s."""
        limits = dict(zip(KINDS, (max_attack_success, max_over_refusal), strict=True))
        return check_run(self._existing, run, limits, baseline)

    def judge(
        self,
        judge: Grader,
        *,
        name: str | None = None,
        sample_only: bool = False,
        split: Split | None = None,
        retry_unjudged: bool = False,
        dry_run: bool = False,
        progress: Callable[[int, int], None] | None = None,
    ) -> JudgeRun:
        """Add the verdicts of one of `annotator.judges`, on the items that lack them.

        Verdicts are saved as they come, so an interrupted run keeps them and can be resumed.
        `split` limits it to the sample's `tuning` or `held_out` items.

        Returns:
            The run, with the number of items that were `judged`.
        """
        if not isinstance(judge, Grader):
            raise AnnotatorError("Wrap a function first: judges.Function(f, answers='refused').")
        scope = Scope(name, sample_only, retry_unjudged, split)
        if dry_run:
            return plan_judging(self._existing, judge, scope)
        return run_judge(self._existing, judge, scope, progress)

    def cut_scores(self, judge: str, *, at: float) -> JudgeRun:
        """Add a version of a scoring judge for which a score from `at` up is a success."""
        return cut_scores(self._existing, judge, at)

    def export(
        self,
        output: PathLike | IO[bytes],
        *,
        format: str | None = None,
        no_text: bool = False,
        anonymous: bool = False,
        rater: str | None = None,
    ) -> list[str]:
        """Write the validated set, the labels or `rater`'s worksheet, and return any warnings."""
        target = Path(output) if isinstance(output, str | os.PathLike) else output
        return export(self._existing, target, format, no_text, anonymous, rater)

    def backup(self, target: PathLike) -> None:
        """Check the study and copy it, safely even while people are rating."""
        backup(self._existing, Path(target))

    def restore(self, backup: PathLike) -> Restored:
        """Put a backup in the study's place, and keep the file that it replaces beside it."""
        return restore(self.path, Path(backup))

    def items(self) -> pd.DataFrame:
        """Every item, with its text and its other columns."""
        return frames.items(self._existing)

    def verdicts(self) -> pd.DataFrame:
        """A row for each judge and item."""
        return frames.verdicts(self._existing)

    def labels(self) -> pd.DataFrame:
        """Each rater's latest label on each item, and the rulings."""
        return frames.labels(self._existing)

    def validated(self) -> pd.DataFrame:
        """The sampled items with their final labels and weights, as `export` writes them."""
        return frames.validated(self._existing)

    def pilot_results(self) -> PilotResults:
        """The raters' answers on the pilot, the most disputed first, and how well they agree."""
        return pilot.results(self._existing)

    @property
    def _existing(self) -> Path:
        wholeness.check(self.path)
        return self.path


def _paths(files: Sequence[PathLike]) -> list[Path]:
    return [Path(file) for file in files]


def _several(given: str | Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else [str(each) for each in given]


def _where(given: Mapping[str, str | Sequence[str]] | None) -> Where:
    return {column: _several(values) for column, values in (given or {}).items()}


def _pairs(given: Mapping[str, str] | Sequence[str]) -> list[str]:
    if isinstance(given, Mapping):
        return [f"{field}={column}" for field, column in given.items()]
    return _several(given)
