from dataclasses import replace

import pytest

from inferproof.api.exchange import Request
from inferproof.api.prompt import Prompt, user
from inferproof.api.routes import ROUTES
from inferproof.load.workload.plan import Calibration
from inferproof.load.workload.request_builder import RequestBuilder
from inferproof.load.workload.scenario import Calls


@pytest.mark.parametrize("extra", [{}, {"user": "(the text of the prompt)"}])
@pytest.mark.parametrize("route", ROUTES.values(), ids=str)
def test_a_request_from_a_template_is_the_one_that_its_route_would_encode(route, extra):
    builder = RequestBuilder(Calls(extra_body=extra), Calibration(route=route.name, model="m"), {})
    for text, cap in [("One.", 20), (' "é"\\\n😀 ', 20), ("", 20), ("One.", 30)]:
        request = builder.request([user(text)], cap)
        prompt = Prompt([user(text)], model="m", cap=cap, stream=True, stream_usage=True, extra=extra)
        assert request == Request.of(route, prompt)
        assert (request.prompt, request.json) == (replace(request).prompt, replace(request).json)
