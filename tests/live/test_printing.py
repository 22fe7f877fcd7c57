import json

from builders import suite

import assay


def talkative(prompt):
    print("thinking")
    return "ok"


def test_what_a_function_prints_stays_out_of_a_report_on_standard_output(capsys):
    assay.evaluate(suite(), target=talkative, reporters={"json": "-"})
    printed = capsys.readouterr()
    assert (json.loads(printed.out)["exit_code"], printed.err) == (0, "thinking\n")


def test_without_such_a_report_it_prints_as_it_would(capsys):
    assay.evaluate(suite(), target=talkative)
    assert capsys.readouterr().out == "thinking\n"
