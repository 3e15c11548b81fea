"""`annotator serve`, and `demo`, which serves a ready study."""

import signal
import tempfile
from pathlib import Path
from typing import Any

import click

import annotator
from annotator.cli.common import FILE, counting, show, tell

_port = click.option("--port", type=click.IntRange(1, 65535), default=8501)
_no_browser = click.option("--no-browser", is_flag=True, help="Do not open the lead's link.")


@click.command()
@click.argument("study", type=FILE)
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@_port
@_no_browser
@click.option(
    "--tls-cert", type=FILE, metavar="FILE", help="Serve https with this PEM certificate."
)
@click.option("--tls-key", type=FILE, metavar="FILE", help="The certificate's private key.")
@click.option("--allow-http", is_flag=True, help="Serve other machines without TLS.")
@click.option(
    "--allow-key",
    metavar="VARIABLE=URL",
    multiple=True,
    help="Let the Judges page send this variable's key to this endpoint; may be repeated.",
)
@click.option(
    "--user-header",
    metavar="NAME",
    help="The header in which your sign-on proxy names the user. A link then works only for them.",
)
@click.option("--lead-user", metavar="NAME", help="What that header calls the lead. Default: lead.")
def serve(
    study: Path,
    host: str,
    port: int,
    no_browser: bool,
    tls_cert: Path | None,
    tls_key: Path | None,
    allow_key: tuple[str, ...],
    **options: Any,
) -> None:
    """Start the web app, and print your link to it as the lead."""
    from annotator.judges.endpoint import allowed_keys
    from annotator.ui import server
    from annotator.ui.server.rules import ServerRules

    def ready(link: str) -> None:
        show(f"Lead's link: {link}")
        tell("Keep it private: it shows every verdict. Ctrl+C stops the server.")

    tls = (tls_cert, tls_key) if tls_cert and tls_key else None
    if not tls and (tls_cert or tls_key):
        raise click.UsageError("--tls-cert and --tls-key go together.")
    rules = ServerRules(allowed_keys(allow_key or ()), **options)
    server.serve(
        study,
        host=host,
        port=port,
        tls=tls,
        open_browser=not no_browser,
        rules=rules,
        on_ready=ready,
    )


@click.command()
@_port
@_no_browser
@click.pass_context
def demo(context: click.Context, port: int, no_browser: bool) -> None:
    """Open a ready study of harmless items and simulated labels."""
    # SIGTERM acts like Ctrl+C, so that the study is deleted then too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(
        prefix="annotator-demo-", ignore_cleanup_errors=True
    ) as folder:
        with counting("Preparing the demo"):
            study = annotator.Study.demo(Path(folder) / "demo.db")
        tell(f"The demo study is {study.path}, and is deleted when you stop.")
        context.invoke(serve, study=study.path, port=port, no_browser=no_browser)
