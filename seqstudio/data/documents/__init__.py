"""Documents to translate: their sentences taken out, and the translations put back."""
