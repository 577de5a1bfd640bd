"""Tables, charts and offline HTML pages."""
