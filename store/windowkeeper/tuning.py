"""Every number by which `distill` and its excerpts trade one thing against another."""

# When to cut, and how deeply. These are shares of the room, which is the budget less the floor.
LOW_WATER = 0.45  # what a deep cut fills
TAIL = 0.13  # of what earlier choices leave: what a shallow cut fills
FULLEST = 0.77  # what earlier choices and the needs may fill; beyond it, the cut is deep
OVERSIZED = 0.75  # for new results that do not fit
LEAST_SEEN = 0.06  # for files and other results, whatever the claims took
LEAST_WORTH = 0.21  # of a token, to earn what it costs to write to the cache and read at each call
SMALL_ROOM = 3000  # tokens; in a smaller room that worth is less
USUAL_ROOM = 26_000  # tokens; in a larger room that worth is less, and the needs take no more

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
MINOR_NEED = 0.03
EDITS = 0.18
LEAST_NEED = 300  # tokens, where such a share would not hold one step
LATEST_STEPS = 6  # those that say what the model is doing, and how that went

# What is weighed word by word, where a usual word of a result is worth 1.
RECENT_TURN = 12.0
PINNED_TURN = 2.0
OWN_WORD = 2.0  # a word in the model's own message, or in a result too small to shorten
STALE = 0.4  # what is left of a result once the same call has been made again
AGEING = 0.05  # only enough that the newer of two copies wins: age predicts little
NEAR = 20  # pieces after which a mention counts half
# These are set, not fitted: a model needs an error, or the line that it asked for, without ever
# quoting it.
PLAIN_TOKEN = 0.001
VITAL_LINE = 16.0  # when it is the only one; the more there are, the less each stands out
FAILURE_TOKEN = 0.6  # of an error in a new result
BESIDE_A_FAILURE = 0.05  # what is then left of the worth of words
FOCUS = 45.0  # an id that was asked about, or any word of a query or of what to keep
REQUEST = 4.0  # an ordinary word of the user's request

# How an excerpt reads, in tokens.
HOLE_PENALTY = 8  # what a hole is worth avoiding beyond its price
SMALLEST_BLOCK, LARGEST_BLOCK = 40, 400  # of a file; a larger definition is divided
SHORTEST_REPEAT = 50  # that is worth a marker

# These are near what benchmarks/fit_worth.py fits to recorded runs. Each is the logarithm of a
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
    "named": 0.57,  # it has a word of the task or the latest calls
}
# A block of a file is worth this besides its words, since an edit must quote it.
QUOTED_TOKEN = 0.38
BLOCK_WEIGHTS = {
    "age": -0.6,
    "reads": 0.3,  # of its file
    "said": 0.55,  # its words, lately
    "sought": 0.5,  # its words or its file, in a recent search
    "named": 1.0,  # what it defines, lately
}
