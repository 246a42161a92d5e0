"""Whether a valley parts each cluster from its neighbours."""
