"""The names of the rules, by which findings are reported and files exempt their units."""

# In the order in which a row lists them.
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
# The flags that a back end raises, with their reasons. `checks/flags.py` raises the others.
MODEL_FLAGS = {
    "unknown_script": "the model cannot read its letters",
    "too_long": "it was scored in parts",
}
MODEL_RULES = "major_error", "not_accepted"

EVERY_RULE = "all"
