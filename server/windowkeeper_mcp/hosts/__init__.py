"""The programs that run windowkeeper, and how it is registered in each."""
