"""The page in headless Chromium, driven through its DevTools pipe."""

import json
import os
import shutil
import socket
import subprocess

import pytest

import assay

POLICY = {"sequences": [{"id": "no_leak", "type": "never_after", "trigger": "read", "forbidden": "post"}]}
HOSTILE = "</script><img src=x onerror='window.hit=1'><script>window.hit=1</script>" + "w" * 300
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    " --disable-component-update --disable-sync --remote-debugging-pipe"
)


class Browser:
    def __init__(self, pipe):
        self._pipe, self._buffer, self._count, self._session = pipe, b"", 0, {}
        self.events = []
        target = self.send("Target.createTarget", url="about:blank")
        self._session = self.send("Target.attachToTarget", **target, flatten=True)
        for domain in "Page", "Network", "Log", "Runtime":
            self.send(f"{domain}.enable")

    def _receive(self):
        while b"\0" not in self._buffer:
            chunk = self._pipe.recv(1 << 16)
            assert chunk, "Chromium has exited"
            self._buffer += chunk
        message, _, self._buffer = self._buffer.partition(b"\0")
        self.events.append(json.loads(message))
        return self.events[-1]

    def send(self, method, **params):
        self._count += 1
        request = {"id": self._count, "method": method, "params": params, **self._session}
        self._pipe.sendall(json.dumps(request).encode() + b"\0")
        while (reply := self._receive()).get("id") != self._count:
            pass
        return reply["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, path, width=1100, scheme="light"):
        self.send("Emulation.setDeviceMetricsOverride", width=width, height=800, deviceScaleFactor=1, mobile=False)
        self.send("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.events.clear()
        self.send("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self._receive()

    def value(self, expression):
        reply = self.send("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply
        return reply["result"].get("value")

    def visible(self, selector):
        found = f"[...document.querySelectorAll({selector!r})]"
        return self.value(f"{found}.filter(e => e.checkVisibility()).map(e => e.textContent)")

    def press(self, *keys):
        for key in keys:
            text = {"Enter": "\r", "Tab": ""}.get(key, key)
            code = {"Enter": 13, "Tab": 9, " ": 32}.get(key, 0)
            self.send("Input.dispatchKeyEvent", type="keyDown", key=key, text=text, windowsVirtualKeyCode=code)
            self.send("Input.dispatchKeyEvent", type="keyUp", key=key, windowsVirtualKeyCode=code)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if os.name != "posix" or not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH, and a POSIX shell")
    flags = [*FLAGS.split(), f"--user-data-dir={tmp_path_factory.mktemp('profile')}"]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    ours, theirs = socket.socketpair()
    ours.settimeout(120)
    # Chromium reads descriptor 3 and writes descriptor 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&0 </dev/null >/dev/null 2>&1', "sh", chromium, *flags]
    with ours, subprocess.Popen(command, stdin=theirs) as process:
        theirs.close()
        try:
            yield Browser(ours)
        finally:
            process.terminate()


@pytest.fixture
def report(tmp_path):
    calls = [{"tool": "read", "args": {"path": HOSTILE}, "result": HOSTILE}, {"tool": "think"}, {"tool": "post"}]
    traces = [{"id": "leaky", "prompt": HOSTILE, "tool_calls": calls}, {"id": "fine", "prompt": "hello"}]
    assay.evaluate(policy=POLICY, traces=traces, reporters={"html": tmp_path / "report.html"})
    return tmp_path / "report.html"


def test_the_page_loads_nothing_else_and_runs_only_its_own_script(browser, report):
    browser.open(report)
    assert browser.visible("#theme") == ["Light / dark"]
    assert browser.value("[window.hit ?? 0, document.images.length]") == [0, 0]
    assert [sent["request"]["url"] for sent in browser.seen("Network.requestWillBeSent")] == [report.as_uri()]
    assert browser.seen("Log.entryAdded") + browser.seen("Runtime.exceptionThrown") == []


def test_the_content_security_policy_stops_a_script_that_got_in(browser, report):
    report.write_bytes(report.read_bytes().replace(b"<main>", b"<main><script>window.hit=1</script>"))
    browser.open(report)
    assert browser.value("window.hit ?? 0") == 0


def test_the_filter_works_from_the_keyboard(browser, report):
    browser.open(report)
    browser.press("/", "Tab", " ")
    assert browser.visible("td:nth-child(2), .step summary b") == ["leaky", "post"]
    browser.press(" ", "/", *"THINK")
    assert browser.visible("td:nth-child(2), .step summary b") == ["think"]
    assert browser.visible("#matches") == ["1 of 4 shown"]


def test_a_cause_link_reveals_a_filtered_call_and_enter_unfolds_it(browser, report):
    browser.open(report)
    browser.value("problems.click(); document.querySelector('.cause a').focus()")
    browser.press("Enter")
    assert browser.value("document.activeElement.closest('li').id") == "e0-0"
    assert browser.visible("#e0-0 pre") == []
    browser.press("Enter")
    assert browser.visible("#e0-0 pre")[1] == HOSTILE


@pytest.mark.parametrize(("scheme", "dark"), [("light", False), ("dark", True)])
def test_colours_follow_the_system_until_they_are_switched(browser, report, scheme, dark):
    is_dark = r"getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128"
    browser.open(report, scheme=scheme)
    assert browser.value(is_dark) is dark
    browser.value("theme.click()")
    assert browser.value(is_dark) is not dark


def test_a_narrow_screen_needs_no_sideways_scrolling(browser, report):
    browser.open(report, width=340)
    browser.value("document.querySelectorAll('details').forEach(d => d.open = true)")
    assert browser.value("document.documentElement.scrollWidth") <= 340
