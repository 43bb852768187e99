"""Reading users' files, and turning text into batches."""
