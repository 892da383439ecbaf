"""The route of the Gram layer."""

from fastapi import FastAPI, Request, Response

from enfold.schema.overlap import OverlapReply, OverlapRequest
from enfold.service.bodies import Body, read, takes
from enfold.service.guard import limits
from enfold.service.runtime import Runtime

BODIES = (OverlapRequest,)


def add_routes(app: FastAPI, runtime: Runtime) -> None:
    @app.post("/overlap/embed", response_model=OverlapReply, openapi_extra=takes(OverlapRequest))
    async def embed_overlap(body: Body, request: Request) -> Response:
        """Signed vectors, whose inner product is 0 for sets that share fewer than `s` tokens."""

        def work() -> OverlapReply:
            asked = read(OverlapRequest, body)
            limits.check_count(runtime.policy, asked.sets, "sets")
            for place, elements in enumerate(asked.sets):
                limits.check_elements(runtime.policy, elements, f"sets[{place}]")
            reply = runtime.database.collection(asked.collection).embed_overlap(asked)
            runtime.metrics.observe_overlap(asked.collection, reply)
            return reply

        return await runtime.reading(work, request)
