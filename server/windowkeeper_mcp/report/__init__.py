"""The report page: one HTML file, with no use of the network."""
