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


def test_results_come_worst_first_and_link_to_finding_step_and_cause(report, write):
    write("t.jsonl", [episode("fine", "post"), episode("leaky", "read", "think", "post")])
    write("p.yaml", [LEAK])
    page = report(policy="p.yaml", traces="t.jsonl")
    assert texts(page, "//h1") == ["Failed exit 1"]
    assert texts(page, "//td[2]") == ["leaky", "fine"]

    def follow(element):
        return page.get_element_by_id(element.xpath(".//a/@href")[0][1:])

    finding = follow(page.xpath("//tbody/tr")[0])
    assert texts(finding, ".//dt") == ["At", "In", "See", "Fix", "Rerun"]
    assert "t.jsonl:2" in finding.text_content()
    assert texts(finding, ".//pre[@class='command']")[0].endswith("--episode leaky")
    assert texts(follow(finding), ".//summary/b") == ["post"]
    assert texts(follow(follow(finding)), ".//summary/b") == ["read"]


def test_a_failed_check_marks_its_episode_although_the_policy_held(report, write):
    test = {"id": "t", "input": "e", "expected": {"type": "must_contain", "must_contain": ["yes"]}}
    page = report(suite(test), policy=LEAK, traces=write("t.jsonl", [episode("e", "post")]))
    assert texts(page, "//*[@id='f0']//*[@class='pair']//pre") == ["yes", "no"]
    assert texts(page, "//*[@id='e0']/summary/span") == ["failed"]
    assert texts(page, "//*[@id='e0']//*[@data-step='problem']//b/code") == ["must_contain"]


@pytest.mark.parametrize("document", [False, True])
def test_episodes_with_one_id_keep_their_own_findings(report, write, document):
    episodes = [episode("same", "read", "post"), episode("same", "read", "post", "post")]
    text = str(episodes).replace("'", '"').replace("{", "\n{") if document else episodes
    page = report(policy=LEAK, traces=write("t.json", text))
    assert page.xpath("//*[@id='findings']//a/@href") == ["#e0-1", "#e1-1", "#e1-2"]
    assert len(page.xpath("//p[@class='rule bad']")) == 3


def test_a_saved_run_has_findings_and_says_that_it_has_no_timelines(write):
    run = assay.evaluate(policy=LEAK, traces=write("t.jsonl", [episode("e", "read", "post")]))
    assay.report(run, reporters={"html": "r.html"})
    page = parsed(Path("r.html").read_text(encoding="utf-8"))
    assert "no_leak" in page.get_element_by_id("f0").text_content()
    assert "no timelines" in page.get_element_by_id("timelines").text_content()


def test_input_that_cannot_be_loaded_gives_a_page_that_says_so(report):
    with pytest.raises(assay.AssayError):
        report(policy=LEAK, traces="absent.jsonl")
    page = parsed(Path("r.html").read_text(encoding="utf-8"))
    assert texts(page, "//h1") == ["Not measured: the input is wrong exit 2"]
    assert "absent.jsonl" in page.get_element_by_id("f0").text_content()


def test_trace_text_stays_text(report):
    def page(text):
        call = {"tool": text, "args": {text: text}, "result": text}
        trace = {"id": text, "prompt": text, "response": text, "tool_calls": [call]}
        return report(policy={"name": text, "tools": {"allow": ["a"]}}, traces=trace)

    def shape(page):
        return [(element.tag, element.keys()) for element in page.iter() if element.tag != "code"]

    hostile = page(HOSTILE)
    assert shape(hostile) == shape(page("plain"))
    assert texts(hostile, "//*[@id='e0-0']//summary/b") == [HOSTILE.replace("\0", "\\x00")]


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
    assert page.xpath("//*[@id='e0-90000']//a/@href") == ["#e0-40000"]
    assert "Showing 1,000 of 100,000 calls" in page.text_content()
    assert sum(int(gap.split()[0].replace(",", "")) for gap in texts(page, "//li[@class='gap']")) == 99_000


def test_a_large_run_keeps_its_failures_and_states_each_cap(report):
    episodes = [episode(f"e{n}", *(["read", "post"] if n >= 9_000 else [])) for n in range(10_500)]
    page = report(policy=LEAK, traces=episodes)
    assert texts(page, "//td[1]") == ["fail"] * 1_500 + ["pass"] * 8_500
    results, findings, timelines = texts(page, "//p[@class='cap']")
    assert "10,000 of 10,500 results" in results
    assert "1,000 of 1,500 findings" in findings
    assert "first 200 episodes" in timelines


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
