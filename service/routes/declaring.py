"""Making a route of a plain function, which then runs on one of the runtime's threads.

FastAPI fills its parameters from the address. One whose type is a model is read from the body
instead, on that thread. The type that it returns is the reply's in the API document.
"""

from collections.abc import Callable
from inspect import Parameter, getdoc, signature
from typing import Any, Literal

from fastapi import FastAPI, Request
from pydantic import BaseModel

from enfold.service.bodies import REFERENCE, Reply, body_of, read
from enfold.service.runtime import Runtime

_REQUEST = Parameter("request", Parameter.POSITIONAL_OR_KEYWORD, annotation=Request)


class Routes:
    def __init__(self, app: FastAPI, runtime: Runtime) -> None:
        self.app, self.runtime = app, runtime
        self.bodies: list[type[BaseModel]] = []  # whose schemas the API document needs

    def takes(self, model: type[BaseModel], required: bool = True) -> dict[str, Any]:
        """The part of OpenAPI that declares a route's body."""
        self.bodies.append(model)
        schema = {"$ref": REFERENCE.format(model=model.__name__)}
        content = {"application/json": {"schema": schema}}
        return {"requestBody": {"required": required, "content": content}}

    def add(
        self,
        method: str,
        path: str,
        work: Literal["reading", "writing", "writing_sets", "training"],
        needs_body: bool = True,
        is_public: bool = True,
        **options: Any,
    ) -> Callable[[Callable[..., Reply]], None]:
        """`work` names the method of `Runtime` that runs it. `options` go to FastAPI.

        A route that is not public stays out of the API document, and so does its body.
        """

        def declare(answer: Callable[..., Reply]) -> None:
            declared = signature(answer)
            in_body = {
                name: one.annotation
                for name, one in declared.parameters.items()
                if isinstance(one.annotation, type) and issubclass(one.annotation, BaseModel)
            }
            run = getattr(self.runtime, work)

            async def endpoint(request: Request, **in_address: Any) -> Any:
                body = await body_of(request) if in_body else b""

                def answered() -> Reply:
                    parsed = {name: read(model, body) for name, model in in_body.items()}
                    return answer(**in_address, **parsed)

                # A read with a body may take long, so it ends when its client leaves.
                is_watched = work == "reading" and in_body
                return await (run(answered, request) if is_watched else run(answered))

            others = [one for name, one in declared.parameters.items() if name not in in_body]
            vars(endpoint)["__signature__"] = declared.replace(parameters=[_REQUEST, *others])
            if is_public:
                for model in in_body.values():
                    options["openapi_extra"] = self.takes(model, needs_body)
            else:
                options.update(include_in_schema=False, response_model=None)
            options.update(name=answer.__name__, description=getdoc(answer))
            self.app.add_api_route(path, endpoint, methods=[method], **options)

        return declare
