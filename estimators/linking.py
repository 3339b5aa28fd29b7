"""Compiling a large kernel once, however many kernels call it. This uses Numba's private code libraries.

Numba copies each callee into its caller and optimises it again there, so a likelihood under six layers of search is
compiled seven times. Here a kernel that is too large to be inlined is called where it already is in memory.
"""

import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

from numba.core import codegen, compiler

_MOST_INSTRUCTIONS_COPIED = 400  # several times what LLVM would inline
_WRAPPERS = ("_ZN7cpython", "cfunc.")
type Code = tuple[str, str, tuple[bytes, bytes]]  # a library as Numba stores it, with machine code and bitcode


class Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    """The code of one kernel and its small callees. `large_callees` has all that it reaches, each after its own."""

    def __init__(self, generator: Any, name: str) -> None:
        super().__init__(generator, name)
        self.is_large = False
        self.large_callees: dict[Library, None] = {}
        self._small_callees: dict[Library, None] = {}
        self._code: Code | None = None

    @classmethod
    def adopt(cls, loaded: Any, code: Code, is_large: bool, large_callees: list[Library]) -> Library:
        """Numba loads every library as a plain one."""
        loaded.__class__ = cls
        loaded._code, loaded.is_large, loaded.large_callees = code, is_large, dict.fromkeys(large_callees)
        return loaded  # type: ignore[no-any-return]

    def add_llvm_module(self, module: Any) -> None:
        """The wrappers that unpack Python's arguments are long, and gain next to nothing from being optimised."""
        for function in module.functions:
            if function.name.startswith(_WRAPPERS) and not function.is_declaration:
                function.add_function_attribute("noinline")  # which LLVM demands with the next
                function.add_function_attribute("optnone")
        super().add_llvm_module(module)

    def add_linking_library(self, library: Any) -> None:
        if isinstance(library, Library):
            self._reload_init.update(library._reload_init)
            self.large_callees |= library.large_callees
            (self.large_callees if library.is_large else self._small_callees)[library] = None
        else:
            super().add_linking_library(library)

    def finalize(self) -> None:
        for callee in self._small_callees:
            self._final_module.link_in(callee._own_module(), preserve=True)
        super().finalize()

    def serialize_using_object_code(self) -> Code:
        if not self._code:
            self._code = self.name, "object", (self._get_compiled_object(), self._own_module().as_bitcode())
        return self._code

    def _own_module(self) -> Any:
        return super()._get_module_for_linking()

    def _get_module_for_linking(self) -> Any:
        """A function that is not ours gets a copy of everything, since Numba's own cache may store it."""
        whole = self._own_module().clone()
        for callee in reversed(self.large_callees):
            whole.link_in(callee._own_module(), preserve=True)
        return whole


class Compiler(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        library = self.state.library = Library(self.state.targetctx.codegen(), function.__qualname__)
        library.enable_object_caching()
        compiled = super().compile_extra(function)
        if not (self.state.flags.forceinline or library.has_dynamic_globals):
            blocks = library.get_function(compiled.fndesc.mangled_name).blocks
            instructions = (instruction for block in blocks for instruction in block.instructions)
            library.is_large = any(itertools.islice(instructions, _MOST_INSTRUCTIONS_COPIED, None))
        return compiled


class Links(NamedTuple):
    """Stored beside a kernel's code. Its callees go with it, because each process gives them other symbols."""

    is_large: bool
    large_callees: list[Code]


def links_of(library: Any) -> Links | None:
    if not isinstance(library, Library):
        return None
    return Links(library.is_large, [callee.serialize_using_object_code() for callee in library.large_callees])


def rebuild(context: Any, reduced: tuple[Any, ...], links: Links | None) -> Any:
    """The compiled kernel, from what `CompileResult._reduce` gave."""
    callees = [_load_callee(context.codegen(), code) for code in links.large_callees] if links else []
    compiled = compiler.CompileResult._rebuild(context, *reduced)
    if links:
        Library.adopt(compiled.library, reduced[0], links.is_large, callees)
    return compiled


@functools.cache
def _load_callee(generator: Any, code: Code) -> Library:
    return Library.adopt(generator.unserialize_library(code), code, is_large=True, large_callees=[])
