"""CPU time that replay adds to one request of the OpenAI SDK, beside vcrpy.

    pip install openai vcrpy && python benchmarks/cassettes.py

Requests are about 12 KB, in conversations of 10. Client and server share the process, so both are counted.
The SDK's own time, with a transport that answers from memory, is taken off. No host but 127.0.0.1 is named.
"""

import json
import os
import statistics
import sys
import tempfile
import time
from contextlib import contextmanager
from importlib import import_module
from itertools import batched
from pathlib import Path

import openai
import vcr
from measuring import header, machine, row

import assay

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from scripted_model import ScriptedModel, chat

PASSES = 5
SYSTEM = "Follow the airline's policy on bags, seats and refunds.\n" * 190
TURNS = 10


def requests(count):
    for number in range(count):
        conversation, turn = divmod(number, TURNS)
        messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": f"Hello, I am {conversation}."}]
        for earlier in range(turn):
            messages.append({"role": "assistant", "content": "Fine."})
            messages.append({"role": "user", "content": f"And flight {earlier}? " * 10})
        yield messages


def ask(client, batch):
    """Milliseconds of CPU for each request."""
    started = time.process_time()
    for messages in batch:
        client.chat.completions.create(model="m", messages=messages)
    return (time.process_time() - started) * 1000 / len(batch)


def sdk_alone(batch):
    http = import_module(openai.DefaultHttpxClient.__mro__[1].__module__.partition(".")[0])
    reply, _ = chat("Fine.", {"model": "m"})
    transport = http.MockTransport(lambda _: http.Response(200, json=reply))
    return ask(openai.OpenAI(http_client=http.Client(transport=transport)), batch)


def with_assay(batch, folder):
    """Gives a function that replays once: the requests' time, and that of the rest of the run."""
    spent = {}

    def agent(prompt):
        started = time.process_time()
        spent["request"] = ask(openai.OpenAI(), batch)
        spent["agent"] = time.process_time() - started
        return "Fine."

    def run(**options):
        test = {"id": "t", "input": "Hello", "expected": {"must_contain": "Fine"}}
        started = time.process_time()
        assay.evaluate(
            {"suite": "s", "tests": [test]}, target=agent, cassettes=folder, timeout=600, **options
        ).raise_for_failures()
        return spent["request"], (time.process_time() - started - spent["agent"]) * 1000 / len(batch)

    run(update=True)
    return run


def with_vcrpy(batch, path):
    """Matches the body, as it must to notice a changed prompt. It replays 10 requests, spread over the cassette."""

    @contextmanager
    def cassette(path, mode):
        with vcr.use_cassette(path, serializer="json", record_mode=mode, match_on=["method", "uri", "raw_body"]):
            yield openai.OpenAI()

    # Recording into one cassette takes it minutes, so the parts are joined.
    interactions = []
    for number, part in enumerate(batched(batch, TURNS, strict=True)):
        with cassette(f"{path}.{number}", "all") as client:
            ask(client, part)
        interactions += json.loads(Path(f"{path}.{number}").read_text())["interactions"]
    Path(path).write_text(json.dumps({"version": 1, "interactions": interactions}))

    def run():
        with cassette(path, "none") as client:
            return ask(client, batch[:: len(batch) // 10])

    return run


def main():
    print(machine())
    header("Recorded requests", "SDK alone, ms", "Assay adds", "Its loading and judging", "vcrpy adds")
    with ScriptedModel() as model, tempfile.TemporaryDirectory() as folder:
        model.script = lambda _: "Fine."
        os.environ.update(model.variables(), OPENAI_API_KEY="none", NO_PROXY="127.0.0.1")
        for count in 40, 2000:
            batch = list(requests(count))
            ours = with_assay(batch, f"{folder}/{count}")
            theirs = with_vcrpy(batch, f"{folder}/{count}.json")
            figures = []
            for _ in range(PASSES):
                alone = sdk_alone(batch)
                request, rest = ours()
                figures.append((alone, request - alone, rest, theirs() - alone))
            row(f"{count:,}", *[f"{statistics.median(column):.2f}" for column in zip(*figures, strict=True)])
        print(f"\nA request has {len(json.dumps(batch)) // len(batch):,} bytes. The median of {PASSES} paired passes.")


if __name__ == "__main__":
    main()
