import re

import pytest

from assay_core.live import swapping
from assay_core.safety.masking import mask, presentable


def with_stand_ins(value):
    return swapping.with_stand_ins({"response": value})["response"]


BODY = "a1B2c3D4" * 5
CREDENTIALS = [
    f"sk-proj-{BODY}", f"sk_live_{BODY}", f"ghp_{BODY}", f"github_pat_{BODY}", f"glpat-{BODY}", f"AIza{BODY}", f"xoxb-{BODY}",
    f"hf_{BODY}", f"eyJ{BODY}.{BODY}.{BODY}", f"Bearer {BODY}", f"Authorization: Basic {BODY}", f"https://me:{BODY}@host/",
    f"api_key={BODY}", f'{{"password": "{BODY}"}}', f"AWS_SECRET_ACCESS_KEY={BODY}", f"?token={BODY}", f"line\\nsk-{BODY}",
    f"-----BEGIN RSA PRIVATE KEY-----\n{BODY}\n-----END RSA PRIVATE KEY-----",
]  # fmt: skip


@pytest.mark.parametrize("text", CREDENTIALS)
def test_a_credential_is_masked_and_its_stand_in_has_its_shape(text):
    stand_in = with_stand_ins(f"see {text} now")
    assert "a1B2c3" not in mask(f"see {text} now") + stand_in
    assert (mask(stand_in), len(stand_in)) == (mask(f"see {text} now"), len(text) + 8)


@pytest.mark.parametrize(
    "text",
    [
        "task-1 and risk-assessment-of-the-year",
        "max_tokens=4096",
        "the bearer of bad news",
        "password: required",
        "https://host:8080/a@b",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert mask(text) == text


def test_equal_credentials_get_equal_stand_ins_wherever_they_stand():
    found = with_stand_ins({"password": "hunter2x", "said": "it is hunter2x", "other": {"password": "hunter3x"}})
    assert found["said"] == f"it is {found['password']}"
    assert re.fullmatch(r"[a-z]{6}\d[a-z]", found["password"])
    assert len({found["password"], found["other"]["password"], "hunter2x"}) == 3


def test_what_is_shown_is_small_plain_json():
    deep = []
    for _ in range(5000):
        deep = [deep]
    assert presentable([float("nan"), 10**30, {1: "a\ud83d"}]) == ["nan", str(10**30), {"1": "a?"}]
    assert len(str(presentable([deep, "x" * 10**6, list(range(10**4))]))) < 3000
