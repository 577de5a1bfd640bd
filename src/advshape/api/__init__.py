"""The public calls: they join files, models, attacks and the judge."""
