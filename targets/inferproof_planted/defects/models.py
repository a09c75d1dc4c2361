"""Faults in the list of models, and in routing by name."""

from inferproof_planted import LEGACY, TEXT, Call, Json, Reply, defect


@defect.whole("models.list", on="models")
def model_list_unlabelled(body: Json, call: Call) -> None:
    """The list has no `object`."""
    if "data" in body:
        del body["object"]


@defect.whole("models.list", on="models")
def models_without_owner(body: Json, call: Call) -> None:
    """Entries have no `owned_by`."""
    for card in body.get("data", [body]):
        del card["owned_by"]


@defect.whole("models.listed", on="models")
def models_listed_by_path(body: Json, call: Call) -> None:
    """The list names files, not the names that are served."""
    for number, card in enumerate(body.get("data", [])):
        card["id"] = f"/weights/{number}.bin"


@defect.request("models.retrieve", on="models")
def model_entry_is_the_list(call: Call) -> None:
    """Asking for one model gives the whole list."""
    call.route = "models"


@defect.request("models.unknown", on=TEXT)
def unknown_model_falls_back(call: Call) -> None:
    """Any name is answered by the default model."""
    if isinstance(call.body.get("model"), str):
        call.body["model"] = call.facts.model


@defect.request("models.unknown", on=TEXT)
def model_matched_by_prefix(call: Call) -> None:
    """A name that starts like a model's is answered by that model."""
    if str(call.body.get("model")).startswith(call.facts.model or ""):
        call.body["model"] = call.facts.model


@defect.error("models.unknown", on=LEGACY)
def unknown_legacy_model_is_400(reply: Reply, call: Call) -> None:
    """An unknown model on the legacy route gets 400."""
    if reply.status == 404:
        reply.status = 400


@defect.chunk("models.same-name", on=TEXT)
def streams_name_the_backend(chunk: Json, call: Call) -> None:
    """Chunks carry the backend's name for the model."""
    chunk["model"] = "backend-7"


@defect.error("models.unknown", on="models")
def any_model_has_an_entry(reply: Reply, call: Call) -> Reply:
    """Asking for a model that does not exist gives a made-up entry."""
    return Reply.of({"id": call.route.partition("/")[2], "object": "model", "created": 1, "owned_by": "system"})
