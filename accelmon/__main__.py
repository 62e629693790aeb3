import sys

from accelmon.cli.main import main

sys.exit(main())
