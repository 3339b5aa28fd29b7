"""The one place where compiled steps reach into Numba's compiler."""

from typing import Any

from numba import types
from numba.core import cgutils, compiler, lowering, typed_passes
from numba.core.compiler_machinery import register_pass
from numba.extending import intrinsic

Untyped = Any  # Numba's compiler has no type annotations


@intrinsic  # type: ignore[untyped-decorator]
def attempt(typing: Untyped, function: Untyped, arguments: Untyped) -> Untyped:
    """Call a function, and return a number for what it raised, or else 0, and its result.

    Exceptions with the same fixed message have the same number. `except` could not tell any two apart.
    """
    signature = function.get_call_type(typing, tuple(arguments), {})
    compiled = function.dispatcher.overloads[signature.args]
    returned = types.Tuple((types.int64, signature.return_type))

    def generate(context: Untyped, builder: Untyped, _: Untyped, values: Untyped) -> Untyped:
        given = zip(cgutils.unpack_tuple(builder, values[1], len(arguments)), arguments, signature.args, strict=True)
        cast = [context.cast(builder, value, have, want) for value, have, want in given]
        context.add_linking_libs([compiled.library])
        status, result = context.call_internal_no_propagate(builder, compiled.fndesc, signature, cast)
        address = builder.ptrtoint(status.excinfoptr, cgutils.intp_t)
        raised = builder.select(status.is_user_exc, address, cgutils.intp_t(-1))
        return context.make_tuple(
            builder, returned, [builder.select(status.is_error, raised, cgutils.intp_t(0)), result]
        )

    return returned(function, arguments), generate


@intrinsic  # type: ignore[untyped-decorator]
def unowned(typing: Untyped, array: Untyped) -> Untyped:
    """The same array without a reference count, for a caller that keeps it alive. Its views then cost nothing."""

    def generate(context: Untyped, builder: Untyped, _: Untyped, values: Untyped) -> Untyped:
        view = context.make_array(array)(context, builder, values[0])
        view.meminfo, view.parent = view.meminfo.type(None), view.parent.type(None)
        return view._getvalue()

    return array(array), generate


class _Releasing(lowering.Lower):  # type: ignore[misc]
    """Releases a function's arrays when an exception passes through it, where Numba would leak them."""

    _disable_sroa_like_opt = True  # so that each variable has a slot, which is null while it holds nothing

    def post_lower(self) -> None:
        for block in list(self.function.blocks):
            last = block.terminator
            if last is not None and last.opname == "ret" and getattr(last.return_value, "constant", None) != 0:
                block.instructions.remove(last)
                block.terminator = None
                self.builder.position_at_end(block)
                for name, slot in self.varmap.items():
                    self.decref(self.typeof(name), self.builder.load(slot))
                self.builder.ret(last.return_value)
        super().post_lower()


@register_pass(mutates_CFG=True, analysis_only=False)
class _ReleasingLowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "rhosim_releasing_lowering"
    lowering_class = _Releasing


class ReleasingCompiler(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Untyped]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        if not self.state.func_id.is_generator:
            usual = typed_passes.NativeLowering
            pipeline.passes = [(_ReleasingLowering if step is usual else step, text) for step, text in pipeline.passes]
            pipeline.finalize()
        return [pipeline]
