"""Plans: forecasts that add up, with what the user has marked, overridden and tried."""
