"""``python -m deapfs``. The import is absolute because SCOOP runs this file as a script."""

import sys

from deapfs._cli import main

if __name__ == "__main__":
    try:
        main(prog_name="deapfs")
    except SystemExit:
        # SCOOP's own launcher would print a traceback for it, even for status 0, and ignore it.
        scoop = sys.modules.get("scoop")
        if not getattr(scoop, "IS_RUNNING", False) or hasattr(scoop, "PASSES_ON_STATUS"):
            raise
