"""Makes `python -m sbibench` the same as `sbibench`."""

import sys

from sbibench.cli import main

sys.exit(main())
