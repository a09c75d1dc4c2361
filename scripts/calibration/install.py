"""The real clients, each in an environment of its own under .tools/, at the version that its data describes."""

from pathlib import Path

from scripts.real_servers.install import TOOLS, from_conda_forge, from_pypi, run_step

PYTHON_PACKAGES = {
    "openai-agents": "openai-agents==0.30.0",
    "pydantic-ai": "pydantic-ai-slim[openai,anthropic]==2.84.0",
    "langchain": "langchain-openai==1.8.11",
    "anthropic": "anthropic==2.25.0",
}
NODE_PACKAGES = {
    "codex": ["@openai/codex@0.177.3"],
    "opencode": ["opencode-ai@1.19.5"],
    "ai-sdk": ["ai@7.1.5", "@ai-sdk/openai-compatible@3.0.103", "zod@4"],
}
NODE = TOOLS / "node" / "bin" / "node"


def folder_of(client: str) -> Path:
    return TOOLS / f"client-{client}"


def install_all() -> None:
    from_conda_forge("node", "nodejs=22", "node")
    for client, package in PYTHON_PACKAGES.items():
        from_pypi(folder_of(client).name, [package], "python")
    for client, packages in NODE_PACKAGES.items():
        if not (folder_of(client) / "node_modules").exists():
            run_step("npm", "install", "--silent", "--no-audit", "--no-fund", "--prefix", folder_of(client), *packages)
