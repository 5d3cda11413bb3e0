"""The numbers by which `distill` shares its room. Those for words are in elide/worth.py."""

WORTH_A_FREE_CUT = 0.75  # of its size: a cut that leaves more is not made

USUAL_CALL = 500  # tokens; a larger call passes in a step, and must not cost the user's words
CROWDED = 0.75  # of the budget: what the user's words are cut to, once they must be

# Shares of the room, which is the budget less the floor.
LOW_WATER = 0.33  # for the past, in a deep cut
TAIL = 0.27  # of what earlier choices leave, for the turns since
SETTLED = 0.6  # what earlier choices may fill before the cut is deep
ANSWERS = 0.4  # beyond it, the oldest answers go
OVERSIZED = (0.4, 0.6)  # for new results that do not fit: with a long past, and with none
NOTICES = 0.04
NOTICE = 50  # tokens set aside for one notice

# A window that took this many model calls to fill may never fill again, so its first cut is gentle.
SLOW_FILL = 11
GENTLE_LOW_WATER = 0.5
GENTLE_THRIFT = 0.25

# A cut's time and memory follow the originals behind the window, so those have a limit too.
MOST_ORIGINALS = 6  # budgets
FEWEST_ORIGINALS = 250_000  # tokens that are allowed under any budget

LATEST_STEPS = 4  # those whose words say what the model is doing
LONGEST_FOCUS = 300  # characters of a call or a request: the rest is content, not a query

# Worth, where a usual word of a result is worth 1.
RECENT_TURN = 23.0
PINNED_TURN = 2.0
STEP = 0.2
OWN_WORD = 2.0  # a word in the model's own message, or in a result too small to shorten
OUTCOME = 40.0  # a short result of the newest turn, which says how the step went
OUTCOME_FADE = 0.8  # for each turn since
SHORT_RESULT = 60  # tokens
STALE = 0.4  # what is left of a result once the same call has been made again
AGEING = 0.05  # only enough that the newer of two copies wins: age predicts little

# Past this share of an allowance, a token must earn what it costs to write to the cache and to
# read at every call. The larger the room, the less that is.
UNCONDITIONAL = 0.2
LEAST_RATIO = 0.34
USUAL_ROOM = 4000
