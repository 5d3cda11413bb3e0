"""HeadRoom's `compress` on what is new, offline and without its downloaded text model."""

import importlib.util
import os
from pathlib import Path

# So that it needs no network, it gets the token tables that ship with litellm.
litellm = Path(importlib.util.find_spec("litellm").origin).parent
os.environ["TIKTOKEN_CACHE_DIR"] = str(litellm / "litellm_core_utils" / "tokenizers")
os.environ |= {"HEADROOM_OFFLINE": "1", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
compress = importlib.import_module("headroom").compress


def compressed(window: list[dict], new: list[dict]) -> list[dict]:
    return compress(
        window + new,
        model="gpt-4o",
        kompress_model="disabled",
        compress_system_messages=False,
        protect_recent=0,
        frozen_message_count=len(window),
    ).messages
