"""Every number by which `distill` and its excerpts trade one thing against another."""

# When to cut, and how deeply. These are shares of the room, which is the budget less the floor.
LOW_WATER = 0.4  # what a deep cut fills
TAIL = 0.27  # of what earlier choices leave: what a shallow cut fills
SETTLED = 0.6  # what earlier choices may fill before the cut is deep
FULLEST = 0.75  # no cut leaves more, unless it has to
OVERSIZED = 0.75  # for new results that do not fit
LEAST_SEEN = 0.12  # for files and other results, whatever the claims took
# A token must earn what it costs to write to the cache and to read at every call. This is its
# least worth, times the square root of the room: the larger the room, the less one token matters.
LEAST_WORTH = 21.0

# What it was told, in tokens.
PASTE = 300  # from which a user's message may be shortened
WORKING_ROOM = 1500  # with less left, old pastes are shortened
CROWDED = 0.6  # of the budget: what the user's words are cut to, once they must be
SHORT = 60  # a result this short is an outcome, and prose any longer is a finding

# What it has done.
NOTICES = 0.1  # of the room; beyond it, the oldest gaps share a notice
SPLIT = 15  # tokens that a turn which stays adds to the notices, on average

# The most that a need may claim of the room.
MAJOR_NEED = 0.3  # answers from the user, plans, and the strongest claim of any other need
MINOR_NEED = 0.06
EDITS = 0.2
LATEST_STEPS = 6  # those that say what the model is doing, and how that went

# What is weighed word by word, where a usual word of a result is worth 1.
RECENT_TURN = 23.0
PINNED_TURN = 2.0
OWN_WORD = 2.0  # a word in the model's own message, or in a result too small to shorten
STALE = 0.4  # what is left of a result once the same call has been made again
AGEING = 0.05  # only enough that the newer of two copies wins: age predicts little
NEAR = 20  # pieces after which a mention counts half
# These are set, not fitted: a model needs an error, or the line that it asked for, without ever
# quoting it.
PLAIN_TOKEN = 0.001
VITAL_LINE = 14.0  # when it is the only one; the more there are, the less each stands out
FOCUS = 30.0  # an id that was asked about, or any word of a query or of what to keep
REQUEST = 4.0  # an ordinary word of the user's request

# How an excerpt reads, in tokens.
HOLE_PENALTY = 4  # what a hole is worth avoiding beyond its price
SMALLEST_BLOCK, LARGEST_BLOCK = 40, 400  # of a file; a larger definition is divided
SHORTEST_REPEAT = 50  # that is worth a marker

# benchmarks/fit_worth.py fits these to what models went on to use. Each is the logarithm of a
# factor: a word's worth is the product of its own, its result's and its line's.
WORD_WEIGHTS = {
    "said": 0.83,  # how often the model has used it
    "said lately": 1.3,  # in prose or in a plan
    "invented": -0.9,  # the model used it before any result did, and so could again
    "lines": 0.47,  # how many lines of each result have it
    "familiar": 0.72,  # it looks like a word that the model took from a result
    "related": 0.6,  # its parts are in the task
    "clock": -0.64,
}
RESULT_WEIGHTS = {
    "crowded": -0.32,  # how many words it has
    "current": 0.46,  # it came after the current request
}
LINE_WEIGHTS = {
    "rating": 0.2,  # by its kind of output
    "named": 0.57,  # it has a word of the task or the latest calls
}
# A block of a file is worth this besides its words, since an edit must quote it.
QUOTED_TOKEN = 0.25
BLOCK_WEIGHTS = {
    "age": -0.28,
    "by a command": -0.64,  # and not by a tool for files, as before an edit
    "reads": 0.29,  # of its file
    "said": 0.53,  # its words, lately
    "sought": 0.48,  # its words or its file, in a recent search
    "imports": 0.5,
}
