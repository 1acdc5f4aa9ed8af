"""Compiling a helper only as far as a kernel needs it.

numba would optimise each helper and turn it into machine code, with all the helpers that it calls
inlined, and then do the same for its caller. Nobody runs that code, since only kernels are called.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _LinkedOnly(JITCodeLibrary):
    """A helper's LLVM module, which is linked into its callers and optimised there."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> Any:
        """Stand in for the code generator, which numba asks only to `set_env`."""
        return self

    def set_env(self, name: str, environment: object) -> None:
        """There is no machine code to hand an environment to."""


class HelperCompiler(Compiler):
    """numba's compiler, made to build a module that is only ever linked into a kernel."""

    def __init__(self, typing_context: Any, target_context: Any, _library: Any, *rest: Any) -> None:
        library = _LinkedOnly(target_context.codegen(), "helper")
        super().__init__(typing_context, target_context, library, *rest)
