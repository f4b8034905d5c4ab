"""The model in force, those that are kept, and changing from one to another."""

import asyncio
from typing import Annotated

import msgspec
from fastapi import APIRouter, Query, Request, Response

from oddflow.data.errors import NotFoundError, RecordError
from oddflow.data.incidents import moment
from oddflow.data.times import DAY
from oddflow.model.comparison import Comparison
from oddflow.runtime.learning.sample import Material
from oddflow.runtime.service import Service
from oddflow.transports.http.openapi import ROLLBACK_BODY, answers
from oddflow.transports.http.overview import KeptPage, KeptView, ModelView, model_view
from oddflow.transports.http.parameters import DryRun
from oddflow.transports.http.wire import json_response

ModelId = Annotated[str | None, Query(max_length=32)]


class _Rollback(msgspec.Struct, forbid_unknown_fields=True):
    to: str | None = None


def model_routes(service: Service) -> APIRouter:
    router, models = APIRouter(prefix="/v1", tags=["model"]), service.models

    @router.get("/model", responses=answers(ModelView))
    async def get_model() -> Response:
        """While `state` is `learning` there is no bundle yet, and only `budget` and `learning` are given."""
        await service.flows.refresh()
        await models.follow()  # a bundle whose training has been reported is in force
        return json_response(model_view(service))

    @router.post("/model/reload", responses=answers(ModelView))
    async def reload_model(dry_run: DryRun = False) -> Response:
        """Swap in the bundle at the configured path. If that is unusable, the old one goes on serving."""
        await models.reload(dry_run)
        return await get_model()

    @router.post("/model/rollback", responses=answers(ModelView, 404), openapi_extra=ROLLBACK_BODY)
    async def roll_back(request: Request, dry_run: DryRun = False) -> Response:
        """Serve the bundle before the one in force, or any kept one. The choice outlives a restart."""
        try:
            wanted = msgspec.json.decode(await request.body() or b"{}", type=_Rollback)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise RecordError('send {"to": "a kept bundle\'s id"}, or no body', "to") from None
        await models.roll_back(wanted.to, dry_run)
        return await get_model()

    @router.post("/model/retrain", responses=answers(ModelView))
    async def retrain(dry_run: DryRun = False) -> Response:
        """Start a training now. Its bundle takes over only if it passes the usual checks."""
        await models.ask_for_training(dry_run)
        return await get_model()

    @router.get("/models", responses=answers(KeptPage))
    async def list_models() -> Response:
        """Newest first."""
        serving = models.serving.id if models.serving else None
        items = [
            KeptView(
                each.id,
                each.id == serving,
                each.origin,
                moment(each.kept),
                each.refused,
                each.reason,
                each.rows,
            )
            for each in await models.kept()
        ]
        return json_response(KeptPage(items, len(items)))

    @router.get("/models/compare", responses=answers(Comparison, 404))
    async def compare_models(old: ModelId = None, new: ModelId = None) -> Response:
        """On the last day's flows and the ruled attacks. By default, the last two bundles that served."""
        if not models.serving:
            raise NotFoundError("no bundle has been trained yet")
        before, after = (
            await models.fetch(old or await models.earlier()),
            await models.fetch(new or models.serving.id),
        )
        await service.flows.refresh()
        latest = service.flows.stored.clock or 0
        material = await service.sync.call(
            Material.stored, service.sync.store, service.flows.folder, latest, DAY
        )
        return json_response(
            await asyncio.to_thread(material.compare, before, after, service.settings.policy)
        )

    return router
