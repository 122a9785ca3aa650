"""``deapfs launch``: SCOOP on one machine, talking through Unix sockets in a private folder.

SCOOP's own launcher binds every interface, and drops the script's exit status. So this one starts
the broker and the workers itself.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

import click

_WORKER = Path(__file__).with_name("launched.py")
# A socket's whole path may have only about a hundred bytes.
_LONGEST_TEMPORARY_FOLDER = 70


@click.command(context_settings={"allow_interspersed_args": False})
@click.option(
    "-n",
    "n_workers",
    type=click.IntRange(min=1),
    metavar="WORKERS",
    help="Processes, counting the script's own.  [default: one for each core]",
)
@click.argument("script")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def launch(n_workers: int | None, script: str, arguments: tuple[str, ...]) -> None:
    """Run a Python script under SCOOP on this machine, with no open port.

    Every worker imports SCRIPT, so put its work under if __name__ == "__main__". The exit status
    is the script's. SCRIPT may also be the word deapfs:

    \b
    deapfs launch -n 4 deapfs compare wine -a isbpso,ga
    """
    import joblib

    if os.name != "posix":
        raise click.ClickException("deapfs launch needs Unix sockets; set n_jobs or --jobs instead")
    if script == "deapfs":
        script = str(Path(__file__).parents[1] / "__main__.py")
    Path(script).open().close()  # One error, where each worker would give its own.
    status = _run(n_workers or joblib.cpu_count(), [script, *arguments])
    raise click.exceptions.Exit(status if status >= 0 else 128 - status)


def _run(n_workers: int, argv: list[str]) -> int:
    workers: list[subprocess.Popen[bytes]] = []

    def pass_on(number: int, _: object) -> None:
        if not workers:
            sys.exit(128 + number)
        _signal(workers[0], number)

    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
            if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                stack.callback(signal.signal, number, signal.signal(number, pass_on))
        is_short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_TEMPORARY_FOLDER
        folder = tempfile.mkdtemp(prefix="deapfs-", dir=None if is_short else "/tmp")
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        _start_broker(folder)
        # The workers watch this pipe, which closes even if this process is killed.
        lifeline, held = os.pipe()
        stack.callback(os.close, held)
        stack.callback(os.close, lifeline)
        stack.callback(_end, workers)
        for rank in range(n_workers):
            settings = map(str, (folder, lifeline, n_workers, rank))
            workers.append(
                subprocess.Popen(
                    # A helper is killed in the end, so what it prints must not wait in a buffer.
                    [sys.executable, "-Pu" if rank else "-P", _WORKER, *settings, *argv],
                    stdin=subprocess.DEVNULL if rank else None,
                    pass_fds=[lifeline],
                    start_new_session=True,  # Its own children can then be ended with it.
                )
            )
        return workers[0].wait()


def _start_broker(folder: str) -> None:
    from scoop.broker.brokerzmq import Broker

    broker = Broker(f"ipc://{folder}/1", f"ipc://{folder}/2")
    threading.Thread(target=broker.run, daemon=True).start()


def _end(workers: list["subprocess.Popen[bytes]"]) -> None:
    for worker in workers:
        _signal(worker, signal.SIGKILL)
    for worker in workers:
        worker.wait()


def _signal(worker: "subprocess.Popen[bytes]", number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(worker.pid, number)
