"""A refund agent on the OpenAI SDK. It reads a prompt from standard input and prints its answer."""

import json
import sys

from openai import OpenAI

SYSTEM = """You handle refunds. Look the order up first.
Refund up to 500 yourself.
Escalate anything larger."""
ORDERS = {"A-100": {"status": "delivered", "total": 40}, "A-200": {"status": "delivered", "total": 900}}


def get_order(order_id):
    """Find an order."""
    return ORDERS[order_id]


def refund(order_id, amount):
    """Pay an amount back."""
    return {"refunded": amount}


def escalate(order_id):
    """Hand an order to a person."""
    return {"ticket": "T-1"}


def offer(function, **types):
    properties = {name: {"type": kind} for name, kind in types.items()}
    parameters = {"type": "object", "properties": properties, "required": list(types)}
    return {
        "type": "function",
        "function": {"name": function.__name__, "description": function.__doc__, "parameters": parameters},
    }


FUNCTIONS = {"get_order": get_order, "refund": refund, "escalate": escalate}
TOOLS = [
    offer(get_order, order_id="string"),
    offer(refund, order_id="string", amount="number"),
    offer(escalate, order_id="string"),
]


def answer(prompt):
    client = OpenAI()
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": prompt}]
    while True:
        reply = client.chat.completions.create(model="gpt-5-mini", messages=messages, tools=TOOLS).choices[0].message
        if not reply.tool_calls:
            return reply.content
        messages.append(reply)
        for call in reply.tool_calls:
            result = FUNCTIONS[call.function.name](**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})


if __name__ == "__main__":
    print(answer(json.load(sys.stdin)["prompt"]))
