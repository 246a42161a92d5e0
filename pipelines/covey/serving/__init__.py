"""`covey serve`, `covey deploy` and `covey server`."""
