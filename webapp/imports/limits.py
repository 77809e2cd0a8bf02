"""How large a list may be."""

from webapp.infra.errors import TooLarge

MAX_BYTES = 20 * 2**20
MAX_ROWS = 200_000
MAX_COLUMNS = 500
MAX_UNPACKED_BYTES = 200 * 2**20
MAX_CELLS = 5_000_000
# The header and the kind of each column are settled within this many rows.
SAMPLE_ROWS = 200


def too_many_rows() -> TooLarge:
    return TooLarge("too_many_rows", f"This list has more than {MAX_ROWS:,} rows. Split it.", field="file")
