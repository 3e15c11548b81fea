"""The Sample page: choosing a size by the interval that it should give, and drawing."""

from collections.abc import Sequence

import streamlit as st

from annotator.analysis import browsing, campaign
from annotator.analysis.campaign.progress import CampaignView, campaign_blocks, view_campaign
from annotator.analysis.status import Status, progress_of
from annotator.domain.errors import AnnotatorError
from annotator.domain.notices import command, option
from annotator.rating import pilot
from annotator.report.advice import USUAL_SIZE
from annotator.report.blocks import Paragraph, Table
from annotator.report.phrasing import RATE_NAMES, counted, points
from annotator.sampling.draw import DrawRequest, draw, plan_sizes
from annotator.ui.lead.display import Workbench, explaining, introduce, say, show
from annotator.ui.lead.forms import ask_number, ask_where, chosen_run, read_number, run_names, whole
from annotator.ui.lead.next_step import announce

_REFRESH_SECONDS = 10
_SIZES = (50, 100, 200, 400)
_IN_VIEW = {"run": ("From the runs", "Every run"), "kind": ("Requests", "Harmful and benign")}
_SIZE = "sample-size"


def page(bench: Workbench) -> None:
    status = progress_of(bench.path)
    sampled = status.sampled
    latest = view_campaign(bench.path)
    if latest and latest.is_running:
        introduce(
            "Labelling until it is decided",
            "A few more items are drawn whenever the raters are about to run out. It ends when a "
            "judge is trusted, when no judge can be, or when the budget of items is used up.",
        )
    elif status.new_runs:
        introduce(
            "Draw from the new items",
            "Some items came after the last draw. People must label a sample of them before the "
            "judge's rate on them can be corrected.",
        )
    elif status.unsampled:
        introduce(
            "Draw from the items with no sample",
            "People must label a sample of them before the judge's rate on them can be corrected.",
        )
    elif sampled:
        introduce(
            "Top up the sample",
            f"The sample has {counted(sampled, 'item')}. Add more if a judge is undecided, "
            "or to learn more about one category. The items and labels that you have are kept.",
        )
    else:
        introduce(
            "Draw the sample",
            "People label a random sample of the items. Their labels test the judge, and give the "
            "true rate as a range, called its *interval*. More labels make the interval narrower.",
        )
    if latest and (latest.is_running or not status.new_runs):
        _campaign(bench, latest)
    _fill_controls(bench, status)
    choices, outlook = st.columns([2, 3], gap="large")
    with choices:
        label = "Items to add" if sampled else "Items to draw"
        typed = st.text_input(label, key=_SIZE)
        where = _ask_runs_and_kinds(bench, has_new=bool(status.new_runs))
        in_steps = st.checkbox(
            "Go on until it is decided",
            help="A few more items are drawn as the labels come in, until it is clear whether a "
            "judge can be trusted. That usually takes fewer labels than choosing a size.",
            disabled=not status.judges,
        )
        budget, judges = None, []
        if in_steps:
            budget = ask_number("Budget: the most items in all", None, whole(1), placeholder="600")
            judges = st.multiselect("Judges that matter", status.judges, placeholder="Every judge")
        with st.expander("Options"):
            where |= ask_where(bench, "Draw only from a slice of", but=_IN_VIEW)
            seed = ask_number("Seed", None, whole(0), placeholder="As before, or 0")
            census = st.checkbox("Take every item, for exact figures")
            if not pilot.is_drawn(bench.path):
                bench.go_to("pilot", "Try the raters' guidance in a pilot first", main=False)
        verb = "Add these items" if sampled else "Draw the sample"
        wanted = st.button("Label until it is decided" if in_steps else verb, type="primary")
        with explaining("draw", {option("budget"): "the budget’s field"}):
            for column, values in where.items():
                if not values:
                    raise AnnotatorError(f"Choose a value of {column}, or clear the slice.")
            size = None if census else read_number(label, typed, whole(1))
            request = DrawRequest(size, seed(), judges, where)
            if wanted and budget:
                _begin(bench, request, budget())
            elif wanted:
                _draw(bench, request)
            with outlook, st.spinner("Working out what to expect"):
                _outlook(bench, request)


def _campaign(bench: Workbench, latest: CampaignView) -> None:
    """Show the latest campaign, with the controls that stop it or give it another budget."""

    @st.fragment(run_every=_REFRESH_SECONDS if latest.is_running else None)
    def figures() -> None:
        if view_campaign(bench.path) != latest:
            st.rerun()
        controls = {command("sample"): "“Change the budget”"}
        show(campaign_blocks(bench.path), key="campaign", controls=controls)

    if latest.can_go_on:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            budget = ask_number("Budget", latest.budget, whole(1), width=120)
            is_changed = st.button("Change the budget")
            is_stopped = latest.is_running and st.button("Stop drawing")
        with explaining("campaign", {option("budget"): "“Change the budget”"}):
            if is_changed:
                _begin(bench, DrawRequest(USUAL_SIZE, None, (), latest.where), budget())
            if is_stopped:
                bench.done(bench.study.sample(stop=True).campaign)
    figures()
    st.subheader("Draw more", anchor=False)


def _begin(bench: Workbench, request: DrawRequest, budget: int | None) -> None:
    with st.spinner("Drawing"):
        announce(bench, campaign.begin(bench.path, request, budget))


def _draw(bench: Workbench, request: DrawRequest) -> None:
    with st.spinner("Drawing"):
        plan = draw(bench.path, request)
    if any(plan.items.values()):
        bench.done(f"Drew {plan}", plan.warnings, then="raters")
    say("Nothing was drawn.", "bad", key="not-drawn")


def _fill_controls(bench: Workbench, status: Status) -> None:
    """Give the controls their first values."""
    if _SIZE not in st.session_state:
        st.session_state[_SIZE], where = str(USUAL_SIZE), _likely_slice(bench, status)
        for column in _IN_VIEW:
            st.session_state[f"sample-{column}"] = list(where.get(column, ()))


def _likely_slice(bench: Workbench, status: Status) -> dict[str, Sequence[str]]:
    """Return the runs and kinds that the draw starts with: those that have no sample yet."""
    runs = list(dict.fromkeys(run for run, _ in status.unsampled))
    kinds = {kind for _, kind in status.unsampled}
    if runs and set(status.new_runs) <= set(runs):
        return {"run": runs, "kind": list(kinds) if len(kinds) == 1 else []}
    return {"run": status.new_runs or [run for run in [chosen_run(bench)] if run]}


def _ask_runs_and_kinds(bench: Workbench, *, has_new: bool) -> dict[str, list[str]]:
    where = {}
    for column, (label, every) in _IN_VIEW.items():
        values = run_names(bench) if column == "run" else browsing.values(bench.path, column)
        if len(values) > 1:
            where[column] = st.multiselect(label, values, key=f"sample-{column}", placeholder=every)
    # Unless it is told, a draw goes to the new items alone.
    if has_new and where.get("run") == []:
        where["run"] = run_names(bench)
    return {column: values for column, values in where.items() if values}


def _outlook(bench: Workbench, request: DrawRequest) -> None:
    """Show how wide the intervals should be for the size chosen, and for some usual sizes."""
    plans = plan_sizes(bench.path, request, [request.size, *_SIZES])
    by_size = {sum(plan.items.values()): plan for plan in plans}
    mine = sum(plans[0].items.values())
    rows = [
        [
            f"{size:,} (your choice)" if size == mine else f"{size:,}",
            *(f"{points(width)} wide" if width else "exact" for width in plan.width.values()),
        ]
        for size, plan in sorted(by_size.items())
    ]
    header = ["Items"]
    for kind in plans[0].width:
        rate = f"pooled {RATE_NAMES[kind]}" if kind in plans[0].pooled else RATE_NAMES[kind]
        header.append(f"Interval for {rate}")
    cautions = [Paragraph(text, "open") for text in plans[0].warnings]
    show([Table(header, rows), *cautions], key="outlook")
    reading = (
        "An interval 12 points wide is, for example, from 13% to 25%. These widths are forecasts. "
        "If the judge turns out to be poor, the intervals will be wider."
    )
    if any("exact" in row for row in rows):
        reading += " A rate is exact once each item is drawn. Copies of one refusal count as one."
    say(reading, "quiet", key="reading")
