import json
import os
import shlex
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from assay_core.live import process
from assay_core.live.targets import command_target, split_command
from assay_core.model.errors import Unmeasured
from assay_core.safety.diagnostics import AssayError

posix = pytest.mark.skipif(os.name != "posix", reason="needs process groups")


def python(script, timeout=60):
    return command_target([sys.executable, "-c", script], timeout=timeout)


def test_request_goes_in_as_json_and_output_comes_back():
    target = python("import sys; sys.stdout.buffer.write(sys.stdin.buffer.read())")
    prompt = "é\n" * 200_000
    assert json.loads(target(prompt, context=("a",), test_id="t")) == {"id": "t", "prompt": prompt, "context": ["a"]}


def test_no_shell_reads_the_command():
    command = f"{shlex.quote(sys.executable)} -c 'import sys; print(sys.argv[1:])' $HOME '*' ; two"
    assert command_target(split_command(command), timeout=60)("hi").strip() == b"['$HOME', '*', ';', 'two']"


def test_program_need_not_read_its_input():
    assert python("print('ok')")("x" * 1_000_000).strip() == b"ok"


def test_exit_code_outweighs_output_and_shows_the_end_of_stderr():
    script = "import sys; print('fine'); sys.stderr.write('x ' * 99999 + 'sk-' + 'a' * 2000 + ' why'); exit(4)"
    with pytest.raises(Unmeasured, match="exited with 4") as caught:
        python(script)("hi")
    assert caught.value.code == "E_TARGET_FAILED"
    assert str(caught.value).endswith("sk-[MASKED] why")


def test_no_output_is_no_answer():
    with pytest.raises(Unmeasured, match="printed nothing"):
        python("print()")("hi")


def test_endless_output_is_stopped(monkeypatch):
    monkeypatch.setattr(process, "JSON_RECORD_BYTES", 1 << 20)
    with pytest.raises(Unmeasured, match="more than 1 MiB"):
        python("while True: print('x' * 9999)")("hi")


@posix
@pytest.mark.parametrize("stop", ["timeout", "exit"])
def test_program_and_its_children_are_killed(stop):
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        listener.settimeout(60)
        # Parent and child share one connection, which ends only when both are gone.
        script = (
            f"import os, socket, time; s = socket.create_connection({listener.getsockname()});"
            "os.fork() or s.send(b'x'); time.sleep(600)"
        )
        call = pool.submit(python(script, timeout=3 if stop == "timeout" else 600), "hi")
        with listener.accept()[0] as connection:
            connection.settimeout(60)
            assert connection.recv(1) == b"x"
            if stop == "exit":
                process.stop_processes()
            assert connection.recv(1) == b""
        assert call.exception().code == ("E_TIMEOUT" if stop == "timeout" else "E_TARGET_FAILED")


@pytest.mark.parametrize(
    ("command", "words"), [("", "is empty"), ("agent 'open", "quotation"), ("./absent x", "does not exist")]
)
def test_unusable_command_is_a_setup_error(command, words):
    with pytest.raises(AssayError, match=words) as caught:
        command_target(split_command(command), timeout=1)
    assert caught.value.exit_code == 2


def test_on_windows_quotes_group_words_and_a_backslash_is_a_character(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    words = split_command(r'"C:\Program Files\node.exe" src\agent.js --name "a b"')
    assert words == [r"C:\Program Files\node.exe", r"src\agent.js", "--name", "a b"]
