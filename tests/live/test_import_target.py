import sys

import pytest

from assay_core.live.targets import import_target
from assay_core.safety.diagnostics import AssayError


@pytest.fixture(autouse=True)
def _own_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in "shop_agent", "shop_words":
        sys.modules.pop(name, None)


def test_module_in_the_working_directory(write):
    write("shop_agent.py", "class Bot:\n    answer = staticmethod(str.upper)\n")
    assert import_target("shop_agent:Bot.answer")("hi") == "HI"


def test_file_imports_its_neighbours_and_replaces_no_module(write):
    write("my-app/shop_words.py", "WORD = 'hello'")
    write("my-app/json.py", "from shop_words import WORD\ndef answer(prompt): return WORD\n")
    assert import_target("my-app/json.py:answer")("hi") == "hello"
    assert hasattr(sys.modules["json"], "loads")


@pytest.mark.parametrize(
    ("source", "reference", "words"),
    [
        ("", "shop_agent", "does not name a function"),
        ("", "shop_absent:run", "No module named 'shop_absent'"),
        ("", "absent.py:run", "FileNotFoundError"),
        ("", "shop_agent:run", "has no function `run`"),
        ("run = 3", "shop_agent:run", "has no function `run`"),
        ("1 / 0", "shop_agent:run", "ZeroDivisionError"),
        ("raise SystemExit(0)", "shop_agent.py:run", "SystemExit"),
    ],
)
def test_unusable_target_is_a_setup_error(write, source, reference, words):
    write("shop_agent.py", source)
    with pytest.raises(AssayError, match=words) as caught:
        import_target(reference)
    assert caught.value.findings[0].code == "E_PROVIDER_SETUP"
