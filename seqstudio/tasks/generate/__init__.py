"""Continue a seed with a recurrent character or word model."""
