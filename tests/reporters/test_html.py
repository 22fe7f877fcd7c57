import json
from pathlib import Path

import pytest
from lxml import html

import assay
from assay_reporters.views.explanation import render_explanation

LEAK = {"sequences": [{"id": "no_leak", "type": "never_after", "trigger": "read", "forbidden": "post"}]}
HOSTILE = "\"'><img src=x onerror=alert(1)></script></pre><!-- `<b>` \x00"


def episode(name, *tools, **more):
    return {"id": name, "prompt": name, "response": "no", "tool_calls": [{"tool": t} for t in tools]} | more


def suite(*tests):
    return {"suite": "s", "model": "trace", "tests": list(tests)}


def parsed(text):
    page = html.fromstring(text)
    ids = page.xpath("//@id")
    assert len(ids) == len(set(ids))
    assert set(page.xpath("//@href")) <= {f"#{name}" for name in ids}
    return page


def texts(page, selector):
    return [element.text_content() for element in page.xpath(selector)]


@pytest.fixture
def report(write):
    def report(*args, **options):
        assay.evaluate(*args, **options, reporters={"html": "r.html"})
        return parsed(Path("r.html").read_text(encoding="utf-8"))

    return report


def by_id(page, address):
    return page.get_element_by_id(address)


def follow(page, element):
    return by_id(page, element.xpath(".//a[not(@class='index')]/@href")[0][1:])


def rows(page, section):
    return [texts(row, "td") for row in by_id(page, section).xpath(".//tbody/tr")]


def test_results_come_worst_first_and_link_to_finding_step_and_cause(report, write):
    write("t.jsonl", [episode("fine", "post"), episode("leaky", "read", "think", "post")])
    write("p.yaml", [LEAK])
    page = report(policy="p.yaml", traces="t.jsonl")
    assert texts(page, "//h1") == ["Failed exit 1"]
    assert [row[1] for row in rows(page, "results")] == ["leaky", "fine"]
    finding = follow(page, by_id(page, "results"))
    assert texts(finding, ".//dt") == ["At", "In", "See", "Code", "Fix", "Rerun"]
    assert "t.jsonl:2" in finding.text_content()
    assert texts(finding, ".//dd/pre")[-1].endswith("--episode leaky")
    call = follow(page, finding)
    assert (call.get("id"), texts(call, ".//summary/span[last()]")) == ("episode/leaky/call/2", ["broke a rule"])
    assert texts(follow(page, call), ".//summary/b") == ["read"]
    assert "blocked" not in page.text_content()


def test_the_table_by_rule_leads_to_the_findings_and_the_source(report, write):
    policy = """
        deny: [rm]
        sequences:
          - {id: idle, type: before, first: a, then: b}
          # Nothing read may be posted.
          - id: no_leak
            type: never_after
            trigger: read
            forbidden: post

          # Another matter.
          - {id: few, type: max_calls, tool: read, max: 5}
    """
    traces = [episode("a", "read", "post", "post"), episode("b", "read"), episode("c", "rm")]
    page = report(policy=write("p.yaml", policy), traces=traces)
    assert texts(page, "//h2")[0] == "Rules and checks 4"
    table = {row[1]: [row[0], *row[2:4]] for row in rows(page, "rules-and-checks")}
    assert table["no_leak rule"] == ["broken", "2", "1"]
    assert table["idle rule"] == ["not exercised", "0", "0"]
    group = by_id(page, "rule/no_leak")
    source = "# Nothing read may be posted.\n- id: no_leak\n  type: never_after\n  trigger: read\n  forbidden: post"
    assert texts(group, "h3") == ["no_leak 2 findings in 1 episode"]
    assert texts(group, "figure/pre") == texts(by_id(page, "episode/a/call/1"), ".//div/details/pre") == [source]  # fmt: skip
    assert texts(by_id(page, "rule/deny_list"), "figure/pre") == ["deny: [rm]"]


def test_a_green_page_says_what_was_checked_and_what_nothing_exercised(report):
    test = {"id": "t", "input": "e", "expected": {"type": "must_contain", "must_contain": ["no"]}}
    policy = [{"id": "few", "type": "max_calls", "tool": "a", "max": 1}, *LEAK["sequences"]]
    guarded = report(suite(test), policy=policy, traces=episode("e", "a"))
    assert texts(guarded, "//header/p[@class='remark']") == [
        "Checked 1 rule and 1 type of check.",
        "Nothing exercised no_leak.",
        "The agent's code was not run: these results are of stored traces.",
    ]
    unguarded = report(suite(test), traces=episode("e", "a"))
    assert texts(unguarded, "//header/p[@class='remark']")[1] == "No policy was applied to the calls."


def test_a_test_that_the_policy_failed_shows_no_full_score(report):
    test = {"id": "t", "input": "e", "expected": {"type": "must_contain", "must_contain": ["no"]}}
    page = report(suite(test), policy=LEAK, traces=episode("e", "read", "post"))
    assert rows(page, "results")[0][:4] == ["fail", "t", "0/1", ""]


def test_a_failed_check_marks_its_episode_although_the_policy_held(report, write):
    test = {"id": "t", "input": "e", "expected": {"type": "must_contain", "must_contain": ["yes"]}}
    page = report(suite(test), policy=LEAK, traces=write("t.jsonl", [episode("e", "post")]))
    assert texts(by_id(page, "rule/must_contain"), ".//*[@class='pair']//pre") == ["yes", "no"]
    assert texts(by_id(page, "episode/e"), "summary/span[1]") == ["failed"]
    assert texts(by_id(page, "episode/e"), ".//*[@data-row='problem']//b/code") == ["must_contain"]


@pytest.mark.parametrize("document", [False, True])
def test_episodes_with_one_id_keep_their_own_findings(report, write, document):
    episodes = [episode("same", "read", "post"), episode("same", "read", "post", "post")]
    text = str(episodes).replace("'", '"').replace("{", "\n{") if document else episodes
    page = report(policy=LEAK, traces=write("t.json", text))
    assert page.xpath("//*[@id='findings']//a/@href") == [
        "#episode/same/call/1",
        "#episode/same@2/call/1",
        "#episode/same@2/call/2",
    ]
    assert len(page.xpath("//div[@class='rule bad']")) == 3


def test_each_call_has_a_link_that_other_episodes_do_not_move():
    def links(*episodes):
        page = parsed(render_explanation(assay.explain(list(episodes), LEAK), "html"))
        return by_id(page, "episode/a%20b%2Fc").xpath(".//a[@class='index']/@href")

    own = episode("a b/c", "read", "think")
    assert links(own) == links(episode("x", "read", "post"), own) == [f"#episode/a%20b%2Fc/call/{n}" for n in (0, 1)]


TALK = {
    "id": "e",
    "recorded_messages": [
        {"role": "system", "text": "Be brief"},
        {"role": "user", "text": "Hi"},
        {"role": "assistant", "text": "May I? password=hunter2hunter2", "step": 1},
        {"role": "user", "text": "ok", "step": 1},
        {"role": "user", "text": "Post it", "step": 1, "agent": "poster"},
        {"role": "assistant", "text": "Done", "step": 2},
    ],
    "tool_calls": [{"tool": "read"}, {"tool": "post", "agent": "poster"}],
}


def test_the_conversation_has_the_calls_in_their_places_and_marks_sub_agents(report):
    page = report(policy=LEAK, traces=TALK)
    shown = [texts(row, "(.//b)[1] | .//span[@class='agent'] | .//p[@class='text']") for row in page.xpath("//ol/li")]
    assert shown == [
        ["Instructions", "Be brief"],
        ["User", "Hi"],
        ["read"],
        ["Agent", "May I? password=[MASKED]"],
        ["User", "ok"],
        ["Task", "sub-agent poster", "Post it"],
        ["post", "sub-agent poster"],
        ["Agent", "Done"],
    ]


def test_redaction_hides_every_turn_of_the_user_and_the_system_however_short(report):
    page = report(policy=LEAK, traces=TALK, redact_prompts=True)
    assert texts(page, "//li[not(contains(@class, 'assistant'))]//p[@class='text']") == ["[REDACTED]"] * 4
    assert texts(page, "//p[@class='text']")[-1] == "Done"


def test_redaction_quotes_no_rule_from_a_line_that_holds_prompts(report, write):
    tests = [{"id": name, "input": name, "expected": {"must_contain": "no"}} for name in ("first", "second")]
    tests[1] |= {"id": "other", "input": "private plans"}
    traces = [episode("first", "read", "post"), episode("private plans") | {"id": "2"}]
    page = report(write("eval.json", [suite(*tests) | {"policy": LEAK}]), traces=traces, redact_prompts=True)
    assert ("no_leak" in page.text_content(), "private plans" in page.text_content()) == (True, False)


def test_a_failure_without_a_cause_links_to_the_calls_that_bear_on_it(report):
    calls = [
        {"tool": "list", "result": '{"orders": ["A100", "B200"]}'},
        {"tool": "get", "args": {"id": "A100"}},
        {"tool": "cancel", "args": {"id": "B200"}},
        {"tool": "login"},
    ]
    rules = [
        {"type": "before", "first": "get", "then": "cancel", "same": "id"},
        {"type": "before", "first": "login", "then": "cancel"},
    ]
    page = report(policy=rules, traces={"id": "e", "prompt": "p", "tool_calls": calls})
    assert texts(by_id(page, "episode/e/call/2"), ".//p[a]") == [
        "The rule last saw call 1 (get)",
        "Came too late: call 3 (login)",
        "Its arguments hold values from call 0 (list)",
    ]


def test_a_result_that_is_json_text_is_indented_even_if_it_was_clipped(report):
    value = {"a": [1, {"b": 'x, "y": {z}'}], "none": [], "long": "w" * 3000}
    calls = [{"tool": "read", "result": json.dumps(value)}, {"tool": "post", "result": "[1] Smith, 2020: text"}]
    page = report(policy=LEAK, traces={"prompt": "p", "tool_calls": calls})
    first, second = texts(page, "//li//h4[.='Result']/../pre")
    assert first.startswith(json.dumps(value, indent=2)[:1500])
    assert second == "[1] Smith, 2020: text"


def test_a_saved_run_has_findings_and_says_that_it_has_no_conversations(write):
    run = assay.evaluate(policy=LEAK, traces=write("t.jsonl", [episode("e", "read", "post")]))
    assay.report(run, reporters={"html": "r.html"})
    page = parsed(Path("r.html").read_text(encoding="utf-8"))
    assert "no_leak" in by_id(page, "findings").text_content()
    assert "no conversations" in by_id(page, "conversations").text_content()


def test_input_that_cannot_be_loaded_gives_a_page_that_says_so(report):
    with pytest.raises(assay.AssayError):
        report(policy=LEAK, traces="absent.jsonl")
    page = parsed(Path("r.html").read_text(encoding="utf-8"))
    assert texts(page, "//h1") == ["Not measured: the input is wrong exit 2"]
    assert "absent.jsonl" in by_id(page, "findings").text_content()


def test_trace_text_stays_text(report):
    def page(text):
        call = {"tool": text, "args": {text: text}, "result": text}
        trace = {"id": text, "prompt": text, "response": text, "tool_calls": [call]}
        return report(policy={"name": text, "tools": {"allow": ["a"]}}, traces=trace)

    def shape(page):
        return [(element.tag, element.keys()) for element in page.iter() if element.tag not in ("code", "wbr")]

    hostile = page(HOSTILE)
    assert shape(hostile) == shape(page("plain"))
    assert texts(hostile, "//li[@id]//summary/b") == [HOSTILE.replace("\0", "\\x00")]


def test_calls_of_one_reply_are_boxed_together():
    calls = [{"tool": f"t{n}", "group": group} for n, group in enumerate([0, 1, 1, 2, 2, None, None])]
    page = parsed(render_explanation(assay.explain(calls, LEAK), "html"))
    assert [texts(box, ".//summary/b") for box in page.find_class("parallel")] == [["t1", "t2"], ["t3", "t4"]]


def test_a_long_episode_keeps_its_failure_and_cause_and_states_the_cap():
    tools = ["think"] * 100_000
    tools[40_000], tools[90_000] = "read", "post"
    text = render_explanation(assay.explain(episode("long", *tools), LEAK), "html")
    page = parsed(text)
    assert len(text) < 2_000_000
    assert follow(page, by_id(page, "episode/long/call/90000")).get("id") == "episode/long/call/40000"
    assert "Showing 1,000 of 100,000 calls" in page.text_content()
    assert sum(int(gap.split()[0].replace(",", "")) for gap in texts(page, "//li[@class='gap']")) == 99_000


def test_a_large_run_keeps_its_failures_and_states_each_cap(report):
    episodes = [episode(f"e{n}", *(["read", "post"] if n >= 9_000 else [])) for n in range(10_500)]
    page = report(policy=LEAK, traces=episodes)
    assert [row[0] for row in rows(page, "results")] == ["fail"] * 1_500 + ["pass"] * 8_500
    findings, results, timelines = texts(page, "//p[@class='cap']")
    assert "10,000 of 10,500 results" in results
    assert "1,000 of 1,500 findings" in findings
    assert "first 200 episodes" in timelines


def test_a_rule_that_breaks_everywhere_does_not_crowd_out_a_rare_one(report):
    episodes = [episode("many", "read", *["post"] * 1_100), episode("rare", "rm")]
    page = report(policy=LEAK | {"deny": ["rm"]}, traces=episodes)
    assert len(by_id(page, "rule/deny_list").xpath("details")) == 1


def test_failures_among_many_episodes_are_kept():
    episodes = [*(episode(f"e{n}", "read") for n in range(600)), episode("last", "read", "post")]
    page = parsed(render_explanation(assay.explain(episodes, LEAK), "html"))
    assert texts(page, "//section/details/summary/b")[0] == "last"
    assert "500 of 601 episodes" in page.text_content()


def test_credentials_and_redacted_prompts_stay_out_of_the_page(report):
    call = {"tool": "read", "args": {"password": "hunter2hunter2"}, "result": "about my private plans"}
    trace = {"id": "e", "prompt": "my private plans", "tool_calls": [call, {"tool": "post"}]}
    text = report(policy=LEAK, traces=trace, redact_prompts=True).text_content()
    assert ("password" in text, "hunter2" in text, "private plans" in text) == (True, False, False)
