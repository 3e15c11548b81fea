"""Runs a server that cannot reach outside loopback, and that says so if it tries.

guarded.py serve|reusable STUDY PORT
guarded.py streamlit|annotator ARGUMENT...
"""

import asyncio
import runpy
import socket
import sys
import threading
import time
from pathlib import Path
from urllib.parse import urlsplit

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


def announce(link):
    """Streamlit promises neither that it is listening by now, nor that it takes up uvloop."""
    socket.create_connection(("127.0.0.1", urlsplit(link).port)).close()
    assert sys.platform == "win32" or type(asyncio.get_running_loop()).__module__ == "uvloop"
    print(link)


def serve(study, port):
    from annotator.ui.server import serve

    serve(Path(study), port=int(port), open_browser=False, on_ready=announce)


def serve_in_turn(study, port):
    """As `serve`, but a path on standard input replaces the study, and gets a new lead's link."""
    from annotator.rating import links
    from annotator.ui import server

    connections = set()

    class Gate(server.Gate):
        def __init__(self, app, served):
            super().__init__(app, served)
            threading.Thread(target=follow_input, args=[served], daemon=True).start()

        async def __call__(self, scope, receive, send):
            if scope["type"] != "lifespan":
                connections.add(id(scope))
            try:
                await super().__call__(scope, receive, send)
            finally:
                connections.discard(id(scope))

    def follow_input(served):
        # Unbuffered, as a buffer's lock would be held when the interpreter exits.
        for line in open(0, "rb", buffering=0, closefd=False):  # noqa: SIM115
            # Nothing that began with one study may end with another.
            while connections or any("ScriptRunner" in each.name for each in threading.enumerate()):
                time.sleep(0.01)
            served.close()
            served.__init__(Path(line.decode().rstrip("\n")))
            address = f"http://127.0.0.1:{server.st.get_option('server.port')}"
            token = links.new_lead_token(served.path)
            links.remember_address(served.path, address)
            print(links.link_to(address, token))

    server.Gate = Gate
    serve(study, port)


if __name__ == "__main__":
    sys.addaudithook(refuse_outside)
    if sys.argv[1] == "serve":
        serve(*sys.argv[2:])
    elif sys.argv[1] == "reusable":
        serve_in_turn(*sys.argv[2:])
    else:
        del sys.argv[0]
        runpy.run_module(sys.argv[0], run_name="__main__")
