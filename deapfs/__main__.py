"""``python -m deapfs``. The import is absolute because SCOOP runs this file as a script."""

import sys

from deapfs._cli import main

if __name__ == "__main__":
    try:
        main(prog_name="deapfs")
    except SystemExit:
        # SCOOP would print a traceback for it, even for status 0, and ignore the status.
        if not getattr(sys.modules.get("scoop"), "IS_RUNNING", False):
            raise
