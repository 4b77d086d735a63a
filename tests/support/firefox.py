"""A real, headless Firefox that can look up no name, driven over its own protocol, Marionette."""

import base64
import itertools
import json
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

from tests.support.programs import free_port, program

QUIET = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.trr.mode": 5,
    "fission.autostart": False,
    "dom.ipc.processPrelaunch.enabled": False,
}
KEYS = {"Tab": "\ue004", "Enter": "\ue007", "ArrowRight": "\ue014", "ArrowDown": "\ue015"}
START_S = 120


class Firefox:
    """The few commands that the tests need. Each message is its length, a colon and JSON."""

    def __init__(self, stream):
        self.stream, self.numbers = stream, itertools.count()
        self._receive()
        self.send("NewSession")

    def send(self, command, **parameters):
        message = json.dumps([0, next(self.numbers), f"WebDriver:{command}", parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, answer = self._receive()
        assert error is None, error
        return answer.get("value") if isinstance(answer, dict) else answer

    def open(self, path, width=1100):
        """Open a page. A window cannot be as narrow as a phone, so a narrow page stands in a frame."""
        if width < 500:
            frame = (
                f'<body style="margin:0"><iframe src="{path.as_uri()}" style="border:0;width:{width}px;height:99vh">'
            )
            path = path.with_name("frame.html")
            path.write_text(frame)
        self.send("SetWindowRect", width=max(width, 500), height=900)
        self.send("Navigate", url=path.as_uri())
        if width < 500:
            self.send("SwitchToFrame", id=0)
        return self

    def evaluate(self, expression):
        """As Playwright's: the value of an expression, or of a function."""
        script = f"const found = ({expression}); return typeof found === 'function' ? found() : found"
        return self.send("ExecuteScript", script=script, args=[])

    def press(self, key):
        strokes = [{"type": kind, "value": KEYS.get(key, key)} for kind in ("keyDown", "keyUp")]
        self.send("PerformActions", actions=[{"type": "key", "id": "keyboard", "actions": strokes}])

    def pdf(self):
        return base64.b64decode(self.send("Print", background=True))

    def _receive(self):
        length = b"".join(itertools.takewhile(bytes.isdigit, iter(lambda: self.stream.read(1), b"")))
        return json.loads(self.stream.read(int(length)))


@contextmanager
def firefox(profile):
    port = free_port()
    settings = QUIET | {"marionette.port": port}
    (profile / "user.js").write_text("".join(f'user_pref("{k}", {json.dumps(v)});\n' for k, v in settings.items()))
    command = [program("firefox-esr", apt="firefox-esr"), "--headless", "--marionette", "--profile", profile]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            with _connect(port) as connection, connection.makefile("rwb") as stream:
                yield Firefox(stream)
        finally:
            process.terminate()


def _connect(port):
    deadline = time.monotonic() + START_S
    while time.monotonic() < deadline:
        with suppress(ConnectionRefusedError):
            return socket.create_connection(("127.0.0.1", port), timeout=START_S)
        time.sleep(0.2)
    raise TimeoutError("Firefox did not start.")
