"""The strategies. Each gives a Revision, or None when there is nothing to do."""
