"""The `chebycf` command."""

import os
import sys
import warnings

from chebycf.errors import ChebyCFError
from chebycf.progress import printable, say


def main() -> None:
    """Run a command. A user's mistake ends in one plain line and the exit status 1."""
    from chebycf.cli.app import app

    # We run BLAS on one thread, so its own would only spin while the libraries load.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
                app(prog_name="chebycf")
        finally:
            sys.stdout.flush()
    except ChebyCFError as error:
        sys.exit(f"Error: {printable(error)}")
    except MemoryError:
        sys.exit("Error: out of memory. A smaller --eta, -n or --threads needs less.")
    except BrokenPipeError:
        sys.exit(1)
    except OSError as error:  # Errors about files are named where they arise, and one about a stream has no name.
        sys.exit(f"Error: {printable(error.filename or 'Cannot write the output')}: {error.strerror or error}.")
