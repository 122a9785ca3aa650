"""The script of each SCOOP worker that ``deapfs launch`` starts. Worker 0 runs the user's."""

import os
import runpy
import shutil
import signal
import sys
import threading
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import greenlet
import scoop
import zmq
from scoop.bootstrap.__main__ import Bootstrap


def work(folder: str, lifeline: str, size: str, rank: str, script: str, *arguments: str) -> None:
    threading.Thread(target=_end_with_launcher, args=(int(lifeline), folder), daemon=True).start()
    settings = ["--size", size, "--brokerHostname=127.0.0.1", "--taskPort=1", "--metaPort=2"]
    bootstrap = Bootstrap()
    bootstrap.makeParser()
    bootstrap.args = bootstrap.parser.parse_args(settings)
    vars(bootstrap.args).update(
        origin=rank == "0", executable=script, args=list(arguments), workingDirectory=os.getcwd()
    )
    bootstrap.log = scoop.utils.initLogging()
    bootstrap.setScoop()
    _use_unix_sockets(folder)

    sys.argv = [script, *arguments]
    sys.path.insert(0, str(Path(script).resolve().parent))
    if scoop.IS_ORIGIN:
        _run_script(script)
    else:
        # Tasks name the script's functions as those of __main__.
        sys.modules["__main__"] = ModuleType("__main__")
        bootstrap.run(vars(sys.modules["__main__"]))


def _end_with_launcher(lifeline: int, folder: str) -> None:
    os.read(lifeline, 1)
    shutil.rmtree(folder, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)


def _use_unix_sockets(folder: str) -> None:
    """Make each port of SCOOP's a file in `folder`. The script's own sockets stay as they are."""
    from scoop._comm import scoopzmq

    def file_of(address: str) -> str:
        return f"{folder}/{address.rpartition(':')[2]}"

    class Socket(zmq.Socket[bytes]):
        def bind(self, address: str) -> Any:
            # SCOOP draws ports until one is free, but ZeroMQ would take over a file in use.
            Path(file_of(address) + ".taken").touch(exist_ok=False)
            return super().bind(f"ipc://{file_of(address)}")

        def connect(self, address: str) -> Any:
            return super().connect(f"ipc://{file_of(address)}")

    class Context(zmq.Context[Socket]):
        def socket(self, socket_type: int, socket_class: Any = Socket, **options: Any) -> Socket:
            return super().socket(socket_type, socket_class, **options)

    scoopzmq.zmq = SimpleNamespace(**vars(zmq) | {"Context": Context})


def _run_script(script: str) -> None:
    """Run it as SCOOP's root task, but let it end as it would under plain Python."""
    from scoop import futures

    outside, excepthook = greenlet.getcurrent(), sys.excepthook

    def root_task() -> None:
        inside = greenlet.getcurrent()

        def interrupt(*_: object) -> None:
            # While the script waits for results, SCOOP's scheduler would get its Ctrl-C.
            is_waiting = greenlet.getcurrent() is inside.parent
            (inside if is_waiting else greenlet.getcurrent()).throw(KeyboardInterrupt)

        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, interrupt)
        sys.excepthook, scoop.PASSES_ON_STATUS = excepthook, True
        try:
            runpy.run_path(script, run_name="__main__")
        except BaseException as error:
            outside.switch(error)  # SCOOP would print it to standard output, and exit with 1.
        outside.switch(None)

    if (error := futures._startup(root_task)) is not None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        raise error


if __name__ == "__main__":
    work(*sys.argv[1:])
