import sys

from inferproof.cli import main

sys.exit(main())
