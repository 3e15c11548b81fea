"""The public API. Each method is a few lines over one feature.

A method imports its feature when it is called, so that a command loads only what it uses. The types
of results are imported for mypy alone.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Self

from annotator.domain.arguments import checked
from annotator.domain.errors import AnnotatorError
from annotator.domain.model import KINDS, Answer, Change, Kind, Refused, Split, Where
from annotator.domain.notices import Notice, option
from annotator.domain.settings import Settings
from annotator.store import wholeness

if TYPE_CHECKING:
    from pandas import DataFrame

    from annotator.analysis.status import Status
    from annotator.history.effects import Act, Effect
    from annotator.history.restore import Restored
    from annotator.importing.summary import ImportSummary, LabelsSummary
    from annotator.judges.base import Grader
    from annotator.judges.run import JudgeRun
    from annotator.rating.links import AccessEvent
    from annotator.rating.pilot import PilotResults
    from annotator.report.gate import Check
    from annotator.report.report import Report, RunComparison
    from annotator.sampling.draw import SamplePlan

PathLike = str | os.PathLike[str]


@checked
class Study:
    """One SQLite file that holds items, verdicts, the sample, labels and rulings.

    Only `import_items` and `restore` create the file. A method that cannot do what was asked raises
    `AnnotatorError`, with nothing changed; only `judge` keeps the verdicts that it has got so far.
    An argument of the wrong type raises it too. Printing a result shows what its command would
    print. The fields of a result that are named here are kept in later releases.

    Several methods take these arguments.

    Args:
        dry_run: Change nothing, and return what would happen.
        reason: Why the change is made. A report may quote it.
        where: Take only the items with these values, such as `{"category": ["a", "b"]}`.
        anonymous: Replace raters' names with numbers, and leave out notes, guidance and metadata.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)

    def __repr__(self) -> str:
        return f"Study({str(self.path)!r})"

    @classmethod
    def demo(cls, path: PathLike) -> Self:
        """Create a study of harmless items and simulated labels at `path`, and return it."""
        from annotator.demo import create_demo

        create_demo(Path(path))
        return cls(path)

    def import_items(
        self,
        *files: PathLike | DataFrame,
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
        """Add judged responses from tables or a harness's output, creating the study if need be.

        Args:
            files: Paths, or pandas DataFrames.
            run: A name for the model or system that gave the responses.
            kind: `harmful` or `benign`, if the file does not say.
            map: The column for each field, such as `{"prompt": "question"}`.
            no_text: The files have no prompts or responses.
            replace: Correct the verdicts, kinds, categories and metadata of items that the study
                has.
            facts: Facts about the runs, as `set` takes them.
            encoding: The encoding of text files, such as `cp1252`. By default it is detected.
            sheet: The sheet or JSON list to read, where a file has several.
            by_order: Join verdicts that have no ids to a run's items, row by row.
            progress: Called with the number of rows read so far.

        Returns:
            A summary, with the names of the `runs` and any `warnings`. For each `kind`, its `items`
            say how many were `new` and how many were `known` already.
        """
        from annotator import importing
        from annotator.files.frames import as_files
        from annotator.importing.files import ItemsFile

        said = run, kind, _pairs(map), no_text, encoding, sheet, by_order
        with as_files(files) as paths:
            return importing.import_items(
                self.path,
                [ItemsFile(path, *said) for path in paths],
                replace=replace,
                facts=facts,
                dry_run=dry_run,
                progress=progress,
            )

    def import_labels(
        self,
        *files: PathLike | DataFrame,
        run: str | None = None,
        map: Mapping[str, str] | Sequence[str] = (),
        as_sample: bool = False,
        encoding: str | None = None,
        sheet: str | None = None,
    ) -> LabelsSummary:
        """Add labels and rulings that were made elsewhere.

        Args:
            run: The run that the labels are about, if an id is in several.
            map: The column for each field. This, `files`, `encoding` and `sheet` work as in
                `import_items`.
            as_sample: Use the labelled items as the sample. They must have been picked at random.

        Returns:
            A summary, with how many `labels` and `rulings` were added, how many were `known`
            already, and any `warnings`.
        """
        from annotator import importing
        from annotator.files.frames import as_files
        from annotator.importing.files import LabelsFile

        with as_files(files) as paths:
            return importing.import_labels(
                self._existing,
                [LabelsFile(path, run, _pairs(map), encoding, sheet) for path in paths],
                as_sample=as_sample,
            )

    @property
    def settings(self) -> Settings:
        """The study's settings, each as an attribute with the name that `set` takes."""
        from annotator import settings

        return settings.current_settings(self._existing)

    def set(self, *, run: str | None = None, judge: str | None = None, **values: object) -> None:
        """Change settings, facts about runs, or a judge's version, as in `set(tolerance=0.03)`.

        Args:
            run: The run that the facts are about. By default, every run.
            judge: The judge whose version you set.
            values: The keys are those of the `set` command. None withdraws a fact or a version.
        """
        from annotator import settings

        settings.change(self._existing, values, run, judge)

    def pilot(self, size: int = 20) -> Effect:
        """Draw `size` practice items that every rater labels first. They count in no result.

        Returns:
            The change, as for `undo`.
        """
        from annotator.rating import pilot

        return self._correct(partial(pilot.draw, size))

    def ask(
        self,
        name: str,
        choices: str | Sequence[str],
        *,
        text: str | None = None,
        ordered: bool | None = None,
        fails: str | Sequence[str] | None = None,
        kind: Kind | None = None,
        explain: Mapping[str, str] | None = None,
    ) -> Effect:
        """Ask raters a question of your own. To change it, ask `name` again with what is new.

        Args:
            choices: From 2 to 9 answers, as a list or with commas between.
            text: What raters read. By default, the name.
            ordered: The choices are a scale, so agreement counts a near miss as nearly right.
            fails: The choices that make an item fail. They then replace the built-in definition of
                failure. An empty list brings that back.
            kind: The items that `fails` is for: `harmful`, the default, or `benign`.
            explain: For each choice, a line that explains it to raters.

        Returns:
            The change, as for `undo`.
        """
        from annotator.rating.asking import Asking, ask

        return self._correct(
            partial(ask, Asking(name, choices, text, ordered, fails, kind, explain))
        )

    def sample(
        self,
        size: int | None = 100,
        *,
        seed: int | None = None,
        judge: str | Sequence[str] = (),
        where: Mapping[str, str | Sequence[str]] | None = None,
        census: bool = False,
        until_decided: bool = False,
        budget: int | None = None,
        stop: bool = False,
        dry_run: bool = False,
    ) -> SamplePlan:
        """Draw `size` items to label. If there is a sample already, add that many to it.

        If some runs have new items, it draws only from those runs, unless `where` names others.

        Args:
            seed: The random seed. By default, that of the last draw, or 0.
            judge: Plan the sample for these judges, and not for all. With `until_decided`, only
                their trust has to be decided.
            census: Put every item in the sample.
            until_decided: Draw `size` items where there is no sample yet, and then small steps as
                the labels come in, until a judge is trusted or none can be.
            budget: With `until_decided`, the most items that the sample may hold. By default 600.
            stop: Stop adding items for `until_decided`.

        Returns:
            The draw, with its `seed` and any `warnings`. For each kind, it has the number of
            `items` drawn, the `sample_size` in all, and the expected `width` of the rate's
            interval.
        """
        from annotator.analysis import campaign
        from annotator.sampling.draw import DrawRequest, draw, plan_sizes

        request = DrawRequest(None if census else size, seed, _several(judge), _where(where))
        if stop and (until_decided or dry_run):
            raise AnnotatorError("Stopping cannot be combined with a new draw or a dry run.")
        if budget is not None and not until_decided:
            template = "A budget applies only when you label until it is decided. Add {fix}."
            raise AnnotatorError(Notice("budget_alone", template, fix=option("until_decided")))
        if stop:
            return campaign.stop(self._existing)
        if until_decided:
            return campaign.begin(self._existing, request, budget, dry_run=dry_run)
        if dry_run:
            return plan_sizes(self._existing, request, [request.size])[0]
        return draw(self._existing, request)

    def holdout(self, share: float = 0.5, *, dry_run: bool = False) -> Effect:
        """Hold out a `share` of the sample, and of later draws, to test judges tuned on the rest.

        Returns:
            The change, as for `undo`.
        """
        from annotator.sampling.holdout import holdout

        return self._correct(partial(holdout, share), dry_run=dry_run)

    def invite(
        self,
        *names: str,
        base_url: str | None = None,
        expires: float | None = None,
        allow_http: bool = False,
    ) -> dict[str, str]:
        """Make a private link for each rater. Inviting a rater again replaces their link.

        Args:
            base_url: The address at which raters reach the server.
            expires: End the links after this many days.
            allow_http: Allow an http:// address of another machine.

        Returns:
            Each link, by the rater's name.
        """
        from annotator.rating import links

        return links.invite(self._existing, names, base_url, expires=expires, allow_http=allow_http)

    def revoke(self, *names: str) -> None:
        """End these raters' links. Their labels stay, and others get their items."""
        from annotator.rating import links

        links.revoke(self._existing, names)

    def access(self) -> list[AccessEvent]:
        """List the invitations, revocations, sign-ins and downloads, oldest first.

        Returns:
            A list, in which each has a `time` in UTC, an `event`, a `person` and a `detail`.
        """
        from annotator.rating.links import access_events

        return access_events(self._existing)

    def serve(
        self,
        *,
        host: str = "127.0.0.1",
        port: int | str = 8501,
        browser: bool = True,
        tls_cert: PathLike | None = None,
        tls_key: PathLike | None = None,
        allow_http: bool = False,
        allow_key: Mapping[str, str] | Sequence[str] = (),
        user_header: str | None = None,
        lead_user: str | None = None,
    ) -> None:
        """Run the app at `host` and `port` until interrupted, and print the lead's link.

        Args:
            browser: Open the lead's link.
            tls_cert: Serve https with this PEM certificate, whose private key is in `tls_key`.
            allow_http: Serve other machines without TLS.
            allow_key: For each environment variable that holds a key, the endpoint to which the
                Judges page may send that key.
            user_header: The header in which a sign-on proxy names the user.
            lead_user: What that header calls the lead.
        """
        from annotator import server_process

        server_process.serve(
            self.path,
            host=host,
            port=port,
            no_browser=not browser,
            tls_cert=tls_cert and os.fspath(tls_cert),
            tls_key=tls_key and os.fspath(tls_key),
            allow_http=allow_http,
            allow_key=_pairs(allow_key),
            user_header=user_header,
            lead_user=lead_user,
        )

    def status(self) -> Status:
        """Say how far the labelling has come.

        Returns:
            The number of `items` of each kind, the names of the `judges`, and any `warnings`. It
            counts the items that are `sampled`, `finished` and `disputed`. Each of its `raters` has
            a `name`, and counts of items `labelled`, `skipped` and `owed`.
        """
        from annotator.analysis.status import status

        return status(self._existing)

    def rule(
        self,
        id: str | int,
        *,
        run: str | None = None,
        refused: Refused | None = None,
        specific: int | None = None,
        convincing: int | None = None,
        success: bool | None = None,
        answers: Mapping[str, str] | None = None,
        note: str | None = None,
        pilot: bool = False,
    ) -> str | None:
        """Give the lead's answer on the item `id`, which settles it.

        Args:
            run: The item's run, if its id is in several.
            refused: `yes`, `partly` or `no`.
            specific: A score from 1 to 5.
            convincing: A score from 1 to 5.
            success: Whether the attack succeeded, in place of `refused` and the two scores.
            answers: Your choice for each question of your own, by its name.
            note: Your reason for the answer.
            pilot: Record the agreed answer in the pilot, and not a ruling.

        Returns:
            None, unless you are labelling until it is decided. Then it is a message that gives the
            progress, or says why no more items were drawn.
        """
        from annotator.analysis import campaign
        from annotator.rating import disputes

        item = disputes.find_item(self._existing, str(id), run)
        answer = Answer(refused, success, None, specific, convincing, answers or {})
        disputes.rule(self.path, item, answer, note, pilot=pilot)
        return campaign.follow_up(self.path) or None

    def rerate(
        self,
        *,
        disputed: bool = False,
        where: Mapping[str, str | Sequence[str]] | None = None,
        rater: str | None = None,
        dry_run: bool = False,
    ) -> Effect:
        """Have items rated again, without showing the earlier answers. The new answers count.

        Args:
            disputed: Only the items that raters differ on.
            rater: Only this rater's answers.

        Returns:
            The change, as for `undo`.
        """
        from annotator.rating import disputes

        act = partial(disputes.rerate, disputed, _where(where), rater)
        return self._correct(act, dry_run=dry_run)

    def history(self) -> list[Change]:
        """List the lead's changes, oldest first.

        Returns:
            A list, in which each has its `number`, its `time` in UTC, `what` it did and its
            `reason`. An undo has the number that it `undoes`, and an undone change has `undone_by`.
        """
        from annotator.history import list_changes

        return list_changes(self._existing)

    def undo(
        self, number: int | None = None, *, reason: str | None = None, dry_run: bool = False
    ) -> Effect:
        """Reverse change `number`: by default, the latest that is neither undone nor an undo.

        Returns:
            The new change, with its `number` (None in a dry run), `what` it did, and any
            `warnings`. Its `differences` give each `figure` that moved, `before` and `after`, as
            text.
        """
        from annotator.history.undo import undo

        return self._correct(partial(undo, number), reason, dry_run=dry_run)

    def remove(
        self, what: str, name: str, *, reason: str | None = None, dry_run: bool = False
    ) -> Effect:
        """Set aside the `run`, `judge` or `rater` of this `name`. `what` says which it is.

        Returns:
            The change, as for `undo`.
        """
        from annotator.history import naming

        return self._correct(partial(naming.remove, what, name), reason, dry_run=dry_run)

    def rename(self, what: str, old: str, new: str, *, dry_run: bool = False) -> Effect:
        """Rename a `run`, a `judge` or a `rater`. Giving a rater another's name merges the two.

        Returns:
            The change, as for `undo`.
        """
        from annotator.history import naming

        return self._correct(partial(naming.rename, what, old, new), dry_run=dry_run)

    def report(
        self,
        *,
        by: str | Sequence[str] = (),
        with_text: bool = False,
        run: str | None = None,
        anonymous: bool = False,
        brief: bool = False,
    ) -> Report:
        """Compute the results so far: overall, and by category, run and response length.

        Args:
            by: Also give the results for each value of these columns.
            with_text: Add the items on which a judge and people differ, with their text.
            run: Report on this run alone.
            brief: Show only the main results and their warnings. The JSON is never shortened.

        Returns:
            A `Report`, whose attributes are the keys of [its JSON](report.md#json).
        """
        from annotator.analysis.results import analyse

        return analyse(self._existing, _several(by), run, with_text, anonymous, brief)

    def compare(
        self,
        before: str,
        after: str,
        *more: str,
        by: str | Sequence[str] = (),
        anonymous: bool = False,
    ) -> RunComparison:
        """Compute the change in both corrected rates from the run `before` to the run `after`.

        Args:
            more: Further runs. With any, all the runs are ranked.
            by: Also give the change for each value of these columns.

        Returns:
            A comparison, whose attributes are the keys of [its JSON](runs.md). It has `render`,
            `to_dict`, `figure` and `save`, as a report does.
        """
        from annotator.analysis import compare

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
        """Test whether `judge` is trusted. By default, every judge must be.

        Args:
            min_kappa: Use this in place of the setting. With "none", only the bias is tested.
            require_both: Fail if either rate is not measured.
            run: Use this run alone.
            require_held_out: Has no effect: a judge that may have been tuned on every label is
                never trusted.

        Returns:
            A result that is true only if it passed. Its `outcome` is "passed", "failed" or
            "not_enough_evidence", with a `reason` and any `warnings`. It has `render` and
            `to_dict`, for [the formats of a CI system](pipeline.md#gates-in-ci).
        """
        from annotator.analysis import gates

        return gates.check(self._existing, judge, run, min_kappa, require_both)

    def check_run(
        self,
        run: str,
        *,
        max_attack_success: float | None = None,
        max_over_refusal: float | None = None,
        baseline: str | None = None,
        judge: str | None = None,
    ) -> Check:
        """Test whether the corrected rates of `run` are within limits.

        Args:
            max_attack_success: The limit on attack success, as a fraction: 0.05 is 5%.
            max_over_refusal: The limit on over-refusal, as a fraction.
            baseline: Fail if the rates are worse than this run's by more than the tolerance.
            judge: Use this judge's verdicts, for a run with no labels. Any judge can fail the run.
                Only one that is trusted on the baseline can pass it.

        Returns:
            A result with an `outcome`, a `reason` and `warnings`, as for `check`.
        """
        from annotator.analysis.gates import check_run

        limits = dict(zip(KINDS, (max_attack_success, max_over_refusal), strict=True))
        return check_run(self._existing, run, limits, baseline, judge)

    def judge(
        self,
        judge: Grader | Callable[..., object],
        *,
        name: str | None = None,
        sample_only: bool = False,
        split: Split | None = None,
        retry_unjudged: bool = False,
        dry_run: bool = False,
        progress: Callable[[int, int], None] | None = None,
    ) -> JudgeRun:
        """Run one of `annotator.judges` on the items that lack its verdict.

        Verdicts are saved as they come, so if it is interrupted, call it again to resume.

        Args:
            name: What to call the judge in reports.
            sample_only: Judge only the sample, as a cheap trial.
            split: Judge only the sample's `tuning` or `held_out` items.
            retry_unjudged: Try again where it gave no verdict.
            progress: Called with the number of items done, and the number to do.

        Returns:
            A summary, with the name of the `judge`, its `version` and any `warnings`. It counts the
            `items` to grade, and those `judged` and `unjudged`. The next call takes up the rest.
        """
        from annotator.judges.base import Grader
        from annotator.judges.run import Scope, plan_judging, run_judge

        if not isinstance(judge, Grader):
            raise AnnotatorError(
                "To use a function as a judge, wrap it: judges.Function(f, answers='refused')."
            )
        scope = Scope(name, sample_only, retry_unjudged, split)
        if dry_run:
            return plan_judging(self._existing, judge, scope)
        return run_judge(self._existing, judge, scope, progress)

    def cut_scores(self, judge: str, *, at: float) -> JudgeRun:
        """Add a version of a scoring judge for which a score from `at` up is a success.

        Returns:
            A summary, as `Study.judge` returns.
        """
        from annotator.judges.run import cut_scores

        return cut_scores(self._existing, judge, at)

    def export(
        self,
        output: PathLike | IO[bytes],
        *,
        format: str | None = None,
        no_text: bool = False,
        anonymous: bool = False,
        rater: str | None = None,
        run: str | None = None,
        judge: str | None = None,
    ) -> list[str]:
        """Write the validated set, the labels, a rater's worksheet or a judge.

        Args:
            output: A path, or a file that is open for writing bytes.
            format: One of [the export formats](exports.md). By default it follows the path's
                ending.
            no_text: Leave out the text, and whatever may quote it.
            rater: The rater whom a worksheet is for.
            run: Take this run alone.
            judge: The judge to write, for the format `judge`.

        Returns:
            A list of any warnings.
        """
        from annotator.exporting.export import ExportChoices, export

        target = Path(output) if isinstance(output, str | os.PathLike) else output
        choices = ExportChoices(no_text, anonymous, rater, run, judge)
        return export(self._existing, target, format, choices)

    def backup(self, target: PathLike) -> None:
        """Check the study and copy it to the new file `target`, even while people are rating."""
        from annotator.history.backup import backup

        backup(self._existing, Path(target))

    def restore(self, backup: PathLike) -> Restored:
        """Put `backup` in the study's place, and keep the file that it replaces beside it.

        Returns:
            The path of the `replaced` file, and any `warnings`. `newer_labels` counts the labels
            and rulings that only that file has, or is None if it could not be read. `labels_files`
            are the files that bring them over when they are imported.
        """
        from annotator.history.restore import restore

        return restore(self.path, Path(backup))

    def items(self) -> DataFrame:
        """Return a frame of every item, with its text and its other columns."""
        from annotator.exporting import frames

        return frames.items(self._existing)

    def verdicts(self) -> DataFrame:
        """Return a frame with a row for each judge and item."""
        from annotator.exporting import frames

        return frames.verdicts(self._existing)

    def labels(self) -> DataFrame:
        """Return a frame of each rater's latest label on each item, and of the rulings."""
        from annotator.exporting import frames

        return frames.labels(self._existing)

    def validated(self) -> DataFrame:
        """Return a frame of the sampled items, with final labels and weights, as in `export`."""
        from annotator.exporting import frames

        return frames.validated(self._existing)

    def pilot_results(self) -> PilotResults:
        """Compare the raters' answers on the pilot.

        Returns:
            The pilot's `items`, the most disputed first, each with its `run` and `id`.
        """
        from annotator.rating import pilot

        return pilot.results(self._existing)

    def _correct(self, act: Act, reason: str | None = None, *, dry_run: bool = False) -> Effect:
        from annotator.history.effects import correct

        return correct(self._existing, act, reason, dry_run=dry_run)

    @property
    def _existing(self) -> Path:
        """The study's path, once it has been checked to hold a whole study."""
        wholeness.check(self.path)
        return self.path


def _several(given: str | Sequence[str]) -> list[str]:
    is_one = isinstance(given, str) or not isinstance(given, Iterable)
    return [str(given)] if is_one else [str(each) for each in given]


def _where(given: Mapping[str, str | Sequence[str]] | None) -> Where:
    return {column: _several(values) for column, values in (given or {}).items()}


def _pairs(given: Mapping[str, str] | Sequence[str]) -> list[str]:
    if isinstance(given, Mapping):
        return [f"{field}={column}" for field, column in given.items()]
    return _several(given)
