"""How often does `compare` see a changed model on a real server, and how often one that is not there?

    python -m benchmarks.identity collect llama-cpp|ollama|vllm FOLDER [--weights F16,Q4_0] [--runs N] [--no-logprobs]
    python -m benchmarks.identity score FOLDER

`collect` adds a file for each run, so it can be stopped and started again. `score` needs no server. It sets
model-equality-testing beside ours, with as many calls and tokens, if that package and matplotlib are installed.
"""

import argparse
import contextlib
import importlib
import importlib.util
import json
import os
import random
import secrets
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations, cycle, islice, product
from pathlib import Path
from typing import Any, TypeVar

from inferproof.api.prompt import Prompt, user
from inferproof.checks.fingerprint import PROMPTS
from inferproof.checks.runner import CheckRunner
from inferproof.job import Job
from inferproof.report.compare.identity import FALSE_ALARMS, likeness
from inferproof.results.fingerprint import Fingerprint
from inferproof.rules.catalogue import select_rules
from inferproof.target import Target
from inferproof.target.profile import Profile
from inferproof_planted import CHAT, Call, defect, start_planted
from inferproof_reference.defaults import KEY_ENV
from scripts.real_servers import install, servers

Run = TypeVar("Run")
Texts = list[list[str]]  # sampled, for each prompt
DIVERTED, MOST_TRIOS = 1 / 3, 200
TEXT_ONLY = " without logprobs"
PEER_PROMPTS, PEER_SAMPLES, PEER_CAP = 8, 8, 8
SERVINGS = {
    "llama-cpp": ("batched", "uncached", "hidden prompt", "serial"),
    "ollama": ("batched", "serial", "hidden prompt"),
    "vllm": ("batched", "serial", "hidden prompt"),
}


@defect.request("identity.one-model", on=CHAT)
def short_hidden_prompt(call: Call) -> None:
    """SmolLM2's own system prompt, and two words more."""
    usual = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"
    call.body.get("messages", []).insert(0, {"role": "system", "content": f"{usual}. Be polite."})


def collect(server: str, folder: Path, all_weights: Sequence[str], runs: int, peer_runs: int, *, text: bool) -> None:
    """The first run on each server meets a cold cache."""
    os.environ.setdefault(KEY_ENV, secrets.token_hex(16))
    folder.mkdir(parents=True, exist_ok=True)
    for weights in ["unquantised"] if server == "vllm" else all_weights:
        ways = [way for way in SERVINGS[server] if way != "hidden prompt" or weights in ("F16", "unquantised")]
        with _started(server, weights):
            for number, serving in enumerate(islice(cycle(ways), runs)):
                seed = secrets.randbelow(10**9)
                run = {"server": server + TEXT_ONLY * text, "weights": weights, "serving": serving}
                run |= _measure(server, serving, seed, with_peer=number < peer_runs, text=text)
                (folder / f"{server}-{weights}-{seed}.json").write_text(json.dumps(run))
                print(server, weights, serving, run["verdict"], run["tokens"], "tokens", flush=True)


def _started(server: str, weights: str) -> contextlib.AbstractContextManager[object]:
    if server == "vllm":
        return servers.vllm()
    path = install.gguf_model(weights=weights, suffix="" if weights == "Q8_0" else f"-{weights}")
    return servers.ollama(path) if server == "ollama" else servers.llama_cpp(weights=path)


def _measure(server: str, serving: str, seed: int, *, with_peer: bool, text: bool) -> dict[str, Any]:
    profile: dict[str, Any] = {"base_url": f"http://127.0.0.1:{servers.PORTS[server]}/v1", "timeout_s": 300}
    profile["extra_body"] = {"cache_prompt": False} if serving == "uncached" else {}
    with contextlib.ExitStack() as stack:
        defects, dialects = [short_hidden_prompt] * (serving == "hidden prompt"), ["logprobs-are-501"] * text
        if defects or dialects:
            proxy = start_planted(profile, os.environ, defects=defects, dialects=dialects)
            profile = stack.enter_context(proxy).profile
        job = stack.enter_context(Job(Target(Profile(**profile), os.environ), seed=seed, routes=["chat"]))
        job.concurrency = 1 if serving == "serial" else servers.SLOTS
        [result] = CheckRunner(job, select_rules(["identity.one-model"], routes=["chat"])).settle_all()
        assert job.report.fingerprint, result.reason
        found = {"verdict": result.verdict, "tokens": job.budget.tokens}
        return found | {"fingerprint": job.report.fingerprint.model_dump(), "texts": with_peer and _sampled(job)}


def _sampled(job: Job) -> Texts:
    def draw(prompt: str) -> str:
        asked = Prompt([user(prompt)], cap=PEER_CAP, temperature=1, top_p=1, seed=secrets.randbelow(2**31))
        return job.send_with_retries(job.capabilities().request(asked)).reply.text

    with ThreadPoolExecutor(job.concurrency) as pool:
        return [list(pool.map(draw, [prompt] * PEER_SAMPLES)) for prompt in PROMPTS[:PEER_PROMPTS]]


def _cases(groups: dict[str, list[Run]], mix: Callable[[Run, Run], Run]) -> Iterator[tuple[str, list[tuple[Run, Run]]]]:
    """A diverted run is put together from two stored ones, and compared with a third."""
    plain = {name: runs for name, runs in groups.items() if "hidden" not in name}
    yield from ((f"unchanged: {name}", list(combinations(runs, 2))) for name, runs in plain.items())
    for name in (name for name in plain if name.endswith(("F16", "unquantised"))):
        for other in (other for other in groups if other != name):
            if other in plain or other.startswith(name):
                yield f"{name} against {other}", list(product(plain[name], groups[other]))
        others = groups.get(name.replace("F16", "Q4_0"), []) if name.endswith("F16") else []
        trios = [(*pair, other) for pair in combinations(plain[name], 2) for other in others]
        trios = random.Random(0).sample(trios, min(len(trios), MOST_TRIOS))
        yield f"{name}, a third diverted to Q4_0", [(first, mix(second, other)) for first, second, other in trios]


def _without(taken: Fingerprint, *fields: str) -> Fingerprint:
    kept = taken.model_dump(exclude={"samples": {"__all__": {"__all__": set(fields)}}})
    return Fingerprint.model_validate(kept)


def _peer_verdict(first: Texts, second: Texts) -> str:
    """Its MMD test with the Hamming kernel over characters."""
    package, torch = map(importlib.import_module, ("model_equality_testing", "torch"))
    width = max(len(text) for texts in (*first, *second) for text in texts)

    def sample(run: Texts) -> Any:
        prompts = [number for number, texts in enumerate(run) for _ in texts]
        rows = [[*map(ord, text), *[-1] * (width - len(text))] for texts in run for text in texts]
        return package.distribution.CompletionSample(torch.tensor(prompts), torch.tensor(rows), m=len(run))

    test = package.algorithm.run_two_sample_test
    chance, _ = test(sample(first), sample(second), pvalue_type="permutation_pvalue", stat_type="mmd_hamming", b=200)
    return "differs" if chance <= FALSE_ALARMS else "not rejected"


def score(folder: Path) -> None:
    rng, runs = random.Random(0), [json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))]
    prints: dict[str, list[Fingerprint]] = defaultdict(list)
    texts: dict[str, list[Texts]] = defaultdict(list)
    for run in runs:
        name = f"{run['server']} {run['weights']}" + " with a hidden prompt" * (run["serving"] == "hidden prompt")
        prints[name].append(Fingerprint.model_validate(run["fingerprint"]))
        texts[name] += [run["texts"]] if run["texts"] else []
    print("Runs:", {name: len(group) for name, group in prints.items()})
    print("identity.one-model:", dict(Counter(run["verdict"] for run in runs)))
    print("Most tokens in a run:", max(run["tokens"] for run in runs))

    def divert(own: Sequence[Run], other: Sequence[Run]) -> list[Run]:
        return [pair[rng.random() < DIVERTED] for pair in zip(own, other, strict=True)]

    def mixed(own: Fingerprint, other: Fingerprint) -> Fingerprint:
        samples = {prompt: tuple(divert(pair, other.samples[prompt])) for prompt, pair in own.samples.items()}
        return own.model_copy(update={"samples": samples})

    evidence = {"log probabilities": (), "text": ("positions",), "text, no usage": ("positions", "prompt_tokens")}
    for title, fields in evidence.items():
        names = [name for name in prints if fields or TEXT_ONLY not in name]
        groups = {name: [_without(one, *fields) for one in prints[name]] for name in names}
        for case, pairs in _cases(groups, mixed):
            _show(title, case, [likeness(*pair).verdict for pair in pairs])
    if importlib.util.find_spec("model_equality_testing"):
        print("Sampled runs:", {name: len(group) for name, group in texts.items()})
        for case, samples in _cases(texts, lambda own, other: list(map(divert, own, other))):
            _show("model-equality-testing", case, [_peer_verdict(*pair) for pair in samples[:30]])


def _show(title: str, case: str, verdicts: Sequence[str]) -> None:
    if verdicts:
        print(f"{title:<24}{case:<60}{len(verdicts):>5} pairs  {dict(Counter(verdicts))}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    collecting = commands.add_parser("collect")
    collecting.add_argument("server", choices=SERVINGS)
    collecting.add_argument("folder", type=Path)
    collecting.add_argument("--weights", default="F16,Q4_0,Q8_0")
    collecting.add_argument("--runs", type=int, default=15, help="for each kind of weights")
    collecting.add_argument("--peer-runs", type=int, default=6, help="of those, how many also sample for the peer")
    collecting.add_argument("--no-logprobs", action="store_true", help="behind a proxy that refuses them")
    commands.add_parser("score").add_argument("folder", type=Path)
    args = parser.parse_args()
    if args.command == "collect":
        collect(args.server, args.folder, args.weights.split(","), args.runs, args.peer_runs, text=args.no_logprobs)
    else:
        score(args.folder)


if __name__ == "__main__":
    main()
