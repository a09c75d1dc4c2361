"""One tool loop for each line of input, with a Python library at its defaults. Runs in that library's environment."""

import asyncio
import json
import sys
from typing import Any

SYSTEM = "You are a travel assistant."
MOST_TURNS = 5


def lookup(city: str, note: str, days: list[int]) -> str:
    """Look up the weather."""
    return f"{city} ({note}) is dry for {len(days)} days"


async def openai_agents(url: str, key: str, model: str, route: str, stream: bool, question: str) -> Any:
    import agents
    import openai

    agents.set_tracing_disabled(True)
    kind = agents.OpenAIResponsesModel if route == "responses" else agents.OpenAIChatCompletionsModel
    served = kind(model, openai.AsyncOpenAI(base_url=url, api_key=key))
    agent = agents.Agent("travel", instructions=SYSTEM, tools=[agents.function_tool(lookup)], model=served)
    if not stream:
        return (await agents.Runner.run(agent, question, max_turns=MOST_TURNS)).final_output
    result = agents.Runner.run_streamed(agent, question, max_turns=MOST_TURNS)
    async for _ in result.stream_events():
        pass
    return result.final_output


async def pydantic_ai(url: str, key: str, model: str, route: str, stream: bool, question: str) -> Any:
    from pydantic_ai import Agent
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.anthropic import AnthropicProvider
    from pydantic_ai.providers.openai import OpenAIProvider

    async def drain(_: Any, events: Any) -> None:
        async for _ in events:
            pass

    if route == "messages":
        served = AnthropicModel(model, provider=AnthropicProvider(base_url=url.removesuffix("/v1"), api_key=key))
    else:
        kind = OpenAIResponsesModel if route == "responses" else OpenAIChatModel
        served = kind(model, provider=OpenAIProvider(base_url=url, api_key=key))
    agent = Agent(served, instructions=SYSTEM, tools=[lookup])
    return (await agent.run(question, event_stream_handler=drain if stream else None)).output


async def langchain(url: str, key: str, model: str, route: str, stream: bool, question: str) -> Any:
    from langchain_core.tools import tool
    from langchain_openai import ChatOpenAI

    wrapped = tool(lookup)
    bound = ChatOpenAI(model=model, base_url=url, api_key=key, use_responses_api=route == "responses").bind_tools(
        [wrapped]
    )
    messages: list[Any] = [("system", SYSTEM), ("user", question)]
    for _ in range(MOST_TURNS):
        chunks = [chunk async for chunk in bound.astream(messages)] if stream else [await bound.ainvoke(messages)]
        reply = sum(chunks[1:], chunks[0])
        if not reply.tool_calls:
            return reply.text
        messages += [reply, *({"lookup": wrapped}[call["name"]].invoke(call) for call in reply.tool_calls)]
    raise RuntimeError("too many turns")


async def anthropic(url: str, key: str, model: str, route: str, stream: bool, question: str, **more: Any) -> Any:
    import anthropic

    async def weather(city: str, note: str, days: list[int]) -> str:
        """Look up the weather."""
        return lookup(city, note, days)

    runner = anthropic.AsyncAnthropic(base_url=url.removesuffix("/v1"), api_key=key).beta.messages.tool_runner(
        model=model,
        max_tokens=1024,
        system=SYSTEM,
        messages=[{"role": "user", "content": question}],
        tools=[anthropic.beta_async_tool(weather, name="lookup")],
        max_iterations=MOST_TURNS,
        stream=stream,
        **more,
    )
    return "".join(block.text for block in (await runner.until_done()).content if block.type == "text")


async def main(client: str) -> None:
    loop = globals()[client.replace("-", "_")]
    while line := await asyncio.to_thread(sys.stdin.readline):
        case = json.loads(line)
        try:
            limit_s = case.pop("limit_s")
            outcome = {"answer": str(await asyncio.wait_for(loop(**case), limit_s))}
        except Exception as error:
            outcome = {"error": repr(error)}
        print(json.dumps(outcome), flush=True)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
