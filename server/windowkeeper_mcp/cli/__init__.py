"""The commands, one module for each job. `main.COMMANDS` lists them."""
