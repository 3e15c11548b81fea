"""Starts the server, after checking that its address and certificate will work."""

import os
import socket
import ssl
import sys
import threading
import tomllib
import webbrowser
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st
from starlette.middleware import Middleware

from annotator.domain.errors import AnnotatorError
from annotator.domain.model import LEAD
from annotator.domain.safe_text import one_line
from annotator.rating.links import is_loopback, link_to, new_lead_token, remember_address
from annotator.ui.server.downloads import download_route
from annotator.ui.server.gate import Gate
from annotator.ui.server.image_routes import image_routes
from annotator.ui.server.navigation import main
from annotator.ui.server.rules import ServerRules
from annotator.ui.server.screen_routes import rating_route, ruling_routes
from annotator.ui.server.served_study import ServedStudy

CONFIG = Path(__file__).parents[1] / ".streamlit" / "config.toml"
_WILDCARDS = ("0.0.0.0", "::")


def serve(
    path: Path,
    *,
    host: str = "127.0.0.1",
    port: int = 8501,
    tls: tuple[Path, Path] | None = None,
    open_browser: bool = True,
    rules: ServerRules | None = None,
    on_ready: Callable[[str], None],
) -> None:
    """Serve until interrupted. `on_ready` is given the lead's link once the port is open.

    Port 0 takes any free port. `tls` is a certificate and its key.
    """
    rules = rules or ServerRules()
    check_exposure(host, bool(tls), rules)
    _check_address(host, port)
    config = dict(_flat(tomllib.loads(CONFIG.read_text(encoding="utf-8"))))
    if tls:
        _check_tls(*tls)
        config |= {"server.sslCertFile": str(tls[0]), "server.sslKeyFile": str(tls[1])}
    app = st.App(**app_arguments(path, rules, on_ready, open_browser=open_browser))
    with suppress(KeyboardInterrupt):
        app.run(config=config | {"server.address": host, "server.port": port})


def app_arguments(
    path: Path, rules: ServerRules, on_ready: Callable[[str], None], *, open_browser: bool = False
) -> dict[str, Any]:
    """Return the arguments of `st.App`. `streamlit run` needs that call to be in app.py itself."""
    served = ServedStudy(path.absolute(), rules)
    # Issued here, where a study that cannot be written is an error with no traceback.
    token = new_lead_token(served.path)

    @asynccontextmanager
    async def lifespan(_: st.App) -> AsyncIterator[None]:
        # Streamlit is listening by now, and its settings hold the port that it got.
        host, port = st.get_option("server.address"), st.get_option("server.port")
        tls = bool(st.get_option("server.sslCertFile"))
        _advise(host, tls, rules)
        address = f"{'https' if tls else 'http'}://{_reachable(host)}:{port}"
        if served.is_first_server:
            remember_address(served.path, address)
        else:
            print(
                "Another server already has this study open. Links from `annotator invite` still "
                "lead to that server.",
                file=sys.stderr,
            )
        if served.proposed:
            print(
                one_line(f"There is no study at {served.proposed}. The link offers to create it."),
                file=sys.stderr,
            )
        with closing(served):
            on_ready(link_to(address, token))
            # Behind single sign-on, only the proxy's address lets anyone in.
            if open_browser and not rules.user_header:
                # Any user of this machine can read a browser's command line.
                link = link_to(address, served.single_use(token))
                threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
            yield

    return {
        "script_path": partial(main, served),
        "routes": [
            rating_route(served),
            *ruling_routes(served),
            *image_routes(served),
            download_route(served),
        ],
        "middleware": [Middleware(Gate, served=served)],
        "lifespan": lifespan,
    }


def check_exposure(host: str, tls: bool, rules: ServerRules) -> None:
    """Refuse to serve other machines without TLS, unless the rules allow it."""
    if host and not (tls or rules.allow_http or is_loopback(host)):
        raise AnnotatorError(
            f"Serving on {host} without TLS would let anyone on the network path read the links "
            "and the items. Add --tls-cert and --tls-key or, on a network that you trust, "
            "--allow-http."
        )


def _advise(host: str, tls: bool, rules: ServerRules) -> None:
    if rules.user_header:
        print(
            "Open the lead's link at the proxy's address, signed in as "
            f"{rules.lead_user or LEAD!r}. --lead-user sets that name.",
            file=sys.stderr,
        )
    elif tls and host in _WILDCARDS:
        print(
            "The certificate will not match 127.0.0.1. In the lead's link, put the name on the "
            "certificate in its place, and give that name to `annotator invite` with --base-url.",
            file=sys.stderr,
        )


def _check_address(host: str, port: int) -> None:
    """Raise an error if the port cannot be opened. Streamlit would just exit the process."""
    if not host or not 0 <= port <= 65535:
        raise AnnotatorError("Serving needs a host, and a port from 0 to 65535.")
    try:
        with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            if os.name != "nt":
                # As the server does: connections left by the last run do not make a port busy.
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((host, port))
    except OSError as error:
        raise AnnotatorError(
            f"Cannot serve on {host}, port {port}: {error.strerror}. Choose another port or host."
        ) from error


def _check_tls(certificate: Path, key: Path) -> None:
    """Raise an error if the files cannot be used, before any link has been printed."""

    def refuse_passphrase() -> str:
        raise AnnotatorError(f"The key {key} has a passphrase. Give a copy that has none.")

    for file in (certificate, key):
        if not file.is_file():
            raise AnnotatorError(f"There is no file {file}.")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, refuse_passphrase)
    except OSError as error:
        raise AnnotatorError(
            f"{certificate} and {key} must be a certificate and its own private key, both readable "
            f"and in PEM form: {error.strerror}."
        ) from error


def _reachable(host: str) -> str:
    """Return the host as a link needs it. A wildcard address names no machine."""
    if host in _WILDCARDS:
        return "127.0.0.1"
    return f"[{host}]" if ":" in host else host


def _flat(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield nested settings under their dotted names."""
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value
