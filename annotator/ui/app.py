"""For `streamlit run annotator/ui/app.py -- STUDY`, or with the study in ANNOTATOR_STUDY."""

import argparse
import os
import sys
from pathlib import Path
from typing import Any

import streamlit as st

from annotator.domain.errors import AnnotatorError
from annotator.judges.endpoint import allowed_keys
from annotator.ui.server import app_arguments, check_exposure
from annotator.ui.server.rules import ServerRules


def _arguments() -> dict[str, Any]:
    parser = argparse.ArgumentParser("streamlit run app.py --")
    parser.add_argument("study", nargs="?", default=os.environ.get("ANNOTATOR_STUDY"))
    parser.add_argument("--allow-key", action="append", default=[])
    parser.add_argument("--allow-http", action="store_true")
    parser.add_argument("--user-header")
    parser.add_argument("--lead-user")
    given = parser.parse_args()
    try:
        if not given.study:
            raise AnnotatorError("Name a study: `streamlit run app.py -- STUDY`.")
        keys = allowed_keys(given.allow_key)
        rules = ServerRules(keys, given.allow_http, given.user_header, given.lead_user)
        host = st.get_option("server.address") or "0.0.0.0"
        check_exposure(host, bool(st.get_option("server.sslCertFile")), rules)
        return app_arguments(
            Path(given.study), rules, lambda link: print(f"Lead's link: {link}", flush=True)
        )
    except AnnotatorError as error:
        print(error, file=sys.stderr)
        raise SystemExit(2) from None


app = st.App(**_arguments())
