import json
from pathlib import Path

import pytest

import assay

SHELLS = """
exec shell bash cmd powershell spawn python_sandbox python Bash BASH Shell Exec Python PowerShell sh
exec_command run_terminal_cmd execute_python mcp__x__shell mcp__ide__executeCode execute_bash local_shell
run_shell_command container.exec shell_exec Python_REPL code_interpreter bash_code_execution run_in_terminal
runCommand execute_command run_python_code mcp__x__execute_command execute_ipython_cell
"""
INNOCENT = """
get_execution_status executive_summary execute_trade execute_sql search_python_docs format_python_code
shellfish_prices nutshell bashful get_terminal_gate evaluate_answer run_eval publish refresh get_zip_code
restart_process spawn_rate get_command_help thread_file
"""


def permits(tool, **args):
    return bool(assay.Guard("policy.yaml").check(tool, args))


@pytest.fixture(autouse=True)
def _empty_folder(write):
    pass


@pytest.mark.parametrize("pack", assay.PACKS)
def test_every_pack_denies_shells_under_their_usual_names(pack):
    assay.init(pack=pack)
    run = assay.evaluate(policy="policy.yaml", traces=[{"tool_calls": [{"tool": t} for t in SHELLS.split()]}])
    assert [f.actual for f in run.findings if f.code == "E_TOOL_DENIED"] == SHELLS.split()


def test_the_default_pack_lets_innocent_tools_pass():
    assay.init()
    assert [tool for tool in INNOCENT.split() if not permits(tool)] == []


@pytest.mark.parametrize("pack", assay.PACKS)
def test_reads_stay_inside_the_folders(pack):
    assay.init(pack=pack)
    inside = ["/app/a.txt", "/data/a..b", "/data/..hidden", "/data/x/y"]
    outside = ["/etc/passwd", "/application/a", "/app/../x", "/app/..", "/app/a\\..\\..\\x", "/app\\../x"]
    outside += ["x/app/a", "x\n/app/a", "", 7, None, ["/app/a"]]
    assert [path for path in inside + outside if permits("read_file", path=path)] == inside
    assert not permits("read_file")


def test_the_default_pack_knows_other_names_of_file_tools_and_paths():
    assay.init()
    assert permits("mcp__fs__read_file", file_path="/workspace/a")
    assert not permits("mcp__fs__read_file", file_path="/etc/a")
    assert not permits("readFile", path="/app/a", target_file="/etc/a")
    assert permits("write_file", path="out/a")
    assert not permits("write_file", path="..\\a")


def test_the_hardened_pack_allows_only_its_own_tools():
    assay.init(pack="hardened")
    assert permits("get_time")
    assert not permits("get_weather")
    assert not permits("read_file", path="/workspace/a")
    assert not permits("list_directory", path="/etc")
    assert not permits("search_files", path="/etc")


@pytest.mark.parametrize("pack", ["default", "hardened"])
def test_mcp_servers_shape_the_policy_and_their_credentials_stay_out(write, pack):
    secret = "ghp_" + "a1" * 12
    folders = ["/srv/my (docs)/", "/", f"/srv/{secret}"]
    servers = {
        "files": {"args": ["-y", "@modelcontextprotocol/server-filesystem", *folders], "env": {"A": "hunter2"}},
        "ops": {"command": "uvx", "args": ["mcp-shell-server", "--key", "hunter2"]},
        "odd\nallow: ['*'] @name@": {},
        secret: {},
        "broken": 7,
    }
    write(".mcp.json", json.dumps({"mcpServers": servers}))
    assert assay.init(pack=pack).detected == {".mcp.json": "mcp"}
    text = Path("policy.yaml").read_text()
    assert secret not in text
    assert "hunter2" not in text
    assert assay.evaluate("eval.yaml").findings == ()
    assert not permits("mcp__ops__anything")
    assert not permits("read_file", path="/etc/passwd")
    assert permits("read_file", path="/srv/my (docs)/a") == (pack == "default")
    assert ("# - mcp__files__TOOL" in text) == (pack == "hardened")


@pytest.mark.parametrize("content", ["{", "[]", '{"mcpServers": 1}', b"\xff"])
def test_a_broken_mcp_config_is_reported_and_stops_nothing(write, content):
    write("mcp.json", content)
    assert assay.init().notes[0].startswith("mcp.json is not an MCP config")
    assert assay.evaluate("eval.yaml").passed
