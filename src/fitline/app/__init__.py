"""fitline in the browser. It holds no statistics: each result is a call of the library."""
