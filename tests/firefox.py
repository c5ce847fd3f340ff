"""A stock Firefox, driven through WebDriver BiDi. Playwright sends it commands that the ESR releases lack."""

import json
import subprocess
import time
from contextlib import contextmanager

from websockets.sync.client import connect

ENTER = "\ue007"
# With no names to look up, Firefox cannot call its maker's services.
_PREFERENCES = 'user_pref("network.dns.disabled", true); user_pref("network.connectivity-service.enabled", false);'


class Firefox:
    def __init__(self, socket):
        self._socket = socket
        self._call("session.new", capabilities={})
        self._tab = self._call("browsingContext.create", type="tab")["context"]

    def visit(self, url):
        self._call("browsingContext.navigate", context=self._tab, url=url, wait="interactive")

    def type(self, keys):
        strokes = [{"type": stroke, "value": key} for key in keys for stroke in ("keyDown", "keyUp")]
        self._act(type="key", id="keyboard", actions=strokes)

    def click(self, selector):
        node = _until(lambda: self._evaluate(f"document.querySelector({json.dumps(selector)})").get("sharedId"))
        move = {"type": "pointerMove", "x": 0, "y": 0, "origin": {"type": "element", "element": {"sharedId": node}}}
        presses = [{"type": stroke, "button": 0} for stroke in ("pointerDown", "pointerUp")]
        self._act(type="pointer", id="mouse", actions=[move, *presses])

    def expect(self, selector, texts):
        """Wait until the nodes that `selector` finds have these texts."""
        script = f"JSON.stringify([...document.querySelectorAll({json.dumps(selector)})].map((n) => n.textContent))"
        _until(lambda: json.loads(self._evaluate(script)["value"]) == [str(text) for text in texts])

    def _act(self, **source):
        self._call("input.performActions", context=self._tab, actions=[source])

    def _evaluate(self, script):
        return self._call("script.evaluate", expression=script, target={"context": self._tab}, awaitPromise=False)[
            "result"
        ]

    def _call(self, method, **params):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        answer = json.loads(self._socket.recv(120))
        assert answer["type"] == "success", answer
        return answer["result"]


@contextmanager
def started(program, profile):
    (profile / "user.js").write_text(_PREFERENCES)
    address = profile / "WebDriverBiDiServer.json"
    with subprocess.Popen([program, "--headless", "--remote-debugging-port=0", "--profile", profile]) as process:
        try:
            port = json.loads(_until(lambda: address.exists() and address.read_text()))["ws_port"]
            with connect(f"ws://127.0.0.1:{port}/session", proxy=None, open_timeout=120, ping_interval=None) as socket:
                yield Firefox(socket)
        finally:
            process.kill()


def _until(condition):
    deadline = time.monotonic() + 60  # Only so that a failure ends.
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result
