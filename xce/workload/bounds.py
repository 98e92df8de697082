"""The largest inputs that we read. Each is above what real clusters bring."""

MAX_INTEGER = (1 << 63) - 1
MAX_TIME = 10**17  # seconds; well below MAX_INTEGER, which sums of times must fit
MAX_HOSTS = 1_000_000
MAX_EXPANSION = 100_000_000  # characters in the names that host ranges stand for
MAX_ARRAY = 1_000_000  # elements of one array
MAX_JOBS = 10_000_000  # in a workload, counting every array element
MAX_PLACEMENTS = 20_000_000  # the nodes of every job in a log, added up
MAX_NAME = 1_000  # characters
MAX_REQUEST = 100_000  # characters
MAX_NESTING = 64  # levels of operators in a select
MAX_LINE = 1 << 22  # characters in a line of a log
MAX_TOML = 1 << 28  # characters in a workload file
