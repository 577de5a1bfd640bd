"""The types that attacks and the judge share."""
