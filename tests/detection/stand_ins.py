"""A default `inferproof run` on the stand-in for a hosted service, with nothing but the service's shipped profile."""

import tomllib

from inferproof.bundled_files import bundled
from inferproof.results.completeness import gaps
from inferproof.results.report import Report
from inferproof_planted import start_planted
from tests.support.checking import accusations
from tests.support.commands import inferproof, write_profile

LEAST_SHARE = 0.9
_NEEDS_DECLARING = ("[rate_limit]", "[moderation]")


def shipped_profile(name, proxy, pipeline):
    """It has the stand-in's address, key and models in place of the service's."""
    shipped = tomllib.loads((bundled("targets") / f"{name.partition('-')[0]}.toml").read_text())
    own = ["api_key_env", "model", *{"embedding_model"} & shipped.keys()]
    return shipped | {key: pipeline.profile[key] for key in own} | {"base_url": proxy.base_url}


def run_on_stand_in(name, pipeline, folder, seed):
    """What went wrong, and the share of the rules that apply which reached a verdict."""
    with start_planted(pipeline.profile, pipeline.env, dialects=[name]) as proxy:
        profile = write_profile(folder, shipped_profile(name, proxy, pipeline))
        done = inferproof("run", profile, "--seed", str(seed), "--out", folder / "out", env=pipeline.env, timeout=900)
    report = Report.model_validate_json((folder / "out" / "report.json").read_text())
    offered = [one for one in report.checks if one.verdict != "unsupported"]
    applying = [one for one in offered if not any(table in (one.reason or "") for table in _NEEDS_DECLARING)]
    judged = sum(one.verdict in ("pass", "warn", "fail") for one in applying)
    print(f"{name}: {judged} of {len(applying)} rules judged; {report.spent}", flush=True)
    wrong = accusations({one.id: one for one in report.checks}) + [str(gap) for gap in gaps(report)]
    wrong += [f"exit status {done.returncode}: {done.stdout[-1500:]}"] * bool(done.returncode)
    wrong += ["too few rules reached a verdict"] * (judged < LEAST_SHARE * len(applying))
    return wrong, judged / len(applying)
