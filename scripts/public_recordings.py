"""Audits the recordings that open-source projects publish with their tests, and prints the table in docs/audit.md.

    python -m scripts.public_recordings FOLDER

Each project is fetched into FOLDER at a fixed commit, unless it is there already. The report goes to FOLDER/report.
"""

import re
import subprocess
import sys
from pathlib import Path

from inferproof.audit.files import find_sources
from inferproof.audit.run import Audit
from inferproof.cli.terminal import TerminalProgress
from inferproof.report.output import write_report
from inferproof.rules.catalogue import all_rules

PROJECTS = {
    "pydantic/pydantic-ai": "4fda38988f2939fa6ea9cdefcf120693e10ef491",
    "pydantic/logfire": "e484a6b53a0df3062d304ce258573e387cf3140a",
    "traceloop/openllmetry": "93429cfb9767e6b51db6cb35f6b70f758117669a",
    "traceloop/openllmetry-js": "1faf69deed3401593a9e3551130f5fcc2925f60a",
    "open-telemetry/opentelemetry-python-contrib": "466ae4c00de77d1f54f77a9600f1d08eba2306b5",
    "Arize-ai/openinference": "1fe497f1d9f45a07eee55d97fe185e020560f9c7",
    "braintrustdata/braintrust-sdk-python": "a7053505083fb7b7ae6ed1c10a4141a0d8673cc4",
    "crmne/ruby_llm": "fb5a49bf04da78d3e74496431ad1c99df5e7e5f0",
    "Mirascope/mirascope": "41d433578653411dbff96c6eaca4fa869aafc931",
    "posit-dev/chatlas": "ea4531130e56d3c5bb003d87a1792dd942554b8d",
    "simonw/llm-anthropic": "3ae428f3b5143cc81da25af0271d8fa55bda3f05",
    "alexrudall/ruby-openai": "62938e02bb83e9f243ad2447805bc461d5d126fe",
    "activeagents/activeagent": "a76142897fc61fe7a6f53d28b030fff35a46c3d6",
    "crewAIInc/crewAI": "f4731f5025f861c78e3af0487cc80bf5e7c64782",
}
VENDORS = {
    "OpenAI": r"//api\.openai\.com",
    "Anthropic": r"//api\.anthropic\.com",
    "Azure": r"\.azure\.com",
    "OpenRouter": r"openrouter\.ai",
    "Mistral": r"mistral\.ai",
    "Groq": r"groq\.com",
    "DeepSeek": r"deepseek\.com",
    "xAI": r"//api\.x\.ai",
    "Ollama Cloud": r"//ollama\.com",
    "Together": r"together\.(ai|xyz)",
    "Perplexity": r"perplexity\.ai",
}
LARGEST_FILE_BYTES = 4 << 20  # larger ones hold pictures and video


def fetch(project: str, commit: str, folder: Path) -> Path:
    place = folder / project.replace("/", "+")
    if not place.exists():
        partial = place.with_name(f"{place.name}.partial")
        partial.mkdir(parents=True, exist_ok=True)
        for words in (
            ["init", "--quiet"],
            ["fetch", "--quiet", "--depth=1", f"https://github.com/{project}", commit],
            ["checkout", "--quiet", "FETCH_HEAD"],
        ):
            subprocess.run(["git", "-C", partial, *words], check=True)
        partial.rename(place)
    return place


def main(folder: Path) -> None:
    found = find_sources([fetch(project, commit, folder) for project, commit in PROJECTS.items()])
    recordings = [one for one in found if re.search(r"(cassettes?|_vcr)/|\.har$", one.name, re.I)]
    audit = Audit(all_rules().values())
    with TerminalProgress() as progress:
        audit.read([one for one in recordings if one.path.stat().st_size < LARGEST_FILE_BYTES], progress)
    report = audit.report()
    write_report(report, folder / "report")
    assert report.audit
    print("| Service | Calls | Failing | The MUSTs that they break |\n|---|--:|--:|---|")
    for vendor, pattern in VENDORS.items():
        hosts = [host for host in report.audit.hosts if re.search(pattern, host.host)]
        calls, failing = sum(host.calls for host in hosts), sum(host.failing_calls for host in hosts)
        rules = ", ".join(f"`{rule}`" for rule in sorted({rule for host in hosts for rule in host.fail}))
        print(f"| {vendor} | {calls:,} | {failing:,} | {rules} |")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
