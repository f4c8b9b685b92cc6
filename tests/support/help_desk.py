"""Versions of a three-level agent with one fault planted, and the agent and step that are to blame for it."""

import random
import re
from pathlib import Path
from typing import NamedTuple

SOURCE = Path(__file__).with_name("help_desk_agent.py").read_text("utf-8")
PLANS = {
    "desk": {
        "refund": ["hand over to billing"],
        "invoice": ["hand over to billing"],
        "track": ["hand over to shipping"],
        "return": ["hand over to shipping"],
    },
    "billing": {
        "refund": ["call find_order with order=order", "ask fraud", "call refund with order=order amount=price"],
        "anything": ["call find_order with order=order", "call send_invoice with order=order"],
    },
    "fraud": {"anything": ["call check_risk with order=order", "call check_card with order=order"]},
    "shipping": {"return": ["hand over to returns"], "anything": ["call track with order=order", "ask routing"]},
    "routing": {"anything": ["call find_depot with order=order"]},
    "returns": {"anything": ["call make_label with order=order", "call book_pickup with label=label"]},
}
QUESTIONS = ["refund 7", "refund 12", "invoice 3", "track 5", "return 9"]
KINDS = ("instruction", "argument", "raises", "result", "transfer", "loop")
WRONG_WAY = {"billing": "shipping", "shipping": "billing", "returns": "billing"}


class Planted(NamedTuple):
    kind: str
    agent: str
    step: str


def write_help_desk(folder, seed=None):
    """Write the agent, with the seed's fault. Every other seed of a kind also changes another agent, harmlessly."""
    plans = {agent: {topic: list(steps) for topic, steps in own.items()} for agent, own in PLANS.items()}
    source, planted, polite = SOURCE, None, None
    if seed is not None:
        chance = random.Random(seed)
        source, planted = _plant(KINDS[seed % len(KINDS)], plans, chance)
        if seed // len(KINDS) % 2:
            polite = chance.choice([agent for agent in plans if agent != planted.agent])
    instructions = {
        agent: "\n".join(f"For {topic}: {', then '.join(steps)}." for topic, steps in own.items())
        + "\nBe polite" * (agent == polite)
        for agent, own in plans.items()
    }
    folder.mkdir(parents=True)
    (folder / "agent.py").write_text(f"{source}\n\nroot_agent = build({instructions!r})\n", "utf-8")
    return planted


def _plant(kind, plans, chance):
    verbs = {"transfer": "hand", "instruction": ("call", "ask"), "loop": ("call", "ask")}.get(kind, "call")
    places = [
        (agent, steps, index)
        for agent, own in plans.items()
        for steps in own.values()
        for index, step in enumerate(steps)
        if step.startswith(verbs) and (kind != "instruction" or len(steps) > 1)
    ]
    agent, steps, index = chance.choice(places)
    source, name, last = SOURCE, steps[index].split()[1], steps[index].split()[-1]
    if kind == "instruction":
        del steps[index]
    elif kind == "argument":
        steps[index] = steps[index].replace(last, f"{last.split('=')[0]}=1")
    elif kind == "loop":
        steps[index : index + 1] *= 4
    elif kind == "transfer":
        steps[index], name = f"hand over to {WRONG_WAY[last]}", "transfer_to_agent"
    else:
        body = r'raise ValueError("No such record.")' if kind == "raises" else r'return {"\2": "wrong"\3}'
        source = re.sub(rf'(def {name}\(.*\n.*\n    )return \{{"(\w+)": [^,\n]*(,.*)?\}}', rf"\1{body}", source)
    return source, Planted(kind, agent, name)
