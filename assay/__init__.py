"""What an application, or a package that extends Assay, imports. Names load when first used."""

from typing import TYPE_CHECKING

from methods.released import forward

if TYPE_CHECKING:
    from methods.rendering.application import open_prompt as open_prompt
else:
    __getattr__ = forward(
        {
            "open_prompt": "methods.rendering.application:open_prompt",
            "Prompt": "methods.rendering.prompt:Prompt",
            "InterfaceError": "methods.rendering.generated.calls:InterfaceError",
        }
    )
