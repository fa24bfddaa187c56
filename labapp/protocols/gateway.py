"""`models.gateway`: the model that an application calls through Assay."""

from collections.abc import Mapping

from methods.core.errors import AssayError
from methods.core.gateway import GATEWAY
from methods.core.targets import TARGET
from methods.dialects.spec import ModelSpec


def with_gateway(models: dict[str, ModelSpec]) -> dict[str, ModelSpec]:
    """An application's tokens are then that model's, and so are its prices."""
    if not (behind := models.get(GATEWAY)):
        return models
    if TARGET not in models or not models[TARGET].application:
        raise AssayError("models.gateway is only for a target that is an application or function.")
    prices = {"input_price": behind.input_price, "output_price": behind.output_price}
    return {
        role: model.model_copy(update=prices) if model.application else model
        for role, model in models.items()
    }


def application_warnings(models: Mapping[str, ModelSpec]) -> list[str]:
    if not (target := models.get(TARGET)) or not target.application:
        return []
    if behind := models.get(GATEWAY):
        return [
            f"The budget holds for what {target.name} asks of {behind.name} through the gateway. "
            "This plan counts one such call for each case."
        ]
    return [
        f"Assay limits the calls to {target.name}, but cannot cap what it spends inside. Tokens "
        "and dollars are only what it reports, unless it calls its model through models.gateway."
    ]
