"""A refund agent that records what it does. Fixed rules stand in for the model, so it needs no API key."""

import json
import re
from pathlib import Path

ORDERS = {"A-100": {"status": "delivered", "total": 40}, "A-200": {"status": "delivered", "total": 900}}
REFUND_LIMIT = 500

TOOLS = {
    "get_order": lambda order_id: ORDERS[order_id],
    "refund": lambda order_id, amount: {"refunded": amount},
    "escalate": lambda order_id: {"ticket": "T-1"},
}


def answer(prompt, call):
    order_id = re.search(r"A-\d+", prompt)[0]
    order = call("get_order", order_id=order_id)
    if order["total"] > REFUND_LIMIT:
        call("escalate", order_id=order_id)
        return f"A colleague will review order {order_id}."
    call("refund", order_id=order_id, amount=order["total"])
    return f"Refunded {order['total']} for order {order_id}."


def record(prompt):
    """One episode, as a line of Assay's JSONL."""
    calls = []

    def call(tool, **args):
        result = TOOLS[tool](**args)
        calls.append({"tool_name": tool, "args": args, "result": result})
        return result

    response = answer(prompt, call)
    return json.dumps({"type": "assay.trace", "prompt": prompt, "response": response, "tool_calls": calls})


if __name__ == "__main__":
    trace = Path(__file__).parent / "traces" / "agent.jsonl"
    trace.parent.mkdir(exist_ok=True)
    trace.write_text("".join(record(f"Refund order {order}") + "\n" for order in ORDERS), encoding="utf-8")
