"""Times HeadRoom's step. It runs in an environment that has `headroom-ai`, and nothing of ours.

Each line in is a window and the messages that are new. Each line out is the seconds they took.
"""

import json
import sys
import time

from headroom_step import compressed

for line in sys.stdin:
    window, new = json.loads(line)
    start = time.perf_counter()
    compressed(window, new)
    print(time.perf_counter() - start, flush=True)
