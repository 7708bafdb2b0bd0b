"""Files and frames become a Source: repeatable chunks of typed columns."""
