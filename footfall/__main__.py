import sys

from footfall.services.cli.main import main

sys.exit(main())
