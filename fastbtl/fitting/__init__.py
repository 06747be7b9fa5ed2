"""From rows and options to the record of a fit. The local and the distributed entry points share it."""
