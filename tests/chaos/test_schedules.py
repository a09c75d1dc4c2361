import tomllib

from inferproof.chaos.confirming import run_schedule
from inferproof.chaos.scenario import Scenario
from inferproof.chaos.schedules import generated_scenarios
from inferproof_planted import Cut, defect
from tests.support.faults import broken, explained, scenario

LINKS = ["client-gateway", "gateway-engine", "gateway-redis"]


def test_a_seed_gives_the_same_valid_schedules():
    drawn = list(generated_scenarios(200, LINKS, seed=7))
    assert drawn == list(generated_scenarios(200, LINKS, seed=7))
    assert drawn != list(generated_scenarios(200, LINKS, seed=8))
    assert all(Scenario.model_validate(tomllib.loads(one.as_toml())).faults == one.faults for one in drawn)
    assert any(fault.keep for one in drawn for fault in one.faults)


@defect.around("streaming.cut-shows")
async def careless_after_a_503(call):
    """The first broken streams after a 503 just end."""
    reply = await call.forward()
    if reply.status == 503:
        call.state["calls_left"] = 4
    call.state["calls_left"] = call.state.get("calls_left", 0) - 1

    async def swallowing(events):
        try:
            async for event in events:
                yield event
        except Cut:
            if call.state["calls_left"] < 0:
                raise

    if reply.events:
        reply.events = swallowing(reply.events)
    return reply


def test_a_schedule_is_shrunk_to_the_faults_that_matter(gateway, switchboard):
    faults = [
        {"link": "gateway-engine", "kind": "latency", "latency_ms": 20, "keep": True},
        {"kind": "status", "status": 503},
        {"kind": "hang-up", "when": "mid-stream"},
        {"link": "client-gateway", "kind": "slice", "bytes": 200},
    ]
    with switchboard.acting_as(careless_after_a_503):
        result = run_schedule(gateway, scenario(fault=faults, traffic={"calls": 1}))
    assert broken(result) == {"streaming.cut-shows": "fail"}, explained(result)
    assert [fault["kind"] for fault in tomllib.loads(result.scenario_toml)["fault"]] == ["status", "hang-up"]
