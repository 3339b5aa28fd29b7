"""One module per model: it draws data and binds estimators."""
