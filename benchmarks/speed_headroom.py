"""Times HeadRoom's step. It runs in an environment that has `headroom-ai`, and nothing of ours.

Each line in is a window and the messages that are new. Each line out is the seconds they took.
"""

import importlib.util
import json
import os
import sys
import time
from pathlib import Path

# So that it needs no network, it gets the token tables that ship with litellm.
litellm = Path(importlib.util.find_spec("litellm").origin).parent
os.environ["TIKTOKEN_CACHE_DIR"] = str(litellm / "litellm_core_utils" / "tokenizers")
os.environ |= {"HEADROOM_OFFLINE": "1", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
compress = importlib.import_module("headroom").compress

for line in sys.stdin:
    window, new = json.loads(line)
    start = time.perf_counter()
    compress(
        window + new,
        model="gpt-4o",
        kompress_model="disabled",
        compress_system_messages=False,
        protect_recent=0,
        frozen_message_count=len(window),
    )
    print(time.perf_counter() - start, flush=True)
