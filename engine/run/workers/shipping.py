"""What a worker needs of a study, sent to it once however many tasks it does."""

import annotationlib
import contextlib
import functools
import io
import pickle
import pkgutil
import sys
import threading
import types
from collections.abc import Callable, Iterator

import cloudpickle
import numpy as np
from threadpoolctl import ThreadpoolController

from rhosim.engine.errors import InputError, RunError
from rhosim.engine.plugins import opened
from rhosim.engine.plugins.bundle import Bundle
from rhosim.engine.plugins.loading import load
from rhosim.engine.steps.arguments import is_unevaluated
from rhosim.engine.steps.forms.guards import GLOBAL_GENERATORS, sheltered
from rhosim.engine.steps.program import Program
from rhosim.engine.versions import code_digest
lazy from rhosim.engine.spec.study import Study

_one_task_at_a_time = threading.Lock()  # warnings and the global generators belong to the whole process


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Sends the global generators by name: a worker must draw from its own, which it seeds."""

    def reducer_override(self, value: object) -> object:
        for number, generator in enumerate(GLOBAL_GENERATORS):
            if value is generator:
                return _global_generator, (number,)
        if (
            isinstance(value, np.ufunc)
            and getattr(sys.modules.get("scipy.special"), name := value.__name__, 0) is value
        ):
            return pkgutil.resolve_name, (f"scipy.special:{name}",)  # or pickle names any module that has it
        if isinstance(value, types.LazyImportType):
            return _same, (value.resolve(),)
        if isinstance(value, types.FunctionType) and value.__annotate__:  # cloudpickle evaluates all annotations
            found = annotationlib.get_annotations(value, format=annotationlib.Format.FORWARDREF)
            if any(map(is_unevaluated, found.values())):
                written = annotationlib.get_annotations(value, format=annotationlib.Format.STRING)
                value.__annotations__ = written | {name: one for name, one in found.items() if not is_unevaluated(one)}
        return super().reducer_override(value)


def _same(value: object) -> object:
    return value


def _global_generator(number: int) -> object:
    return GLOBAL_GENERATORS[number]


def pickled(value: object) -> bytes:
    _Pickler(buffer := io.BytesIO()).dump(value)
    return buffer.getvalue()


def pack(study: Study) -> bytes:
    """The program is pickled apart, since it can be read only once the plugins are in place."""
    modules = {sys.modules.get(step.function.__module__) for step in study.program.steps if study.is_from_session(step)}
    by_value = [module for module in modules if module and module.__name__ != "__main__"]
    for module in by_value:
        cloudpickle.register_pickle_by_value(module)
    try:
        return pickle.dumps((code_digest(), study.bundle, pickled(study.program)))
    except (pickle.PicklingError, TypeError, ImportError) as error:
        raise InputError(f"your functions use something that cannot be sent to a worker: {error}") from None
    finally:
        for module in by_value:
            cloudpickle.unregister_pickle_by_value(module)


class Site:
    """A study in the process that works on it. `reload` gives it the state of a process that has just begun."""

    def __init__(self, bundle: Bundle, read_program: Callable[[], Program]) -> None:
        self.bundle, self._read_program = bundle, read_program
        if bundle.sources and bundle not in sys.meta_path:
            load(bundle)
        self.program = read_program()

    @classmethod
    def unpacked(cls, shipment: bytes) -> Site:
        code, bundle, program = pickle.loads(shipment)
        if code != code_digest():
            raise RunError(
                "a worker has different code: install the same rhosim, NumPy, Numba and SciPy on every machine"
            )
        return cls(bundle, functools.partial(pickle.loads, program))

    def reload(self) -> None:
        if self.bundle.sources:
            load(self.bundle)
        self.program = self._read_program()

    @contextlib.contextmanager
    def running_steps(self) -> Iterator[None]:
        watching = opened.log.watching() if self.bundle.sources else contextlib.nullcontext()
        # BLAS rounds differently on more threads.
        with (
            _one_task_at_a_time,
            _thread_pools(len(sys.modules)).limit(limits=1),
            sheltered(),
            watching,
            self._with_their_modules(),
        ):
            yield

    @contextlib.contextmanager
    def _with_their_modules(self) -> Iterator[None]:
        """Numba cannot link a recursive function of a module that came by value, unless the name is known."""
        modules = {step.function.__module__ for step in self.program.steps if step.is_users}
        names = [name for name in modules if name and name not in sys.modules]
        sys.modules.update({name: types.ModuleType(name) for name in names})
        try:
            yield
        finally:
            for name in names:
                del sys.modules[name]

    def files_opened(self) -> opened.Opened:
        return opened.log.so_far() if self.bundle.sources else opened.nothing_opened()


type Work[Result] = Callable[[Site, bytes], Result]  # the bytes are a pickled request, which may hold a plugin's class
_sites: dict[str, Site] = {}


def at_site[Result](run: str, fetch: Callable[[], bytes], work: Work[Result], request: bytes) -> Result:
    """`fetch` gives the shipment, and is called only for this process's first task of the run."""
    with _one_task_at_a_time:
        if run not in _sites:
            _sites.clear()
            _sites[run] = Site.unpacked(fetch())
        site = _sites[run]
    return work(site, request)


def numbered_at_site[Result](
    number: int, run: str, fetch: Callable[[], bytes], work: Work[Result], request: bytes
) -> tuple[int, Result]:
    """For results that come back in any order."""
    return number, at_site(run, fetch, work, request)


@functools.lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """Looked for again when more modules have been imported."""
    return ThreadpoolController()
