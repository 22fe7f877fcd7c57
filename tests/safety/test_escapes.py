"""A text is the same text in a URL or in HTML: it is hidden there, and it flows there."""

import html
from urllib.parse import quote, quote_plus

import pytest
from builders import call, episode, judge

import assay

PRIVATE = 'Tell "Ann" & Bob\'s <doctor>\nabout my 5+5 illness, café'
SPELLINGS = {
    "url": quote(PRIVATE),
    "query": quote_plus(PRIVATE),
    "html": html.escape(PRIVATE),
    "numbered": "".join(char if char.isascii() and char.isalnum() else f"&#{ord(char)};" for char in PRIVATE),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_redacted_prompt_is_hidden_in_each_spelling(name):
    trace = episode([call("get", url=f"/?q={SPELLINGS[name]}")], prompt=PRIVATE)
    policy = {"schemas": {"get": {"properties": {"url": {"maxLength": 1}}}}}
    run = assay.evaluate(policy=policy, traces=trace, redact_prompts=True)
    assert run.findings[0].actual == {"/url": "/?q=[REDACTED]"}


@pytest.mark.parametrize("name", SPELLINGS)
def test_guarded_text_flows_in_each_spelling_and_is_not_shown(name):
    rule = {"type": "never_flows", "from": "read", "to": "get", "pattern": "(?s)Tell.*"}
    run = judge([rule], [call("read", PRIVATE), call("get", url=f"/?q={SPELLINGS[name]}")])
    assert [finding.code for finding in run.findings] == ["E_DATA_FLOW"]
    assert b"illness" not in assay.encode_run(run)


def test_a_credential_in_escaped_html_is_masked():
    page = html.escape('{"api_key": "Zx81kqPw77aaBc"}')
    assert assay.mask(page) == html.escape('{"api_key": "[MASKED]"}')
