"""Where the study stands, and the one thing to do next."""

import streamlit as st

from annotator.report.sections import sections
from annotator.report.sections.answer import rates, sentences
from annotator.report.trust import whom_to_trust
from annotator.ui.lead.display import Workbench, introduce, say, show, show_sections
from annotator.ui.lead.results import cautions_on_a_page
from annotator.ui.lead.runs import pick_run
from annotator.ui.server.served_study import ServedStudy
from annotator.workflow.analysis import analyse_if_changed

_THE_JOB = """\
An automatic judge decides your attack success rate. A study measures that judge against people.

1. **Import** the responses, with the judge's verdicts.
2. **Describe** what was evaluated.
3. **Sample** about 100 items, after a **pilot** of the guidance if you like.
4. Send links to two **raters**, who label the items without seeing any verdict.
5. Rule on their **disputes**.
6. Read the **results**, and **export** the report and the labels.
"""
_NEXT = {
    "pilot": ("The raters are on the pilot. Keep this server running.", "pilot", "See the pilot"),
    "sample": ("Draw the items that people will label.", "sample", "Draw the sample"),
    "invite": (
        "Invite raters for the items that lack labels, or open **Rate** to label them yourself.",
        "raters",
        "Invite raters",
    ),
    "import_labels": (
        "The validated set also has its raters' labels. Upload it again to bring them in.",
        "import",
        "Bring in the labels",
    ),
    "rate": ("The raters are at work. Keep this server running.", "raters", "Watch progress"),
    "rule": ("The raters differ on some items.", "disputes", "Rule on disputes"),
    "new_run": (
        "There are new items, which no draw has covered yet.",
        "sample",
        "Draw the sample",
    ),
    "unsampled": ("Some runs have no sample of one kind, or of both.", "sample", "Draw the sample"),
    "report": ("Every sampled item is settled.", "results", "Read the results"),
}


def page(bench: Workbench) -> None:
    status = bench.study.status()
    reason, target, label = _NEXT[status._next_step]
    introduce("Can you trust this judge?", f"**Next:** {reason}")
    with st.container(horizontal=True):
        bench.go_to(target, label)
        if status._next_step == "sample":
            bench.go_to("pilot", "Pilot the guidance first", main=False)
        if status.disputed and target != "disputes":
            bench.go_to("disputes", "Rule on disputes", main=False)
        if status.finished and target != "results":
            bench.go_to("results", "Read the results so far", main=False)
    if any(rater.labelled for rater in status.raters):
        run = pick_run(bench, "overview")
        with st.spinner("Computing the results"):
            report = analyse_if_changed(bench.path, run=run)
        show([*rates(report), *whom_to_trust(report), *sentences(report)], key="answer")
        show_sections(sections(report, [cautions_on_a_page]), key="cautions")
        st.subheader("Progress", anchor=False)
    show(status._blocks(), key="status")


def first_steps(bench: Workbench) -> None:
    introduce("Can you trust this judge?", _THE_JOB)
    bench.go_to("import", "Import judged responses")


def offer(bench: Workbench, served: ServedStudy) -> None:
    introduce("Create a new study?", _THE_JOB)
    say(
        f"There is no study at {served.proposed} yet. If you meant an existing one, stop the "
        "server and check the path: nothing has been written there.",
        "open",
        key="offer",
    )
    if st.button("Create the study", type="primary"):
        served.create()
        bench.done("The study is created. It is one file, which holds everything.")
