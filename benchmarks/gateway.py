"""What the reference gateway costs, beside LiteLLM, vllm-router and nginx: python -m benchmarks.gateway"""

import asyncio
import contextlib
import http.client
import json
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

import aiohttp
import uvloop

from benchmarks import servers as start
from benchmarks.servers import KEY, Server

PATH = "/v1/chat/completions"
HEADERS = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
TOKENS = 64
PACE_MS = 5
OPEN_STREAMS = 1000
SOAK_WAVES = 6
STREAM_ROUNDS = 3


def body(number: int, model: str, *, stream: bool, tokens: int = TOKENS) -> bytes:
    """About 100 tokens, and never the same twice."""
    prompt = f"Call {number}." + " The quick brown fox jumps over the lazy dog." * 10
    request = {"model": model, "messages": [{"role": "user", "content": prompt}], "max_tokens": tokens}
    return json.dumps(
        request | ({"stream": True, "stream_options": {"include_usage": True}} if stream else {})
    ).encode()


def median_latencies_ms(servers: list[Server], rounds: int = 10, calls: int = 25) -> dict[str, float]:
    """One call at a time. The servers take turns, so that a slow moment of the machine falls on them all."""
    samples: dict[str, list[float]] = {server.name: [] for server in servers}
    for turn in range(rounds + 1):
        for server in servers:
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
                for number in range(calls):
                    data, began = body(turn * calls + number, "metronome", stream=False), time.perf_counter()
                    connection.request("POST", PATH, data, HEADERS)
                    reply = connection.getresponse().read()
                    if turn:  # the first is the warm-up
                        samples[server.name].append((time.perf_counter() - began) * 1000)
                    assert reply.count(b" tick") == TOKENS, (server.name, reply)
    return {name: statistics.median(values) for name, values in samples.items()}


def client_of(server: Server) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        f"http://127.0.0.1:{server.port}", headers=HEADERS, connector=aiohttp.TCPConnector(limit=0)
    )


async def read_to_the_end(reply: aiohttp.ClientResponse, tokens: int = TOKENS) -> None:
    data = await reply.read()
    assert data.count(b" tick") == tokens and data.rstrip().endswith(b"[DONE]"), data[-300:]


async def streams_per_cpu_s(server: Server, model: str, users: int = 16, seconds: float = 2) -> float:
    done = 0

    async def user(client: aiohttp.ClientSession, until: float) -> None:
        nonlocal done
        while time.monotonic() < until:
            await read_to_the_end(await client.post(PATH, data=body(done, model, stream=True)))
            done += 1

    async with client_of(server) as client:
        for duration_s in (0.5, seconds):  # the first is the warm-up
            done, cpu_before = 0, server.cpu_s()
            await asyncio.gather(*(user(client, time.monotonic() + duration_s) for _ in range(users)))
    return done / (server.cpu_s() - cpu_before)


def median_rates(routes: list[tuple[Server, str]]) -> list[float]:
    rounds = [[uvloop.run(streams_per_cpu_s(*route)) for route in routes] for _ in range(STREAM_ROUNDS)]
    return [statistics.median(rates) for rates in zip(*rounds, strict=True)]


async def soak_memory_mb(server: Server) -> list[float]:
    """The memory in each wave of streams, taken while all are open. Then their clients leave, and others run whole."""
    memory = []
    async with client_of(server) as client:

        async def open_streams(tokens: int) -> list[aiohttp.ClientResponse]:
            bodies = [body(number, "metronome", stream=True, tokens=tokens) for number in range(OPEN_STREAMS)]
            return await asyncio.gather(*(client.post(PATH, data=data) for data in bodies))

        for _ in range(SOAK_WAVES):
            replies = await open_streams(TOKENS)
            await asyncio.sleep(1)
            memory.append(server.memory_mb())
            assert not any(reply.content.is_eof() for reply in replies), "a stream ended before all were open"
            for reply in replies:
                reply.close()
            await asyncio.gather(*(read_to_the_end(reply, 2) for reply in await open_streams(2)))
    return memory


def main() -> int:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(8192, hard), hard))
    with contextlib.ExitStack() as stack:
        enter = stack.enter_context
        folder = Path(enter(tempfile.TemporaryDirectory()))
        instant, paced, slow = (enter(start.metronome(folder, 0, itl_ms, TOKENS)) for itl_ms in (0, PACE_MS, 400))
        litellm = enter(start.litellm(folder, {"metronome": instant, "paced": paced}))

        def in_front_of(engine: Server, litellm_model: str) -> list[tuple[Server, str]]:
            ours, *others = (enter(each(folder, engine)) for each in (start.reference, start.vllm_router, start.nginx))
            return [(ours, "metronome"), (litellm, litellm_model), *((server, "metronome") for server in others)]

        routes = in_front_of(instant, "metronome")
        gateways = [server for server, _ in routes]
        latency = median_latencies_ms([instant, *gateways])
        added = [latency[server.name] - latency[instant.name] for server in gateways]
        at_once, one_by_one = median_rates(routes), median_rates(in_front_of(paced, "paced"))
        memory = uvloop.run(soak_memory_mb(enter(start.reference(folder, slow))))

    share, growth = added[1] / added[0], memory[-1] / memory[SOAK_WAVES // 2 - 1] - 1
    rows = [
        ("Latency added to a call, median (ms)", [f"{ms:.2f}" for ms in added], f"1/{share:.0f}", "1/20", share >= 20)
    ]
    for name, rates in (("tokens all at once", at_once), (f"a token every {PACE_MS} ms", one_by_one)):
        figures, times = [f"{rate:,.0f}" for rate in rates], rates[0] / rates[1]
        rows.append((f"{TOKENS}-token streams per CPU-second, {name}", figures, f"{times:.0f}x", "30x", times >= 30))
    blank = [""] * (len(gateways) - 1)
    rows += [
        (
            f"Memory with {OPEN_STREAMS:,} open streams (MB)",
            [f"{max(memory):.0f}", *blank],
            "",
            "300",
            max(memory) < 300,
        ),
        (f"Its growth over the last half of {SOAK_WAVES} waves", [f"{growth:+.1%}", *blank], "", "3%", growth < 0.03),
    ]
    print(f"| | {' | '.join(server.name for server in gateways)} | Against LiteLLM | Target | Met |")
    print(f"|---|{'--:|' * (len(gateways) + 2)}---|")
    for name, figures, ratio, target, met in rows:
        print(f"| {name} | {' | '.join(figures)} | {ratio} | {target} | {'yes' if met else 'NO'} |")
    return 0 if all(row[-1] for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
