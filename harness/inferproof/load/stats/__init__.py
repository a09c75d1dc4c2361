"""From the outcomes of calls to the report's figures, in memory that does not grow with the run."""
