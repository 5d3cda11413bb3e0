"""SQLite and the files of originals. All SQL lives here."""
