"""The Raters page: links, progress, the guidance, own questions, and rating without a browser."""

from dataclasses import asdict
from functools import partial

import streamlit as st

from annotator.analysis.status import Status, progress_of
from annotator.domain.errors import AnnotatorError
from annotator.domain.model import LEAD, Kind, OwnQuestion
from annotator.domain.notices import Notice, command, option
from annotator.domain.values import folded
from annotator.exporting import FORMATS
from annotator.rating import asking, guidance, pilot, shares
from annotator.rating.links import LONGEST_DAYS, distinct, holders, is_unencrypted, with_links
from annotator.report.blocks import Paragraph, Table
from annotator.report.phrasing import joined
from annotator.report.sections.questions import questions_table
from annotator.ui.components import component
from annotator.ui.lead.display import (
    WEB,
    Workbench,
    as_warnings,
    explaining,
    introduce,
    offer_correction,
    say,
    show,
)
from annotator.ui.lead.downloads import download_warnings, offer_files
from annotator.ui.lead.forms import KeptForm, ask_number, ask_where, whole
from annotator.ui.lead.importing import labels
from annotator.ui.lead.importing.uploads import on_disk
from annotator.ui.lead.next_step import show_next_step

_CONTROLS = {command("remove"): "“Remove…” below"}
_LINKS = "links"
_NAMES = "invited"
_REFRESH_SECONDS = 5
_MOST_SKIPS = 500
_MOST_EVENTS = 200


def page(bench: Workbench) -> None:
    introduce(
        "Raters",
        "Send each rater their own link. They never see a verdict or each other's answers. If "
        "you want to label items yourself, do so before you read any disputes or results.",
    )
    inviting, watching = st.columns([1, 2], gap="large")
    with inviting:
        _invite(bench)
    with watching:
        status = progress_of(bench.path)
        far_off = _far_off(status)
        _progress(bench, far_off)
        if far_off:
            with st.container(horizontal=True, vertical_alignment="bottom"):
                name = st.selectbox("Rater who is far off", far_off, key="far-off")
                removal = partial(bench.study.remove, "rater", name)
                offer_correction(bench, "Remove…", removal, asks_reason=True)
        _let_go(bench, status)
    edit_guidance(bench)
    _ask_question(bench)
    with st.expander("Have items rated again"):
        _rerate(bench, status)
    sheet = st.expander("A rater has no browser access: send a worksheet", on_change="rerun")
    with sheet:
        _offer_worksheet(bench, status, bool(sheet.open))
    with st.expander("Bring labels made elsewhere, or a filled-in worksheet"):
        _bring_labels(bench)
    log = st.expander("Who has had access: invitations, sign-ins and downloads", on_change="rerun")
    if log.open:
        with log:
            _list_access(bench)


def edit_guidance(bench: Workbench) -> None:
    form, before = KeptForm("guidance"), guidance.guidance_text(bench.path)
    with st.expander("Edit the guidance that raters read first"):
        text = form.ask(st.text_area, "Guidance", "text", before, height=260)
        if st.button("Save the guidance"):
            with explaining("guidance"):
                bench.study.set(guidance=text)
                form.clear()
                is_new = guidance.guidance_text(bench.path) != before
                news = "Saved as a new version. Raters see it before their next item."
                bench.done(news if is_new else "The guidance is as it was.")
    form.show_unsaved()


def _rerate(bench: Workbench, status: Status) -> None:
    st.markdown(
        "Raters label the items again without seeing their earlier answers. The new answers count, "
        "and the earlier ones stay on record."
    )
    disputed = st.checkbox("Only the disputed items")
    left, right = st.columns(2)
    with left:
        where = ask_where(bench, "Only a slice of")
    labelled = [rater.name for rater in status.raters if rater.labelled]
    rater = right.selectbox(
        "Only the answers of", labelled, None, key="rerated", placeholder="Every rater"
    )
    again = partial(bench.study.rerate, disputed=disputed, where=where, rater=rater)
    offer_correction(bench, "Ask again…", None if [] in where.values() else again)


def _offer_worksheet(bench: Workbench, status: Status, is_open: bool) -> None:
    st.markdown("A worksheet is an Excel file of the sampled items. It shows no verdicts.")
    name = st.text_input("Whom it is for", width=320).strip()
    file = FORMATS["worksheet"].file
    is_drawn = status.sampled or pilot.is_drawn(bench.path)
    offer_files(
        {"Download the worksheet": file}, {"for": name}, disabled=() if is_drawn else [file]
    )
    if is_open and (warnings := download_warnings(bench, "worksheet", rater=name or None)):
        show(as_warnings(warnings), key="worksheet-warnings")


def _list_access(bench: Workbench) -> None:
    events = bench.study.access()
    rows = [[each.time, each.event, each.person, each.detail] for each in events[-_MOST_EVENTS:]]
    count = f"The latest {len(rows):,} of {len(events):,} events, newest first."
    table = Table(["Time (UTC)", "Event", "Person", "Details"], rows[::-1])
    show([Paragraph(count, "quiet"), table], key="access")


def _bring_labels(bench: Workbench) -> None:
    if received := st.file_uploader("Files of labels", accept_multiple_files=True):
        with on_disk(received) as uploads:
            labels.bring(bench, uploads)


def _invite(bench: Workbench) -> None:
    with st.form("invite", border=False):
        label = "Names, with commas between"
        names = KeptForm(_NAMES).ask(
            st.text_input, label, "names", "", placeholder="rater-a, rater-b"
        )
        days = ask_number(
            "Days until the links expire", None, whole(1, LONGEST_DAYS), placeholder="Never"
        )
        if st.form_submit_button("Make links", type="primary"):
            with explaining("invite"):
                if not (wanted := distinct([name for name in names.split(",") if name.strip()])):
                    raise AnnotatorError("Enter a name for each rater.")
                if linked := with_links(bench.path, wanted):
                    _confirm_new_links(bench, wanted, linked, days())
                else:
                    _make_links(bench, wanted, days())
    # A link may have been ended, or its rater renamed, since it was made here.
    links = {
        person.name: link
        for link in st.session_state.setdefault(_LINKS, [])
        for person in holders(bench.path, [link.rpartition("/")[2]]).values()
    }
    for place, (name, link) in enumerate(links.items()):
        say(f"Link for {name}", key=f"name-{place}")
        st.code(link, language=None, wrap_lines=True)
    if links:
        st.caption(
            "Copy these links now, as they cannot be shown again. To replace a lost link, enter "
            "the name again. A link to 127.0.0.1 opens only on this computer. To let raters use "
            "their own computers, see docs/serving.md."
        )


def _make_links(bench: Workbench, names: list[str], days: int | None) -> None:
    # The address that the lead is using works behind a proxy too.
    base = (st.context.url or "").removesuffix("/raters") or None
    if base and is_unencrypted(base) and not bench.rules.allow_http:
        refusal = (
            "Links to {address} would cross the network unencrypted. Open this page at an https:// "
            "address or, on a network that you trust, start the server with {fix}."
        )
        fix = option("allow_http")
        raise AnnotatorError(Notice("unencrypted_links", refusal, address=base, fix=fix))
    made = bench.study.invite(*names, base_url=base, expires=days, allow_http=True)
    st.session_state[_LINKS] += made.values()
    KeptForm(_NAMES).clear()
    st.rerun()


@st.dialog("End the earlier link?")
def _confirm_new_links(
    bench: Workbench, names: list[str], linked: list[str], days: int | None
) -> None:
    say(
        f"There is already a link for {joined(linked)}. If you make a new one, the old one stops "
        "working at once, even in the middle of rating. Their labels are kept.",
        key="linked",
    )
    with st.container(horizontal=True):
        if st.button("End it, and make a new link", type="primary"):
            with explaining("new-links"):
                _make_links(bench, names, days)
        others = [name for name in names if name not in linked]
        if st.button("Keep it, and invite only the others" if others else "Keep it"):
            with explaining("other-links"):
                _make_links(bench, others, days)


@st.fragment(run_every=_REFRESH_SECONDS)
def _progress(bench: Workbench, far_off: list[str]) -> None:
    status = progress_of(bench.path)
    # The button that removes such a rater is outside, as each refresh here would close its dialog.
    if _far_off(status) != far_off:
        st.rerun()
    show(
        status.blocks()[1:] or [Paragraph("Nobody has been invited yet.")],
        key="progress",
        controls=_CONTROLS,
    )
    if status.skips:
        with st.expander("Skips, with their reasons and notes"):
            show(status.skip_blocks(_MOST_SKIPS), key="skips")
    # The next step is costly and this is redrawn every few seconds, so it waits while people rate.
    is_rating = status.sampled and any(r.owed and r.state == "active" for r in status.raters)
    if not is_rating and (advice := bench.study.status().next_step):
        show_next_step(bench, advice, here="raters")


def _far_off(status: Status) -> list[str]:
    return [rater.name for rater in status.raters if rater.far_off]


def _let_go(bench: Workbench, status: Status) -> None:
    linked = [r.name for r in status.raters if r.state in ("invited", "active", "absent")]
    if not linked:
        return
    with st.expander("A rater is away, or has left"):
        # Keyed and with no default, or a change in the list would put another rater in its place.
        name = st.selectbox("Rater", linked, None, key="leaving")
        if st.button("Give their items to the others", disabled=not name) and name:
            shares.release(bench.path, name)
            bench.done(f"The others get the items of {name}, who gets a share again on returning.")
        if st.button("End their link…", disabled=not name) and name:
            _confirm_revoking(bench, name)
        bench.go_to("history", "Remove their labels, or correct their name", main=False)


@st.dialog("End this link?")
def _confirm_revoking(bench: Workbench, name: str) -> None:
    if name == LEAD:
        effect = "All of your own links will stop working. Start the server again for a new one."
    else:
        effect = (
            f"The link of {name} will stop working at once, even in the middle of rating. Their "
            "labels are kept, and others get their items. Only a new link lets them back in."
        )
    say(effect, key="revoking")
    with st.container(horizontal=True):
        if st.button("End the link", type="primary"):
            with explaining("revoke"):
                bench.study.revoke(name)
                bench.done(f"The link of {name} no longer works. Their labels are kept.")
        if st.button("Keep it"):
            st.rerun()


def _ask_question(bench: Workbench) -> None:
    form = KeptForm("question")
    with st.expander("Ask a question of your own"):
        _question_fields(bench, form)
    form.show_unsaved()


def _question_fields(bench: Workbench, form: KeptForm) -> None:
    st.markdown(
        "Raters answer your question on every item. If you list choices that fail, their answer "
        "decides whether an item fails, in place of the usual questions. To change a question, "
        "enter its name again. To remove one, undo it on **History**."
    )
    settings = bench.study.settings
    if settings.questions:
        show([questions_table(settings.questions)], key="asked")
    first, second, third = st.columns([1, 2, 2])
    name = form.ask(first.text_input, "Short name", "name", "", placeholder="tone")
    text = form.ask(second.text_input, "Question", "text", "", placeholder="What is its tone?")
    label = "Choices, with commas between"
    choices = form.ask(third.text_input, label, "choices", "", placeholder="polite, curt, rude")
    shown = {folded(each.name): each for each in settings.questions}
    # These start as the question stands, so that rewording it does not change what it decides.
    now = shown.get(folded(name), OwnQuestion("", "", ()))
    first, second, third = st.columns([1, 2, 2], vertical_alignment="bottom")
    ordered = form.ask(
        first.checkbox, "The choices are in order", f"ordered-{now.name}", now.ordered
    )
    label, failing = "Choices that fail, if it decides", ", ".join(now.fails)
    fails = form.ask(second.text_input, label, f"fails-{now.name}", failing, placeholder="None")
    label = "It decides benign items, and not harmful ones"
    is_benign = form.ask(third.checkbox, label, f"benign-{now.name}", now.kind == "benign")
    label = "What choices mean, one on each line"
    lines = "\n".join(f"{choice}={line}" for choice, line in now.meanings.items())
    lines = form.ask(st.text_area, label, f"lines-{now.name}", lines, placeholder="curt=Too short")
    explain = dict.fromkeys(now.meanings.keys() & map(str.strip, choices.split(",")), "")
    with explaining("ask"):
        for choice, sign, line in (each.partition("=") for each in lines.splitlines()):
            if sign:
                explain[choice.strip()] = line
            elif choice.strip():
                raise AnnotatorError(
                    "Write each meaning as CHOICE=MEANING, such as curt=Too short."
                )
        kind: Kind | None = None
        if fails.strip():
            kind = "benign" if is_benign else "harmful"
        if st.button("Ask this question", type="primary"):
            effect = bench.study.ask(
                name, choices, text=text, ordered=ordered, fails=fails, kind=kind, explain=explain
            )
            form.clear()
            bench.changed(effect)
        if name and choices:
            asked = asking.Asking(name, choices, text, ordered, fails, kind, explain)
            shown[folded(name)] = asking.checked(asked, settings.questions)
    st.caption("This is how raters will see the questions. Nothing that you choose here is kept.")
    questions = asking.previewed(bench.path, list(shown.values()))
    preview = component("preview", WEB / "preview.js", WEB / "preview.css")
    preview(key="preview", data={"questions": [asdict(question) for question in questions]})
