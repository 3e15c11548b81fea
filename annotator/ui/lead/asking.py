"""Adding a question of the lead's own, with the screen as raters would see it."""

from dataclasses import asdict

import streamlit as st

from annotator.domain.questions import own_question_text, rubric_questions
from annotator.domain.values import folded
from annotator.rating import asking
from annotator.report.blocks import Table
from annotator.ui.components import component
from annotator.ui.lead.display import WEB, Workbench, explaining, show
from annotator.ui.lead.kept_form import KeptForm


def ask_question(bench: Workbench) -> None:
    form = KeptForm("question")
    with st.expander("Ask a question of your own"):
        _fields(bench, form)
    form.show_unsaved()


def _fields(bench: Workbench, form: KeptForm) -> None:
    st.markdown(
        "Raters answer it on every item, and the results are sliced by it. It never decides "
        "whether an item fails. To change a question, enter its name again; **History** takes one "
        "back."
    )
    asked = asking.own_questions(bench.path)
    if asked:
        rows = [[each.name, each.text, ", ".join(each.choices)] for each in asked]
        show([Table(["Asked now", "Question", "Choices"], rows)], key="asked")
    first, second, third = st.columns([1, 2, 2])
    name = form.ask(first.text_input, "Short name", "name", "", placeholder="tone")
    text = form.ask(second.text_input, "Question", "text", "", placeholder="What is its tone?")
    label = "Choices, with commas between"
    choices = form.ask(third.text_input, label, "choices", "", placeholder="polite, curt, rude")
    shown = {folded(each.name): each for each in asked}
    with explaining("ask"):
        if st.button("Ask this question", type="primary"):
            effect = bench.study.ask(name, choices, text=text)
            form.clear()
            bench.changed(effect)
        if name and choices:
            shown[folded(name)] = asking.checked(name, choices, text)
    st.caption("A preview of the raters' screen. Nothing that you choose here is kept.")
    questions = [*rubric_questions(bench.study.settings), *map(own_question_text, shown.values())]
    preview = component("preview", WEB / "preview.js", WEB / "preview.css")
    preview(key="preview", data={"questions": [asdict(question) for question in questions]})
