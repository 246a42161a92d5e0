"""k-medoids: centres that are real rows, under any metric."""
