"""`covey serve`, `covey deploy` and `covey server`. Only `folder` and `process` import no Prefect."""
