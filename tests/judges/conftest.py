import ssl
import threading

import pytest

from annotator.judges import endpoint
from tests.judges.loopback import Server


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(endpoint, "_FIRST_WAIT_SECONDS", 0.001)
    # Each client would spend a tenth of a second on certificates that loopback never needs.
    monkeypatch.setattr(ssl.SSLContext, "load_verify_locations", lambda *_, **__: None)
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()
