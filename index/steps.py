"""Steps: the functions that a large kernel is made of. Python cannot call them.

numba optimises each function that it compiles together with all that it calls, so code at a depth
of seven is optimised seven times. A step is only translated, and LLVM first sees it in the kernel.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from numba.core import codegen, compiler, types
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from enfold.index.jit import Function


class _Translation(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, _module: Any) -> None:
        pass

    def finalize(self) -> None:
        self._finalized = True

    @property
    def with_callees(self) -> list[Any]:
        """Each after those that call it, since the linker drops a function that nothing calls."""
        last_first: dict[Any, None] = {}
        for callee in dict.fromkeys(self._linking_libraries):
            last_first |= dict.fromkeys(reversed(getattr(callee, "with_callees", [callee])))
        return [self, *reversed(last_first)]

    def _get_module_for_linking(self) -> Any:
        for function in self._final_module.functions:
            if not function.is_declaration and function.linkage.name == "external":
                function.linkage = "linkonce_odr"
        return self._final_module


@cache
def _translated(function: Callable[..., Any], arguments: tuple[Any, ...], inline: bool) -> Any:
    flags, target = compiler.Flags(), cpu_target.target_context
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.nrt, flags.error_model, flags.forceinline = True, "numpy", inline
    library = _Translation(target.codegen(), function.__qualname__)
    contexts = (cpu_target.typing_context, target)
    return compiler.compile_extra(*contexts, function, arguments, None, flags, {}, library)


def step(function: Function, inline: bool = False) -> Function:
    class Typing(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, arguments: Any, _keywords: Any) -> Any:
            return _translated(function, tuple(map(types.unliteral, arguments)), inline).signature

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        translated = _translated(function, signature.args, inline)
        context.add_linking_libs(translated.library.with_callees)
        return context.call_internal(builder, translated.fndesc, signature, values)

    infer_global(function, types.Function(Typing))
    lower_builtin(function, types.VarArg(types.Any))(emit)
    return function


def inlined(function: Function) -> Function:
    """A step that is too small to be worth a call."""
    return step(function, inline=True)
