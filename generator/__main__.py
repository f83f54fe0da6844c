"""`python -m generator` is the `indexsmith` command, in a checkout."""

import sys

from .cli import main

sys.exit(main())
