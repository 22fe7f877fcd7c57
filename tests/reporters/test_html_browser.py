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
LONG_NAME = "post_reservation_flights_to_the_partner_airline"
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

    def open(self, path, width=1100, scheme="light", address=""):
        self._load("about:blank")
        self.send("Emulation.setDeviceMetricsOverride", width=width, height=800, deviceScaleFactor=1, mobile=False)
        self.send("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self._load(path.as_uri() + address)

    def _load(self, url):
        self.events.clear()
        self.send("Page.navigate", url=url)
        while not self.seen("Page.loadEventFired"):
            self._receive()

    def value(self, expression):
        reply = self.send("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply
        return reply["result"].get("value")

    def visible(self, selector):
        found = f"[...document.querySelectorAll({selector!r})]"
        return self.value(f"{found}.filter(e => e.checkVisibility()).map(e => e.textContent)")

    def is_uncovered(self, element):
        """Whether a click near the start of the element would reach it."""
        hit = "document.elementFromPoint(box.left + 4, box.top + 4)"
        return self.value(f"(e => {{ const box = e.getBoundingClientRect(); return e.contains({hit}) }})({element})")

    def press(self, *keys, shift=False):
        for key in keys:
            text = {"Enter": "\r", "Tab": ""}.get(key, key)
            code = {"Enter": 13, "Tab": 9, " ": 32}.get(key, 0)
            event = {"key": key, "windowsVirtualKeyCode": code, "modifiers": 8 * shift}
            self.send("Input.dispatchKeyEvent", type="keyDown", text=text, **event)
            self.send("Input.dispatchKeyEvent", type="keyUp", **event)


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


@pytest.fixture
def busy(tmp_path):
    """Names that hold one another, and episodes longer than the screen."""
    rules = [
        {"id": "leak", "type": "never_after", "trigger": "read", "forbidden": "post"},
        {"id": "leak_twice", "type": "max_calls", "tool": LONG_NAME, "max": 1},
    ]
    made = {"0-1": ["post"], "10-1": [LONG_NAME] * 2, "20-1": ["post", *[LONG_NAME] * 2], "30-1": []}
    traces = [
        {"id": name, "prompt": "p", "tool_calls": [{"tool": tool} for tool in ["read", *["think"] * 40, *tools]]}
        for name, tools in made.items()
    ]
    assay.evaluate(policy=rules, traces=traces, reporters={"html": tmp_path / "report.html"})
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
    assert browser.visible("#results td:nth-child(2), .step summary b") == ["leaky", "post"]
    browser.press(" ", "/", *"THINK", "Enter")
    assert browser.visible("#results td:nth-child(2), .step summary b") == ["think"]
    assert browser.visible("#matches") == ["Showing 0 findings, 0 results, 1 conversation, 1 call."]


@pytest.mark.parametrize(
    ("typed", "findings"),
    [
        ("leak", ["0-1, call 41", "20-1, call 41"]),
        ("post", ["0-1, call 41", "20-1, call 41"]),
        ("0-1", ["0-1, call 41"]),
        ("20-1 leak_twice", ["20-1, call 43"]),
        ("post leak_twice", []),
    ],
)
def test_a_typed_name_narrows_exactly_and_is_kept_in_the_address(browser, busy, typed, findings):
    browser.open(busy)
    browser.press("/", *typed)
    assert browser.visible(".finding summary b") == findings
    assert len(browser.visible(".step.bad")) == len(findings)
    browser.open(busy, address=browser.value("location.hash"))
    assert browser.visible(".finding summary b") == findings


@pytest.mark.parametrize(
    ("address", "showing"),
    [
        ("#rule=leak", "2 findings, 2 results, 2 conversations, 2 calls"),
        ("#tool=read", "0 findings, 0 results, 3 conversations, 3 calls"),
        ("#episode=0-1", "1 finding, 1 result, 1 conversation, 42 calls"),
        ("#status=passed", "0 findings, 1 result, 0 conversations, 0 calls"),
        ("#rule=gone", "0 findings, 0 results, 0 conversations, 0 calls"),
    ],
)
def test_the_address_narrows_and_each_kind_of_thing_is_counted_apart(browser, busy, address, showing):
    browser.open(busy, address=address)
    assert browser.visible("#matches") == [f"Showing {showing}."]


@pytest.mark.parametrize("width", [1100, 360])
def test_a_link_to_a_call_lands_with_the_call_and_its_episodes_name_in_view(browser, busy, width):
    browser.open(busy, width, address="#episode/20-1/call/30")
    assert browser.is_uncovered("document.getElementById('episode/20-1/call/30').querySelector('b')")
    assert browser.is_uncovered("document.getElementById('episode/20-1').querySelector('b')")


def test_a_link_to_what_the_page_lacks_says_so(browser, busy):
    browser.open(busy, address="#episode/30-1/call/0")
    assert browser.visible("#matches") == ["This page has no episode/30-1/call/0."]


def test_going_backwards_never_hides_the_focus(browser, busy):
    browser.open(busy, address="#episode/10-1/call/15")
    for _ in range(150):
        browser.press("Tab", shift=True)
        assert browser.value("document.activeElement === document.body") or browser.is_uncovered("document.activeElement")  # fmt: skip


def test_a_cause_link_reveals_a_filtered_call_and_enter_unfolds_it(browser, report):
    browser.open(report)
    browser.value("problems.click(); document.querySelector('.cause a').focus()")
    browser.press("Enter")
    assert browser.value("document.activeElement.closest('li').id") == "episode/leaky/call/0"
    assert browser.visible(":target pre") == []
    browser.press("Enter")
    assert browser.visible(":target pre")[1] == HOSTILE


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


def test_on_a_phone_names_break_between_words_and_figures_keep_their_columns_name(browser, busy):
    browser.open(busy, width=340)
    lines_of_each_word = """[...document.querySelectorAll('.step summary b')].flatMap(b => [...b.childNodes])
        .filter(node => node.data).map(node => { const r = new Range(); r.selectNode(node); return r.getClientRects().length })"""  # fmt: skip
    assert set(browser.value(lines_of_each_word)) == {1}
    label = "getComputedStyle(document.querySelector('td:nth-child(4)'), '::before').content"
    assert "Episodes broken" in browser.value(label)
