"""The source of a three-level agent whose model follows its instruction's words. `help_desk.py` fills in the rest.

Like a real one it words things differently each time, and some of its tools' results hold a time or a new id.
"""

import random
import re
import time
import uuid

from google.adk.agents import LlmAgent
from google.adk.models import BaseLlm, LlmResponse
from google.adk.tools.agent_tool import AgentTool
from google.genai import types

# Signs, so that a check of the words still passes.
OPENINGS = ["-", "--", "*", "**", ">", ">>", "..."]


class Follower(BaseLlm):
    """Takes the steps that its instruction lists for the question's topic, and then says what they found."""

    async def generate_content_async(self, llm_request, stream=False):
        told, parts = llm_request.config.system_instruction, [p for c in llm_request.contents for p in c.parts]
        topic, order = re.search(r"(\w+) (\d+)", parts[0].text).groups()
        results = [part.function_response.response for part in parts if part.function_response]
        known = {"order": order} | {key: value for found in results for key, value in found.items()}
        steps = re.search(rf"For (?:{topic}|anything): (.*)\.", told)[1].split(", then ")
        opening = random.choice(OPENINGS) + " :)" * ("polite" in told)
        if len(results) < len(steps):
            verb, name, *arguments = steps[len(results)].split()
            if verb == "hand":
                name, args = "transfer_to_agent", {"agent_name": arguments[-1]}
            elif verb == "ask":
                args = {"request": f"{opening} {topic} {order}"}
            else:
                args = {key: str(known.get(value, value)) for key, value in (a.split("=") for a in arguments[1:])}
            part = types.Part.from_function_call(name=name, args=args)
        else:
            found = (str(value) for found in results for key, value in found.items() if key not in ("at", "ref"))
            part = types.Part(text=" ".join([opening, *found]))
        usage = types.GenerateContentResponseUsageMetadata(prompt_token_count=len(told), candidates_token_count=20)
        yield LlmResponse(content=types.ModelContent([part]), usage_metadata=usage, model_version=self.model)


def find_order(order: str) -> dict:
    """Look an order up."""
    return {"price": int(order) * 10, "at": time.time()}


def refund(order: str, amount: str) -> dict:
    """Pay money back."""
    return {"refunded": amount, "ref": uuid.uuid4().hex}


def send_invoice(order: str) -> dict:
    """Mail the invoice."""
    return {"invoice": f"inv{order}"}


def check_risk(order: str) -> dict:
    """Rate an order for fraud."""
    return {"risk": "low", "at": time.time()}


def check_card(order: str) -> dict:
    """Check the card that paid."""
    return {"card": "valid"}


def track(order: str) -> dict:
    """Find a parcel."""
    return {"city": "Oslo"}


def find_depot(order: str) -> dict:
    """Find the nearest depot."""
    return {"depot": "north"}


def make_label(order: str) -> dict:
    """Print a return label."""
    return {"label": f"lab{order}", "ref": uuid.uuid4().hex}


def book_pickup(label: str) -> dict:
    """Have a parcel fetched."""
    return {"pickup": "Monday"}


def build(instructions):
    def part(name, *tools, model="gemini-2.5-flash", **more):
        return LlmAgent(
            name=name, model=Follower(model=model), instruction=instructions[name], tools=list(tools), **more
        )

    fraud, routing = part("fraud", check_risk, check_card, model="gemini-2.5-pro"), part("routing", find_depot)
    billing = part("billing", find_order, refund, send_invoice, AgentTool(fraud))
    shipping = part("shipping", track, AgentTool(routing), sub_agents=[part("returns", make_label, book_pickup)])
    return part("desk", sub_agents=[billing, shipping])
