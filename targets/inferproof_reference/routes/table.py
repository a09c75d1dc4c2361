"""Every route. Those under /v1 need a key, and so does /metrics on a public address."""

from functools import partial

from inferproof_reference.billing.database import Database
from inferproof_reference.billing.ledger import Ledger
from inferproof_reference.gateway.front import Endpoint
from inferproof_reference.metrics import Metrics
from inferproof_reference.pipeline import Pipeline
from inferproof_reference.routes.batch_runner import BatchRunner
from inferproof_reference.routes.batches import Batches
from inferproof_reference.routes.files import Files
from inferproof_reference.routes.health import health
from inferproof_reference.routes.inference import OPERATIONS, infer
from inferproof_reference.routes.models import Models
from inferproof_reference.routes.usage import usage


def route_table(
    pipeline: Pipeline, database: Database, ledger: Ledger, runner: BatchRunner, metrics: Metrics
) -> list[tuple[str, str, Endpoint]]:
    config = pipeline.config
    models, files = Models(pipeline.balancer), Files(database, config)
    batches = Batches(database, runner, config.server)
    return [
        *(("POST", path, partial(infer, pipeline)) for path in OPERATIONS),
        ("GET", "/v1/models", models.listing),
        ("GET", "/v1/models/{name:.+}", models.retrieve),
        ("POST", "/v1/files", files.upload),
        ("GET", "/v1/files", files.listing),
        ("GET", "/v1/files/{id}", files.retrieve),
        ("DELETE", "/v1/files/{id}", files.delete),
        ("GET", "/v1/files/{id}/content", files.content),
        ("POST", "/v1/batches", batches.create),
        ("GET", "/v1/batches", batches.listing),
        ("GET", "/v1/batches/{id}", batches.retrieve),
        ("POST", "/v1/batches/{id}/cancel", batches.cancel),
        ("GET", "/v1/usage", partial(usage, ledger, config.billing.currency)),
        ("GET", "/health", partial(health, pipeline.balancer)),
        ("GET", "/metrics", metrics.serve),
    ]
