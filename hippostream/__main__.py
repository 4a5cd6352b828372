import sys

from hippostream.cli import main

sys.exit(main())
