"""Every limit on an event, in one place."""

MAX_EVENT_BYTES = 1_000_000
MAX_NESTING = 32
MAX_NAME_LENGTH = 512
MAX_STEPS = 2_000
MAX_TRIPLES = 2_000
MAX_TITLE_LENGTH = 1_000
MAX_RECALLED = 1_000
MAX_STATE_CHARS = 8_000
MAX_ITEM_METADATA_BYTES = 4_000
MAX_WHERE_VALUES = 1_000
MAX_ADVICE_CHARS = 100_000
MAX_TOOLS = 1_000
MAX_RULE_CHARS = 700  # so that any rule fits into advice of the default length
MAX_RULES = 2_000  # of one tenant, since each request for advice reads them all
MAX_CITED_RUNS = 50

# An input topic takes a little more than an event may weigh, so that an oversized one gets a
# receipt that says so. An output topic holds such a record whole, with its reason.
MAX_INPUT_RECORD_BYTES = 2 * 2**20
MAX_OUTPUT_RECORD_BYTES = 8 * 2**20
