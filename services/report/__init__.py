"""`footfall report`: runs as an HTML page, and compared across seeds as a figure or a table."""
