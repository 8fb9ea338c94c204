import sys

from dentropy.cli import main

sys.exit(main())
