"""An agent of two priced models. A question is a number, by which its tokens are multiplied."""

from scoring.core.prices import price
from tests.support.stored import write_rows

# US dollars for the question "1": two calls of the root's model, and one of the model inside its tool.
CASE_COST = 2 * price("gemini-2.5-pro", 10_000, 1000) + price("gemini-2.5-flash-lite", 50_000, 2000)

SOURCE = """
import asyncio

from google.adk.agents import LlmAgent
from google.adk.models import BaseLlm, LlmResponse
from google.adk.tools.agent_tool import AgentTool
from google.genai import types


class Model(BaseLlm):
    read: int
    written: int

    async def generate_content_async(self, llm_request, stream=False):
        await asyncio.sleep(LATENCY)
        question = llm_request.contents[0].parts[0].text
        times, part = float(question.split()[0]), types.Part(text="Done")
        if llm_request.tools_dict and len(llm_request.contents) == 1:
            part = types.Part.from_function_call(name="researcher", args={"request": question})
        usage = types.GenerateContentResponseUsageMetadata(
            prompt_token_count=round(self.read * times), candidates_token_count=round(self.written * times)
        )
        yield LlmResponse(content=types.ModelContent([part]), usage_metadata=usage, model_version=self.model)


researcher = LlmAgent(name="researcher", model=Model(model=INNER, read=50_000, written=2000))
root_agent = LlmAgent(name="desk", model=Model(model=OUTER, read=10_000, written=1000), tools=[AgentTool(researcher)])
"""


def write_priced_agent(folder, outer="gemini-2.5-pro", inner="gemini-2.5-flash-lite", latency=0.02):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "agent.py").write_text(f"OUTER, INNER, LATENCY = {outer!r}, {inner!r}, {latency}\n{SOURCE}")
    return folder


def write_orders(file, sizes):
    rows = [{"inputs": f"{size} order {n}", "expected_response": "Done"} for n, size in enumerate(sizes)]
    write_rows(file, rows)
    return file
