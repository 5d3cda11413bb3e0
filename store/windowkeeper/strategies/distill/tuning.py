"""The numbers by which `distill` shares its room. Those for words are in elide/worth.py."""

# When to cut, and how deeply. These are shares of the room, which is the budget less the floor.
LOW_WATER = 0.4  # what a deep cut fills
TAIL = 0.27  # of what earlier choices leave: what a shallow cut fills
SETTLED = 0.6  # what earlier choices may fill before the cut is deep
CLAIMS = 0.6  # what the claims may fill in a deep cut
FULLEST = 0.8  # and, with the earlier choices, in a shallow one
LEAST_SEEN = 0.3  # of an allowance: left for files and other results, whatever the claims took
WORTH_A_FREE_CUT = 0.75  # of its size: a cut that leaves more is not made
SLOW_FILL = 11  # model calls; a window that took so many may never fill again
GENTLE_LOW_WATER = 0.5  # for such a window's first cut
OVERSIZED = (0.5, 0.7)  # for new results that do not fit: with a long past, and with none

# What it was told. The shares are of the budget.
PASTE = 300  # tokens from which a user's message may be shortened
SHORTENED_PASTE = 120
WORKING_ROOM, WORKING_SHARE = 1500, 0.15  # with less of both left, old pastes are shortened
CROWDED = 0.6  # what the user's words are cut to, once they must be
USUAL_CALL = 500  # tokens; a larger call passes in a step, and must not cost the user's words

# What it has done.
NOTICES = 0.1  # of the room; beyond it, the oldest gaps share a notice
NOTICE = 40  # tokens set aside for one
SPLIT = 15  # tokens that a turn which stays adds to the notices, on average

# The most that each need may claim of the room.
STRONGEST = 0.3  # for the first claim of any
TOLD = 0.3
PLANS = 0.3
FAILURE = 0.06
ANSWERS = 0.15
REPORTS = 0.1
FINDINGS = 0.05
EDITS = 0.3
FAILURE_STEPS = 8  # after which a failure is long past
FINDING = 50  # tokens of prose in a step
SHORTEST_EXCERPT = 100  # tokens

# What is weighed word by word, where a usual word of a result is worth 1.
RECENT_TURN = 23.0
PINNED_TURN = 2.0
STEP = 0.2
OWN_WORD = 2.0  # a word in the model's own message, or in a result too small to shorten
OUTCOME = 40.0  # a short result of the newest turn, which says how the step went
OUTCOME_FADE = 0.8  # for each turn since
SHORT_RESULT = 60  # tokens
STALE = 0.4  # what is left of a result once the same call has been made again
AGEING = 0.05  # only enough that the newer of two copies wins: age predicts little
LATEST_STEPS = 4  # those whose words say what the model is doing
LONGEST_FOCUS = 300  # characters of a call or a request: the rest is content, not a query
QUOTE = 400.0  # a block that is sure to be quoted
NEAR = 20  # pieces after which a mention counts half
# The odds that a block of a file is quoted soon. benchmarks/fit_worth.py fits them.
QUOTE_WEIGHTS = {
    "base": -3.0,
    "age": -0.3,
    "size of the read": -0.5,
    "changed": 0.5,
    "changed lately": 0.5,
    "committed": -0.5,
    "named lately": 0.5,
    "reads": 0.3,
    "read again": -0.5,
    "current": 0.3,
    "not source": -0.5,
    "editing": 0.0,
    "size": 0.8,
    "its words in prose": 0.5,
    "its words in calls": 0.5,
    "first": 0.3,
}

# Past this share of an allowance, a token must earn what it costs to write to the cache and to
# read at every call. The larger the room, the less that is.
UNCONDITIONAL = 0.2
LEAST_RATIO = 0.34
USUAL_ROOM = 4000
GENTLE_THRIFT = 0.25

# A cut's time and memory follow the originals behind the window, so those have a limit too.
MOST_ORIGINALS = 6  # budgets
FEWEST_ORIGINALS = 250_000  # tokens that are allowed under any budget
