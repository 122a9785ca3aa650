"""Models that are linear in the numeric columns and the nominal values."""
