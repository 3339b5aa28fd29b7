"""An R process that holds one plugin."""

import os
import shutil
import subprocess
import sys
import uuid
from pathlib import Path
from typing import Any

from rhosim.engine.errors import InputError, RunError
from rhosim.engine.files import scratch_folder
from rhosim.engine.steps.forms.r.decoding import unserialized
from rhosim.engine.steps.forms.r.encoding import serialized
from rhosim.engine.steps.watch import watch

_SERVER = Path(__file__).with_name("server.R")


class Session:
    def __init__(self, plugin: str) -> None:
        if (program := shutil.which("Rscript")) is None:
            raise InputError(f"{plugin}: a plugin in R needs R. Install it, so that `Rscript` is on the PATH")
        self._plugin, self._token = plugin, uuid.uuid4().hex.encode() + b"\n"
        self._exchange = scratch_folder() / f"r-{uuid.uuid4().hex}"
        self._process = subprocess.Popen(
            [program, _SERVER, self._exchange],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"TMPDIR": str(scratch_folder())},  # R cannot remove its own files if it is killed
        )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, kind: str, **request: object) -> Any:
        requests, printed = self._process.stdin, self._process.stdout
        assert requests and printed
        self._exchange.write_bytes(serialized({"kind": kind, **request}))
        try:
            requests.write(self._token)
            requests.flush()
            while (line := printed.readline().replace(b"\r", b"")) and not line.endswith(self._token):
                sys.stderr.write(line.decode(errors="replace"))
        except BrokenPipeError:
            line = b""
        except BaseException:  # its answer would be taken for that to the next request
            self.close()
            raise
        if not line:
            raise self._ended()
        answer = unserialized(self._exchange.read_bytes())
        if "error" in answer:
            raise InputError(f"{self._plugin}: the plugin failed:\n{answer['error']}")
        return answer["value"]

    def close(self) -> None:
        try:
            self._process.communicate(timeout=0.5)  # it ends with its input, and removes its temporary files
        except subprocess.TimeoutExpired, ValueError:
            self._process.kill()
            self._process.wait()
        self._exchange.unlink(missing_ok=True)

    def _ended(self) -> RunError:
        """A worker dies by R's signal, so that a crash is judged as one of its own would be."""
        status = self._process.wait()
        if status < 0 and watch.beacon_path:
            os.kill(os.getpid(), -status)
        return RunError(f"R ended with status {status} while it ran {self._plugin}")
