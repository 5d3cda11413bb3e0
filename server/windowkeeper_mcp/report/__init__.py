"""The report page: one HTML file, with no script and no use of the network."""
