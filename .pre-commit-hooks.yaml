- id: mtqe-check
  name: mtqe check
  description: Find broken placeholders and other errors in translation files, with no model.
  entry: mtqe-light check --flags-only --changed
  language: python
  # With these, pre-commit's `pip install .` installs mtqe-light. See light/root_backend.py.
  additional_dependencies: [--config-settings=distribution=light, --no-compile]
  files: (?i)\.(po|xlf|(sdl|mq|m)?xliff|tmx|xml|json|arb|ya?ml|strings|stringsdict|xcstrings|properties|ts|ftl|res[xw]|csv|tsv|xlsx)$
  require_serial: true
