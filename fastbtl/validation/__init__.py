"""Hold games out, forecast them from the rest, and score the forecasts."""
