"""`windowkeeper run`: a program behind a loopback proxy of its own."""
