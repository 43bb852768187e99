"""The names of the rules, by which findings are reported and files exempt their units."""

# In the order in which a row lists them. The model raises `unknown_script` and `too_long`.
FLAGS = (
    "empty",
    "copied",
    "wrong_language",
    "cut_off",
    "unknown_script",
    "too_long",
    "repeated",
    "numbers_differ",
    "placeholders_differ",
    "addresses_differ",
    "term_missing",
    "too_wide",
    "protected_changed",
)
MODEL_RULES = "major_error", "not_accepted"

EVERY_RULE = "all"
