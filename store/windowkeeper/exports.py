"""What `import windowkeeper` offers. The doors use these names, and no others."""

from windowkeeper.accounts.explain import Explanation as Explanation
from windowkeeper.accounts.replay.scoring import Score as Score
from windowkeeper.accounts.replay.trials import Replay as Replay
from windowkeeper.accounts.stats import Savings as Savings, Stats as Stats
from windowkeeper.config import Config as Config, load_config as load_config
from windowkeeper.elide.layout import lay_out as lay_out
from windowkeeper.elide.marker import (
    counted as counted,
    is_only_markers as is_only_markers,
    parse_span as parse_span,
)
from windowkeeper.elide.shorten import shorten as shorten
from windowkeeper.elide.unreadable import has_unreadable as has_unreadable
from windowkeeper.errors import *  # noqa: F403
from windowkeeper.formats import FORMATS as FORMATS
from windowkeeper.formats.base import content_blocks as content_blocks
from windowkeeper.home import find_home as find_home
from windowkeeper.hosts import HOSTS as HOSTS, RELAYED as RELAYED
from windowkeeper.keeper import WindowKeeper as WindowKeeper, WindowView as WindowView
from windowkeeper.ledger.bodies import valid_text as valid_text
from windowkeeper.ledger.reports import FAILURE_LOG as FAILURE_LOG
from windowkeeper.options import Options as Options, schema_of as schema_of
from windowkeeper.recall.listings import Conversation as Conversation
from windowkeeper.recall.model_tools import (
    ReadElidedTool as ReadElidedTool,
    SearchHistoryTool as SearchHistoryTool,
)
from windowkeeper.recall.read import Page as Page
from windowkeeper.recall.resume import RESUME_BUDGET as RESUME_BUDGET
from windowkeeper.recall.search import Found as Found, Hit as Hit
from windowkeeper.recall.sessions import Fold as Fold, Session as Session
from windowkeeper.step.append import Appended as Appended
from windowkeeper.step.batch import Origin as Origin
from windowkeeper.step.compact import Compacted as Compacted
from windowkeeper.step.prepare import Prepared as Prepared
from windowkeeper.tokens import count_tokens as count_tokens
from windowkeeper.transcripts import (
    Transcript as Transcript,
    files_in as files_in,
    read_transcript as read_transcript,
)
from windowkeeper.transcripts.importer import Imported as Imported
from windowkeeper.window.holds import HOLDS as HOLDS
from windowkeeper.window.mending import NEW_TURN as NEW_TURN
from windowkeeper.window.policy import (
    Distill as Distill,
    Policy as Policy,
    SlidingWindow as SlidingWindow,
    SummarizeOldest as SummarizeOldest,
    Summary as Summary,
    TokenBudget as TokenBudget,
    every_option as every_option,
)
from windowkeeper.window.record import WindowRecord as WindowRecord
from windowkeeper.wire.tally import Tally as Tally
