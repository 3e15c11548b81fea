"""Runs a server that cannot reach outside loopback, and that says so if it tries.

guarded.py serve STUDY PORT
guarded.py streamlit|annotator ARGUMENT...
"""

import runpy
import sys
from pathlib import Path

OUTSIDE = "Tried to reach outside:"


def refuse_outside(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if host not in ("127.0.0.1", "::1", "localhost"):
        print(OUTSIDE, host, file=sys.stderr, flush=True)
        raise OSError(f"{host} is not loopback")


def serve(study, port):
    from annotator.ui.server import serve

    serve(Path(study), port=int(port), open_browser=False, on_ready=lambda link: print(link))


if __name__ == "__main__":
    sys.addaudithook(refuse_outside)
    if sys.argv[1] == "serve":
        serve(*sys.argv[2:])
    else:
        del sys.argv[0]
        runpy.run_module(sys.argv[0], run_name="__main__")
